//! `starpu run-kernel`: turns the flags into cases, runs them, and prints the verdicts.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgGroup, Args, ValueEnum, value_parser};
use starpu_machine::settings::Settings;
use starpu_machine::units::parse;

use super::Session;
use crate::exit::{Outcome, Status, Stop};
use crate::kernel::{
    self, Against, Axis, BadAssignment, BadTolerance, BuildOptions, Case, Condition, DeviceError,
    Expectation, Fill, FillError, Kind, Loaded, Mode, Options, Overrides, Recording, Report, Sizes,
    SourceFile, Suite, Tolerance, UnreadableSource,
};
use crate::outputs::{OutputError, Outputs};
use crate::render::kernel::PageOptions;
use crate::render::{self, json};

/// Build and run OpenCL kernels with no host code, and judge them
///
/// Arguments and sizes that are not given are inferred, and shown. VALUES is a list like 1,2,3, or
/// fill:V, range:START:STEP, random, random:LOW:HIGH[:STEP], null, or @FILE (.npy, .csv or raw).
#[derive(Args)]
#[command(group(ArgGroup::new("expected").args(["expect", "against"]).multiple(true)))]
#[command(after_help = "Examples:
  starpu run-kernel kernels/
  starpu run-kernel scale.cl -a 'x[100]=fill:2' -a factor=3 -e x=fill:6
  starpu run-kernel scale.cl --init && starpu run-kernel scale.toml --bless
  starpu run-kernel gemm.cl -a N=512 --against naive --sweep TILE=8,16,32
  starpu run-kernel scale.cl --check-memory")]
pub struct Flags {
    /// Kernel files, piglit tests, TOML manifests, folders, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How to print the result
    #[arg(long, default_value = "table")]
    format: Format,
    /// Run only this kernel (repeatable)
    #[arg(short, long, value_name = "NAME")]
    kernel: Vec<String>,
    /// Work-items in each dimension, like 1024 or 64x64, or from arguments and macros, like N/4xM
    #[arg(long, value_name = "SIZE", value_parser = Sizes::parse)]
    global: Option<Sizes>,
    /// The work-group's size
    #[arg(long, value_name = "SIZE", value_parser = Sizes::parse)]
    local: Option<Sizes>,
    /// Set an argument: NAME=VALUES, NAME[COUNT]=VALUES, NAME[COUNT], NAME.FIELD=VALUES or
    /// NAME:TYPE; a COUNT is like 100, M*K or 640x480 (repeatable)
    #[arg(short, long, value_name = "NAME=VALUES")]
    arg: Vec<String>,
    /// What a buffer must hold afterwards (repeatable)
    #[arg(short, long, value_name = "NAME=VALUES")]
    expect: Vec<String>,
    /// Save a buffer afterwards, as .npy, .csv or raw bytes (repeatable)
    #[arg(long, value_name = "NAME=FILE")]
    save: Vec<String>,
    /// Expect the outputs that this kernel gives for the same inputs, matched by name
    #[arg(long, value_name = "[FILE:]KERNEL")]
    against: Option<String>,
    /// The reference's own work-items, if they are not inferred rightly
    #[arg(long, value_name = "SIZE", value_parser = Sizes::parse, requires = "against")]
    against_global: Option<Sizes>,
    /// The reference's own work-group
    #[arg(long, value_name = "SIZE", value_parser = Sizes::parse, requires = "against")]
    against_local: Option<Sizes>,
    /// Try each value of a macro, a scalar, local or global, and rank the combinations; at most
    /// 1000 (repeatable)
    #[arg(long, value_name = "NAME=A,B,C", value_parser = Axis::parse, conflicts_with = "init")]
    sweep: Vec<Axis>,
    /// Let the variants of a sweep give different outputs
    #[arg(long)]
    variants_differ: bool,
    /// A buffer whose contents mean nothing afterwards, and are not compared (repeatable)
    #[arg(long, value_name = "NAME")]
    scratch: Vec<String>,
    /// Let expected values differ by this much
    #[arg(long, value_name = "X", requires = "expected", allow_negative_numbers = true)]
    abs_tol: Option<f64>,
    /// Let expected values differ by this share of themselves
    #[arg(long, value_name = "X", requires = "expected", allow_negative_numbers = true)]
    rel_tol: Option<f64>,
    /// Let expected values differ by this many units in the last place
    #[arg(long, value_name = "N", requires = "expected")]
    ulp: Option<u64>,
    /// The seed of random inputs
    #[arg(long, value_name = "N", default_value = "0", value_parser = value_parser!(u32))]
    seed: u32,
    /// Define a macro (repeatable)
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    define: Vec<String>,
    /// Look for headers in this folder too (repeatable)
    #[arg(short = 'I', value_name = "FOLDER")]
    include: Vec<PathBuf>,
    /// Compile this file before each of the others (repeatable)
    #[arg(long, value_name = "FILE")]
    prelude: Vec<PathBuf>,
    /// More options for the compiler
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    build_options: Option<String>,
    /// How long the driver may take to compile
    #[arg(long, value_name = "DURATION", default_value = "5min", value_parser = parse::duration)]
    build_timeout: Duration,
    /// What every caller keeps to, like 'n % 4 == 0' or 'get_num_groups(0) == 1'; guesses and
    /// probes then do too (repeatable)
    #[arg(long, value_name = "CONDITION", value_parser = Condition::parse, allow_hyphen_values = true)]
    require: Vec<Condition>,
    /// Accept findings of this kind, which are still shown (repeatable)
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    allow: Vec<Kind>,
    /// Fail on warnings, such as suspicions and output that was not compared
    #[arg(long)]
    strict: bool,
    /// Launch each case once, and do not try to break the kernel
    #[arg(long)]
    quick: bool,
    /// Keep probes off Oclgrind, even where it is installed
    #[arg(long, conflicts_with = "check_memory")]
    no_oclgrind: bool,
    /// Time this many more runs, and show their spread
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    repeat: Option<u32>,
    /// Run this many files at a time
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u32).range(1..=256))]
    jobs: Option<u32>,
    /// Write a trace that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write a manifest of what was inferred beside each file
    #[arg(long, conflicts_with = "bless")]
    init: bool,
    /// Record the outputs in the manifest as the expected ones
    #[arg(long, conflicts_with = "kernel")]
    bless: bool,
    /// With --bless, record NaN and the outputs of a failed run too
    #[arg(long, requires = "bless")]
    force: bool,
    /// Run on Oclgrind, which finds stray reads, local overflows and races
    #[arg(long, conflicts_with = "debug")]
    check_memory: bool,
    /// Run in this process on a CPU device, unoptimised, for gdb and valgrind
    #[arg(long, conflicts_with = "format")]
    debug: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    Junit,
}

