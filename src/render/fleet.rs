//! The page of `compare`.

use starpu_machine::units::{count, rate};

use super::page::{Page, Tone, printable};
use super::table::{Column, Row};
use crate::compare::{Change, Comparison, Group, Host, Measure};

/// Only `--verbose` names more of a group's hosts than this.
const MAX_NAMED_HOSTS: usize = 8;

const MEASURE_COLUMNS: [Column; 5] = [
    Column::text("Figure"),
    Column::figures("Median"),
    Column::figures("Noise"),
    Column::figures("Lowest"),
    Column::figures("Highest"),
];

pub(super) const CHANGE_COLUMNS: [Column; 6] = [
    Column::text("Host"),
    Column::text("Figure"),
    Column::figures("Before"),
    Column::figures("After"),
    Column::figures("Change"),
    Column::figures("Limit"),
];

pub fn page(hosts: &[Host], comparison: &Comparison, unreadable: &[String], verbose: bool) -> Page {
    let mut page = Page::new();
    for group in &comparison.groups {
        page.heading(&group_title(group));
        page.toned(Tone::Dim, &member_names(group, hosts, verbose));
        page.table(&MEASURE_COLUMNS, group.measures.iter().map(measure_row));
    }
    page.table(&CHANGE_COLUMNS, comparison.changes.iter().map(change_row));
    page.heading(&match comparison.outliers.len() {
        0 if comparison.groups.is_empty() => "No outlier.".into(),
        0 => format!("No outlier among {}.", count(hosts.len(), "host")),
        number => count(number, "outlier"),
    });
    for outlier in &comparison.outliers {
        page.labelled(&format!("  {}", outlier.host), Tone::Bad, &printable(&outlier.reason));
    }
    if !unreadable.is_empty() {
        page.toned(Tone::Warn, &format!("{} could not be read.", count(unreadable.len(), "path")));
    }
    page
}

pub(super) fn group_title(group: &Group) -> String {
    format!("{}: {}", count(group.members.len(), "host"), group.description)
}

fn member_names(group: &Group, hosts: &[Host], verbose: bool) -> String {
    let mut names: Vec<_> = group.members.iter().map(|&index| hosts[index].host.as_str()).collect();
    if names.len() > MAX_NAMED_HOSTS && !verbose {
        names.truncate(MAX_NAMED_HOSTS);
        names.push("...");
    }
    names.join(", ")
}

fn measure_row(measure: &Measure) -> Row {
    let rates = || measure.values_mb_s.iter().flatten().copied();
    vec![
        measure.name.clone(),
        rate(measure.median_mb_s),
        format!("{:.1} %", measure.noise * 100.0),
        rate(rates().fold(f64::MAX, f64::min)),
        rate(rates().fold(0.0, f64::max)),
    ]
}

pub(super) fn change_row(change: &Change) -> Row {
    vec![
        change.host.clone(),
        change.measure.clone(),
        rate(change.before_mb_s),
        rate(change.after_mb_s),
        format!("{:+.1} %", (change.after_mb_s / change.before_mb_s - 1.0) * 100.0),
        change.threshold.map_or("-".into(), |share| format!("-{:.0} %", share * 100.0)),
    ]
}
