//! Self-contained pages: no script, and nothing fetched.

use std::collections::HashSet;

use crate::compare::{Comparison, Group, Host};
use starpu_machine::bus::Source;
use starpu_machine::inventory::{Card, Machine};
use starpu_machine::sampling::Calibration;
use starpu_machine::units::{count, rate, size, time};

use super::plot::{self, escaped};
use super::{fleet, json, machine};

fn document(title: &str, body: &str) -> String {
    let (title, style) = (escaped(title), include_str!("page.css"));
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>\n{style}</style>\n<h1>{title}</h1>\n{body}</html>\n"
    )
}

fn tag(name: &str, text: &str) -> String {
    let lines: Vec<_> = text.split('\n').map(escaped).collect();
    format!("<{name}>{}</{name}>", lines.join("<br>"))
}

/// A heading over a table, or nothing if there is no row.
fn section(heading: &str, titles: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: String = rows
        .into_iter()
        .map(|row| {
            format!("<tr>{}</tr>\n", row.iter().map(|cell| tag("td", cell)).collect::<String>())
        })
        .collect();
    let titles: String =
        titles.iter().map(|title| tag("th", title.trim_start_matches('>'))).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("{}\n<table>\n<tr>{titles}</tr>\n{rows}</table>\n", tag("h2", heading))
    }
}

pub fn machine(machine: &Machine, calibration: &Calibration) -> String {
    let topology = &machine.topology;
    let mut body = section("Host", &[], machine::facts(topology));
    body += &section(
        "Problems",
        &["Seen", "Fix"],
        machine.findings.iter().map(|hint| {
            vec![hint.summary.clone(), hint.fix.iter().map(ToString::to_string).collect()]
        }),
    );
    body += "<h2>Topology</h2>\n<p>Each square is a core: <span class=\"core cpu\">n</span> runs a CPU worker, \
             <span class=\"core opencl\">n</span> drives a device, <span class=\"core\">n</span> is free.</p>\n<div class=\"nodes\">\n";
    let card = |card: &Card| {
        let device = card.main_view();
        let state =
            device.exclusion.as_ref().map_or("in use".into(), |reason| format!("unused: {reason}"));
        let facts = format!(
            "{}, {}, driver {}; {state}",
            machine::kind(device),
            size(device.info.memory_bytes),
            device.info.driver_version
        );
        format!(
            "<div class=\"device\">{}<br>{}</div>\n",
            tag("b", &device.label()),
            escaped(&facts)
        )
    };
    for (index, node) in topology.numa_nodes.iter().enumerate() {
        let mut cores: Vec<_> = node.pus.iter().map(|&pu| topology.pus[pu].core).collect();
        cores.dedup();
        body += &format!(
            "<div class=\"node\">{}",
            tag(
                "h3",
                &format!(
                    "NUMA {index}: {}, {}",
                    count(cores.len(), "core"),
                    size(node.memory_bytes)
                )
            )
        );
        for core in cores {
            let (class, name) = machine
                .workers
                .iter()
                .find(|worker| worker.core == core)
                .map_or((String::new(), "free"), |worker| (worker.kind.to_string(), &worker.name));
            body += &format!("<span class=\"core {class}\" title=\"{name}\">{core}</span>");
        }
        body.extend(
            machine.cards.iter().filter(|device| device.numa_node == Some(index)).map(card),
        );
        body += "</div>\n";
    }
    body += "</div>\n";
    body.extend(machine.cards.iter().filter(|device| device.numa_node.is_none()).map(card));
    body += &section(
        "GPUs on the PCI bus",
        &[],
        machine.pci_gpus.iter().map(|gpu| vec![gpu.to_string()]),
    );
    body += &section(
        "Drivers",
        &["Library", "Status"],
        machine
            .drivers
            .iter()
            .map(|driver| vec![driver.library.clone(), json::word(driver.status)]),
    );
    if calibration.links.iter().any(|link| !link.curve.is_empty()) {
        body += &format!("<h2>Curves</h2>\n{}", plot::svg(&calibration.links, machine));
    }
    let links = calibration.links.iter().filter(|link| link.source != Source::Derived);
    let rows = links.map(|link| {
        vec![
            link.from.to_string(),
            link.to.to_string(),
            link.memory.to_string(),
            rate(link.bandwidth_mb_s),
            time(link.latency_us),
        ]
    });
    body += &section("Links", &["From", "To", "Memory", "Bandwidth", "Latency"], rows);
    document(&machine::title(machine, calibration), &body)
}

pub fn fleet(hosts: &[Host], comparison: &Comparison, unreadable: &[String]) -> String {
    let odd: HashSet<_> = comparison.outliers.iter().map(|outlier| outlier.index).collect();
    let mut body = section(
        "Outliers",
        &["Host", "Reason"],
        comparison
            .outliers
            .iter()
            .map(|outlier| vec![outlier.host.clone(), outlier.reason.clone()]),
    );
    body += &section("Unreadable", &[], unreadable.iter().map(|why| vec![why.clone()]));
    body += &section(
        "Before and after",
        &fleet::CHANGE_TITLES,
        comparison.changes.iter().map(fleet::change_row),
    );
    let mut groups: Vec<_> = comparison.groups.iter().collect();
    groups.sort_by_key(|group| !group.members.iter().any(|member| odd.contains(member)));
    body.extend(groups.into_iter().map(|group| heat_map(hosts, group, &odd)));
    document(&format!("{}, {}", count(hosts.len(), "host"), count(odd.len(), "outlier")), &body)
}

fn heat_map(hosts: &[Host], group: &Group, odd: &HashSet<usize>) -> String {
    let titles: String = group
        .measures
        .iter()
        .map(|measure| {
            format!("<th>{}<br>{}</th>", escaped(&measure.name), rate(measure.median_mb_s))
        })
        .collect();
    let mut html = format!(
        "{}\n<p>Each figure against the group's median: red is slower, blue faster.</p>\n<div class=\"heat\"><table>\n<tr><th>Host</th>{titles}</tr>\n",
        tag("h2", &fleet::title(group))
    );
    let mut order: Vec<_> = group.members.iter().enumerate().collect();
    order.sort_by_key(|(_, member)| !odd.contains(member));
    for (place, member) in order {
        html += &format!(
            "<tr{}>{}",
            if odd.contains(member) { " class=\"odd\"" } else { "" },
            tag("td", &hosts[*member].host)
        );
        for measure in &group.measures {
            html += &measure.values_mb_s[place].map_or("<td>-</td>".into(), |value| {
                let change = value / measure.median_mb_s - 1.0;
                // Adding 0 turns -0 into 0.
                let percent = (change * 100.0).round() + 0.0;
                let (hue, lightness) = (if change < 0.0 { 10 } else { 210 }, 100.0 - (change.abs() * 160.0).min(40.0));
                format!("<td style=\"background:hsl({hue} 85% {lightness:.0}%)\" title=\"{}\">{:+.0} %</td>", rate(value), percent)
            });
        }
        html += "</tr>\n";
    }
    html + "</table></div>\n"
}
