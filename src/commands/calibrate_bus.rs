//! `starpu calibrate-bus`

use std::path::PathBuf;

use crate::outputs::Outputs;
use clap::{Args, ValueEnum};
use starpu_machine::bus::Effort;
use starpu_machine::finding::Check;
use starpu_machine::sampling::{Location, Mode, Request, StarpuVersion, StoreOutcome};

use super::Session;
use crate::exit::{Outcome, Status, Stop};
use crate::render::{self, json};

/// Measure what moving data costs, and write StarPU's sampling files
///
/// Measures each link between a NUMA node and a device, up and down, from pageable and from pinned
/// memory. Under srun or mpirun, one process of each host measures and the others take its result.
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
    /// Go on to 256 MiB and tighter intervals, and run all devices at once
    #[arg(long)]
    thorough: bool,
    /// Draw the curves in an SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Whose files to write on a machine with several NUMA nodes
    #[arg(long, value_name = "VERSION")]
    starpu_version: Option<Version>,
    /// Replace StarPU's files even if they hold CUDA figures
    #[arg(long)]
    overwrite: bool,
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
    /// `as_starpu` keeps StarPU's status for a machine with no worker.
    pub fn run(self, mut session: Session, as_starpu: bool) -> Outcome {
        let effort = match (self.quick, self.thorough) {
            (true, _) => Effort::Quick,
            (_, true) => Effort::Thorough,
            _ => Effort::Normal,
        };
        let version = self.starpu_version.map(|version| match version {
            Version::Old => StarpuVersion::V1_3,
            Version::Current => StarpuVersion::V1_4,
        });
        let request = Request {
            mode: Mode::Always,
            effort,
            devices: session.devices.clone(),
            version,
            overwrite: self.overwrite,
        };
        if let Some(plot) = &self.plot {
            let mut outputs = Outputs::new(&session.settings);
            for file in Location::find(&session.settings).files() {
                outputs.protect(&file, "one of this host's sampling files");
            }
            outputs.claim(plot, "--plot").map_err(Stop::bad_input)?;
        }
        let (machine, calibration) = session.calibrate(&request)?;
        let console = session.console;
        for hint in machine
            .findings
            .iter()
            .filter(|hint| ![Check::Driver, Check::Filter].contains(&hint.check))
        {
            console.warn(&hint.to_string());
        }
        console.print(match self.format {
            Format::Table => render::bus::page(&machine, &calibration, console.verbose).to_string(),
            Format::Json => json::text(json::CalibrateBus::new(&machine, &calibration)),
            Format::Csv => render::csv::curves(&calibration.links),
            Format::Classic => String::new(),
        })?;
        if let Some(path) = &self.plot {
            console.save(path, render::plot::svg(&calibration.links, &machine).as_bytes())?;
        }
        match calibration.stored {
            StoreOutcome::Failed if calibration.failures.is_empty() => {
                Err(Stop::impossible(format!(
                    "the calibration could not be stored in {}",
                    calibration.location.folder.display()
                )))
            }
            _ if as_starpu && machine.workers.is_empty() => Ok(Status::NoWorker),
            _ => Ok(Status::failed_if(!calibration.failures.is_empty())),
        }
    }
}
