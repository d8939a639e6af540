//! The tables that stand in for the sections of many devices, with one row for each.

use starpu_machine::bus::{Direction, Figures, Link, Memory};
use starpu_machine::inventory::{DeviceNode, Machine, Node};
use starpu_machine::sampling::Calibration;
use starpu_machine::units::{ranges, rate, time};

use super::links::{nearest_node, rate_with_margin};
use crate::render::page::{Page, Tone};
use crate::render::table::{Column, Row, without_empty_columns};

/// Shows each device's copies with its nearest NUMA node.
pub(super) fn nearest_links(
    page: &mut Page,
    machine: &Machine,
    links: &[Link],
    with_margins: bool,
) {
    let row = |device: &DeviceNode| {
        let host = nearest_node(device, links)?;
        let mut row = vec![device.node.to_string()];
        for memory in [Memory::Pinned, Memory::Pageable] {
            for (from, to) in [(host, device.node), (device.node, host)] {
                row.push(match Link::find(links, from, to, memory) {
                    Some(link) if with_margins => rate_with_margin(link),
                    Some(link) => rate(link.bandwidth_mb_s),
                    None => "-".into(),
                });
            }
        }
        let upload = Link::find(links, host, device.node, device.view.api.starpu_memory())?;
        row.extend((!with_margins).then(|| time(upload.latency_us)));
        Some(row)
    };
    let titles = ["Pinned up", "Pinned down", "Pageable up", "Pageable down", "Latency"];
    let figures = titles.into_iter().take(if with_margins { 4 } else { 5 }).map(Column::figures);
    let columns: Vec<_> = [Column::text("Device")].into_iter().chain(figures).collect();
    page.table(&columns, machine.device_nodes().iter().filter_map(row));
}

/// Shows all that `calibrate-bus` has on the devices themselves.
pub(super) fn section(page: &mut Page, machine: &Machine, calibration: &Calibration) {
    let record = calibration.record.as_ref();
    let figures_of = |view| Some(&record?.device(view, machine)?.figures);
    let devices = machine.device_nodes();
    page.heading("Devices, each with its nearest NUMA node");
    nearest_links(page, machine, &calibration.links, true);

    // These figures are the card's, so one API's will do.
    let card_rows = machine.cards.iter().filter_map(|card| {
        card.views().iter().find_map(|view| Some(card_row(view.node?, figures_of(view)?)))
    });
    let (columns, rows) = without_empty_columns(&CARD_COLUMNS, card_rows.collect());
    page.gap();
    page.table(&columns, rows);

    let name = |device: &DeviceNode| device.view.info.full_name();
    for (nodes, name) in grouped(devices.iter().map(|device| (device.node, name(device)))) {
        page.toned(Tone::Dim, &format!("{nodes}: {name}"));
    }
    let notes = devices.iter().filter_map(|device| Some((device.node, figures_of(device.view)?)));
    let notes =
        notes.flat_map(|(node, own)| own.notes.iter().map(move |note| (node, note.clone())));
    for (nodes, note) in grouped(notes) {
        page.labelled("  note:", Tone::Warn, &format!("{nodes}: {note}"));
    }
}

const CARD_COLUMNS: [Column; 7] = [
    Column::text("Device"),
    Column::figures("Latency"),
    Column::figures("Both ways, up"),
    Column::figures("and down"),
    Column::figures("On device"),
    Column::figures("All at once"),
    Column::text("Link"),
];

fn card_row(node: Node, figures: &Figures) -> Row {
    let upload = [Memory::Pinned, Memory::Pageable]
        .into_iter()
        .find_map(|memory| figures.best(Direction::Up, memory));
    let rates = [
        figures.extras.and_then(|extras| extras.both_ways_up_mb_s),
        figures.extras.and_then(|extras| extras.both_ways_down_mb_s),
        figures.extras.map(|extras| extras.within_device_mb_s),
        figures.together_mb_s,
    ];
    let mut cells =
        vec![Some(node.to_string()), upload.map(|up| time(up.curve.latency_us().median))];
    cells.extend(rates.map(|estimate| Some(rate(estimate?.median))));
    cells.push(figures.pcie_in_use().map(|pcie| pcie.to_string()));
    cells.into_iter().map(Option::unwrap_or_default).collect()
}

/// Gives each text once, after all the nodes that have it, as in `CUDA 0-3 and OpenCL 0-3`.
pub fn grouped(items: impl Iterator<Item = (Node, String)>) -> Vec<(String, String)> {
    let mut groups: Vec<(Vec<Node>, String)> = Vec::new();
    for (node, text) in items {
        match groups.iter_mut().find(|(_, known)| *known == text) {
            Some((nodes, _)) => nodes.push(node),
            None => groups.push((vec![node], text)),
        }
    }
    let names = |mut nodes: Vec<Node>| {
        nodes.sort();
        nodes.dedup();
        let of_one_kind = |nodes: &[Node]| {
            let kind = nodes[0].api().map_or("NUMA", |api| api.name());
            format!("{kind} {}", ranges(nodes.iter().map(|node| node.ordinal())))
        };
        let kinds = nodes.chunk_by(|first, second| first.api() == second.api());
        kinds.map(of_one_kind).collect::<Vec<_>>().join(" and ")
    };
    groups.into_iter().map(|(nodes, text)| (names(nodes), text)).collect()
}
