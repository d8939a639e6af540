//! `starpu doctor`

use crate::doctor::{Demands, diagnose};
use clap::{Args, ValueEnum};
use starpu_machine::finding::Severity;
use starpu_machine::units::parse;

use super::Session;

use crate::exit::{Outcome, Status};
use crate::render::{doctor, json, prometheus};

/// Say why a device is missing or slow, and how to fix it
///
/// Checks the hardware, access, the loader, the drivers, each device, its link and the sampling
/// files. It changes nothing.
#[derive(Args)]
#[command(after_help = "Examples:
  starpu doctor
  starpu doctor --expect-devices 4 --min-bandwidth 20GB/s
  starpu doctor --format prometheus")]
pub struct Flags {
    /// How to print the result
    #[arg(long, default_value = "table")]
    format: Format,
    /// Fail on warnings
    #[arg(long)]
    strict: bool,
    /// Fail unless at least this many devices are in use and work
    #[arg(long, value_name = "N")]
    expect_devices: Option<usize>,
    /// Fail unless each device's pinned copies reach this rate both ways, like 20GB/s
    #[arg(long, value_name = "RATE", value_parser = parse::rate)]
    min_bandwidth: Option<f64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    /// For node_exporter's text file collector
    Prometheus,
}

impl Flags {
    pub fn run(self, Session { settings, devices, console }: Session) -> Outcome {
        let demands = Demands {
            selection: devices,
            devices: self.expect_devices,
            pinned_mb_s: self.min_bandwidth,
        };
        let diagnosis = diagnose(&settings, &demands, &mut |progress| console.progress(progress))?;
        let failed = diagnosis.count(Severity::Error) > 0
            || (self.strict && diagnosis.count(Severity::Warning) > 0);
        console.print(match self.format {
            Format::Table => doctor::page(&diagnosis, console.quiet).to_string(),
            Format::Json => json::text(&diagnosis),
            Format::Prometheus => prometheus::metrics(&diagnosis, failed),
        })?;
        Ok(Status::failed_if(failed))
    }
}
