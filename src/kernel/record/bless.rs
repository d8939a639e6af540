//! `--bless`: makes a run's outputs the expected ones in its manifest.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use starpu_machine::files::{self, Destination, EditedText};
use toml_edit::{DocumentMut, Item, TableLike};

use super::error::RecordError;
use super::pin::pin;
use super::replaced::replacement;
use super::{Recorded, edit};
use crate::kernel::check::Output;
use crate::kernel::data::{self, Element};
use crate::kernel::plan::Plan;
use crate::kernel::spec::{Origin, Suite, folder_of, manifest, refers_to};

/// An output of up to this many values is recorded in the manifest, and a longer one in a file.
const MAX_INLINE_VALUES: usize = 16;

/// Returns the name of the folder, beside a manifest, that holds its long outputs.
fn recorded_folder_name(manifest: &Path) -> PathBuf {
    PathBuf::from(manifest.file_name().unwrap_or_default()).with_extension("expected")
}

fn recorded_folder(suite: &Suite) -> PathBuf {
    folder_of(&suite.file).join(recorded_folder_name(&suite.file))
}

/// Whether a file has a name and a folder that `--bless` writes to.
pub fn is_recorded_file(suite: &Suite, path: &Path) -> bool {
    let Ok(folder) = recorded_folder(suite).canonicalize() else { return false };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    folder_of(path).canonicalize().is_ok_and(|parent| parent == folder)
        && name.starts_with("case")
        && name.ends_with(".npy")
}

/// Lists the files of an earlier blessing, which the next one may replace.
pub fn recorded_files(suite: &Suite) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(recorded_folder(suite)) else { return Vec::new() };
    let files = entries.flatten().map(|entry| entry.path());
    files.filter(|path| is_recorded_file(suite, path)).collect()
}

pub struct Blessing<'a> {
    suite: &'a Suite,
    manifest: &'a Path,
    force: bool,
    /// Words for the stated values that would be replaced, each after the place of its case.
    replaced: Vec<(String, String)>,
    /// Words for the NaNs that would be recorded.
    new_nans: Vec<String>,
    cases: Vec<BlessedCase>,
    /// Outputs wait in this nameless file until every case has passed, so that they take no memory.
    spool: Option<File>,
}

struct BlessedCase {
    /// Its index among the manifest's cases.
    index: usize,
    plan: Plan,
    outputs: Vec<SpooledOutput>,
}

struct SpooledOutput {
    /// Its index among the arguments.
    index: usize,
    name: String,
    element: Element,
    changed: bool,
    /// Where its bytes start in the spool.
    start: u64,
    bytes: usize,
}

/// An output that is too long for the manifest, and the file that it is going to be written to.
struct LongOutput<'a> {
    path: PathBuf,
    output: &'a SpooledOutput,
}

impl<'a> Blessing<'a> {
    pub fn new(suite: &'a Suite, force: bool) -> Result<Self, RecordError> {
        let manifest = &suite.file;
        if suite.origin != Origin::Manifest {
            return Err(RecordError::NotAManifest(manifest.clone()));
        }
        if suite.cases.iter().any(|case| case.kernel.is_none()) {
            return Err(RecordError::UnnamedKernel(manifest.clone()));
        }
        Destination::of(manifest)
            .and_then(|destination| destination.check_writable())
            .map_err(|cause| RecordError::ReadOnly { path: manifest.clone(), cause })?;
        let (replaced, new_nans, cases) = Default::default();
        Ok(Self { suite, manifest, force, replaced, new_nans, cases, spool: None })
    }

    pub fn add(&mut self, index: usize, plan: Plan, outputs: &[Output]) -> Result<(), RecordError> {
        let case = &self.suite.cases[index];
        let place = case.place.as_ref().map_or(String::new(), |place| format!("{place}: "));
        let outputs = || outputs.iter().filter(|output| !output.is_scratch);
        for output in outputs() {
            let stated = case.arguments.iter().find(|spec| {
                refers_to(&spec.name, output.index, &output.name) && spec.expect.is_some()
            });
            if output.changed || stated.is_some() {
                let replacement = replacement(output, stated, plan.arguments[output.index].seed);
                self.replaced.extend(replacement.changes.map(|words| (place.clone(), words)));
                self.new_nans.extend(replacement.new_nans);
            }
        }
        let outputs: io::Result<_> = outputs().map(|output| self.spool(output)).collect();
        let outputs = outputs.map_err(|cause| self.cannot_update(cause))?;
        self.cases.push(BlessedCase { index, plan, outputs });
        Ok(())
    }

