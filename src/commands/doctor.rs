//! `starpu doctor` checks this machine, and says how to fix what is wrong with it.

use std::time::Duration;

use clap::{Args, ValueEnum};
use starpu_machine::finding::{Code, Severity};
use starpu_machine::units::parse;

use super::Session;
use super::session::MPS_PIPES_VARIABLE;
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
  starpu doctor --whole-node --expect-devices 4 --min-bandwidth 20GB/s
  starpu doctor --passive --ignore xid-109 --require nvlink-down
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
    /// Examine every GPU, whatever CUDA_VISIBLE_DEVICES and its kin say, as a health check should
    #[arg(long)]
    whole_node: bool,
    /// Open no context and copy nothing, so that it can run beside jobs
    #[arg(long, conflicts_with = "min_bandwidth")]
    passive: bool,
    /// Let the findings with this code pass, like xid-109 (repeatable)
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    ignore: Vec<Code>,
    /// Fail if the check with this code is unchecked, or gives a warning (repeatable)
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    require: Vec<Code>,
    /// How long the whole check may take; by default five times --timeout, or 50s
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    deadline: Option<Duration>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    /// For node_exporter's text file collector
    Prometheus,
}

impl Flags {
    pub fn run(self, mut session: Session) -> Outcome {
        // A prolog gets the job's variables, but a number of devices there is meant for the node.
        let is_node_check = session.settings.environment.is_slurm_prolog_or_epilog()
            && self.expect_devices.is_some();
        let whole_node = self.whole_node || is_node_check;
        if whole_node {
            session.reveal_every_gpu();
        }
        // A job that names its own pipes is a client of its own server.
        if whole_node || session.settings.environment.get(MPS_PIPES_VARIABLE).is_none() {
            session.bypass_mps();
        }
        let Session { settings, devices, console } = session;
        let expectations = Expectations {
            selection: devices,
            min_devices: self.expect_devices,
            min_pinned_mb_s: self.min_bandwidth,
            whole_node,
            is_passive: self.passive,
            deadline: self.deadline,
            ignored: [self.ignore, settings.ignored_codes.clone()].concat(),
            required: [self.require, settings.required_codes.clone()].concat(),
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
