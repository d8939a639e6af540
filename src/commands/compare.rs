//! `starpu compare` names the hosts whose calibrations stand out.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use starpu_machine::units::parse;

use super::Session;
use crate::compare::{Fleet, compare};
use crate::exit::{Outcome, Status, Stop};
use crate::render::{self, json};

/// Compare hosts' calibrations, and name the odd ones
///
/// Reads records and the plain files of any StarPU version. Two files, two folders with the same
/// hosts, or --baseline give a before-and-after table.
#[derive(Args)]
#[command(after_help = "Examples:
  starpu compare
  starpu compare --baseline last-month/ --threshold 5%
  starpu compare --format html > fleet.html")]
pub struct Flags {
    /// Records, StarPU's files or folders; by default the sampling directory
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to print the result
    #[arg(long, default_value = "table")]
    format: Format,
    /// Set each host against its figures in this file or folder
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// The least slowdown to report; by default 10%, or 30% for a few pageable figures
    #[arg(long, value_name = "PERCENT", value_parser = parse::share)]
    threshold: Option<f64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    /// A row for each link of each host
    Csv,
    /// One page that needs no network
    Html,
}

impl Flags {
    pub fn run(self, Session { settings, console, .. }: Session) -> Outcome {
        let fleet = Fleet::load(&self.paths, &settings);
        let baseline = self.baseline.clone().map(|path| Fleet::load(&[path], &settings));
        let mut unreadable = fleet.unreadable.clone();
        if let Some(baseline) = &baseline {
            unreadable.extend_from_slice(&baseline.unreadable);
        }
        for message in &unreadable {
            console.error(message);
        }

        let hosts = &fleet.hosts;
        let baseline_hosts = baseline.as_ref().map(|baseline| baseline.hosts.as_slice());
        if hosts.is_empty() || baseline_hosts.is_some_and(|hosts| hosts.is_empty()) {
            return Err(self.nothing_to_compare());
        }
        let comparison = &compare(&fleet, baseline_hosts, self.threshold);
        for note in &comparison.notes {
            console.note(note);
        }
        console.print(match self.format {
            Format::Table => {
                render::fleet::page(hosts, comparison, &unreadable, console.verbose).to_string()
            }
            Format::Json => {
                json::text(json::Compare { hosts, comparison, unreadable: &unreadable })
            }
            Format::Csv => render::csv::fleet(hosts),
            Format::Html => render::html::fleet(hosts, comparison, &unreadable),
        })?;

        if !comparison.outliers.is_empty() {
            Ok(Status::CheckFailed)
        } else if fleet.has_bad_path {
            Ok(Status::BadInput)
        } else {
            Ok(Status::Fine)
        }
    }

    /// This is the user's mistake only if they named the paths.
    fn nothing_to_compare(&self) -> Stop {
        let message = "there is nothing to compare; run `starpu calibrate-bus` on each host, or \
                       name their files";
        if self.paths.is_empty() && self.baseline.is_none() {
            Stop::impossible(message)
        } else {
            Stop::bad_input(message)
        }
    }
}
