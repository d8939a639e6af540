//! The HTML page of `compare`, which has a heat map for each group of hosts.

use std::collections::HashSet;

use maud::{Markup, html};
use starpu_machine::units::count;

use super::parts::{document, table, text};
use crate::compare::{Comparison, Group, Host, Measure};
use crate::render::fleet::{CHANGE_COLUMNS, caveats, change_row, describe_trend, group_title};
use crate::render::page::printable;

const RED_HUE: u32 = 10;
const BLUE_HUE: u32 = 210;
/// A cell darkens as its rate departs from the median, up to this many percent of lightness. The
/// text on it stays legible.
const MAX_DARKENING: f64 = 40.0;
/// A cell is darkest when its rate differs from the median by this share.
const CHANGE_OF_DARKEST: f64 = 0.25;

pub fn fleet(hosts: &[Host], comparison: &Comparison, unreadable: &[String]) -> String {
    let Comparison { groups, outliers, history, .. } = comparison;
    let changes = history.iter().flat_map(|history| &history.changes);
    let summary = history.iter().flat_map(|history| {
        let trends = history.trends.iter().map(|trend| describe_trend(trend, &history.trends));
        trends.chain(history.gaps()).map(|line| vec![line])
    });
    let outlier_rows =
        outliers.iter().map(|outlier| vec![outlier.host.clone(), outlier.reason.clone()]);
    let change_titles = CHANGE_COLUMNS.map(|column| column.title);
    let odd_hosts: HashSet<_> = outliers.iter().filter_map(|outlier| outlier.index).collect();
    // The groups that have an outlier come first.
    let mut groups: Vec<_> = groups.iter().collect();
    groups.sort_by_key(|group| !group.members.iter().any(|host| odd_hosts.contains(host)));

    let body = html! {
        (table("Since the baseline", &[], summary))
        (table("Outliers", &["Host", "Reason"], outlier_rows))
        (table("Not compared", &[], caveats(comparison, true).into_iter().map(|line| vec![line])))
        (table("Unreadable", &[], unreadable.iter().map(|message| vec![message.clone()])))
        (table("Before and after", &change_titles, changes.map(change_row)))
        @for group in groups { (heat_map(hosts, group, &odd_hosts)) }
    };
    let title = format!("{}, {}", count(hosts.len(), "host"), count(outliers.len(), "outlier"));
    document(&title, body)
}

/// Has a row for each member, with the outliers first, and a column for each measure.
fn heat_map(hosts: &[Host], group: &Group, odd_hosts: &HashSet<usize>) -> Markup {
    let mut members: Vec<_> = group.members.iter().copied().enumerate().collect();
    members.sort_by_key(|(_, host)| !odd_hosts.contains(host));
    html! {
        h2 { (text(&group_title(group))) } "\n"
        p { "Each figure's speed against the group's median: red is slower, blue faster." } "\n"
        div.heat {
            table {
                "\n"
                tr {
                    th { "Host" }
                    @for measure in &group.measures {
                        th { (printable(&measure.name)) br; (measure.quantity.write(measure.median)) }
                    }
                }
                "\n"
                @for (position, host) in members {
                    tr class=[odd_hosts.contains(&host).then_some("odd")] {
                        td { (text(&hosts[host].host)) }
                        @for measure in &group.measures {
                            (heat_cell(measure, position))
                        }
                    }
                    "\n"
                }
            }
        }
        "\n"
    }
}

fn heat_cell(measure: &Measure, position: usize) -> Markup {
    let Some(value) = measure.values[position] else { return html! { td { "-" } } };
    let ratio = value / measure.median;
    let change = if measure.quantity.is_time() { ratio.recip() } else { ratio } - 1.0;
    let hue = if change < 0.0 { RED_HUE } else { BLUE_HUE };
    let darkening = change.abs() * (MAX_DARKENING / CHANGE_OF_DARKEST);
    let lightness = 100.0 - darkening.min(MAX_DARKENING);
    let style = format!("background:hsl({hue} 85% {lightness:.0}%)");
    // Adding 0 turns -0 into 0.
    let percent = (change * 100.0).round() + 0.0;
    html! { td style=(style) title=(measure.quantity.write(value)) { (format!("{percent:+.0} %")) } }
}
