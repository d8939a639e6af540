//! `starpu machine-display` shows the topology, the devices, the workers and the links.

use clap::{Args, ValueEnum};
use starpu_machine::bus::Effort;
use starpu_machine::inventory::Machine;
use starpu_machine::sampling::{Calibration, Location, Mode, Request};

use super::Session;
use crate::console::Console;
use crate::exit::{Outcome, Status};
use crate::render::classic::{self, WorkerType};
use crate::render::machine::PageOptions;
use crate::render::{self, json};

/// Show what can compute here, and why a device is missing
///
/// Calibrates first if the stored figures are missing, damaged or for other hardware.
#[derive(Args)]
#[command(after_help = "Examples:
  starpu machine-display --opencl-on-cpus
  starpu machine-display --icd libnvidia-opencl.so.1
  STARPU_HWLOC_INPUT=node17.xml starpu machine-display")]
pub struct Flags {
    /// How to print the result
    #[arg(long, default_value = "table")]
    format: Format,
    /// Calibrate again
    #[arg(short, long, conflicts_with = "no_calibrate")]
    force: bool,
    /// Only read the stored calibration
    #[arg(long)]
    no_calibrate: bool,
    /// Print only the paths of StarPU's files
    #[arg(short, long)]
    info: bool,
    /// Show only this kind of worker
    #[arg(short, long, value_name = "TYPE", ignore_case = true)]
    worker: Option<WorkerType>,
    /// Count the workers instead of naming them
    #[arg(short, long)]
    count: bool,
    /// Stop after the workers
    #[arg(short, long)]
    notopology: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Json,
    /// The text of StarPU 1.4's starpu_machine_display
    Classic,
    /// One page that needs no network
    Html,
}

impl Flags {
    pub fn run(self, mut session: Session) -> Outcome {
        // The paths are known without loading any driver.
        let text = if self.shows_only_paths() && !self.force {
            classic::paths(&Location::find(&session.settings))
        } else {
            let (machine, calibration) =
                session.calibrate(&self.request(session.devices.clone()))?;
            self.render(&machine, &calibration, session.console)
        };
        session.console.print(text)?;
        Ok(Status::Fine)
    }

    /// JSON always has every field, so `--info` does not change it.
    fn shows_only_paths(&self) -> bool {
        self.info && self.format != Format::Json
    }

    fn request(&self, devices: Vec<String>) -> Request {
        let mode = if self.force {
            Mode::Always
        } else if self.no_calibrate {
            Mode::ReadOnly
        } else {
            Mode::IfNeeded
        };
        Request {
            mode,
            effort: Effort::Normal,
            devices,
            version: None,
            overwrite: false,
            forget: Vec::new(),
        }
    }

    fn render(
        &self,
        machine: &Machine,
        calibration: &Calibration,
        console: &mut Console,
    ) -> String {
        if self.shows_only_paths() {
            return classic::paths(&calibration.location);
        }
        let classic_options = classic::Options {
            only_type: self.worker,
            count_only: self.count,
            with_topology: !self.notopology,
        };
        match self.format {
            Format::Table if self.worker.is_some() || self.count => {
                classic::workers(machine, &classic_options)
            }
            Format::Table => {
                let options = PageOptions { with_bus: !self.notopology, verbose: console.verbose };
                render::machine::page(machine, calibration, options).to_string()
            }
            Format::Json => json::text(json::MachineDisplay::new(machine, calibration)),
            Format::Classic => {
                // StarPU's text has no place for the findings, so they go to standard error.
                for finding in machine.findings.iter().filter(|finding| finding.is_problem()) {
                    console.warn(&finding.summary);
                }
                classic::display(machine, calibration, &classic_options)
            }
            Format::Html => render::html::machine(machine, calibration),
        }
    }
}
