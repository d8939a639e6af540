//! `starpu burn-in` loads every card, and accepts or rejects the node.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use clap::{Args, ValueEnum};
use signal_hook::consts::{SIGINT, SIGTERM};
use starpu_machine::finding::Code;
use starpu_machine::units::parse;

use super::Session;
use crate::burn_in::{Request, Verdict, burn_in};
use crate::doctor::Expectations;
use crate::exit::{Outcome, Status, Stop};
use crate::render::{self, json};

const QUICK: Duration = Duration::from_secs(8);

/// Load every card, check all that it computes, and accept or reject the node
///
/// Measures each card's peaks, tests nearly all its memory, and soaks it at its full power. It
/// needs only the driver, changes no setting, and leaves a card alone that a job is using.
#[derive(Args)]
#[command(after_help = "Examples:
  starpu burn-in --quick
  starpu burn-in --duration 2h --expect-devices 8
  starpu burn-in --format html > node.html")]
pub struct Flags {
    /// How to print the result
    #[arg(long, default_value = "table")]
    format: Format,
    /// How long the whole run takes, like 10min or 2h
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = parse::duration)]
    duration: Duration,
    /// Make the shortest useful run, of 8 s
    #[arg(long, conflicts_with = "duration")]
    quick: bool,
    /// Fail unless there are at least this many devices
    #[arg(long, value_name = "N")]
    expect_devices: Option<usize>,
    /// Let the findings with this code pass, like xid-109 (repeatable)
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    ignore: Vec<Code>,
    /// Fail if the check with this code is unchecked, or gives a warning (repeatable)
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    require: Vec<Code>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    /// For node_exporter's text file collector
    Prometheus,
    /// One page with curves, serial numbers and versions
    Html,
}

impl Flags {
    pub fn run(self, mut session: Session) -> Outcome {
        session.bypass_mps();
        let Session { settings, devices, console } = session;
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // A second signal ends the process, as the first would have.
            signal_hook::flag::register_conditional_default(signal, interrupted.clone())
                .and_then(|_| signal_hook::flag::register(signal, interrupted.clone()))
                .map_err(|error| Stop::impossible(format!("cannot watch for Ctrl-C: {error}")))?;
        }
        let expectations = Expectations {
            selection: devices,
            min_devices: self.expect_devices,
            ignored: [self.ignore, settings.ignored_codes.clone()].concat(),
            required: [self.require, settings.required_codes.clone()].concat(),
            ..Expectations::default()
        };
        let duration = if self.quick { QUICK } else { self.duration };
        let request = Request { duration, expectations, interrupted: &interrupted };
        let report = burn_in(&settings, &request, &mut |step| console.progress(step))?;
        console.print(match self.format {
            Format::Table => render::burn_in::page(&report, console.verbose).to_string(),
            Format::Json => json::text(&report),
            Format::Prometheus => render::prometheus::burn_in_metrics(&report),
            Format::Html => render::html::burn_in(&report),
        })?;
        if let Some(problem) = &report.not_stored {
            console.error(&format!(
                "The outcome was not stored: {problem}. Set STARPU_HOME to a writable folder."
            ));
        }
        Ok(match report.verdict {
            Verdict::Fail => Status::CheckFailed,
            Verdict::Pass if report.not_stored.is_none() => Status::Fine,
            _ => Status::Impossible,
        })
    }
}
