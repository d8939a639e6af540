//! Comma-separated values, with a header row.

use crate::compare::Host;
use serde::Serialize;
use starpu_machine::bus::{Link, Prediction};

/// The titles are written even if no row follows.
fn table<T: Serialize>(titles: &str, rows: impl Iterator<Item = T>) -> String {
    let start = format!("{titles}\n").into_bytes();
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(start);
    rows.for_each(|row| writer.serialize(row).expect("rows are flat"));
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into()
}

pub fn curves(links: &[Link]) -> String {
    let rows = links.iter().flat_map(|link| {
        link.curve.iter().map(|point| (link.from, link.to, link.memory, link.source, point))
    });
    table("from,to,memory,source,bytes,median_us,low_us,high_us,samples", rows)
}

pub fn predictions(predictions: &[Prediction]) -> String {
    table("from,to,memory,time_us,low_us,high_us,basis", predictions.iter())
}

pub fn fleet(hosts: &[Host]) -> String {
    let rows = hosts.iter().flat_map(|host| {
        // A spreadsheet would run a name that starts like a formula.
        let guard = if host.host.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        let name = format!("{guard}{}", super::page::printable(&host.host));
        host.links.iter().map(move |link| (name.clone(), link))
    });
    table("host,from,to,memory,bandwidth_mb_s,latency_us", rows)
}
