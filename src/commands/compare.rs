//! `starpu compare`

use std::path::PathBuf;

use crate::compare::{Fleet, compare};
use clap::{Args, ValueEnum};

use starpu_machine::units::parse;

use super::Session;
use crate::exit::{Outcome, Status, Stop};
use crate::render::{self, json};

/// Compare hosts' calibrations, and name the odd ones
///
/// Reads records and the plain files of any StarPU version. Two files, two folders with the same hosts, or --baseline give a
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
        let fleet = Fleet::load(&self.paths, &settings);
        let baseline = self.baseline.map(|path| Fleet::load(&[path], &settings));
        let both = || [&fleet].into_iter().chain(&baseline);
        let unreadable: Vec<_> = both().flat_map(|own| own.unreadable.clone()).collect();
        unreadable.iter().for_each(|why| console.error(why));
        if both().any(|own| own.hosts.is_empty()) {
            let message = "there is nothing to compare; run `starpu calibrate-bus` on each host, or name their files";
            let is_named = !self.paths.is_empty() || baseline.is_some();
            return Err(if is_named {
                Stop::bad_input(message)
            } else {
                Stop::impossible(message)
            });
        }
        let (hosts, before) = (&fleet.hosts, baseline.as_ref().map(|own| &own.hosts[..]));
        let comparison = compare(&fleet, before, self.threshold);
        comparison.notes.iter().for_each(|note| console.note(note));
        console.print(match self.format {
            Format::Table => {
                render::fleet::page(hosts, &comparison, unreadable.len(), console.verbose)
                    .to_string()
            }
            Format::Json => json::text(json::Compare {
                hosts,
                comparison: &comparison,
                unreadable: &unreadable,
            }),
            Format::Csv => render::csv::fleet(hosts),
            Format::Html => render::html::fleet(hosts, &comparison, &unreadable),
        })?;
        let has_outliers = !comparison.outliers.is_empty();
        Ok(if fleet.has_bad_path && !has_outliers {
            Status::BadInput
        } else {
            Status::failed_if(has_outliers)
        })
    }
}
