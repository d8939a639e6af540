//! The page of `predict`.

use starpu_machine::bus::Prediction;
use starpu_machine::inventory::Node;
use starpu_machine::units::{count, size, time};

use super::bus::route;
use super::json;
use super::page::{Page, Tone};
use super::table::{Column, Row};

const COLUMNS: [Column; 5] = [
    Column::text("Link"),
    Column::text("Memory"),
    Column::figures("Time"),
    Column::text("Range"),
    Column::text("Basis"),
];

/// `devices` gives the name of each device's memory node, or an empty one where it is not known.
pub fn page(bytes: u64, predictions: &[Prediction], devices: &[(Node, String)]) -> Page {
    let mut page = Page::new();
    page.heading(&format!("Moving {} ({})", size(bytes), count(bytes as usize, "byte")));
    if predictions.is_empty() {
        page.line(
            "The calibration has no link: it found one memory node. `starpu machine-display` says \
             why a device is not in use.",
        );
    }
    page.table(&COLUMNS, predictions.iter().map(row));
    for (node, name) in devices {
        if !name.is_empty() {
            page.toned(Tone::Dim, &format!("{node} is {name}"));
        }
    }
    page
}

fn row(prediction: &Prediction) -> Row {
    vec![
        route(prediction.from, prediction.to),
        prediction.memory.to_string(),
        time(prediction.time_us),
        format!("{} to {}", time(prediction.low_us), time(prediction.high_us)),
        json::word(prediction.basis).replace('-', " "),
    ]
}
