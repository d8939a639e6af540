//! Finds the files that were named, and reads each as plain code, a manifest or a piglit test.

use std::io;
use std::path::{Path, PathBuf};

use starpu_machine::files::{self, has_extension};

use super::case::Case;
use super::folder::{self, Entry};
use super::manifest::{self, ManifestError};
use super::piglit::{self, PiglitError};
use super::place::Located;
use super::suite::{Origin, Suite};
use super::sweep::SweepError;
use crate::kernel::data::Fill;
use crate::kernel::source::SourceFile;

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
    /// The buffers whose contents mean nothing afterwards.
    pub scratch: Vec<String>,
    /// Whether a folder stands for its manifests alone.
    pub only_manifests: bool,
}

/// A file that cannot be read gives an error, and the others are still there.
#[derive(Default)]
pub struct Loaded {
    pub suites: Vec<Suite>,
    pub errors: Vec<LoadError>,
    /// What was passed over in a folder, and why.
    pub notes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("{}", crate::walk::explain_error(.0))]
    UnreadableFolder(walkdir::Error),
    #[error("{} holds no manifest, and no .cl, .opencl, .ocl, .clc or .program_test file", .0.display())]
    EmptyFolder(PathBuf),
    #[error("cannot read {}: {cause}; check the path", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is not text; give OpenCL C source, saved as UTF-8", .0.display())]
    NotText(PathBuf),
    #[error("{} is CUDA, and run-kernel runs OpenCL C; give it a .cl file", .0.display())]
    Cuda(PathBuf),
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

/// Reads every path, of which `-` is standard input.
pub fn load(paths: &[PathBuf], overrides: &Overrides) -> Loaded {
    let mut loaded = Loaded::default();
    for path in paths {
        if path.is_dir() {
            loaded.add_folder(path, overrides);
        } else {
            loaded.add(load_file(path, overrides));
        }
    }
    loaded
}

impl Loaded {
    fn add(&mut self, suite: Result<Suite, LoadError>) {
        match suite {
            Ok(suite) => self.suites.push(suite),
            Err(error) => self.errors.push(error),
        }
    }

    /// A file that manifests are for is run through them, and on its own for the kernels that they
    /// leave out.
    fn add_folder(&mut self, folder: &Path, overrides: &Overrides) {
        let (first, errors_before) = (self.suites.len(), self.errors.len());
        let (mut files, mut manifests) = (Vec::new(), Vec::new());
        for entry in folder::entries(folder) {
            match entry {
                Ok(Entry::Kernels(file)) => files.push(file),
                Ok(Entry::Manifest(file)) => match read_file(&file) {
                    Ok(suite) => manifests.push(suite),
                    Err(error) => self.errors.push(error),
                },
                Ok(Entry::Skipped(path, why)) => self.skip(&path, why),
                Err(error) => self.errors.push(LoadError::UnreadableFolder(error)),
            }
        }
        if files.is_empty() && manifests.is_empty() && self.errors.len() == errors_before {
            self.errors.push(LoadError::EmptyFolder(folder.into()));
        }
        for file in files {
            let is_among =
                |sources: &[SourceFile]| sources.iter().any(|own| is_same_file(&own.path, &file));
            let own: Vec<_> =
                manifests.iter().filter(|suite| is_same_file(&suite.code.path, &file)).collect();
            if own.is_empty() && overrides.only_manifests {
                self.skip(&file, "it has no manifest");
            } else if own.is_empty() && manifests.iter().any(|suite| is_among(&suite.preludes)) {
                self.skip(&file, "it is a prelude of a manifest");
            } else if own.is_empty() {
                self.add(load_file(&file, overrides));
            } else if let Some(rest) = rest_of(&file, &own).filter(|_| !overrides.only_manifests) {
                match overrides.applied_to(rest) {
                    Err(LoadError::NoCaseForKernels { .. } | LoadError::FlagsBesideCases(_)) => {}
                    rest => self.add(rest),
                }
            }
        }
        manifests.into_iter().for_each(|suite| self.add(overrides.applied_to(suite)));
        self.suites[first..].sort_by(|first, second| first.file.cmp(&second.file));
    }

    fn skip(&mut self, path: &Path, why: &str) {
        self.notes.push(format!("{} was skipped: {why}.", path.display()));
    }
}

/// A suite for the kernels of a file that none of its `manifests` has a case for. It is built as
/// the first of them is. There is none if a case is for every kernel.
fn rest_of(file: &Path, manifests: &[&Suite]) -> Option<Suite> {
    let cases = || manifests.iter().flat_map(|suite| &suite.cases);
    let mut other_kernels: Vec<_> =
        cases().map(|case| case.kernel.clone()).collect::<Option<_>>()?;
    other_kernels.extend(cases().filter_map(|case| case.own_reference().map(String::from)));
    let first = manifests[0];
    // The code may need a macro that only the cases define.
    let variant = first.variants(&first.cases[0]).ok()?.into_iter().next()?;
    Some(Suite {
        file: file.into(),
        cases: vec![Case { other_kernels, ..Case::default() }],
        may_hide_guesses: false,
        ..first.built_with(&variant.build_options)
    })
}

fn load_file(path: &Path, overrides: &Overrides) -> Result<Suite, LoadError> {
    overrides.applied_to(read_file(path)?)
}

fn read_file(path: &Path) -> Result<Suite, LoadError> {
    let unreadable = |cause| LoadError::Unreadable { path: path.into(), cause };
    let suite = if path == Path::new("-") {
        let bytes = files::read_limited(io::stdin(), files::TEXT_LIMIT).map_err(unreadable)?;
        parse(Path::new("<stdin>"), files::decode(&bytes))?
    } else {
        parse(path, files::read_text(path).map_err(unreadable)?)?
    };
    if is_cuda(&suite.code) { Err(LoadError::Cuda(suite.code.path)) } else { Ok(suite) }
}

/// Some projects build one file for both, so a word of OpenCL C decides against the name.
fn is_cuda(source: &SourceFile) -> bool {
    let has_name = ["cu", "cuh"].iter().any(|extension| has_extension(&source.path, extension));
    let is_opencl = |code: String| {
        ["__kernel", "kernel void", "get_global_id"].iter().any(|word| code.contains(word))
    };
    has_name && !is_opencl(source.code())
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
    fn applied_to(&self, mut suite: Suite) -> Result<Suite, LoadError> {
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
        for case in &mut suite.cases {
            case.allow.extend(&self.case.allow);
            case.require.extend_from_slice(if suite.origin == Origin::Flags {
                &[]
            } else {
                &self.case.require
            });
            case.allow.sort();
            case.allow.dedup();
            case.variants_differ |= self.case.variants_differ;
            self.scratch.iter().for_each(|name| case.argument(name).is_scratch = true);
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
        Ok(suite)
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
                if case
                    .kernel
                    .as_ref()
                    .map_or(!case.other_kernels.contains(name), |kernel| kernel == name)
                {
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
