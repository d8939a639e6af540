//! Writes manifests: `--init` drafts one from what was inferred, and `--bless` records outputs in one.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value, value};

use crate::kernel::Fill;
use crate::kernel::Options;
use crate::kernel::check::outcome::Output;
use crate::kernel::data::datafile;
use crate::kernel::data::element::Element;
use crate::kernel::infer::argument::Role;
use crate::kernel::infer::plan::Plan;
use crate::kernel::spec::case::{Origin, Suite, folder_of, names};
use crate::kernel::spec::manifest::{self, FORMAT};
use starpu_machine::files::{self, Destination, EditedText};

/// Outputs of up to this many values are recorded in the manifest itself.
const INLINE_VALUES: usize = 16;

/// Refuses, before anything runs, a file that the flag cannot apply to.
pub fn admit(suite: &Suite, options: &Options) -> Result<(), String> {
    let (file, manifest) = (suite.file.display(), suite.file.with_extension("toml"));
    if options.draft && (suite.origin != Origin::Flags || !suite.file.is_file()) {
        Err(format!("{file}: --init needs a plain kernel file"))
    } else if options.draft && manifest.exists() {
        Err(format!("{} exists already; move it away to write a new one", manifest.display()))
    } else if options.bless && suite.origin != Origin::Manifest {
        Err(format!("{file}: --bless records outputs in a manifest; write one with --init"))
    } else if options.bless && suite.cases.iter().any(|case| case.kernel.is_none()) {
        Err(format!("{file}: --bless needs each [[case]] to name its kernel"))
    } else if options.bless
        && let Err(error) = Destination::of(&suite.file).and_then(|place| place.check_writable())
    {
        Err(format!("{file} cannot be blessed: {error}; make it writable"))
    } else {
        Ok(())
    }
}

/// The folder, beside a manifest, that holds its long expected outputs.
fn recorded_folder(manifest: &Path) -> PathBuf {
    PathBuf::from(manifest.file_name().unwrap_or_default()).with_extension("expected")
}

/// Whether a file has a name and a place that `--bless` writes to.
pub fn is_recorded_file(suite: &Suite, path: &Path) -> bool {
    let folder = folder_of(&suite.file).join(recorded_folder(&suite.file)).canonicalize().ok();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    folder.is_some()
        && folder_of(path).canonicalize().ok() == folder
        && name.starts_with("case")
        && name.ends_with(".npy")
}

/// The files of an earlier blessing, which the next one may replace.
pub fn recorded_files(suite: &Suite) -> Vec<PathBuf> {
    let folder = folder_of(&suite.file).join(recorded_folder(&suite.file));
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| is_recorded_file(suite, path)).collect()
}

/// Gathers, case by case, what `--init` or `--bless` is going to write.
pub struct Author<'a> {
    suite: &'a Suite,
    is_blessing: bool,
    cases: Vec<AuthoredCase>,
    /// Outputs wait in this nameless file until every case has passed, so that they take no memory.
    waiting: Option<File>,
}

struct AuthoredCase {
    index: usize,
    plan: Plan,
    outputs: Vec<WaitingOutput>,
}

struct WaitingOutput {
    /// Its place among the arguments.
    index: usize,
    name: String,
    element: Element,
    changed: bool,
    /// Where its bytes are in the file.
    start: u64,
    length: usize,
}

impl<'a> Author<'a> {
    /// `None` if no manifest is to be written.
    pub fn new(suite: &'a Suite, options: &Options) -> Option<Self> {
        (options.draft || options.bless).then(|| Self {
            suite,
            is_blessing: options.bless,
            cases: Vec::new(),
            waiting: None,
        })
    }

    pub fn add(&mut self, index: usize, plan: Plan, outputs: &[Output]) -> Result<(), String> {
        let outputs = if self.is_blessing { outputs } else { &[] };
        let outputs =
            outputs.iter().map(|output| self.set_aside(output)).collect::<io::Result<_>>();
        let outputs = outputs.map_err(|error| cannot_update(&self.suite.file, &error))?;
        self.cases.push(AuthoredCase { index, plan, outputs });
        Ok(())
    }

