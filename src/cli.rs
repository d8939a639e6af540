//! The command line. Each command's own flags stand in its module under `commands`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{Args, ColorChoice, Parser, Subcommand};
use starpu_machine::settings::{SettingError, Settings};

use crate::commands::{
    calibrate_bus, compare, doctor, generate, machine_display, predict, run_kernel,
};
use crate::console::Console;
use crate::exit::Status;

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
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
    /// Whether the binary was started under the name of one of StarPU's tools.
    #[arg(skip)]
    pub classic: bool,
}

#[derive(Subcommand)]
pub enum Command {
    MachineDisplay(machine_display::Flags),
    CalibrateBus(calibrate_bus::Flags),
    Predict(predict::Flags),
    RunKernel(Box<run_kernel::Flags>),
    Doctor(doctor::Flags),
    Compare(compare::Flags),
    Completions(generate::Completions),
    Man(generate::Man),
    Schema(generate::Schema),
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// Use only this device: an index, or part of a name (repeatable)
    #[arg(short, long, global = true, value_name = "DEVICE")]
    pub device: Vec<String>,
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
    #[arg(long, global = true, value_name = "DURATION", value_parser = |text: &str| starpu_machine::units::parse::duration(text).map(|_| text.to_owned()))]
    timeout: Option<String>,
    /// Read settings from this file instead of ~/.config/starpu/config.toml [STARPU_CONFIG]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,
    /// Print no progress and no notes [STARPU_SILENT]
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// Show everything
    #[arg(long, global = true)]
    pub verbose: bool,
    /// Print the version
    #[arg(short, long, short_alias = 'V', global = true, action = clap::ArgAction::Version)]
    version: Option<bool>,
}

impl Common {
    /// Flag, then variable, then config file, then default.
    pub fn settings(&self) -> Result<Settings, SettingError> {
        let on = |flag: bool| flag.then(|| OsString::from("1"));
        let libraries: Vec<_> = self.icd.iter().map(|library| library.as_os_str()).collect();
        let flags = [
            ("STARPU_OPENCL_ON_CPUS", on(self.opencl_on_cpus)),
            ("STARPU_OPENCL_ONLY_ON_CPUS", on(self.opencl_only_on_cpus)),
            ("STARPU_SILENT", on(self.quiet)),
            ("STARPU_TIMEOUT", self.timeout.clone().map(Into::into)),
            ("STARPU_ICD", (!libraries.is_empty()).then(|| libraries.join(":".as_ref()))),
        ];
        let mut given = flags.into_iter().filter_map(|(name, value)| Some((name, value?)));
        given.try_fold(
            starpu_machine::settings::load(self.config.as_deref())?,
            |settings, (name, value)| settings.with(name, value),
        )
    }
}

pub fn parse() -> Cli {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let name = arguments.first().and_then(|path| Path::new(path).file_name()?.to_str());
    let command = match name {
        Some("starpu_machine_display") => "machine-display",
        Some("starpu_calibrate_bus") => "calibrate-bus",
        _ => return parse_from(arguments),
    };
    arguments.splice(..1, ["starpu", command, "--format=classic"].map(Into::into));
    Cli { classic: true, ..parse_from(arguments) }
}

/// clap does not wrap what it says of a bad value, so that goes the way of other errors.
fn parse_from(arguments: Vec<OsString>) -> Cli {
    Cli::try_parse_from(arguments).unwrap_or_else(|error| {
        if error.kind() != ErrorKind::ValueValidation {
            error.exit();
        }
        let text = error.to_string();
        let first = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
        Console::new(ColorChoice::Auto, false, false).error(first);
        std::process::exit(Status::BadInput as i32)
    })
}
