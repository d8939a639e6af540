//! `starpu machine-display` shows the topology, the devices, the workers and the links.

use clap::{Args, ValueEnum};
use starpu_machine::bus::Effort;
use starpu_machine::health::{self, Monitor, Snapshot};
use starpu_machine::sampling::{Calibration, Location, Mode, Request};
use starpu_machine::settings::Settings;
use starpu_machine::threads::side_by_side_with;

use super::Session;
use crate::console::Console;
use crate::exit::{Outcome, Status, Stop};
use crate::placement::Placement;
use crate::placement::bindings::bindings;
use crate::render::classic::{self, WorkerType};
use crate::render::machine::PageOptions;
use crate::render::{self, json, launch};

/// Show what can compute here, and why a device is missing
///
/// Calibrates first if the stored figures are missing, damaged or for other hardware.
#[derive(Args)]
#[command(after_help = "Examples:
  starpu machine-display --opencl-on-cpus
  starpu machine-display --icd libnvidia-opencl.so.1
  starpu machine-display --format gres > gres.conf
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
    /// Lines for Slurm's gres.conf
    Gres,
    /// A command for each GPU that binds a program to its cores, memory and network card
    Numactl,
}

impl Flags {
    pub fn run(self, mut session: Session) -> Outcome {
        // The paths are known without loading any driver.
        let text = if self.shows_only_paths() && !self.force {
            classic::paths(&Location::find(&session.settings))
        } else {
            self.survey(&mut session)?
        };
        session.console.print(text)?;
        Ok(Status::Fine)
    }

    fn survey(&self, session: &mut Session) -> Result<String, Stop> {
        let settings = session.settings.clone();
        let request = self.request(session.devices.clone());
        let needs_nvlinks = !matches!(self.format, Format::Classic | Format::Numactl);
        let (mut nvlinks, calibrated) =
            side_by_side_with(needs_nvlinks.then_some(&settings), health::nvlinks, || {
                session.calibrate(&request)
            });
        let (machine, calibration) = calibrated?;
        let mut map = machine.map.clone();
        let added = nvlinks.pop().map(|links| links.map(|links| map.gpu_links.extend(links)));
        let mut placement = Placement::new(&machine, &map, &calibration.links);
        placement.unknown_nvlinks = added.and_then(Result::err).map(|failure| failure.to_string());
        self.render(&placement, &calibration, &settings, session.console)
    }

    /// JSON always has every field, so `--info` does not change it.
    fn shows_only_paths(&self) -> bool {
        self.info && self.format != Format::Json
    }

    fn request(&self, devices: Vec<String>) -> Request {
        let mode = if self.force {
            Mode::Always
        } else if self.no_calibrate || matches!(self.format, Format::Gres | Format::Numactl) {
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
        placement: &Placement,
        calibration: &Calibration,
        settings: &Settings,
        console: &mut Console,
    ) -> Result<String, Stop> {
        let machine = placement.machine;
        if self.shows_only_paths() {
            return Ok(classic::paths(&calibration.location));
        }
        let classic_options = classic::Options {
            only_type: self.worker,
            count_only: self.count,
            with_topology: !self.notopology,
        };
        if matches!(self.format, Format::Gres | Format::Numactl) {
            render::machine::map::remarks(placement).iter().for_each(|remark| console.note(remark));
        }
        Ok(match self.format {
            Format::Table if self.worker.is_some() || self.count => {
                classic::workers(machine, &classic_options)
            }
            Format::Table => {
                let options = PageOptions { with_bus: !self.notopology, verbose: console.verbose };
                render::machine::page(placement, calibration, options).to_string()
            }
            Format::Json => json::text(json::MachineDisplay::new(placement, calibration)),
            Format::Classic => {
                // StarPU's text has no place for the findings, so they go to standard error.
                for finding in machine.findings.iter().filter(|finding| finding.is_problem()) {
                    console.warn(&finding.summary);
                }
                classic::display(machine, calibration, &classic_options)
            }
            Format::Html => render::html::machine(placement, calibration),
            Format::Gres if settings.hwloc_input.is_some() => {
                launch::gres(placement, &Snapshot::default())
            }
            Format::Gres => launch::gres(placement, &Monitor::new(settings).read()),
            Format::Numactl => {
                let (bindings, notes) = bindings(placement);
                if bindings.is_empty() {
                    return Err(Stop::impossible(
                        "there is no GPU to bind to; `starpu doctor` says why",
                    ));
                }
                notes.iter().for_each(|note| console.note(note));
                launch::numactl(&bindings)
            }
        })
    }
}
