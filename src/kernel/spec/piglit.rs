//! The test header of piglit's OpenCL programs.

use std::path::Path;

use crate::kernel::data::element::{Element, Number};
use crate::kernel::data::fill::Fill;
use crate::kernel::spec::case::{Case, Expectation, Need, Origin, Suite, Tolerance, folder_of};
use starpu_machine::api::opencl::{Addressing, Filter, ImageFormat, ImageShape, Sampler};
use starpu_machine::files;

/// `None` if the file has no such header.
pub fn parse(file: &Path, text: &str) -> Option<Result<Suite, String>> {
    let (start, header, code) = if files::has_extension(file, "program_test") {
        let (header, code) = text.split_once("[program source]").unwrap_or((text, ""));
        (0, header, "\n".repeat(header.matches('\n').count()) + code)
    } else {
        // Doxygen's comments open the same way, so the search starts from the key.
        let mut searched = 0;
        let start = text.match_indices("[config]").find_map(|(at, _)| {
            let start = text[searched..at].rfind("/*!").map(|start| searched + start);
            searched = at;
            start.filter(|&start| !text[start..at].contains("*/"))
        })?;
        let header = text[start + 3..].split_once("!*/")?.0;
        (start, header, text.into())
    };
    let mut parser = Parser {
        suite: Suite {
            file: file.into(),
            code_file: file.into(),
            code,
            origin: Origin::Piglit,
            ..Suite::default()
        },
        shared: Section::default(),
        tests: Vec::new(),
    };
    for (line, entry) in entries(header) {
        let place = format!("{}:{}", file.display(), files::line_at(text, start) + line);
        if let Err(why) = parser.take(&entry, &place) {
            return Some(Err(format!("{place}: {why}")));
        }
    }
    parser.suite.cases = parser.tests.into_iter().map(Section::into_case).collect();
    let mut suite = parser.suite;
    // Compilers take code for OpenCL C 1.2 at most, unless they are told otherwise.
    if let Some(&Need::Language(least, _)) =
        suite.needs.iter().find(|need| matches!(need, Need::Language(20.., _)))
        && !suite.options.contains("-cl-std")
    {
        suite.options += &format!(" -cl-std=CL{}.{}", least / 10, least % 10);
    }
    Some(Ok(suite))
}

/// The lines without comments, joined where they end in `\`, each with its first line from 0.
fn entries(header: &str) -> Vec<(usize, String)> {
    let (mut entries, mut open) = (Vec::<(usize, String)>::new(), false);
    for (number, line) in header.lines().enumerate() {
        let line = line.split('#').next().unwrap_or_default().trim();
        let content = line.trim_end_matches('\\');
        match entries.last_mut().filter(|_| open) {
            Some((_, entry)) => *entry += &format!(" {content}"),
            None => entries.push((number, content.into())),
        }
        open = line.ends_with('\\');
    }
    entries.retain(|(_, entry)| !entry.trim().is_empty());
    entries
}

#[derive(Clone)]
struct Section {
    case: Case,
    dimensions: usize,
}

impl Default for Section {
    fn default() -> Self {
        Self {
            case: Case { global: Some(vec![1; 3]), local: Some(vec![1; 3]), ..Case::default() },
            dimensions: 1,
        }
    }
}

impl Section {
    fn into_case(mut self) -> Case {
        for sizes in [&mut self.case.global, &mut self.case.local, &mut self.case.global_offset]
            .into_iter()
            .flatten()
        {
            sizes.resize(self.dimensions, 0);
        }
        self.case
    }
}

struct Parser {
    suite: Suite,
    shared: Section,
    tests: Vec<Section>,
}

impl Parser {
    fn take(&mut self, entry: &str, place: &str) -> Result<(), String> {
        let (key, value) = entry
            .split_once(':')
            .map_or((entry.trim(), ""), |(key, value)| (key.trim(), value.trim()));
        let flag = || match value.to_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(format!("{key} is true or false, not {value:?}")),
        };
        let sizes = || {
            (!value.eq_ignore_ascii_case("null"))
                .then(|| value.split_whitespace().map(whole).collect())
                .transpose()
        };
        let regex = || regex_lite::Regex::new(value).map_err(|error| format!("{key}: {error}"));
        let (suite, in_test) = (&mut self.suite, !self.tests.is_empty());
        let Section { case, dimensions } = self.tests.last_mut().unwrap_or(&mut self.shared);
        match (key, in_test) {
            ("[config]", false) => {}
            ("[test]", _) => {
                let case =
                    Case { name: None, place: Some(place.into()), ..self.shared.case.clone() };
                self.tests.push(Section { case, ..self.shared });
            }
            ("name", _) => case.name = Some(value.into()),
            ("kernel_name", _) => case.kernel = Some(value.into()),
            ("dimensions", _) => {
                *dimensions = Some(whole(value)?)
                    .filter(|count| (1..=3).contains(count))
                    .ok_or("dimensions is 1, 2 or 3")?
            }
            ("global_size", _) => case.global = sizes()?,
            ("local_size", _) => case.local = sizes()?,
            ("global_offset", _) => case.global_offset = sizes()?,
            ("expect_test_fail", _) => case.must_mismatch = flag()?,
            ("arg_in" | "arg_out", true) => argument(case, value, key == "arg_out", place)?,
            ("build_options", false) => suite.options = value.into(),
            ("expect_build_fail", false) => suite.must_not_build = flag()?,
            ("clc_version_min", false) => {
                suite.needs.push(Need::Language(whole(value)? as u32, u32::MAX))
            }
            ("clc_version_max", false) => suite.needs.push(Need::Language(0, whole(value)? as u32)),
            ("platform_regex", false) => suite.needs.push(Need::Platform(regex()?)),
            ("device_regex", false) => suite.needs.push(Need::Device(regex()?)),
            ("require_platform_extensions", false) => suite
                .needs
                .extend(value.split_whitespace().map(|name| Need::PlatformExtension(name.into()))),
            ("require_device_extensions", false) => suite
                .needs
                .extend(value.split_whitespace().map(|name| Need::DeviceExtension(name.into()))),
            ("need_image_support", false) => suite.needs.extend(flag()?.then_some(Need::Images)),
            ("program_source_file", false) => {
                suite.code_file = folder_of(&suite.file).join(value);
                suite.code = files::read_text(&suite.code_file)
                    .map_err(|error| format!("cannot read {value}: {error}"))?;
            }
            _ => {
                return Err(format!(
                    "{key:.40?} is not a key of piglit's {} section",
                    if in_test { "[test]" } else { "[config]" }
                ));
            }
        }
        Ok(())
    }
}

