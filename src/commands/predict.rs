//! `starpu predict` works out the time of a copy from the stored figures, or lists those of
//! codelets.

use clap::{Args, ValueEnum};
use starpu_machine::bus::Link;
use starpu_machine::inventory::{self, Node, Selectable};
use starpu_machine::sampling::{CostFile, CostsError, Location, StoredLinks};
use starpu_machine::settings::SettingError;
use starpu_machine::units::{count, parse};

use super::Session;
use crate::console::Console;
use crate::exit::{Outcome, Status, Stop};
use crate::render::{self, json};

/// Say what moving some amount of data costs on each link
///
/// Answers from the stored calibration alone, and loads no driver.
#[derive(Args)]
#[command(after_help = "Examples:
  starpu predict 700KiB
  starpu predict 11 MB --device 0 --format json
  starpu predict --costs")]
pub struct Flags {
    /// Bytes, or a size like 700KiB, 11 MB or 1.5GiB
    #[arg(allow_negative_numbers = true, required_unless_present_any = ["costs", "clear_costs"])]
    size: Option<String>,
    /// The size's unit, if it is a word of its own
    unit: Option<String>,
    /// List how long codelets take here, as the task runtime has learned under dmda
    #[arg(long, conflicts_with = "size")]
    costs: bool,
    /// Clear the costs of this codelet, or of all, so that they are learned again
    #[arg(long, value_name = "CODELET", conflicts_with_all = ["size", "costs"])]
    clear_costs: Option<Option<String>>,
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
        if let Some(codelet) = &self.clear_costs {
            return clear_costs(&CostFile::find(&settings), codelet.as_deref(), console);
        }
        let Some(size) = self.size else {
            return list_costs(&CostFile::find(&settings), self.format, console);
        };
        let size = format!("{size} {}", self.unit.unwrap_or_default());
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

fn list_costs(file: &CostFile, format: Format, console: &mut Console) -> Outcome {
    let costs = file.load().map_err(|error| Stop::impossible(error.to_string()))?;
    console.print(match format {
        Format::Table => render::predict::costs(&costs, &file.path()).to_string(),
        Format::Json => json::text(json::Costs { costs: &costs }),
        Format::Csv => render::csv::costs(&costs),
    })?;
    Ok(Status::Fine)
}

fn clear_costs(file: &CostFile, codelet: Option<&str>, console: &mut Console) -> Outcome {
    let is_meant = |name: &str| codelet.is_none_or(|meant| meant == name);
    match (file.load(), codelet) {
        (Ok(costs), Some(name)) if !costs.iter().any(|cost| is_meant(&cost.codelet)) => {
            let known = "`starpu predict --costs` lists those that have some";
            return Err(Stop::bad_input(format!("no costs of {name:?} are stored; {known}")));
        }
        (Err(damage @ CostsError::Damaged { .. }), _) => console.note(&damage.to_string()),
        _ => {}
    }
    let mut cleared = 0;
    if file.path().exists() {
        file.change(|costs| cleared = costs.extract_if(.., |cost| is_meant(&cost.codelet)).count())
            .map_err(|error| Stop::impossible(error.to_string()))?;
    }
    console.note(&format!("Cleared {}.", count(cleared, "stored cost")));
    Ok(Status::Fine)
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
