//! `starpu machine-display`

use clap::{Args, ValueEnum};
use starpu_machine::bus::Effort;
use starpu_machine::sampling::{Location, Mode, Request};

use super::Session;
use crate::exit::{Outcome, Status};
use crate::render::classic::{self, Kind};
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
    worker: Option<Kind>,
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
        let paths = || classic::paths(&Location::find(&session.settings));
        if self.info && !self.force && self.format != Format::Json {
            return session.console.print(paths()).map(|()| Status::Fine);
        }
        let mode = match (self.force, self.no_calibrate) {
            (true, _) => Mode::Always,
            (_, true) => Mode::ReadOnly,
            _ => Mode::IfNeeded,
        };
        let request = Request {
            mode,
            effort: Effort::Normal,
            devices: session.devices.clone(),
            version: None,
            overwrite: false,
        };
        let (machine, calibration) = session.calibrate(&request)?;
        let parts = classic::Parts {
            kind: self.worker,
            count_only: self.count,
            topology: !self.notopology,
        };
        let text = match self.format {
            Format::Json => json::text(json::MachineDisplay::new(&machine, &calibration)),
            _ if self.info => classic::paths(&calibration.location),
            Format::Html => render::html::machine(&machine, &calibration),
            Format::Classic => {
                machine.findings.iter().for_each(|hint| session.console.warn(&hint.summary));
                classic::display(&machine, &calibration, &parts)
            }
            Format::Table if self.worker.is_some() || self.count => {
                classic::workers(&machine, &parts)
            }
            Format::Table => render::machine::page(
                &machine,
                &calibration,
                parts.topology,
                session.console.verbose,
            )
            .to_string(),
        };
        session.console.print(text).map(|()| Status::Fine)
    }
}
