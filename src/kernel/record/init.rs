//! `--init`: writes a manifest, beside a kernel file, that repeats the launches just made.

use std::path::{Path, PathBuf};

use starpu_machine::files;
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, value};

use super::edit;
use super::error::RecordError;
use super::pin::{fill_text, pin};
use crate::kernel::data::Fill;
use crate::kernel::plan::Plan;
use crate::kernel::spec::{Against, Expectation, Origin, Suite, Tolerance, manifest};

const HEADING: &str = "\
# Run it with `starpu run-kernel`; --bless records the outputs as expected.
# What `guessed` lists stays a guess until you change its value or take it off the list.";

pub struct Draft<'a> {
    suite: &'a Suite,
    path: PathBuf,
    cases: ArrayOfTables,
}

impl<'a> Draft<'a> {
    pub fn new(suite: &'a Suite) -> Result<Self, RecordError> {
        if suite.origin != Origin::Flags || !suite.file.is_file() {
            return Err(RecordError::NotPlainCode(suite.file.clone()));
        }
        let path = suite.file.with_extension("toml");
        if path.exists() {
            return Err(RecordError::ManifestExists(path));
        }
        Ok(Self { suite, path, cases: ArrayOfTables::new() })
    }

    pub fn add(&mut self, plan: &Plan) {
        let mut case = Table::new();
        case["kernel"] = value(&plan.kernel);
        case["seed"] = value(plan.seed as i64);
        pin(&mut case, plan, &self.path, true);
        let mut cases = self.suite.cases.iter();
        let stated = cases.find(|case| case.kernel.as_ref().is_none_or(|own| *own == plan.kernel));
        if let Some(against) = stated.and_then(|case| case.against.as_ref()) {
            case["against"] = value(reference_entry(against, &self.path));
        }
        let scratch = stated.iter().flat_map(|case| &case.arguments).filter(|spec| spec.is_scratch);
        let is_own = |name: &&String| {
            stated.is_some_and(|case| case.against.is_some())
                || plan.arguments.iter().any(|own| own.name == **name)
        };
        let scratch: Array = scratch.map(|spec| &spec.name).filter(is_own).collect();
        let allow: Array = plan.allow.iter().map(|kind| kind.word).collect();
        let require: Array = plan.require.iter().map(ToString::to_string).collect();
        for (key, list) in [("scratch", scratch), ("allow", allow), ("require", require)] {
            if !list.is_empty() {
                case[key] = value(list);
            }
        }
        let args = edit::section(&mut case, "args");
        for argument in &plan.arguments {
            if let Some(entry) = args.get_mut(&argument.name).and_then(Item::as_value_mut) {
                entry.decor_mut().set_suffix(format!(" # {}", argument.element));
            }
        }
        let expect = edit::section(&mut case, "expect");
        for argument in &plan.arguments {
            for (field, tolerance) in &argument.expected_fields {
                let stated =
                    Expectation { fill: field.fill.clone(), element: None, tolerance: *tolerance };
                let key = format!("{}.{}", argument.name, field.path);
                expect.insert(&key, value(expectation_entry(&stated, &self.path)));
            }
            if let Some(expected) = &argument.expected {
                expect
                    .insert(&argument.name, value(expectation_entry(&expected.stated, &self.path)));
            }
        }
        self.cases.push(case);
    }

    /// Returns the manifest's path.
    pub fn write(self) -> Result<PathBuf, RecordError> {
        let Self { suite, path, cases } = self;
        if cases.is_empty() {
            return Err(RecordError::NothingToDraft(suite.file.clone()));
        }
        let includes = suite.includes.iter().flat_map(std::path::absolute);
        let mut document = DocumentMut::new();
        document["format"] = value(i64::from(manifest::FORMAT));
        document["source"] = value(&*suite.file.file_name().unwrap_or_default().to_string_lossy());
        document["options"] = value(suite.build_options.trim());
        document["include"] =
            value(includes.map(|path| path.display().to_string()).collect::<Array>());
        if !suite.preludes.is_empty() {
            let preludes = suite.preludes.iter().map(|file| path_from(&path, &file.path));
            document["prelude"] = value(preludes.collect::<Array>());
        }
        document["case"] = cases.into();
        match files::replace(&path, format!("{HEADING}\n{document}").as_bytes()) {
            Ok(()) => Ok(path),
            Err(cause) => Err(RecordError::CannotWrite { path, cause }),
        }
    }
}

fn expectation_entry(
    Expectation { fill, tolerance, .. }: &Expectation,
    manifest: &Path,
) -> InlineTable {
    let mut entry = InlineTable::new();
    entry.insert("data", fill_text(fill, manifest).into());
    add_tolerance(&mut entry, tolerance);
    entry
}

fn reference_entry(against: &Against, manifest: &Path) -> InlineTable {
    let file = against.code.iter().map(|code| path_from(manifest, &code.path) + ":");
    let mut entry = InlineTable::new();
    entry.insert("kernel", (file.collect::<String>() + &against.kernel).into());
    for (key, sizes) in [("global", &against.global), ("local", &against.local)] {
        entry.extend(sizes.as_ref().map(|sizes| (key, sizes.to_string())));
    }
    against.tolerance.iter().for_each(|tolerance| add_tolerance(&mut entry, tolerance));
    entry
}

fn add_tolerance(entry: &mut InlineTable, tolerance: &Tolerance) {
    entry.insert("abs", tolerance.absolute.into());
    entry.insert("rel", tolerance.relative.into());
    entry.insert("ulp", i64::try_from(tolerance.ulps).unwrap_or(i64::MAX).into());
}

/// How a manifest names a file.
fn path_from(manifest: &Path, file: &Path) -> String {
    fill_text(&Fill::File(file.into()), manifest)["@".len()..].into()
}