fn whole(text: &str) -> Result<usize, String> {
    text.parse().map_err(|_| format!("{text:.40?} is not a whole number"))
}

/// Integers may be octal, and wrap to their type.
fn number(text: &str, element: Element) -> Result<Number, String> {
    let is_octal =
        !element.scalar.is_float() && text.trim_start_matches(['-', '+']).starts_with('0');
    let octal = i128::from_str_radix(text, 8).ok().filter(|_| is_octal).map(Number::Integer);
    Ok(element.scalar.wrap(octal.map_or_else(|| Number::parse(text), Ok)?))
}

fn argument(case: &mut Case, text: &str, is_output: bool, place: &str) -> Result<(), String> {
    let text = text.replace('[', " [ ").replace(']', " ] ");
    let words: Vec<_> = text.split_whitespace().collect();
    let after = |key: &str| {
        words
            .iter()
            .skip_while(|word| **word != key)
            .nth(1)
            .copied()
            .ok_or(format!("{key} is missing"))
    };
    let (name, count, data) = match words[..] {
        [position, "sampler", ..] => {
            let addressing = match after("addressing_mode")? {
                "NONE" => Addressing::None,
                "CLAMP_TO_EDGE" => Addressing::ClampToEdge,
                "CLAMP" => Addressing::Clamp,
                "REPEAT" => Addressing::Repeat,
                "MIRRORED_REPEAT" => Addressing::MirroredRepeat,
                other => return Err(format!("{other:?} is not an addressing mode")),
            };
            let filter =
                if after("filter_mode")? == "LINEAR" { Filter::Linear } else { Filter::Nearest };
            case.argument(position).sampler = Some(Sampler {
                normalized: after("normalized_coords")? != "0",
                addressing,
                filter,
            });
            return Ok(());
        }
        [_, "buffer", name, "[", count, "]", ref data @ ..] => (name, whole(count)?, data),
        [position, "image", name, ref data @ ..] => {
            let (width, height) = (whole(after("image_width")?)?, whole(after("image_height")?)?);
            let format = ImageFormat::from_names(
                after("image_channel_order")?,
                after("image_channel_data_type")?,
            );
            case.argument(position).image = Some((
                ImageShape::Plane(width, height),
                format.ok_or("the image's format is unknown")?,
            ));
            (name, width.saturating_mul(height), data)
        }
        [_, name, ref data @ ..] => (name, 1, data),
        _ => return Err("an argument needs a position, a type and values".into()),
    };
    let element = Element::parse(name).ok_or(format!("{name:.40?} is not a type"))?;
    let values = |words: &[&str]| {
        words.iter().map(|word| number(word, element)).collect::<Result<Vec<_>, _>>()
    };
    let fill = match data
        .split(|word| ["tolerance", "image_type"].contains(word))
        .next()
        .unwrap_or_default()
    {
        [] => return Err("the argument has no values".into()),
        [word] if word.eq_ignore_ascii_case("null") => Fill::Null,
        [word] if word.eq_ignore_ascii_case("random") => Fill::Random(None),
        [word, cycle @ ..] if word.eq_ignore_ascii_case("repeat") && !cycle.is_empty() => {
            Fill::Repeat(values(cycle)?)
        }
        list if list.len() == count.saturating_mul(element.lanes) => Fill::List(values(list)?),
        list => return Err(format!("{count} of {element} do not take {} values", list.len())),
    };
    let spec = case.argument(words[0]);
    spec.place = Some(place.into());
    if !is_output || spec.fill.is_none() {
        (spec.extent, spec.element) = (Some(vec![count]), Some(element));
    }
    if !is_output {
        spec.fill = Some(fill);
        return Ok(());
    }
    let tolerance = match (after("tolerance"), words.last()) {
        (Ok(ulps), Some(&"ulp")) => Tolerance { ulps: whole(ulps)? as u64, ..Tolerance::default() },
        (Ok(absolute), _) => Tolerance::new(Number::parse(absolute)?.real(), 0.0, 0)?,
        _ => Tolerance::default(),
    };
    spec.expect = Some(Expectation { fill, element: Some(element), tolerance });
    Ok(())
}
