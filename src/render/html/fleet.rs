//! The HTML page of `compare`, which has a heat map for each group of hosts.

use std::collections::HashSet;

use maud::{Markup, html};
use starpu_machine::units::{count, rate};

use super::parts::{document, table, text};
use crate::compare::{Comparison, Group, Host};
use crate::render::fleet::{CHANGE_COLUMNS, change_row, group_title};
use crate::render::page::printable;

const RED_HUE: u32 = 10;
const BLUE_HUE: u32 = 210;
/// A cell darkens as its rate departs from the median, up to this many percent of lightness. The
/// text on it stays legible.
const MAX_DARKENING: f64 = 40.0;
/// A cell is darkest when its rate differs from the median by this share.
const CHANGE_OF_DARKEST: f64 = 0.25;

pub fn fleet(hosts: &[Host], comparison: &Comparison, unreadable: &[String]) -> String {
    let Comparison { groups, outliers, changes, .. } = comparison;
    let outlier_rows =
        outliers.iter().map(|outlier| vec![outlier.host.clone(), outlier.reason.clone()]);
    let change_titles = CHANGE_COLUMNS.map(|column| column.title);
    let odd_hosts: HashSet<_> = outliers.iter().map(|outlier| outlier.index).collect();
    // The groups that have an outlier come first.
    let mut groups: Vec<_> = groups.iter().collect();
    groups.sort_by_key(|group| !group.members.iter().any(|host| odd_hosts.contains(host)));

    let body = html! {
        (table("Outliers", &["Host", "Reason"], outlier_rows))
        (table("Unreadable", &[], unreadable.iter().map(|message| vec![message.clone()])))
        (table("Before and after", &change_titles, changes.iter().map(change_row)))
        @for group in groups { (heat_map(hosts, group, &odd_hosts)) }
    };
    let title = format!("{}, {}", count(hosts.len(), "host"), count(odd_hosts.len(), "outlier"));
    document(&title, body)
}

/// Has a row for each member, with the outliers first, and a column for each speed.
fn heat_map(hosts: &[Host], group: &Group, odd_hosts: &HashSet<usize>) -> Markup {
    let mut members: Vec<_> = group.members.iter().copied().enumerate().collect();
    members.sort_by_key(|(_, host)| !odd_hosts.contains(host));
    html! {
        h2 { (text(&group_title(group))) } "\n"
        p { "Each figure against the group's median: red is slower, blue faster." } "\n"
        div.heat {
            table {
                "\n"
                tr {
                    th { "Host" }
                    @for measure in &group.measures {
                        th { (printable(&measure.name)) br; (rate(measure.median_mb_s)) }
                    }
                }
                "\n"
                @for (position, host) in members {
                    tr class=[odd_hosts.contains(&host).then_some("odd")] {
                        td { (text(&hosts[host].host)) }
                        @for measure in &group.measures {
                            (heat_cell(measure.values_mb_s[position], measure.median_mb_s))
                        }
                    }
                    "\n"
                }
            }
        }
        "\n"
    }
}

fn heat_cell(mb_s: Option<f64>, median_mb_s: f64) -> Markup {
    let Some(mb_s) = mb_s else { return html! { td { "-" } } };
    let change = mb_s / median_mb_s - 1.0;
    let hue = if change < 0.0 { RED_HUE } else { BLUE_HUE };
    let darkening = change.abs() * (MAX_DARKENING / CHANGE_OF_DARKEST);
    let lightness = 100.0 - darkening.min(MAX_DARKENING);
    let style = format!("background:hsl({hue} 85% {lightness:.0}%)");
    // Adding 0 turns -0 into 0.
    let percent = (change * 100.0).round() + 0.0;
    html! { td style=(style) title=(rate(mb_s)) { (format!("{percent:+.0} %")) } }
}
