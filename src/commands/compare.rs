//! `starpu compare`

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use starpu_runtime::tool::health::{Fleet, compare};

use starpu_runtime::tool::parse;

use super::Session;
use crate::exit::{Outcome, Status, Stop};
use crate::render::{self, json};

/// Compare hosts' calibrations, and name the odd ones
///
/// Reads records and the plain files of any StarPU version. Two files, or --baseline, give a
/// before-and-after table.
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
        let Fleet { hosts, mut unreadable } = Fleet::load(&self.paths, &settings);
        let baseline = self.baseline.map(|path| Fleet::load(&[path], &settings));
        unreadable.extend(baseline.iter().flat_map(|baseline| baseline.unreadable.clone()));
        unreadable.iter().for_each(|why| console.error(why));
        if hosts.is_empty() || baseline.as_ref().is_some_and(|baseline| baseline.hosts.is_empty()) {
            let status = if self.paths.is_empty() && baseline.is_none() {
                Status::Impossible
            } else {
                Status::BadInput
            };
            return Err(Stop { status, message: "there is nothing to compare; run `starpu calibrate-bus` on each host, or name their files".into() });
        }
        let mut comparison = match &baseline {
            None if self.paths.len() == 2 && hosts.len() == 2 => {
                compare(&hosts[1..], Some(&hosts[..1]), self.threshold)
            }
            baseline => compare(
                &hosts,
                baseline.as_ref().map(|baseline| &baseline.hosts[..]),
                self.threshold,
            ),
        };
        if baseline.is_none() && comparison.groups.is_empty() {
            comparison.outliers.iter_mut().for_each(|outlier| outlier.index = 1);
        }
        comparison.notes.iter().for_each(|note| console.note(note));
        console.print(match self.format {
            Format::Table => render::fleet::page(&hosts, &comparison, console.verbose).to_string(),
            Format::Json => json::text(json::Compare {
                hosts: &hosts,
                comparison: &comparison,
                unreadable: &unreadable,
            }),
            Format::Csv => render::csv::fleet(&hosts),
            Format::Html => render::html::fleet(&hosts, &comparison, &unreadable),
        })?;
        let is_mistyped =
            comparison.outliers.is_empty() && self.paths.iter().any(|path| !path.exists());
        Ok(if is_mistyped {
            Status::BadInput
        } else {
            Status::failed_if(!comparison.outliers.is_empty())
        })
    }
}
