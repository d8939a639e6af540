//! The tables of `compare`.

use crate::compare::{Change, Comparison, Group, Host};
use starpu_machine::units::{count, rate};

use super::page::{Page, Tone, printable};

pub const CHANGE_TITLES: [&str; 6] = ["Host", "Figure", ">Before", ">After", ">Change", ">Limit"];

pub fn change_row(change: &Change) -> Vec<String> {
    let percent = format!("{:+.1} %", (change.after_mb_s / change.before_mb_s - 1.0) * 100.0);
    vec![
        change.host.clone(),
        change.measure.clone(),
        rate(change.before_mb_s),
        rate(change.after_mb_s),
        percent,
        change.threshold.map_or("-".into(), |share| format!("-{:.0} %", share * 100.0)),
    ]
}

pub fn title(group: &Group) -> String {
    format!("{}: {}", count(group.members.len(), "host"), group.description)
}

pub fn page(hosts: &[Host], comparison: &Comparison, unreadable: usize, verbose: bool) -> Page {
    let mut page = Page::new();
    for group in &comparison.groups {
        page.heading(&title(group));
        let shown = if verbose { usize::MAX } else { 8 };
        let names: Vec<_> =
            group.members.iter().take(shown).map(|&index| hosts[index].host.as_str()).collect();
        page.toned(
            Tone::Dim,
            &(names.join(", ") + if group.members.len() > shown { ", ..." } else { "" }),
        );
        let rows = group.measures.iter().map(|measure| {
            let values = || measure.values_mb_s.iter().flatten().copied();
            let [low, high] =
                [values().fold(f64::MAX, f64::min), values().fold(0.0, f64::max)].map(rate);
            vec![
                measure.name.clone(),
                rate(measure.median_mb_s),
                format!("{:.1} %", measure.noise * 100.0),
                low,
                high,
            ]
        });
        page.table(&["Figure", ">Median", ">Noise", ">Lowest", ">Highest"], rows);
    }
    page.table(&CHANGE_TITLES, comparison.changes.iter().map(change_row));
    page.heading(&match comparison.outliers.len() {
        0 if comparison.groups.is_empty() => "No outlier.".into(),
        0 => format!("No outlier among {}.", count(hosts.len(), "host")),
        number => count(number, "outlier"),
    });
    comparison.outliers.iter().for_each(|outlier| {
        page.labelled(&format!("  {}", outlier.host), Tone::Bad, &printable(&outlier.reason))
    });
    if unreadable > 0 {
        page.toned(Tone::Warn, &format!("{} could not be read.", count(unreadable, "path")));
    }
    page
}