    fn set_aside(&mut self, output: &Output) -> io::Result<WaitingOutput> {
        let file = match &mut self.waiting {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(folder_of(&self.suite.file))?),
        };
        let start = file.stream_position()?;
        file.write_all(&output.data)?;
        let Output { index, element, changed, .. } = *output;
        Ok(WaitingOutput {
            index,
            name: output.name.clone(),
            element,
            changed,
            start,
            length: output.data.len(),
        })
    }

    /// Writes the manifest, and returns what to tell the user.
    pub fn write(self, has_failed: bool) -> Result<String, String> {
        if !self.is_blessing {
            draft(self.suite, &self.cases)
        } else if has_failed {
            Ok(format!("{} was not blessed, because a case failed.", self.suite.file.display()))
        } else {
            bless(&self.suite.file, &self.cases, self.waiting.as_ref())
        }
    }
}

fn cannot_update(manifest: &Path, error: &io::Error) -> String {
    format!("cannot update {}: {error}", manifest.display())
}

/// Writes a manifest, beside the code, that repeats these launches. Returns what to tell the user.
fn draft(suite: &Suite, drafted: &[AuthoredCase]) -> Result<String, String> {
    let mut cases = toml_edit::ArrayOfTables::new();
    for AuthoredCase { plan, .. } in drafted {
        let mut case = Table::new();
        case["kernel"] = value(&plan.kernel);
        case["seed"] = value(plan.seed as i64);
        pin(&mut case, plan, &suite.file);
        for own in &plan.arguments {
            let entry = table(&mut case, "args").get_mut(&own.name).and_then(Item::as_value_mut);
            entry
                .into_iter()
                .for_each(|entry| entry.decor_mut().set_suffix(format!(" # {}", own.element)));
        }
        let expect = table(&mut case, "expect");
        for own in &plan.arguments {
            let Some(stated) = own.expected.as_ref().map(|expected| &expected.stated) else {
                continue;
            };
            let mut entry = InlineTable::new();
            entry.insert("data", spelled(&stated.fill, &suite.file).into());
            entry.insert("abs", stated.tolerance.absolute.into());
            entry.insert("rel", stated.tolerance.relative.into());
            entry.insert("ulp", i64::try_from(stated.tolerance.ulps).unwrap_or(i64::MAX).into());
            expect.insert(&own.name, value(entry));
        }
        cases.push(case);
    }
    if cases.is_empty() {
        return Err(format!("{}: --init needs a kernel that builds", suite.file.display()));
    }

    let mut document = DocumentMut::new();
    document["format"] = value(i64::from(FORMAT));
    document["source"] = value(&*suite.file.file_name().unwrap_or_default().to_string_lossy());
    document["options"] = value(suite.options.trim());
    let includes = suite.includes.iter().flat_map(std::path::absolute);
    document["include"] = value(includes.map(|path| path.display().to_string()).collect::<Array>());
    document["case"] = cases.into();
    let text = format!(
        "# Run it with `starpu run-kernel`; --bless records the outputs as expected.\n{document}"
    );
    let path = suite.file.with_extension("toml");
    files::replace(&path, text.as_bytes())
        .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    Ok(format!("Wrote {}.", path.display()))
}

/// Makes these outputs the expected ones, and writes down the guesses that they came from, so that
/// another version's guesses cannot change them. Comments and tolerances stay.
fn bless(file: &Path, cases: &[AuthoredCase], waiting: Option<&File>) -> Result<String, String> {
    let failed = |error: io::Error| cannot_update(file, &error);
    let original = EditedText::new(&files::read_bytes(file, files::TEXT_LIMIT).map_err(failed)?);
    let mut document: DocumentMut =
        original.text().parse().map_err(|error| format!("{}: {error}", file.display()))?;
    let read_back = |output: &WaitingOutput| {
        let mut data = vec![0; output.length];
        waiting.map_or(Ok(()), |file| file.read_exact_at(&mut data, output.start)).map(|()| data)
    };
    let folder = recorded_folder(file);
    let mut long_outputs = Vec::new();
    for AuthoredCase { index: case_index, plan, outputs } in cases {
        let case = document
            .get_mut("case")
            .and_then(|cases| cases.get_mut(case_index)?.as_table_like_mut())
            .ok_or_else(|| format!("{} was changed meanwhile; bless it again", file.display()))?;
        pin(case, plan, file);
        let expect = table(case, "expect");
        for output @ WaitingOutput { index, name, element, changed, length, .. } in outputs {
            let key = key(expect, *index, name);
            if !changed && !expect.contains_key(&key) {
                continue;
            }
            let recorded = if length / element.bytes() * element.lanes <= INLINE_VALUES {
                let data = read_back(output).map_err(failed)?;
                let values = element.values(&data).map(|value| element.scalar.show(value));
                values.collect::<Vec<_>>().join(", ")
            } else {
                let path = folder.join(format!("case{}-{name}.npy", case_index + 1));
                long_outputs.push((folder_of(file).join(&path), output));
                format!("@{}", path.display())
            };
            match expect.get_mut(&key).and_then(Item::as_table_like_mut) {
                Some(details) => {
                    // The values are recorded in the buffer's own type.
                    details.remove("type");
                    set(details, "data", recorded.into())
                }
                None => set(expect, &key, recorded.into()),
            }
        }
    }
    // A manifest is the user's work, and is not replaced by one that could not be read back.
    let text = document.to_string();
    manifest::parse(file, &text)
        .map_err(|why| format!("it cannot be blessed as it is written: {why}"))?;
    for (path, output) in long_outputs {
        std::fs::create_dir_all(folder_of(&path)).map_err(failed)?;
        datafile::save(&path, output.element, &read_back(output).map_err(failed)?)
            .map_err(failed)?;
    }
    files::replace(file, &original.encode(&text)).map_err(failed)?;
    Ok(format!("Recorded the outputs as expected in {}.", file.display()))
}