    /// A run that failed or gave NaN is recorded only by force.
    pub fn finish(self, has_failed: bool) -> Result<Recorded, RecordError> {
        let file = self.manifest.display();
        let objection = if has_failed {
            Some("a case failed")
        } else {
            self.new_nans.first().map(String::as_str)
        };
        let objection = objection
            .filter(|_| !self.force || self.cases.iter().all(|case| case.outputs.is_empty()));
        let (verb, last) = match objection {
            Some(why) if self.force => {
                ("it would replace", format!("{file} was not blessed, because {why}."))
            }
            Some(why) => (
                "it would replace",
                format!(
                    "{file} was not blessed, because {why}; --force records the outputs anyway."
                ),
            ),
            None => {
                self.write()?;
                ("replaced", format!("Recorded the outputs as expected in {file}."))
            }
        };
        let replaced = self.replaced.iter().map(|(place, words)| format!("{place}{verb} {words}."));
        Ok(Recorded { notes: replaced.chain([last]).collect(), is_refused: objection.is_some() })
    }

    fn write(&self) -> Result<(), RecordError> {
        let io_error = |cause| self.cannot_update(cause);
        let original = EditedText::new(
            &files::read_bytes(self.manifest, files::TEXT_LIMIT).map_err(io_error)?,
        );
        let mut document: DocumentMut = original.text().parse().map_err(|cause| {
            RecordError::NoLongerToml { path: self.manifest.into(), cause: Box::new(cause) }
        })?;
        let mut long_outputs = Vec::new();
        for case in &self.cases {
            let table = document
                .get_mut("case")
                .and_then(|cases| cases.get_mut(case.index)?.as_table_like_mut())
                .ok_or_else(|| RecordError::ChangedMeanwhile(self.manifest.into()))?;
            pin(table, &case.plan, self.manifest, false);
            long_outputs.extend(
                self.record_outputs(edit::section(table, "expect"), case).map_err(io_error)?,
            );
        }
        // A manifest is the user's work, and is not replaced by one that could not be read back.
        let text = document.to_string();
        manifest::parse(self.manifest, &text).map_err(RecordError::WouldNotReadBack)?;
        for long_output in long_outputs {
            self.save(long_output).map_err(io_error)?;
        }
        files::replace(self.manifest, &original.encode(&text)).map_err(io_error)
    }

    /// Records the outputs that changed or that `expect` names. Returns those that need a file.
    fn record_outputs<'c>(
        &self,
        expect: &mut dyn TableLike,
        case: &'c BlessedCase,
    ) -> io::Result<Vec<LongOutput<'c>>> {
        let mut long_outputs = Vec::new();
        for output in &case.outputs {
            let key = edit::key_for(expect, output.index, &output.name);
            if !output.changed && !expect.contains_key(&key) {
                continue;
            }
            let element = output.element;
            let recorded = if output.bytes / element.bytes() * element.lanes <= MAX_INLINE_VALUES {
                let data = self.read_back(output)?;
                let values = element.values(&data).map(|value| element.scalar.show(value));
                values.collect::<Vec<_>>().join(", ")
            } else {
                let name = format!("case{}-{}.npy", case.index + 1, output.name);
                let relative = recorded_folder_name(self.manifest).join(name);
                long_outputs
                    .push(LongOutput { path: folder_of(self.manifest).join(&relative), output });
                format!("@{}", relative.display())
            };
            if let Some(details) = expect.get_mut(&key).and_then(Item::as_table_like_mut) {
                // The values are recorded in the buffer's own type.
                details.remove("type");
                details.remove("from");
                edit::set(details, "data", recorded.into());
            } else {
                edit::set(expect, &key, recorded.into());
            }
        }
        Ok(long_outputs)
    }

    fn save(&self, LongOutput { path, output }: LongOutput) -> io::Result<()> {
        std::fs::create_dir_all(folder_of(&path))?;
        data::file::save(&path, output.element, &self.read_back(output)?)
    }

    fn spool(&mut self, output: &Output) -> io::Result<SpooledOutput> {
        let file = match &mut self.spool {
            Some(file) => file,
            None => self.spool.insert(tempfile::tempfile_in(folder_of(self.manifest))?),
        };
        let start = file.stream_position()?;
        file.write_all(&output.data)?;
        let Output { index, element, changed, .. } = *output;
        Ok(SpooledOutput {
            index,
            name: output.name.clone(),
            element,
            changed,
            start,
            bytes: output.data.len(),
        })
    }

    fn read_back(&self, output: &SpooledOutput) -> io::Result<Vec<u8>> {
        let spool = self.spool.as_ref().expect("the output was spooled");
        let mut data = vec![0; output.bytes];
        spool.read_exact_at(&mut data, output.start)?;
        Ok(data)
    }

    fn cannot_update(&self, cause: io::Error) -> RecordError {
        RecordError::CannotUpdate { path: self.manifest.into(), cause }
    }
}
