//! Holds every output of a run of kernels against every input, before anything runs.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::kernel::Fill;
use crate::kernel::Options;
use crate::kernel::authoring;
use crate::kernel::spec::case::{Origin, Suite, folder_of};
use crate::outputs::{FileId, OutputError, Outputs};
use starpu_machine::files;

/// Adds the suites' inputs to `outputs`, and claims every file that their cases would write.
pub fn check_outputs(
    suites: &[Suite],
    options: &Options,
    outputs: &mut Outputs,
) -> Result<(), OutputError> {
    let mut saved = Vec::new();
    for suite in suites {
        outputs.protect(&suite.code_file, "a kernel to run");
        outputs.protect(&suite.file, "a manifest to run");
        for header in headers(suite) {
            outputs.protect(&header, format!("included by {}", suite.code_file.display()));
        }
        saved.extend(protect_data_files(suite, options, outputs));
    }
    for suite in suites {
        if options.draft && suite.origin == Origin::Flags {
            outputs.protect(&suite.file.with_extension("toml"), "written by --init");
        } else if options.bless && suite.origin == Origin::Manifest {
            for recorded in authoring::recorded_files(suite) {
                outputs.claim(&recorded, "--bless")?;
            }
        }
    }
    saved.iter().try_for_each(|(path, writer)| outputs.claim(path, writer))
}

/// Protects the files that a suite's cases read, and returns those that they save, each with the
/// words for what saves it.
///
/// One manifest may hand a file on: a later case may take what an earlier one saved as an argument,
/// or expect it of another kernel. A kernel that is expected to give its own output checks nothing.
fn protect_data_files<'a>(
    suite: &'a Suite,
    options: &Options,
    outputs: &mut Outputs,
) -> Vec<(&'a Path, String)> {
    let mut saved = Vec::new();
    let mut saved_earlier: HashMap<FileId, &Option<String>> = HashMap::new();
    for case in &suite.cases {
        let saver_of = |path| FileId::of(path).and_then(|id| saved_earlier.get(&id).copied());
        for argument in &case.arguments {
            let name = &argument.name;
            if let Some(Fill::File(path)) = &argument.fill
                && saver_of(path).is_none()
            {
                outputs.protect(path, format!("the input of {name}"));
            }
            if let Some(Fill::File(path)) = argument.expect.as_ref().map(|expect| &expect.fill) {
                let is_handed_on = saver_of(path).is_some_and(|saver| {
                    saver.is_some() && case.kernel.is_some() && *saver != case.kernel
                });
                let is_to_be_blessed = options.bless && authoring::is_recorded_file(suite, path);
                if !is_handed_on && !is_to_be_blessed {
                    outputs.protect(path, format!("what {name} is expected to hold"));
                }
            }
        }
        let mut saved_now = Vec::new();
        for argument in &case.arguments {
            let Some(path) = &argument.save else { continue };
            // Cases run in order, so a later one may use the same file again.
            if suite.origin == Origin::Flags || saver_of(path).is_none() {
                saved.push((
                    path.as_path(),
                    match &case.place {
                        Some(place) => format!("{place}: saving {}", argument.name),
                        None => format!("--save {} for {}", argument.name, suite.file.display()),
                    },
                ));
            }
            saved_now.extend(FileId::of(path).map(|id| (id, &case.kernel)));
        }
        saved_earlier.extend(saved_now);
    }
    saved
}

/// The files that the code includes, directly or not, whichever branch of an `#if` names them.
fn headers(suite: &Suite) -> HashSet<PathBuf> {
    static INCLUDE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"^\s*#\s*include\s*["<]([^">]+)"#).expect("a valid pattern"));
    static INCLUDE_OPTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"-I\s*(\S+)").expect("a valid pattern"));
    let from_options = INCLUDE_OPTION.captures_iter(&suite.options).map(|found| found[1].into());
    let mut folders: Vec<PathBuf> = from_options.chain(suite.includes.clone()).collect();
    folders.push(folder_of(&suite.code_file).into());

    let mut found = HashSet::new();
    let mut unread = vec![(folder_of(&suite.code_file).to_owned(), suite.code.clone())];
    while let Some((beside, text)) = unread.pop() {
        let lines = text.lines().filter(|line| line.contains("include"));
        for include in lines.filter_map(|line| INCLUDE.captures(line)) {
            for folder in folders.iter().chain([&beside]) {
                let Ok(header) = folder.join(&include[1]).canonicalize() else { continue };
                if found.insert(header.clone()) {
                    let text = files::read_found_text(&header).unwrap_or_default();
                    unread.push((folder_of(&header).to_owned(), text));
                }
            }
        }
    }
    found
}
