//! Reads the command line, and runs the command that it names.
//!
//! Each command's own flags are in its module under `commands`. The doc comments on the flags are
//! the text of `--help`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{ArgAction, Args, ColorChoice, CommandFactory, Parser, Subcommand, ValueHint};
use starpu_machine::settings::{self, SettingError, Settings};
use starpu_machine::units::parse;

use crate::commands::{
    Session, StartedAs, burn_in, calibrate_bus, compare, doctor, generate, machine_display,
    predict, run_kernel,
};
use crate::console::Console;
use crate::exit::{Outcome, Status};

/// Shows what can compute here, measures what moving data costs, and tests OpenCL kernels
///
/// An independent implementation of StarPU's tools, not Inria's StarPU.
#[derive(Parser)]
#[command(
    name = "starpu",
    version,
    propagate_version = true,
    disable_version_flag = true,
    max_term_width = 80,
    args_override_self = true
)]
#[command(after_help = "Examples:
  starpu machine-display
  starpu calibrate-bus && starpu predict 64MiB
  starpu run-kernel file.cl

Exit status: 0 fine, 1 a check failed, 2 bad input, 3 the job could not be done")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    MachineDisplay(machine_display::Flags),
    CalibrateBus(calibrate_bus::Flags),
    Predict(predict::Flags),
    RunKernel(Box<run_kernel::Flags>),
    Doctor(doctor::Flags),
    BurnIn(burn_in::Flags),
    Compare(compare::Flags),
    Completions(generate::Completions),
    Man(generate::Man),
    Schema(generate::Schema),
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
struct Common {
    /// Use only this device: an index, or part of a name (repeatable)
    #[arg(short, long, global = true, value_name = "DEVICE")]
    device: Vec<String>,
    /// Use only this device API (repeatable) [STARPU_API]
    #[arg(long, global = true, value_parser = ["opencl", "cuda"], value_delimiter = ',', ignore_case = true)]
    api: Vec<String>,
    /// The StarPU to write files for: its installation's path, or a list like cpu, cuda or
    /// cuda,opencl,max-cuda=4,max-numa=2 [STARPU_BUILD]
    #[arg(long, global = true, value_name = "BUILD", value_hint = ValueHint::AnyPath)]
    starpu_build: Option<OsString>,
    /// Also use OpenCL devices that are CPUs [STARPU_OPENCL_ON_CPUS]
    #[arg(long, global = true)]
    opencl_on_cpus: bool,
    /// Use only OpenCL devices that are CPUs [STARPU_OPENCL_ONLY_ON_CPUS]
    #[arg(long, global = true)]
    opencl_only_on_cpus: bool,
    /// Load a driver that is installed but not registered (repeatable) [STARPU_ICD]
    #[arg(long, global = true, value_name = "LIBRARY")]
    icd: Vec<PathBuf>,
    /// How long a driver or kernel may go without answering; 10s by default [STARPU_TIMEOUT]
    #[arg(long, global = true, value_name = "DURATION", value_parser = checked_duration)]
    timeout: Option<String>,
    /// Read settings from this file instead of ~/.config/starpu/config.toml [STARPU_CONFIG]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
    /// Print no progress and no notes [STARPU_SILENT]
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Show everything
    #[arg(long, global = true)]
    verbose: bool,
    /// Print the version
    #[arg(short, long, short_alias = 'V', global = true, action = ArgAction::Version)]
    version: Option<bool>,
}

/// Checks a duration, but keeps its text, which is passed on as the value of a variable.
fn checked_duration(text: &str) -> Result<String, parse::QuantityError> {
    parse::duration(text).map(|_| text.to_owned())
}

impl Common {
    /// A flag overrides its variable, which overrides the config file.
    fn settings(&self) -> Result<Settings, SettingError> {
        let mut settings = settings::load(self.config.as_deref())?;
        if !self.api.is_empty() {
            settings = settings.with("STARPU_API", self.api.join(","))?;
        }
        if let Some(build) = &self.starpu_build {
            settings = settings.with("STARPU_BUILD", build).map_err(|error| match error {
                SettingError::BadValue { problem, .. } => {
                    SettingError::BadValue { name: "--starpu-build".into(), problem }
                }
                other => other,
            })?;
        }
        if self.opencl_on_cpus {
            settings = settings.with("STARPU_OPENCL_ON_CPUS", "1")?;
        }
        if self.opencl_only_on_cpus {
            settings = settings.with("STARPU_OPENCL_ONLY_ON_CPUS", "1")?;
        }
        if self.quiet {
            settings = settings.with("STARPU_SILENT", "1")?;
        }
        if let Some(timeout) = &self.timeout {
            settings = settings.with("STARPU_TIMEOUT", timeout)?;
        }
        if !self.icd.is_empty() {
            let libraries: Vec<_> = self.icd.iter().map(|library| library.as_os_str()).collect();
            settings = settings.with("STARPU_ICD", libraries.join(":".as_ref()))?;
        }
        Ok(settings)
    }
}

/// Runs the command that this process was started with, and prints its error if it has one.
pub fn run() -> Status {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let mut started_as = StartedAs::Starpu;
    if let Some(command) = arguments.first().and_then(|program| command_for_tool(program.as_ref()))
    {
        arguments.splice(..1, ["starpu", command, "--format=classic"].map(OsString::from));
        started_as = StartedAs::ClassicTool;
    }
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => return report_bad_usage(&error),
    };

    let mut console = Console::new(cli.common.color);
    console.quiet = cli.common.quiet;
    console.verbose = cli.common.verbose;
    dispatch(cli, started_as, &mut console).unwrap_or_else(|stop| {
        console.error(&stop.message);
        stop.status
    })
}

/// A link to this program that is named after one of StarPU's tools acts as that tool.
fn command_for_tool(program: &Path) -> Option<&'static str> {
    match program.file_name()?.to_str()? {
        "starpu_machine_display" => Some("machine-display"),
        "starpu_calibrate_bus" => Some("calibrate-bus"),
        _ => None,
    }
}

/// clap does not wrap its message about a bad value, so that one is printed like our own errors.
/// For everything else, `--help` included, clap prints the text and ends the process.
fn report_bad_usage(error: &clap::Error) -> Status {
    if error.kind() != ErrorKind::ValueValidation {
        error.exit();
    }
    let text = error.to_string();
    let first_line = text.lines().next().unwrap_or_default();
    Console::new(ColorChoice::Auto).error(first_line.trim_start_matches("error: "));
    Status::BadInput
}

fn dispatch(Cli { command, common }: Cli, started_as: StartedAs, console: &mut Console) -> Outcome {
    // The last three commands need no settings, so a bad config file does not stop them.
    let session = |console| {
        common.settings().map(|settings| Session::start(settings, common.device.clone(), console))
    };
    match command {
        Command::MachineDisplay(flags) => flags.run(session(console)?),
        Command::CalibrateBus(flags) => flags.run(session(console)?, started_as),
        Command::Predict(flags) => flags.run(session(console)?),
        Command::RunKernel(flags) => flags.run(session(console)?),
        Command::Doctor(flags) => flags.run(session(console)?),
        Command::BurnIn(flags) => flags.run(session(console)?),
        Command::Compare(flags) => flags.run(session(console)?),
        Command::Completions(flags) => flags.run(Cli::command(), console),
        Command::Man(flags) => flags.run(Cli::command(), console),
        Command::Schema(flags) => flags.run(console),
    }
}
