//! `starpu predict` works out the time of a copy from the stored figures.

use clap::{Args, ValueEnum};
use starpu_machine::bus::Link;
use starpu_machine::inventory::{self, Node, Selectable};
use starpu_machine::sampling::{Location, StoredLinks};
use starpu_machine::settings::SettingError;
use starpu_machine::units::parse;

use super::Session;
use crate::exit::{Outcome, Status, Stop};
use crate::render::{self, json};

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
    pub fn run(self, Session { settings, devices: selection, console }: Session) -> Outcome {
        let size = format!("{} {}", self.size, self.unit.unwrap_or_default());
        let bytes = parse::size(&size).map_err(Stop::bad_input)?;
        let stored = StoredLinks::load(&Location::find(&settings)).map_err(|error| {
            Stop::impossible(format!("{error}. Run `starpu calibrate-bus` first."))
        })?;
        for name in &stored.gone {
            console.note(&format!("{name} is left out: it was missing when last looked for."));
        }
        if stored.starpu_has_others {
            console.note(
                "These are the record's figures. StarPU has since rewritten its own files, which \
                 differ; `starpu calibrate-bus` writes both anew.",
            );
        }
        let is_asked_for = |node: Node| node.api().is_none_or(|api| settings.uses(api));
        let mut links = stored.links;
        links.retain(|link| is_asked_for(link.from) && is_asked_for(link.to));
        if !selection.is_empty() {
            keep_selected(&mut links, &stored.cards, &selection)?;
        }

        let beside_other_work = links.iter().any(|link| link.beside_other_work);
        if beside_other_work && matches!(self.format, Format::Csv) {
            console
                .warn("Some of these figures were measured while another program used the card.");
        }
        let predictions: Vec<_> = links.iter().map(|link| link.predict(bytes)).collect();
        console.print(match self.format {
            Format::Table => {
                render::predict::page(bytes, &links, &stored.cards, console.verbose).to_string()
            }
            Format::Json => {
                json::text(json::Predict { bytes, transfers: &predictions, beside_other_work })
            }
            Format::Csv => render::csv::predictions(&predictions),
        })?;
        Ok(Status::Fine)
    }
}

/// Keeps the links from or to a device that `--device` names.
fn keep_selected(
    links: &mut Vec<Link>,
    cards: &[Selectable],
    selection: &[String],
) -> Result<(), SettingError> {
    let selected = inventory::select(selection, cards)?;
    let nodes: Vec<_> = selected.iter().flat_map(|&index| &cards[index].nodes).collect();
    links.retain(|link| nodes.contains(&&link.from) || nodes.contains(&&link.to));
    Ok(())
}
