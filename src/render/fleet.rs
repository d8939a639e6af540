//! The page of `compare`: first what holds for the whole fleet, then the exceptions. Without
//! `--verbose` it keeps to about a screen, however many hosts there are.

use std::collections::BTreeMap;

use starpu_machine::bus::Estimate;
use starpu_machine::units::count;

use super::page::{Page, Tone, printable};
use super::table::{Column, Row};
use crate::compare::{
    Change, Comparison, Gap, Group, History, Host, Measure, Outlier, Trend, host_list,
};

/// A table of figures is shortened if it would have more rows than this.
const MAX_ROWS: usize = 12;
/// With more groups than this, each gets only its title.
const MAX_GROUPS_WITH_FIGURES: usize = 3;
const MAX_GROUPS: usize = 12;
const MAX_TRENDS: usize = 8;
const MAX_OUTLIER_ENTRIES: usize = 16;
/// This many outliers with the same kinds of reason are shown as one entry.
const MIN_OUTLIERS_TO_FOLD: usize = 4;
const MAX_LIST_CHARS: usize = 150;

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
    groups_section(&mut page, &comparison.groups, hosts, verbose);
    if let Some(history) = &comparison.history {
        history_section(&mut page, history, verbose);
    }
    page.heading(&match comparison.outliers.len() {
        0 if comparison.groups.is_empty() => "No outlier.".into(),
        0 => format!(
            "No outlier among {}.",
            count(hosts.len() - comparison.unchecked.len().min(hosts.len()), "host")
        ),
        number => count(number, "outlier"),
    });
    outliers_section(&mut page, &comparison.outliers, verbose);
    for line in caveats(comparison, verbose) {
        page.toned(Tone::Warn, &line);
    }
    if !unreadable.is_empty() {
        page.toned(Tone::Warn, &format!("{} could not be read.", count(unreadable.len(), "path")));
    }
    page
}

/// What the count of outliers does not say.
pub(super) fn caveats(comparison: &Comparison, verbose: bool) -> Vec<String> {
    let mut by_reason: BTreeMap<Gap, Vec<&str>> = BTreeMap::new();
    for unchecked in &comparison.unchecked {
        by_reason.entry(unchecked.reason).or_default().push(&unchecked.host);
    }
    let unchecked = |(reason, hosts): (Gap, Vec<&str>)| {
        format!(
            "{} unchecked ({}): {}.",
            count(hosts.len(), "host"),
            reason.in_words(),
            list(hosts.into_iter(), verbose)
        )
    };
    let mut lines: Vec<_> = by_reason.into_iter().map(unchecked).collect();
    if !comparison.without_gpu.is_empty() {
        let hosts = list(comparison.without_gpu.iter().map(String::as_str), verbose);
        lines.push(format!("{hosts}: no GPU, while other hosts with that CPU have some. --expect-devices requires them."));
    }
    lines
}

/// The items to show. If there are more, it is for the caller to say so with [`more`].
fn first<T>(items: &[T], most: usize, verbose: bool) -> &[T] {
    if verbose { items } else { &items[..items.len().min(most)] }
}

fn more(page: &mut Page, hidden: usize, noun: &str) {
    if hidden > 0 {
        page.toned(
            Tone::Dim,
            &format!("--verbose shows {}.", count(hidden, &format!("more {noun}"))),
        );
    }
}

fn groups_section(page: &mut Page, groups: &[Group], hosts: &[Host], verbose: bool) {
    let shown = first(groups, MAX_GROUPS, verbose);
    for group in shown {
        page.heading(&group_title(group));
        let names = group.members.iter().map(|&index| hosts[index].host.as_str());
        page.toned(Tone::Dim, &list(names, verbose));
        if verbose {
            page.table(
                &MEASURE_COLUMNS,
                group.measures.iter().map(|one| measure_row(&one.name, &[one])),
            );
        } else if groups.len() <= MAX_GROUPS_WITH_FIGURES {
            page.table(&MEASURE_COLUMNS, family_rows(group));
        }
    }
    more(page, groups.len() - shown.len(), "group");
}

pub(super) fn group_title(group: &Group) -> String {
    format!("{}: {}", count(group.members.len(), "host"), group.description)
}

fn list<'a>(names: impl Iterator<Item = &'a str>, verbose: bool) -> String {
    let list = host_list::fold(names);
    if verbose || list.chars().count() <= MAX_LIST_CHARS {
        list
    } else {
        format!("{list:.MAX_LIST_CHARS$}...")
    }
}

/// One row for each family of figures, over all the cards and both directions.
fn family_rows(group: &Group) -> Vec<Row> {
    let mut families: Vec<Vec<&Measure>> = Vec::new();
    for measure in &group.measures {
        match families
            .iter_mut()
            .find(|known| known[0].quantity.family() == measure.quantity.family())
        {
            Some(family) => family.push(measure),
            None => families.push(vec![measure]),
        }
    }
    families.sort_by_key(|family| !family[0].is_main);
    families.iter().map(|family| measure_row(family[0].quantity.family(), family)).collect()
}

