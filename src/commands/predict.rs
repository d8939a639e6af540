//! `starpu predict`

use clap::{Args, ValueEnum};
use starpu_machine::api::Api;
use starpu_machine::inventory::Node;
use starpu_machine::sampling::{Location, StoredLinks};

use super::Session;
use crate::exit::{Outcome, Status, Stop};
use crate::render::{csv, json, predict};

/// Say what moving some amount of data costs on each link
///
/// Answers from the stored calibration alone, and loads no driver.
#[derive(Args)]
#[command(after_help = "Examples:
  starpu predict 700KiB
  starpu predict 11 MB --device 0 --format json")]
pub struct Flags {
    /// Bytes, or a size like 700KiB, 11 MB or 1.5GiB
    #[arg(allow_negative_numbers = true)]
    size: String,
    /// The size's unit, if it is a word of its own
    unit: Option<String>,
    /// How to print the result
    #[arg(long, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
}

impl Flags {
    pub fn run(self, session: Session) -> Outcome {
        let bytes = starpu_machine::units::parse::size(&format!(
            "{} {}",
            self.size,
            self.unit.unwrap_or_default()
        ))
        .map_err(Stop::bad_input)?;
        let StoredLinks { mut links, devices, gone } =
            StoredLinks::load(&Location::find(&session.settings)).map_err(|why| {
                Stop::impossible(format!("{why}. Run `starpu calibrate-bus` first."))
            })?;
        for name in gone {
            session
                .console
                .note(&format!("{name} is left out: it was missing when last looked for."));
        }
        if !session.devices.is_empty() {
            let chosen = starpu_machine::inventory::select(&session.devices, &devices)?;
            links.retain(|link| {
                chosen
                    .iter()
                    .any(|&index| [link.from, link.to].contains(&Node::Device(Api::OpenCl, index)))
            });
        }
        let transfers: &[_] = &links.iter().map(|link| link.predict(bytes)).collect::<Vec<_>>();
        session.console.print(match self.format {
            Format::Table => predict::page(bytes, transfers, &devices).to_string(),
            Format::Csv => csv::predictions(transfers),
            Format::Json => json::text(json::Predict { bytes, transfers }),
        })?;
        Ok(Status::Fine)
    }
}
