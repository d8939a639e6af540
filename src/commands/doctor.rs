//! `starpu doctor` checks this machine, and says how to fix what is wrong with it.

use clap::{Args, ValueEnum};
use starpu_machine::finding::Severity;
use starpu_machine::units::parse;

use super::Session;
use crate::doctor::{Expectations, diagnose};
use crate::exit::{Outcome, Status};
use crate::render::{self, json};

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
        let expectations = Expectations {
            selection: devices,
            min_devices: self.expect_devices,
            min_pinned_mb_s: self.min_bandwidth,
        };
        let diagnosis = diagnose(&settings, &expectations, &mut |step| console.progress(step))?;
        let least_failing = if self.strict { Severity::Warning } else { Severity::Error };
        let is_healthy = diagnosis.findings.iter().all(|finding| finding.severity < least_failing);
        let least_shown = if console.quiet { Severity::Warning } else { Severity::Ok };
        console.print(match self.format {
            Format::Table => render::doctor::page(&diagnosis, least_shown).to_string(),
            Format::Json => json::text(&diagnosis),
            Format::Prometheus => render::prometheus::metrics(&diagnosis, is_healthy),
        })?;
        Ok(Status::failed_if(!is_healthy))
    }
}
