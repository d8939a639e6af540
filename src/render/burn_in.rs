//! The page of `burn-in`. It fits a screen for a node of eight cards.

use std::collections::BTreeSet;

use starpu_machine::burn_in::Kind;
use starpu_machine::finding::Outcome;
use starpu_machine::units::{count, size};

use super::page::Page;
use super::table::{Column, Row};
use crate::burn_in::{DeviceReport, Report, Verdict};

const SUMMARY_COLUMNS: [Column; 7] = [
    Column::figures("Device"),
    Column::text("Address"),
    Column::text("Verdict"),
    Column::figures("Memory tested"),
    Column::figures("Soak"),
    Column::figures("Power"),
    Column::figures("Hottest"),
];

pub fn page(report: &Report, verbose: bool) -> Page {
    let mut page = Page::new();
    for likes in by_model(report) {
        page.heading(&model_title(&likes));
        page.table(&SUMMARY_COLUMNS, likes.iter().map(|device| summary_row(device)));
        let peaks = Peaks::of(&likes);
        if !peaks.titles.is_empty() {
            page.gap();
            let columns: Vec<_> = peaks.titles.iter().map(|title| Column::figures(title)).collect();
            page.table(&columns, peaks.rows);
        }
    }
    page.gap();
    for finding in
        report.findings.iter().filter(|finding| verbose || finding.outcome != Outcome::Sound)
    {
        page.finding(finding);
    }
    page.heading(&conclusion(report));
    page
}

pub(super) fn by_model(report: &Report) -> Vec<Vec<&DeviceReport>> {
    let mut models: Vec<Vec<&DeviceReport>> = Vec::new();
    for device in &report.devices {
        match models
            .iter_mut()
            .find(|likes| likes[0].name == device.name && likes[0].api == device.api)
        {
            Some(likes) => likes.push(device),
            None => models.push(vec![device]),
        }
    }
    models
}

pub(super) fn model_title(likes: &[&DeviceReport]) -> String {
    format!("{} x {}, through {}", likes.len(), likes[0].name, likes[0].api)
}

pub(super) fn summary_titles() -> [&'static str; 7] {
    SUMMARY_COLUMNS.map(|column| column.title)
}

pub(super) fn summary_row(device: &DeviceReport) -> Row {
    let (memory, soak) = (&device.memory, &device.soak);
    let or_blank = |text: Option<String>| text.unwrap_or_default();
    let percent = (memory.total_bytes > 0)
        .then(|| 100.0 * memory.tested_bytes as f64 / memory.total_bytes as f64);
    vec![
        device.index.to_string(),
        or_blank(device.pci_address.as_ref().map(ToString::to_string)),
        device.verdict.in_words().into(),
        or_blank(percent.map(|percent| format!("{}: {percent:.0} %", size(memory.tested_bytes)))),
        format!("{:.0} s", soak.seconds),
        or_blank(soak.power_w.map(|watts| format!("{watts} W"))),
        or_blank(soak.temperature_c.map(|degrees| format!("{degrees} C"))),
    ]
}

/// The settled rates of the cards of one model, with a row for each card and one for the paper.
pub(super) struct Peaks {
    pub titles: Vec<String>,
    pub rows: Vec<Row>,
}

impl Peaks {
    pub fn of(likes: &[&DeviceReport]) -> Self {
        let peaks = || likes.iter().flat_map(|device| &device.peaks);
        let kinds: BTreeSet<Kind> = peaks().map(|peak| peak.kind).collect();
        if kinds.is_empty() {
            return Self { titles: Vec::new(), rows: Vec::new() };
        }
        let (scale, prefix) =
            if peaks().any(|peak| peak.settled_per_s >= 1e12) { (1e12, 'T') } else { (1e9, 'G') };
        let row = |name: String, rate: &dyn Fn(Kind) -> Option<f64>| -> Row {
            let write = |value: f64| {
                format!("{value:.*}", [100.0, 10.0].iter().filter(|&&limit| value < limit).count())
            };
            let cells = kinds
                .iter()
                .map(|&kind| rate(kind).map_or(String::new(), |rate| write(rate / scale)));
            [name].into_iter().chain(cells).collect()
        };
        let of_device = |device: &&DeviceReport| {
            row(device.index.to_string(), &|kind| Some(device.peak(kind)?.settled_per_s))
        };
        let mut rows: Vec<_> =
            likes.iter().filter(|device| !device.peaks.is_empty()).map(of_device).collect();
        if peaks().any(|peak| peak.on_paper_per_s.is_some()) {
            rows.push(row("paper".into(), &|kind| {
                peaks().find(|peak| peak.kind == kind)?.on_paper_per_s
            }));
        }
        let title = |&kind: &Kind| {
            if kind == Kind::Memory { format!("{prefix}B/s") } else { kind.name().into() }
        };
        Self {
            titles: [format!("{prefix}OP/s")].into_iter().chain(kinds.iter().map(title)).collect(),
            rows,
        }
    }
}

pub(super) fn conclusion(report: &Report) -> String {
    let parts = [Verdict::Pass, Verdict::Fail, Verdict::NotTested, Verdict::Incomplete]
        .into_iter()
        .filter_map(|verdict| {
            let number = report.devices.iter().filter(|device| device.verdict == verdict).count();
            let how = match verdict {
                Verdict::Pass => "passed",
                Verdict::Fail => "failed",
                other => other.in_words(),
            };
            (number > 0).then(|| format!("{} {how}", count(number, "card")))
        });
    let parts = Vec::from_iter(parts).join(", ");
    let word = match report.verdict {
        Verdict::Pass => "Accepted",
        Verdict::Fail => "Rejected",
        Verdict::NotTested | Verdict::Incomplete => "Incomplete",
    };
    let parts = if parts.is_empty() { "no card could be loaded" } else { &parts };
    format!(
        "{word} after {:.0} s: {parts}. {} unchecked.",
        report.elapsed_s,
        count(report.unchecked, "check")
    )
}
