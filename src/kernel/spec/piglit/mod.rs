//! Reads the tests of piglit's OpenCL suite, whose cases are in a header before the code.
//!
//! `header` cuts that into entries, and `argument` reads `arg_in` and `arg_out`.

mod argument;
mod error;
mod header;

use std::path::Path;

use starpu_machine::files;

pub use error::PiglitError;

use super::case::Case;
use super::place::{Located, Place, folder_of};
use super::suite::{Origin, Requirement, Suite, dotted};
use crate::kernel::source::{BuildOptions, SourceFile};
use error::whole_number;
use header::{Entry, Header};

/// Returns `None` if the file has no piglit header.
pub fn parse(file: &Path, text: &str) -> Result<Option<Suite>, Located<PiglitError>> {
    let Some(header) = Header::find(file, text) else { return Ok(None) };
    let entries = header.entries();
    let suite = Suite {
        file: file.into(),
        code: SourceFile::verbatim(file, header.code),
        origin: Origin::Piglit,
        ..Suite::default()
    };
    let mut parser = Parser { suite, defaults: Section::default(), tests: Vec::new() };
    for entry in entries {
        let place = Place { file: file.into(), line: entry.line };
        parser.read(&entry, &place).map_err(|error| Located::new(Some(&place), error))?;
    }
    let mut suite = parser.suite;
    suite.cases = parser.tests.into_iter().map(Section::into_case).collect();
    select_language(&mut suite);
    Ok(Some(suite))
}

/// Compilers take code for OpenCL C 1.2 at most, unless they are told otherwise.
fn select_language(suite: &mut Suite) {
    let newer = suite.requirements.iter().find_map(|requirement| match requirement {
        Requirement::MinLanguage(version @ 20..) => Some(*version),
        _ => None,
    });
    if let Some(version) = newer
        && BuildOptions::parse(&suite.build_options).standard.is_none()
    {
        suite.build_options += &format!(" -cl-std=CL{}", dotted(version));
    }
}

/// What a `[config]` or a `[test]` section says about a launch.
struct Section {
    case: Case,
    dimensions: usize,
}

impl Default for Section {
    fn default() -> Self {
        let case = Case { global: Some(vec![1; 3]), local: Some(vec![1; 3]), ..Case::default() };
        Self { case, dimensions: 1 }
    }
}

impl Section {
    /// piglit writes three sizes, of which only the first `dimensions` count.
    fn into_case(mut self) -> Case {
        let Case { global, local, global_offset, .. } = &mut self.case;
        for sizes in [global, local, global_offset].into_iter().flatten() {
            sizes.resize(self.dimensions, 0);
        }
        self.case
    }
}

struct Parser {
    suite: Suite,
    /// What `[config]` says, which every test starts from.
    defaults: Section,
    tests: Vec<Section>,
}

impl Parser {
    fn read(&mut self, entry: &Entry, place: &Place) -> Result<(), PiglitError> {
        let is_in_test = !self.tests.is_empty();
        let Section { case, dimensions } = self.tests.last_mut().unwrap_or(&mut self.defaults);
        match entry.key.as_str() {
            "[test]" => {
                let case =
                    Case { name: None, place: Some(place.clone()), ..self.defaults.case.clone() };
                self.tests.push(Section { case, dimensions: self.defaults.dimensions });
            }
            "name" => case.name = Some(entry.value.clone()),
            "kernel_name" => case.kernel = Some(entry.value.clone()),
            "dimensions" => match whole_number(&entry.value)? {
                count @ 1..=3 => *dimensions = count,
                _ => return Err(PiglitError::BadDimensions),
            },
            "global_size" => case.global = entry.sizes()?,
            "local_size" => case.local = entry.sizes()?,
            "global_offset" => case.global_offset = entry.sizes()?,
            "expect_test_fail" => case.must_mismatch = entry.boolean()?,
            "arg_in" if is_in_test => {
                argument::read(case, &entry.value, argument::Direction::In, place)?
            }
            "arg_out" if is_in_test => {
                argument::read(case, &entry.value, argument::Direction::Out, place)?
            }
            key if is_in_test => {
                return Err(PiglitError::UnknownKey { key: key.into(), section: "[test]" });
            }
            _ => read_config(&mut self.suite, entry)?,
        }
        Ok(())
    }
}

/// Reads an entry that only `[config]` may have.
fn read_config(suite: &mut Suite, entry: &Entry) -> Result<(), PiglitError> {
    let requirements = &mut suite.requirements;
    let version = || whole_number(&entry.value).map(|version| version as u32);
    match entry.key.as_str() {
        "[config]" => {}
        "build_options" => suite.build_options = entry.value.clone(),
        "expect_build_fail" => suite.must_not_build = entry.boolean()?,
        "clc_version_min" => requirements.push(Requirement::MinLanguage(version()?)),
        "clc_version_max" => requirements.push(Requirement::MaxLanguage(version()?)),
        "platform_regex" => requirements.push(Requirement::PlatformName(entry.pattern()?)),
        "device_regex" => requirements.push(Requirement::DeviceName(entry.pattern()?)),
        "require_platform_extensions" => {
            requirements.extend(entry.words().map(Requirement::PlatformExtension))
        }
        "require_device_extensions" => {
            requirements.extend(entry.words().map(Requirement::DeviceExtension))
        }
        "need_image_support" => {
            if entry.boolean()? {
                requirements.push(Requirement::Images);
            }
        }
        "program_source_file" => {
            suite.code.path = folder_of(&suite.file).join(&entry.value);
            suite.code.text = files::read_text(&suite.code.path).map_err(|cause| {
                PiglitError::UnreadableSource { name: entry.value.clone(), cause }
            })?;
        }
        key => return Err(PiglitError::UnknownKey { key: key.into(), section: "[config]" }),
    }
    Ok(())
}
