//! Makes sure, before anything runs, that no output of a run of kernels replaces one of its inputs.

use std::collections::HashMap;
use std::path::Path;

use super::options::Options;
use crate::kernel::data::Fill;
use crate::kernel::record::{self, Recording};
use crate::kernel::spec::{Case, FieldSpec, Origin, Suite};
use crate::outputs::{FileId, OutputError, Outputs};

/// Protects the suites' inputs in `outputs`, and then claims every file that they would write.
pub fn check_outputs(
    suites: &[Suite],
    options: &Options,
    outputs: &mut Outputs,
) -> Result<(), OutputError> {
    let mut saves = Vec::new();
    for suite in suites {
        let references = suite.cases.iter().filter_map(|case| case.against.as_ref()?.code.as_ref());
        for source in suite.sources().chain(references) {
            outputs.protect(&source.path, "a kernel to run");
        }
        outputs.protect(&suite.file, "a manifest to run");
        for header in suite.included_files() {
            outputs.protect(&header, format!("included by {}", suite.code.path.display()));
        }
        let mut data_files =
            DataFiles { suite, is_blessing: options.is_blessing(), saved_by: HashMap::new() };
        for case in &suite.cases {
            data_files.protect_inputs(case, outputs);
            saves.extend(data_files.add_saves(case));
        }
    }
    for suite in suites {
        match (options.recording, suite.origin) {
            (Some(Recording::Init), Origin::Flags) => {
                outputs.protect(&suite.file.with_extension("toml"), "written by --init");
            }
            (Some(Recording::Bless { .. }), Origin::Manifest) => {
                for recorded in record::recorded_files(suite) {
                    outputs.claim(&recorded, "--bless")?;
                }
            }
            _ => {}
        }
    }
    for save in saves {
        outputs.claim(save.path, &save.writer)?;
    }
    Ok(())
}

/// A file that a case saves, with the words that name the flag or the line that asks for it.
struct Save<'a> {
    path: &'a Path,
    writer: String,
}

/// Follows the data files of one suite through its cases, in the order in which they run.
///
/// A manifest may hand a file on: a later case may take what an earlier one saved as an argument,
/// or expect it of another kernel. A kernel that is expected to give its own output checks nothing.
struct DataFiles<'a> {
    suite: &'a Suite,
    is_blessing: bool,
    /// The last case so far that saved each file.
    saved_by: HashMap<FileId, &'a Case>,
}

impl<'a> DataFiles<'a> {
    fn saver_of(&self, path: &Path) -> Option<&'a Case> {
        self.saved_by.get(&FileId::of(path)?).copied()
    }

    fn protect_inputs(&self, case: &Case, outputs: &mut Outputs) {
        for argument in &case.arguments {
            let name = &argument.name;
            for fill in argument.fields.iter().flat_map(FieldSpec::fills) {
                if let Fill::File(path) = fill {
                    outputs.protect(path, format!("the values of a field of {name}"));
                }
            }
            if let Some(Fill::File(path)) = &argument.fill
                && self.saver_of(path).is_none()
            {
                outputs.protect(path, format!("the input of {name}"));
            }
            if let Some(Fill::File(path)) = argument.expect.as_ref().map(|expect| &expect.fill) {
                let is_from_another_kernel = self.saver_of(path).is_some_and(|saver| {
                    saver.kernel.is_some() && case.kernel.is_some() && saver.kernel != case.kernel
                });
                let is_to_be_blessed =
                    self.is_blessing && record::is_recorded_file(self.suite, path);
                if !is_from_another_kernel && !is_to_be_blessed {
                    outputs.protect(path, format!("what {name} is expected to hold"));
                }
            }
        }
    }

    /// Notes the files that a case saves, and returns those that must be claimed.
    fn add_saves(&mut self, case: &'a Case) -> Vec<Save<'a>> {
        let mut saves = Vec::new();
        for argument in &case.arguments {
            let Some(path) = &argument.save else { continue };
            // A manifest's cases run in order, so a later one may use the same file again.
            if self.suite.origin == Origin::Flags || self.saver_of(path).is_none() {
                let writer = match &case.place {
                    Some(place) => format!("{place}: saving {}", argument.name),
                    None => format!("--save {} for {}", argument.name, self.suite.file.display()),
                };
                saves.push(Save { path, writer });
            }
        }
        let saved =
            case.arguments.iter().filter_map(|argument| FileId::of(argument.save.as_ref()?));
        self.saved_by.extend(saved.map(|file| (file, case)));
        saves
    }
}
