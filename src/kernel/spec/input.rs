//! Finds the files that were named, and reads each as code, a manifest or a piglit test.

use std::path::{Path, PathBuf};

use crate::kernel::spec::case::{Case, Origin, Suite};
use crate::kernel::spec::manifest;
use crate::kernel::spec::piglit;
use starpu_machine::files::{self, has_extension};

/// What the flags say of every file.
#[derive(Default)]
pub struct Overrides {
    pub options: String,
    pub includes: Vec<PathBuf>,
    /// Run only these kernels.
    pub kernels: Vec<String>,
    /// The case for files that have none of their own.
    pub case: Case,
}

/// `-` is standard input, and a folder stands for the `.cl` and `.program_test` files below it,
/// or for the manifest beside one.
/// A file that cannot be read gives an error, and the others are still returned.
pub fn load(paths: &[PathBuf], overrides: &Overrides) -> Vec<Result<Suite, String>> {
    let mut suites = Vec::new();
    for path in paths {
        if !path.is_dir() {
            suites.push(read(path, overrides));
            continue;
        }
        let before = suites.len();
        for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
            match entry.map(walkdir::DirEntry::into_path) {
                Ok(file)
                    if file.is_file()
                        && (has_extension(&file, "cl") || has_extension(&file, "program_test")) =>
                {
                    suites.push(read(&manifest_of(&file).unwrap_or(file), overrides))
                }
                Ok(_) => {}
                Err(error) => suites.push(Err(files::unwalkable(&error))),
            }
        }
        if suites.len() == before {
            suites.push(Err(format!(
                "{} holds no .cl or .program_test file; name a manifest by its own path",
                path.display()
            )));
        }
    }
    suites
}

/// The manifest beside a kernel file, as `--init` names it.
pub fn manifest_of(file: &Path) -> Option<PathBuf> {
    let manifest = file.with_extension("toml");
    let text = files::read_found_text(&manifest).ok()?;
    text.lines().any(|line| line.trim_start().starts_with("source")).then_some(manifest)
}

fn read(path: &Path, overrides: &Overrides) -> Result<Suite, String> {
    let is_stdin = path == Path::new("-");
    let text = if is_stdin {
        files::read_limited(std::io::stdin(), files::TEXT_LIMIT).map(|bytes| files::decode(&bytes))
    } else {
        files::read_text(path)
    };
    let text =
        text.map_err(|error| format!("cannot read {}: {error}; check the path", path.display()))?;
    let file = if is_stdin { Path::new("<stdin>") } else { path };
    if text.contains('\0') {
        return Err(format!(
            "{} is not text; give OpenCL C source, saved as UTF-8",
            file.display()
        ));
    }
    let mut suite = match if has_extension(file, "toml") {
        Some(manifest::parse(file, &text))
    } else {
        piglit::parse(file, &text)
    } {
        Some(suite) => suite?,
        None => Suite {
            file: file.into(),
            code_file: file.into(),
            code: text,
            cases: vec![overrides.case.clone()],
            ..Suite::default()
        },
    };
    let Case { arguments, global, local, seed, .. } = &overrides.case;
    if suite.origin != Origin::Flags
        && (!arguments.is_empty() || global.is_some() || local.is_some() || *seed != 0)
    {
        return Err(format!(
            "{} has cases of its own; set arguments, sizes and seeds there, not with flags",
            file.display()
        ));
    }
    suite.options = format!("{} {}", suite.options, overrides.options);
    suite.includes.extend(overrides.includes.iter().cloned());
    if !overrides.kernels.is_empty() {
        let named = |case: &Case| {
            let wanted = overrides
                .kernels
                .iter()
                .filter(|&name| case.kernel.as_ref().is_none_or(|own| own == name));
            wanted
                .map(|name| Case { kernel: Some(name.clone()), ..case.clone() })
                .collect::<Vec<_>>()
        };
        suite.cases = suite.cases.iter().flat_map(named).collect();
        if suite.cases.is_empty() {
            return Err(format!(
                "{} has no case for {}; drop --kernel to run those it has",
                file.display(),
                overrides.kernels.join(" or ")
            ));
        }
    }
    Ok(suite)
}
