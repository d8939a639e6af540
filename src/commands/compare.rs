//! `starpu compare` names the hosts whose calibrations stand out.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use starpu_machine::units::parse;

use super::Session;
use crate::compare::{Criteria, Fleet, compare, host_list};
use crate::exit::{Outcome, Status, Stop};
use crate::render::{self, json};

const MAX_NOTES: usize = 5;

/// Compare hosts' calibrations, and name the odd ones
///
/// Reads records and the plain files of any StarPU version. Two files, two folders with the same
/// hosts, or --baseline say what has changed, and on which hosts.
#[derive(Args)]
#[command(after_help = "Examples:
  starpu compare
  starpu compare --expect-hosts 'gpu[01-50]' --max-age 7d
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
    /// The least slowdown to report; by default 10%, and more for figures that vary more
    #[arg(long, value_name = "PERCENT", value_parser = parse::share)]
    threshold: Option<f64>,
    /// Report each of these hosts that has no calibration, like 'gpu[01-50]' (repeatable)
    #[arg(long, value_name = "LIST", value_parser = host_list::expand)]
    expect_hosts: Vec<HostNames>,
    /// Report each host whose figures are older than this, like 36h or 7d
    #[arg(long, value_name = "DURATION", value_parser = parse::age)]
    max_age: Option<Duration>,
    /// Report each host that has fewer GPUs than this
    #[arg(long, value_name = "N")]
    expect_devices: Option<usize>,
}

/// clap would take a `Vec` of `Vec`s for values that are grouped.
type HostNames = Vec<String>;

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
        let criteria = Criteria {
            threshold: self.threshold,
            expected_hosts: self.expect_hosts.concat(),
            max_age: self.max_age,
            expected_devices: self.expect_devices,
        };
        let has_nothing = hosts.is_empty() && criteria.expected_hosts.is_empty();
        if has_nothing || baseline_hosts.is_some_and(|hosts| hosts.is_empty()) {
            return Err(self.nothing_to_compare());
        }
        let comparison = &compare(&fleet, baseline_hosts, &criteria);
        let shown = if console.verbose { usize::MAX } else { MAX_NOTES };
        for note in comparison.notes.iter().take(shown) {
            console.note(note);
        }
        if comparison.notes.len() > shown {
            console.note(&format!("--verbose shows all {} notes.", comparison.notes.len()));
        }
        console.print(match self.format {
            Format::Table => {
                render::fleet::page(hosts, comparison, &unreadable, console.verbose).to_string()
            }
            Format::Json => json::text(json::Compare::new(hosts, comparison, &unreadable)),
            Format::Csv => render::csv::fleet(hosts),
            Format::Html => render::html::fleet(hosts, comparison, &unreadable),
        })?;

        if !comparison.outliers.is_empty() {
            Ok(Status::CheckFailed)
        } else if fleet.has_bad_path || baseline.is_some_and(|baseline| baseline.has_bad_path) {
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