#[derive(Debug, thiserror::Error)]
enum FlagError {
    #[error(transparent)]
    Tolerance(#[from] BadTolerance),
    #[error("{0}; check the path")]
    Unreadable(#[from] UnreadableSource),
    #[error("{flag} {text}: {cause}")]
    Assignment { flag: &'static str, text: String, cause: AssignmentError },
}

/// What is wrong with the value of `--arg`, `--expect` or `--save`.
#[derive(Debug, thiserror::Error)]
enum AssignmentError {
    #[error(transparent)]
    Syntax(#[from] BadAssignment),
    #[error(transparent)]
    Values(#[from] Box<FillError>),
    #[error("nothing follows the name; add =...")]
    NothingAssigned,
    #[error("a whole buffer is saved, not a field")]
    SavedField,
}

impl Flags {
    pub fn run(self, Session { settings, devices, console }: Session) -> Outcome {
        let overrides = self.overrides().map_err(Stop::bad_input)?;
        let Loaded { suites, errors, mut notes } = kernel::load(&self.files, &overrides);
        let mut errors: Vec<_> = errors.iter().map(ToString::to_string).collect();
        errors.iter().for_each(|error| console.error(error));

        let options = self.options(devices);
        self.check_outputs(&suites, &options, &settings).map_err(Stop::bad_input)?;
        let mut report =
            kernel::run(&suites, &settings, &options, &mut |step| console.progress(step))?;
        notes.append(&mut report.notes);
        report.notes = notes;
        for note in &report.notes {
            console.note(note);
        }
        for warning in &report.warnings {
            console.warn(warning);
        }
        for error in &report.errors {
            console.error(error);
            errors.push(error.clone());
        }
        console.print(self.render(&report, &errors, console.verbose))?;
        if let Some(path) = &self.trace
            && !suites.is_empty()
        {
            console.save(path, report.trace().as_bytes())?;
        }

        if !errors.is_empty() {
            return Ok(Status::BadInput);
        }
        let has_failed = report.results.iter().any(|result| result.has_failed(self.strict));
        Ok(Status::failed_if(has_failed || report.is_refused))
    }

    fn overrides(&self) -> Result<Overrides, FlagError> {
        let mut build_options: Vec<_> =
            self.define.iter().map(|definition| BuildOptions::defining(definition)).collect();
        build_options.extend(self.build_options.clone());
        Ok(Overrides {
            build_options: build_options.join(" "),
            includes: self.include.clone(),
            preludes: self
                .prelude
                .iter()
                .map(|path| SourceFile::read(path))
                .collect::<Result<_, _>>()?,
            kernels: self.kernel.clone(),
            case: self.case()?,
            scratch: self.scratch.clone(),
            only_manifests: self.bless,
        })
    }

    fn case(&self) -> Result<Case, FlagError> {
        let mut case = Case {
            seed: self.seed.into(),
            sweep: self.sweep.clone(),
            variants_differ: self.variants_differ,
            allow: self.allow.clone(),
            require: self.require.clone(),
            ..Case::default()
        };
        if let Some(global) = self.global.clone() {
            global.store(&mut case.global, &mut case.global_formula);
        }
        if let Some(local) = self.local.clone() {
            local.store(&mut case.local, &mut case.local_formula);
        }
        let tolerance = Tolerance::if_stated(self.abs_tol, self.rel_tol, self.ulp)?;
        if let Some(reference) = &self.against {
            let (global, local) = (self.against_global.clone(), self.against_local.clone());
            case.against = Some(Against {
                global,
                local,
                tolerance,
                ..Against::parse(reference, Path::new(""))?
            });
        }
        apply_each("--arg", &self.arg, |text| {
            if let (target, Some(values)) = case.assign(text)? {
                target.state(parse_fill(values)?);
            }
            Ok(())
        })?;
        apply_each("--expect", &self.expect, |text| {
            let (target, values) = case.assign(text)?;
            let fill = parse_fill(values.ok_or(AssignmentError::NothingAssigned)?)?;
            *target.expectation() =
                Some(Expectation { fill, element: None, tolerance: tolerance.unwrap_or_default() });
            Ok(())
        })?;
        apply_each("--save", &self.save, |text| {
            let (target, path) = case.assign(text)?;
            target.argument.save = Some(path.ok_or(AssignmentError::NothingAssigned)?.into());
            target.field.map_or(Ok(()), |_| Err(AssignmentError::SavedField))
        })?;
        Ok(case)
    }

    fn options(&self, devices: Vec<String>) -> Options {
        let mode = if self.debug {
            Mode::Debug
        } else if self.check_memory {
            Mode::CheckMemory
        } else {
            Mode::Normal
        };
        let recording = if self.init {
            Some(Recording::Init)
        } else {
            self.bless.then_some(Recording::Bless { force: self.force })
        };
        Options {
            devices,
            mode,
            repeat: self.repeat.unwrap_or(0) as usize,
            jobs: self.jobs.map(|jobs| jobs as usize),
            build_timeout: self.build_timeout,
            quick: self.quick,
            strict: self.strict,
            use_oclgrind: !self.no_oclgrind,
            trace: self.trace.is_some(),
            recording,
        }
    }

    fn check_outputs(
        &self,
        suites: &[Suite],
        options: &Options,
        settings: &Settings,
    ) -> Result<(), OutputError> {
        let mut outputs = Outputs::new(settings);
        // A file that could not be loaded has no suite, and must not be replaced either.
        for file in self.files.iter().chain(&self.prelude) {
            outputs.protect(file, "a file to run");
        }
        kernel::check_outputs(suites, options, &mut outputs)?;
        if let Some(trace) = &self.trace {
            outputs.claim(trace, "--trace")?;
        }
        Ok(())
    }

    fn render(&self, report: &Report, errors: &[String], verbose: bool) -> String {
        let Report { results, notes, warnings, .. } = report;
        match self.format {
            Format::Table => {
                let options = PageOptions { strict: self.strict, was_probed: !self.quick, verbose };
                render::kernel::page(results, options).to_string()
            }
            Format::Json => json::text(json::RunKernel { results, errors, notes, warnings }),
            Format::Junit => render::junit::report(results, errors, self.strict),
        }
    }
}

/// Applies each value of a repeatable flag, and names the flag and the value in an error.
fn apply_each(
    flag: &'static str,
    texts: &[String],
    mut apply: impl FnMut(&str) -> Result<(), AssignmentError>,
) -> Result<(), FlagError> {
    for text in texts {
        apply(text).map_err(|cause| FlagError::Assignment { flag, text: text.clone(), cause })?;
    }
    Ok(())
}

/// A data file that a flag names is relative to the working folder.
fn parse_fill(values: &str) -> Result<Fill, Box<FillError>> {
    Ok(Fill::parse(values, Path::new(""))?)
}

impl From<DeviceError> for Stop {
    fn from(error: DeviceError) -> Self {
        match error {
            DeviceError::Setting(_) => Self::bad_input(error),
            _ => Self::impossible(error),
        }
    }
}
