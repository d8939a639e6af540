//! One module for each command: its flags, and the way from them to an exit status.

pub mod calibrate_bus;
pub mod compare;
pub mod doctor;
pub mod generate;
pub mod machine_display;
pub mod predict;
pub mod run_kernel;

use starpu_machine::inventory::Machine;
use starpu_machine::sampling::{Calibration, Request, StoreOutcome};
use starpu_machine::settings::Settings;

use crate::cli::{Cli, Command};
use crate::console::Console;
use crate::exit::{Outcome, Status, Stop};

/// What every command works with.
pub struct Session<'a> {
    pub settings: Settings,
    /// The values of `--device`.
    pub devices: Vec<String>,
    pub console: &'a mut Console,
}

pub fn run(cli: Cli) -> Status {
    let mut console = Console::new(cli.common.color, cli.common.quiet, cli.common.verbose);
    dispatch(cli, &mut console).unwrap_or_else(|stop| {
        console.error(&stop.message);
        stop.status
    })
}

fn dispatch(Cli { command, common, classic }: Cli, console: &mut Console) -> Outcome {
    let session = |console| Session::new(&common, console);
    match command {
        Command::MachineDisplay(flags) => flags.run(session(console)?),
        Command::CalibrateBus(flags) => flags.run(session(console)?, classic),
        Command::Predict(flags) => flags.run(session(console)?),
        Command::RunKernel(flags) => flags.run(session(console)?),
        Command::Doctor(flags) => flags.run(session(console)?),
        Command::Compare(flags) => flags.run(session(console)?),
        Command::Completions(flags) => flags.run(console),
        Command::Man(flags) => flags.run(console),
        Command::Schema(flags) => flags.run(console),
    }
}

impl<'a> Session<'a> {
    fn new(common: &crate::cli::Common, console: &'a mut Console) -> Result<Self, Stop> {
        let settings = common.settings()?;
        if std::env::var_os("HWLOC_PLUGINS_PATH").is_none()
            && !starpu_machine::topology::reads_xml(&settings)
        {
            // hwloc's plugins take longer to load than the topology.
            // SAFETY: a session is made before any work, so no other thread exists yet.
            unsafe { std::env::set_var("HWLOC_PLUGINS_PATH", "") };
        }
        console.quiet = settings.silent;
        Ok(Self { settings, devices: common.device.clone(), console })
    }

    /// Brings the calibration up to `request`, and says what went wrong on the way.
    fn calibrate(&mut self, request: &Request) -> Result<(Machine, Calibration), Stop> {
        let (machine, calibration) =
            starpu_machine::sampling::calibrate(&self.settings, request, &mut |progress| {
                self.console.progress(progress)
            })?;
        for failure in &calibration.failures {
            self.console.error(&format!("{}: {}", failure.what, failure.problem));
        }
        let say =
            if calibration.stored == StoreOutcome::Failed { Console::warn } else { Console::note };
        calibration.notes.iter().for_each(|note| say(self.console, note));
        Ok((machine, calibration))
    }
}