/// Adds to a case all that it leaves open and `plan` has settled.
fn pin(case: &mut dyn TableLike, plan: &Plan, file: &Path) {
    let list = |sizes: &[usize]| sizes.iter().map(|&size| size as i64).collect::<Array>();
    case.entry("global").or_insert(value(list(&plan.size.global)));
    if let Some(local) = &plan.size.local {
        let is_same = |own: &Item| own.as_array().map_or(1, Array::len) == local.len();
        if !case.get("local").is_some_and(is_same) {
            set(case, "local", list(local).into());
        }
    }

    let arguments = table(case, "args");
    for (index, own) in plan.arguments.iter().enumerate() {
        let (key, data) = (key(arguments, index, &own.name), spelled(&own.fill, file));
        let count = match own.role {
            Role::Image(shape, ..) => Some(list(&shape.sizes()).into()),
            // With no count, expected values are compared with the buffer's beginning.
            Role::Buffer { .. } if own.guessed_count && own.expected.is_some() => None,
            Role::Buffer { .. } | Role::Local => Some(Value::from(own.count() as i64)),
            _ => None,
        };
        let mut open = InlineTable::new();
        open.extend(
            count
                .filter(|_| own.guessed_count || !arguments.contains_key(&key))
                .map(|count| ("count", count)),
        );
        let has_data = match own.role {
            Role::Local | Role::Sampler(_) => false,
            // Guessed values under an expectation are changed so that they cannot meet it.
            _ if own.guessed_values => own.expected.is_none(),
            _ => !arguments.contains_key(&key),
        };
        if has_data {
            let plain = data.parse().ok().filter(|_| matches!(own.role, Role::Value));
            open.insert("data", plain.unwrap_or(Value::from(data)));
        }
        match arguments.get_mut(&key) {
            _ if open.is_empty() => {}
            Some(stated) => merge(stated, open),
            None => {
                let entry =
                    if open.len() == 1 && has_data { open["data"].clone() } else { open.into() };
                arguments.insert(&key, value(entry));
            }
        }
    }
}

/// Adds `details` to an argument, turning its short form into the long one.
fn merge(stated: &mut Item, mut details: InlineTable) {
    if let Some(table) = stated.as_table_like_mut() {
        details.into_iter().for_each(|(key, own)| set(table, &key, own));
    } else if let Some(data) = stated.as_value_mut() {
        let decor = std::mem::take(data.decor_mut());
        details.insert("data", data.clone());
        *data = details.into();
        *data.decor_mut() = decor;
    }
}

/// Keeps the comments around a value that is replaced.
fn set(table: &mut dyn TableLike, key: &str, mut new: Value) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        None => _ = table.insert(key, value(new)),
    }
}

fn table<'a>(case: &'a mut dyn TableLike, name: &str) -> &'a mut dyn TableLike {
    let item = case.entry(name).or_insert(Item::Table(Table::new()));
    item.as_table_like_mut().expect("the manifest was read, so this is a table")
}

/// The key that a table has for an argument, which may be its position; or else its name.
fn key(table: &dyn TableLike, index: usize, name: &str) -> String {
    table.iter().map(|(key, _)| key).find(|key| names(key, index, name)).unwrap_or(name).into()
}

/// A data file beside `file` is named by its relative path.
fn spelled(fill: &Fill, file: &Path) -> String {
    let beside = std::path::absolute(folder_of(file)).unwrap_or_default();
    fill.to_string()
        .replace(&format!("@{}/", beside.components().collect::<PathBuf>().display()), "@")
}