fn measure_row(name: &str, measures: &[&Measure]) -> Row {
    let values: Vec<_> =
        measures.iter().flat_map(|measure| &measure.values).flatten().copied().collect();
    let noises: Vec<_> = measures.iter().map(|measure| measure.noise).collect();
    let write = |value| measures[0].quantity.write(value);
    vec![
        name.into(),
        write(Estimate::of(&values).median),
        format!("{:.1} %", Estimate::of(&noises).median * 100.0),
        write(values.iter().copied().fold(f64::MAX, f64::min)),
        write(values.iter().copied().fold(0.0, f64::max)),
    ]
}

fn history_section(page: &mut Page, history: &History, verbose: bool) {
    page.heading(&format!("{} against the baseline", count(history.host_count, "host")));
    let mut trends: Vec<_> = history.trends.iter().collect();
    trends.sort_by_key(|trend| std::cmp::Reverse(trend.hosts));
    let shown = first(&trends, MAX_TRENDS, verbose);
    for trend in shown {
        page.line(&describe_trend(trend, &history.trends));
    }
    more(page, trends.len() - shown.len(), "trend");
    for gap in history.gaps() {
        page.toned(Tone::Warn, &gap);
    }

    let mut changes: Vec<_> = history.changes.iter().collect();
    if changes.len() > MAX_ROWS && !verbose {
        changes.retain(|change| change.is_main);
    }
    if changes.len() > MAX_ROWS && !verbose {
        changes.clear();
    }
    if !changes.is_empty() {
        page.gap();
    }
    page.table(&CHANGE_COLUMNS, changes.iter().copied().map(change_row));
    more(page, history.changes.len() - changes.len(), "figure");
}

/// Such as `H100, driver 550 to 570: pinned 7 % slower on 38 hosts`. The API is named only if `all`
/// the trends have several.
pub(super) fn describe_trend(trend: &Trend, all: &[Trend]) -> String {
    let mut subject = trend.model.clone().unwrap_or("The hosts themselves".into());
    if let Some(api) = trend.api
        && all.iter().any(|other| other.api.is_some_and(|other| other != api))
    {
        subject += &format!(" through {api}");
    }
    match (&trend.driver_before, &trend.driver_after) {
        (Some(before), Some(after)) if before != after => {
            subject += &format!(", driver {before} to {after}")
        }
        (Some(_), Some(_)) => subject += ", same driver",
        _ => {}
    }
    if trend.shifts.is_empty() {
        return format!("{subject}: no general change on {}", count(trend.hosts, "host"));
    }
    let mut clauses = Vec::new();
    for alike in trend.shifts.chunk_by(|first, second| first.hosts == second.hosts) {
        let changes = alike.iter().map(|shift| {
            let way = if shift.change < 0.0 { "slower" } else { "faster" };
            format!("{} {:.0} % {way}", shift.figures, shift.change.abs() * 100.0)
        });
        let hosts = count(alike[0].hosts, "host");
        clauses.push(format!("{} on {hosts}", changes.collect::<Vec<_>>().join(", ")));
    }
    format!("{subject}: {}", clauses.join("; "))
}

pub(super) fn change_row(change: &Change) -> Row {
    let Change { quantity, before, after, threshold, .. } = *change;
    let limit = if quantity.is_time() { threshold / (1.0 - threshold) } else { -threshold };
    vec![
        change.host.clone(),
        change.measure.clone(),
        quantity.write(before),
        quantity.write(after),
        format!("{:+.1} %", (after / before - 1.0) * 100.0),
        format!("{:+.0} %", limit * 100.0),
    ]
}

/// The gravest kinds of reason come first.
fn outliers_section(page: &mut Page, outliers: &[Outlier], verbose: bool) {
    let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for outlier in outliers {
        alike.entry((&outlier.kinds, &outlier.families)).or_default().push(outlier);
    }
    let is_crowded = !verbose && outliers.len() > MAX_OUTLIER_ENTRIES / 2;
    let mut entries = Vec::new();
    for outliers in alike.values() {
        let per_entry =
            if is_crowded && outliers.len() >= MIN_OUTLIERS_TO_FOLD { outliers.len() } else { 1 };
        entries.extend(outliers.chunks(per_entry));
    }
    let shown = first(&entries, MAX_OUTLIER_ENTRIES, verbose);
    for entry in shown {
        let Outlier { host, reason, .. } = entry[0];
        if entry.len() == 1 {
            page.labelled(&format!("  {host}"), Tone::Bad, &printable(reason));
        } else {
            let names = list(entry.iter().map(|outlier| outlier.host.as_str()), verbose);
            let text = format!("are alike: {names}. For example, {host} {reason}");
            page.labelled(
                &format!("  {}", count(entry.len(), "host")),
                Tone::Bad,
                &printable(&text),
            );
        }
    }
    more(page, entries[shown.len()..].iter().map(|entry| entry.len()).sum(), "outlier");
}
