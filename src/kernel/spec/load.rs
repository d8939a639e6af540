//! Finds the files that were named, and reads each as plain code, a manifest or a piglit test.

use std::io;
use std::path::{Path, PathBuf};

use starpu_machine::files::{self, has_extension};

use super::case::Case;
use super::manifest::{self, ManifestError};
use super::piglit::{self, PiglitError};
use super::place::Located;
use super::source::SourceFile;
use super::suite::{Origin, Suite};
use super::sweep::SweepError;
use crate::kernel::data::Fill;

const KERNEL_EXTENSIONS: [&str; 5] = ["cl", "opencl", "ocl", "clc", "program_test"];

/// What the flags say about every file.
#[derive(Default)]
pub struct Overrides {
    pub build_options: String,
    pub includes: Vec<PathBuf>,
    pub preludes: Vec<SourceFile>,
    /// If any kernels are named here, only they are run.
    pub kernels: Vec<String>,
    /// The case for files of plain code, which have none of their own.
    pub case: Case,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("{}", crate::walk::explain_error(.0))]
    UnreadableFolder(walkdir::Error),
    #[error("{} holds no .cl, .opencl, .ocl, .clc or .program_test file; name a manifest by its own path", .0.display())]
    EmptyFolder(PathBuf),
    #[error("cannot read {}: {cause}; check the path", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is not text; give OpenCL C source, saved as UTF-8", .0.display())]
    NotText(PathBuf),
    #[error(
        "{} has cases of its own; set arguments, sizes and seeds there, not with flags",
        .0.display()
    )]
    FlagsBesideCases(PathBuf),
    #[error(
        "{} has no case for {}; drop --kernel to run those it has",
        file.display(),
        kernels.join(" or ")
    )]
    NoCaseForKernels { file: PathBuf, kernels: Vec<String> },
    #[error(transparent)]
    Manifest(#[from] Located<ManifestError>),
    #[error(transparent)]
    Piglit(#[from] Located<PiglitError>),
    #[error(transparent)]
    Sweep(#[from] Located<SweepError>),
}

/// Reads every path, of which `-` is standard input. A file that cannot be read gives an error,
/// and the others are still returned.
pub fn load(paths: &[PathBuf], overrides: &Overrides) -> Vec<Result<Suite, LoadError>> {
    let mut suites = Vec::new();
    for path in paths {
        if path.is_dir() {
            suites.extend(load_folder(path, overrides));
        } else {
            suites.push(load_file(path, overrides));
        }
    }
    suites
}

/// Reads the kernel files below a folder. One that has a manifest beside it is run through that.
fn load_folder(folder: &Path, overrides: &Overrides) -> Vec<Result<Suite, LoadError>> {
    let mut suites = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        match entry.map(walkdir::DirEntry::into_path) {
            Ok(file) if is_kernel_file(&file) => {
                suites.push(load_file(&manifest_beside(&file).unwrap_or(file), overrides));
            }
            Ok(_) => {}
            Err(error) => suites.push(Err(LoadError::UnreadableFolder(error))),
        }
    }
    if suites.is_empty() {
        suites.push(Err(LoadError::EmptyFolder(folder.into())));
    }
    suites
}

fn is_kernel_file(path: &Path) -> bool {
    path.is_file() && KERNEL_EXTENSIONS.iter().any(|extension| has_extension(path, extension))
}

/// Finds the manifest that `--init` would have written for a kernel file.
pub fn manifest_beside(file: &Path) -> Option<PathBuf> {
    let manifest = file.with_extension("toml");
    let text = files::read_found_text(&manifest).ok()?;
    text.lines().any(|line| line.trim_start().starts_with("source")).then_some(manifest)
}

fn load_file(path: &Path, overrides: &Overrides) -> Result<Suite, LoadError> {
    let unreadable = |cause| LoadError::Unreadable { path: path.into(), cause };
    let mut suite = if path == Path::new("-") {
        let bytes = files::read_limited(io::stdin(), files::TEXT_LIMIT).map_err(unreadable)?;
        parse(Path::new("<stdin>"), files::decode(&bytes))?
    } else {
        parse(path, files::read_text(path).map_err(unreadable)?)?
    };
    overrides.apply_to(&mut suite)?;
    Ok(suite)
}

fn parse(file: &Path, text: String) -> Result<Suite, LoadError> {
    if text.contains('\0') {
        Err(LoadError::NotText(file.into()))
    } else if has_extension(file, "toml") {
        Ok(manifest::parse(file, &text)?)
    } else if let Some(suite) = piglit::parse(file, &text)? {
        Ok(suite)
    } else {
        Ok(Suite { file: file.into(), code: SourceFile::new(file, text), ..Suite::default() })
    }
}

impl Overrides {
    fn apply_to(&self, suite: &mut Suite) -> Result<(), LoadError> {
        if suite.origin == Origin::Flags {
            suite.cases = vec![self.case.clone()];
        } else if self.describes_a_launch() {
            return Err(LoadError::FlagsBesideCases(suite.file.clone()));
        }
        suite.build_options = format!("{} {}", suite.build_options, self.build_options);
        suite.includes.extend(self.includes.iter().cloned());
        // A folder may hold its own preludes, and each of those needs only the ones before it.
        let is_other = |prelude: &&SourceFile| !is_same_file(&prelude.path, &suite.code.path);
        suite.preludes.extend(self.preludes.iter().take_while(is_other).cloned());
        for case in suite.cases.iter_mut().filter(|_| suite.origin == Origin::Manifest) {
            case.against = self.case.against.clone().or(case.against.take());
            case.sweep.retain(|own| self.case.sweep.iter().all(|axis| axis.name != own.name));
            case.sweep.extend(self.case.sweep.iter().cloned());
        }
        for against in suite.cases.iter_mut().filter_map(|case| case.against.as_mut()) {
            against.code.take_if(|code| is_same_file(&code.path, &suite.code.path));
        }
        if !self.kernels.is_empty() {
            suite.cases = self.cases_for_named_kernels(&suite.cases);
            if suite.cases.is_empty() {
                let kernels = self.kernels.clone();
                return Err(LoadError::NoCaseForKernels { file: suite.file.clone(), kernels });
            }
        }
        for case in &suite.cases {
            suite
                .variants(case)
                .map_err(|error| Located::<SweepError>::new(case.place.as_ref(), error))?;
        }
        Ok(())
    }

    fn describes_a_launch(&self) -> bool {
        let Case { arguments, global, local, seed, .. } = &self.case;
        !arguments.is_empty()
            || global.is_some()
            || local.is_some()
            || *seed != 0
            || self.case.formulas().next().is_some()
    }

    /// A case whose output a kept one takes is kept too.
    fn cases_for_named_kernels(&self, cases: &[Case]) -> Vec<Case> {
        let mut kept: Vec<Case> = Vec::new();
        for case in cases.iter().rev() {
            let is_its_output = |fill: &Fill| matches!(fill, Fill::Earlier { case: name, .. } if Some(name) == case.name.as_ref());
            if kept.iter().flat_map(Case::fills).any(is_its_output) {
                kept.push(case.clone());
                continue;
            }
            for name in self.kernels.iter().rev() {
                if case.kernel.as_ref().is_none_or(|kernel| kernel == name) {
                    kept.push(Case { kernel: Some(name.clone()), ..case.clone() });
                }
            }
        }
        kept.reverse();
        kept
    }
}

fn is_same_file(first: &Path, second: &Path) -> bool {
    first
        .canonicalize()
        .is_ok_and(|first| second.canonicalize().is_ok_and(|second| first == second))
}
