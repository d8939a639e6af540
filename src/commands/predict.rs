//! `starpu predict`

use clap::{Args, ValueEnum};
use starpu_runtime::tool::{self, Link, Location, Node, Record, Set};

use super::Session;
use crate::exit::{Outcome, Status, Stop};
use crate::render::page::{Page, Tone};
use crate::render::{csv, json};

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
        let bytes = tool::parse::size(&format!("{} {}", self.size, self.unit.unwrap_or_default()))
            .map_err(Stop::bad_input)?;
        let (mut links, devices) = stored(&Location::find(&session.settings))?;
        if !session.devices.is_empty() {
            let chosen = tool::select(&session.devices, &devices)?;
            links.retain(|link| {
                chosen.iter().any(|&index| [link.from, link.to].contains(&Node::OpenCl(index)))
            });
        }
        let transfers: Vec<_> = links.iter().map(|link| json::Transfer::new(link, bytes)).collect();
        let mut page = Page::new();
        page.heading(&format!(
            "Moving {} ({})",
            tool::size(bytes),
            tool::count(bytes as usize, "byte")
        ));
        if links.is_empty() {
            page.line("The calibration has no link: this host has one memory node. `starpu machine-display` says why a device is not in use.");
        }
        let rows = transfers.iter().map(|transfer| {
            let range =
                format!("{} to {}", tool::time(transfer.low_us), tool::time(transfer.high_us));
            let route = format!("{} > {}", transfer.from, transfer.to);
            vec![
                route,
                transfer.memory.to_string(),
                tool::time(transfer.time_us),
                range,
                transfer.basis.into(),
            ]
        });
        page.table(&["Link", "Memory", ">Time", "Range", "Basis"], rows);
        for (index, name) in devices.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            page.toned(Tone::Dim, &format!("{} is {name}", Node::OpenCl(index)));
        }
        session.console.print(match self.format {
            Format::Table => page.to_string(),
            Format::Csv => csv::rows(&transfers),
            Format::Json => json::text(json::Predict { bytes, transfers }),
        })?;
        Ok(Status::Fine)
    }
}

/// The links and the devices' names, from the record or else from StarPU's own files.
fn stored(location: &Location) -> Result<(Vec<Link>, Vec<String>), Stop> {
    let path = location.file("toml");
    let unusable =
        |why: String| Stop::impossible(format!("{why}. Run `starpu calibrate-bus` first."));
    match Record::load(&path).map_err(|error| unusable(format!("{}: {error}", path.display())))? {
        Some(record) => Ok((
            record.links(),
            record.present().iter().map(|(_, device)| device.name.clone()).collect(),
        )),
        None => {
            let missing = |error| {
                unusable(format!(
                    "no calibration of {} in {}: {error}",
                    location.host,
                    location.folder.display()
                ))
            };
            Set::load(location)
                .map(|set| (set.links, vec![String::new(); set.counts.opencl]))
                .map_err(missing)
        }
    }
}
