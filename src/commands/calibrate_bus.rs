//! `starpu calibrate-bus` measures the links and stores their figures.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use starpu_machine::bus::Effort;
use starpu_machine::finding::Check;
use starpu_machine::inventory::Machine;
use starpu_machine::sampling::{Calibration, Location, Mode, Request, StoreOutcome};
use starpu_machine::settings::{Settings, StarpuVersion};

use super::{Session, StartedAs};
use crate::exit::{Outcome, Status, Stop};
use crate::outputs::{OutputError, Outputs};
use crate::render::{self, json};

/// Measure what moving data costs, and write StarPU's sampling files
///
/// Measures each link between a NUMA node and a device, up and down, from pageable and from pinned
/// memory, and each link between two CUDA devices. Under srun or mpirun, one process of each host
/// measures and the others take its result.
#[derive(Args)]
#[command(after_help = "Examples:
  starpu calibrate-bus
  starpu calibrate-bus --thorough --plot bus.svg
  starpu calibrate-bus --device 1 --format csv")]
pub struct Flags {
    /// How to print the result
    #[arg(long, default_value = "table")]
    format: Format,
    /// Measure only what StarPU's files need
    #[arg(long, conflicts_with = "thorough")]
    quick: bool,
    /// Measure every size on every link, up to 256 MiB, and run all devices at once
    #[arg(long)]
    thorough: bool,
    /// Draw the curves in an SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Whose files to write on a machine with several NUMA nodes
    #[arg(long, value_name = "VERSION")]
    starpu_version: Option<Version>,
    /// Replace figures that would be lost: StarPU's own, or an idle card's with a busy one's
    #[arg(long)]
    overwrite: bool,
    /// Drop a card that was taken out on purpose from the record, by PCI address, UUID or name
    /// (repeatable)
    #[arg(long, value_name = "CARD")]
    forget: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    /// A row for each point of each curve
    Csv,
    /// Nothing, as StarPU's starpu_calibrate_bus prints
    Classic,
}

#[derive(Clone, Copy, ValueEnum)]
enum Version {
    #[value(name = "1.3")]
    Old,
    #[value(name = "1.4", alias = "master")]
    Current,
}

impl Flags {
    pub fn run(self, mut session: Session, started_as: StartedAs) -> Outcome {
        if let Some(path) = &self.plot {
            check_plot_path(path, &session.settings).map_err(Stop::bad_input)?;
        }
        let (machine, calibration) = session.calibrate(&self.request(session.devices.clone()))?;
        let console = session.console;
        for finding in machine.findings.iter().filter(|finding| finding.is_problem()) {
            // A broken driver is already among the failures, and an unused device is in the result.
            let is_failure = finding.check == Check::Driver && machine.has_broken_driver();
            if !is_failure && finding.check != Check::Filter {
                console.warn(&finding.to_string());
            }
        }
        console.print(match self.format {
            Format::Table => render::bus::page(&machine, &calibration, console.verbose).to_string(),
            Format::Json => json::text(json::CalibrateBus::new(&machine, &calibration)),
            Format::Csv => render::csv::curves(&calibration.links),
            Format::Classic => String::new(),
        })?;
        if let Some(path) = &self.plot {
            let picture = render::plot::svg(&calibration.links, &machine).into_string();
            console.save(path, picture.as_bytes())?;
        }
        outcome(&machine, &calibration, started_as)
    }

    fn request(&self, devices: Vec<String>) -> Request {
        let effort = if self.quick {
            Effort::Quick
        } else if self.thorough {
            Effort::Thorough
        } else {
            Effort::Normal
        };
        let version = self.starpu_version.map(|version| match version {
            Version::Old => StarpuVersion::V1_3,
            Version::Current => StarpuVersion::V1_4,
        });
        Request {
            mode: Mode::Always,
            effort,
            devices,
            version,
            overwrite: self.overwrite,
            forget: self.forget.clone(),
        }
    }
}

fn check_plot_path(path: &Path, settings: &Settings) -> Result<(), OutputError> {
    let mut outputs = Outputs::new(settings);
    for file in Location::find(settings).files() {
        outputs.protect(&file, "one of this host's sampling files");
    }
    outputs.claim(path, "--plot")
}

fn outcome(machine: &Machine, calibration: &Calibration, started_as: StartedAs) -> Outcome {
    let has_failures = !calibration.failures.is_empty();
    if calibration.stored == StoreOutcome::Failed && !has_failures {
        let folder = calibration.location.folder.display();
        return Err(Stop::impossible(format!("the calibration could not be stored in {folder}")));
    }
    if !calibration.busy_cards.is_empty() && !has_failures {
        return Err(Stop::impossible(format!(
            "another program is using {}, so the stored figures of the idle card were kept. \
             Calibrate when it is idle, or give --overwrite",
            calibration.busy_cards.join(", ")
        )));
    }
    if started_as == StartedAs::ClassicTool && machine.workers.is_empty() {
        return Ok(Status::NoWorker);
    }
    Ok(Status::failed_if(has_failures))
}
