//! Writes figures as comma-separated values, with a header row.

use serde::Serialize;
use starpu_machine::bus::{Link, Prediction};
use starpu_machine::sampling::Cost;

use super::page::printable;
use crate::compare::Host;

/// A spreadsheet takes a cell that begins with one of these for a formula, and runs it.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

/// Writes a row for each point of each link's curve.
pub fn curves(links: &[Link]) -> String {
    let rows = links.iter().flat_map(|link| {
        link.curve.iter().map(|point| (link.from, link.to, link.memory, link.source, point))
    });
    table("from,to,memory,source,bytes,median_us,low_us,high_us,samples", rows)
}

pub fn predictions(predictions: &[Prediction]) -> String {
    let row = |own: &Prediction| {
        (own.from, own.to, own.memory, own.time_us, own.low_us, own.high_us, own.basis)
    };
    table("from,to,memory,time_us,low_us,high_us,basis", predictions.iter().map(row))
}

pub fn costs(costs: &[Cost]) -> String {
    let row = |own: &Cost| {
        (
            text_cell(&own.codelet),
            own.version,
            text_cell(&own.worker),
            own.bytes,
            own.time_us,
            own.runs,
        )
    };
    table("codelet,version,worker,bytes,time_us,runs", costs.iter().map(row))
}

/// Writes a row for each link of each host.
pub fn fleet(hosts: &[Host]) -> String {
    let rows = hosts.iter().flat_map(|host| {
        let name = text_cell(&host.host);
        host.links.iter().map(move |link| (name.clone(), link))
    });
    table("host,from,to,memory,bandwidth_mb_s,latency_us", rows)
}

/// A leading apostrophe makes a spreadsheet show a cell as text.
fn text_cell(text: &str) -> String {
    let apostrophe = if text.trim_start().starts_with(FORMULA_STARTS) { "'" } else { "" };
    format!("{apostrophe}{}", printable(text))
}

/// The header is given as text, so that it is written even if no row follows.
fn table(header: &str, rows: impl Iterator<Item = impl Serialize>) -> String {
    let output = format!("{header}\n").into_bytes();
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(output);
    for row in rows {
        writer.serialize(row).expect("a row holds only plain values");
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into()
}
