//! `starpu run-kernel`

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::kernel::{self, Case, Expectation, Fill, KernelError, Options, Overrides, Tolerance};
use crate::outputs::Outputs;
use clap::{Args, ValueEnum, value_parser};
use starpu_machine::units::parse;

use super::Session;
use crate::exit::{Outcome, Status, Stop};
use crate::render::{self, json};

/// Build and run OpenCL kernels with no host code, and judge them
///
/// Arguments and sizes that are not given are inferred, and shown. VALUES is a list like 1,2,3, or
/// fill:V, range:START:STEP, random, random:LOW:HIGH, null, or @FILE (.npy, .csv or raw).
#[derive(Args)]
#[command(after_help = "Examples:
  starpu run-kernel kernels/
  starpu run-kernel scale.cl -a 'x[100]=fill:2' -a factor=3 -e x=fill:6
  starpu run-kernel scale.cl --init && starpu run-kernel scale.toml --bless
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
    /// Work-items in each dimension, like 1024 or 64x64
    #[arg(long, value_name = "SIZE", value_parser = parse::extent)]
    global: Option<Extent>,
    /// The work-group's size
    #[arg(long, value_name = "SIZE", value_parser = parse::extent)]
    local: Option<Extent>,
    /// Set an argument: NAME=VALUES, NAME[COUNT]=VALUES or NAME[COUNT]; an image's COUNT is like 640x480 (repeatable)
    #[arg(short, long, value_name = "NAME=VALUES")]
    arg: Vec<String>,
    /// What a buffer must hold afterwards (repeatable)
    #[arg(short, long, value_name = "NAME=VALUES")]
    expect: Vec<String>,
    /// Save a buffer afterwards, as .npy, .csv or raw bytes (repeatable)
    #[arg(long, value_name = "NAME=FILE")]
    save: Vec<String>,
    /// Let expected values differ by this much
    #[arg(
        long,
        value_name = "X",
        default_value = "0",
        requires = "expect",
        allow_negative_numbers = true
    )]
    abs_tol: f64,
    /// Let expected values differ by this share of themselves
    #[arg(
        long,
        value_name = "X",
        default_value = "0",
        requires = "expect",
        allow_negative_numbers = true
    )]
    rel_tol: f64,
    /// Let expected values differ by this many units in the last place
    #[arg(long, value_name = "N", default_value = "0", requires = "expect")]
    ulp: u64,
    /// The seed of random inputs
    #[arg(long, value_name = "N", default_value = "0", value_parser = value_parser!(u32))]
    seed: u32,
    /// Define a macro (repeatable)
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    define: Vec<String>,
    /// Look for headers in this folder too (repeatable)
    #[arg(short = 'I', value_name = "FOLDER")]
    include: Vec<PathBuf>,
    /// More options for the compiler
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    build_options: Option<String>,
    /// How long the driver may take to compile
    #[arg(long, value_name = "DURATION", default_value = "5min", value_parser = parse::duration)]
    build_timeout: Duration,
    /// Fail on warnings
    #[arg(long)]
    strict: bool,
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

/// Under this name clap takes it for one value, not for a repeated flag.
type Extent = Vec<usize>;

impl Flags {
    fn overrides(&self) -> Result<Overrides, String> {
        let mut case = Case {
            global: self.global.clone(),
            local: self.local.clone(),
            seed: self.seed.into(),
            ..Case::default()
        };
        let tolerance = Tolerance::new(self.abs_tol, self.rel_tol, self.ulp)?;
        for (flag, texts) in
            [("--arg", &self.arg), ("--expect", &self.expect), ("--save", &self.save)]
        {
            for text in texts {
                let mistake = |why: String| format!("{flag} {text}: {why}");
                let fill = |values| Fill::parse(values, Path::new("")).map_err(mistake);
                match (flag, case.assign(text).map_err(mistake)?) {
                    ("--arg", (spec, values)) => {
                        spec.fill = values.map(fill).transpose()?.or(spec.fill.take())
                    }
                    ("--expect", (spec, Some(values))) => {
                        spec.expect =
                            Some(Expectation { fill: fill(values)?, element: None, tolerance })
                    }
                    (_, (spec, Some(path))) => spec.save = Some(path.into()),
                    _ => return Err(mistake("nothing follows the name; add =...".into())),
                }
            }
        }
        let options = self
            .define
            .iter()
            .map(|definition| format!("-D{definition}"))
            .chain(self.build_options.clone());
        Ok(Overrides {
            options: options.collect::<Vec<_>>().join(" "),
            includes: self.include.clone(),
            kernels: self.kernel.clone(),
            case,
        })
    }

    pub fn run(self, Session { settings, devices, console }: Session) -> Outcome {
        let (mut suites, mut unread) = (Vec::new(), Vec::new());
        for suite in kernel::load(&self.files, &self.overrides().map_err(Stop::bad_input)?) {
            suite.map_or_else(|mistake| unread.push(mistake), |suite| suites.push(suite));
        }
        unread.iter().for_each(|mistake| console.error(mistake));

        let options = Options {
            devices,
            repeat: self.repeat.unwrap_or(0) as usize,
            jobs: self.jobs.map(|jobs| jobs as usize),
            build_timeout: self.build_timeout,
            check_memory: self.check_memory,
            debug: self.debug,
            trace: self.trace.is_some(),
            draft: self.init,
            bless: self.bless,
        };
        let mut outputs = Outputs::new(&settings);
        for file in &self.files {
            outputs.protect(file, "a file to run");
        }
        kernel::check_outputs(&suites, &options, &mut outputs).map_err(Stop::bad_input)?;
        if let Some(trace) = &self.trace {
            outputs.claim(trace, "--trace").map_err(Stop::bad_input)?;
        }
        let report =
            kernel::run(&suites, &settings, &options, &mut |progress| console.progress(progress))
                .map_err(|error| match error {
                KernelError::Setting(_) => Stop::bad_input(error),
                KernelError::NoDevice(_) => Stop::impossible(error),
            })?;
        report.notes.iter().for_each(|note| console.note(note));
        report.warnings.iter().for_each(|warning| console.warn(warning));
        report.mistakes.iter().for_each(|mistake| console.error(mistake));
        let errors = [unread, report.mistakes].concat();
        console.print(match self.format {
            Format::Table => render::kernel::page(
                &report.results,
                self.strict,
                self.check_memory,
                console.verbose,
            )
            .to_string(),
            Format::Json => json::text(json::RunKernel {
                results: &report.results,
                errors: &errors,
                notes: &report.notes,
                warnings: &report.warnings,
            }),
            Format::Junit => render::junit::report(&report.results, &errors, self.strict),
        })?;
        self.trace
            .iter()
            .filter(|_| !suites.is_empty())
            .try_for_each(|path| console.save(path, report.trace.as_bytes()))?;
        Ok(if errors.is_empty() {
            Status::failed_if(report.results.iter().any(|result| result.has_failed(self.strict)))
        } else {
            Status::BadInput
        })
    }
}
