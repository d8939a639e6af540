//! The section of `machine-display` about where each GPU and network card sits.

use starpu_machine::topology::Origin;
use starpu_machine::topology::map::{Kind, PciCard};
use starpu_machine::units::{count, ranges, rate};

use crate::placement::tree::{Branch, Tree};
use crate::placement::{Entry, FasterNode, Placement};
use crate::render::page::{Page, Tone};
use crate::render::paths::{labels, paths};
use crate::render::table::{Column, Row, without_empty_columns};

const TITLES: [&str; 9] =
    ["Card", "Name", "Address", "OS node", "OS CPUs", "PCIe", "NIC", "GB/s", "Device"];

pub(super) fn section(page: &mut Page, placement: &Placement, verbose: bool) {
    if placement.entries.is_empty() || !(verbose || placement.is_worth_showing()) {
        return;
    }
    page.heading("Map, with the system's numbers for taskset and numactl");
    let tables = tables(placement).into_iter().filter(|(_, rows)| !rows.is_empty());
    for (index, (titles, rows)) in tables.enumerate() {
        if index > 0 {
            page.gap();
        }
        page.table(&titles.into_iter().map(Column::text).collect::<Vec<_>>(), rows);
    }
    for line in products(placement).into_iter().chain(switches(placement)) {
        page.toned(Tone::Dim, &line);
    }
    for remark in remarks(placement) {
        page.labelled("  note:", Tone::Warn, &remark);
    }
    if let Some(paths) = paths(placement) {
        page.gap();
        page.grid(&paths.columns, &paths.rows);
        let legend: Vec<_> = paths.legend.iter().map(|row| row.join(": ") + ".").collect();
        page.toned(Tone::Dim, &legend.join(" "));
    }
    if verbose {
        page.heading("PCI tree");
        draw(page, &Tree::new(placement), "  ");
    }
}

/// A table of the GPUs and one of the network cards, each without its empty columns.
pub fn tables(placement: &Placement) -> Vec<(Vec<&'static str>, Vec<Row>)> {
    let table = |entries: Vec<&Entry>| {
        let has_own_number = |entry: &&Entry| device(entry, placement) == entry.number.to_string();
        let mut rows: Vec<_> = entries.iter().map(|entry| row(entry, placement)).collect();
        if entries.iter().all(has_own_number) {
            rows.iter_mut().for_each(|row| row[TITLES.len() - 1].clear());
        }
        without_empty_columns(&TITLES, rows)
    };
    vec![table(placement.gpus().collect()), table(placement.of_kind(Kind::Nic).collect())]
}

fn row(entry: &Entry, placement: &Placement) -> Row {
    let pci = entry.pci;
    let nic_name =
        |nic: &PciCard| nic.system_names.first().cloned().unwrap_or(nic.address.to_string());
    let names = &pci.system_names[..pci.system_names.len().min(if pci.computes() { 1 } else { 3 })];
    vec![
        entry.label(),
        names.join(" "),
        pci.address.to_string(),
        ranges(pci.host_nodes(&placement.machine.topology)),
        ranges(pci.cpus.iter().copied()),
        link(pci).unwrap_or_default().trim_start_matches("PCIe ").into(),
        entry.nearest_nic.map_or(String::new(), nic_name),
        entry.rates.map_or(String::new(), |rates| format!("{:.1}", rates.slower_way_mb_s() / 1e3)),
        device(entry, placement),
    ]
}

pub fn link(pci: &PciCard) -> Option<String> {
    pci.pcie.map(|pcie| pcie.to_string()).or(pci.link_mb_s.map(rate))
}

/// The numbers that `--device` takes for a card.
fn device(entry: &Entry, placement: &Placement) -> String {
    let machine = placement.machine;
    if !entry.pci.computes() || machine.topology.origin == Origin::OtherMachine {
        String::new()
    } else if !entry.devices.is_empty() {
        ranges(entry.devices.iter().map(|card| card.id.index()))
    } else if machine.withholds(&entry.pci.address) {
        "withheld".into()
    } else if machine.unreached.iter().any(|gpu| gpu.address == entry.pci.address) {
        "none".into()
    } else {
        "?".into()
    }
}

/// Gives each product once, after all the cards that are one.
pub fn products(placement: &Placement) -> Vec<String> {
    let mut groups: Vec<(String, Vec<&Entry>)> = Vec::new();
    for entry in placement.entries.iter().filter(|entry| entry.pci.kind != Kind::NvSwitch) {
        let mut text = entry.name();
        if entry.pci.virtual_functions > 0 {
            text += &format!(", with {}", count(entry.pci.virtual_functions, "virtual function"));
        }
        if entry.pci.network.as_ref().is_some_and(|network| network.is_down) {
            text += ", down";
        }
        match groups.iter_mut().find(|(known, _)| *known == text) {
            Some((_, entries)) => entries.push(entry),
            None => groups.push((text, vec![entry])),
        }
    }
    let mut lines: Vec<_> =
        groups.iter().map(|(text, entries)| format!("{}: {text}", labels(entries))).collect();
    let own_memory = placement
        .gpus()
        .filter_map(|entry| Some(format!("{} for {}", entry.pci.own_memory_node?, entry.label())));
    let own_memory: Vec<_> = own_memory.collect();
    if !own_memory.is_empty() {
        lines.push(format!("OS nodes of GPU memory: {}", own_memory.join(", ")));
    }
    if let Some(rates) = placement.gpus().find_map(|entry| entry.rates) {
        lines.push(format!("GB/s: as measured from its node, {}, the slower way.", rates.memory));
    }
    lines
}

fn switches(placement: &Placement) -> Vec<String> {
    let tree = Tree::new(placement);
    let by_switch = tree.cards_by_switch();
    let is_shared = |cards: &&&[&Entry]| cards.len() > 1 && cards[0].pci.computes();
    let shared: Vec<_> = by_switch.iter().filter(is_shared).map(|cards| labels(cards)).collect();
    let mut lines = Vec::new();
    if !shared.is_empty() {
        lines.push(format!(
            "On one PCIe switch each, of {}: {}",
            by_switch.len(),
            shared.join("; ")
        ));
    }
    let switched: Vec<_> =
        placement.gpus().filter(|entry| placement.map.nvlinks_to_switches(entry.pci) > 0).collect();
    // A virtual machine has the links and may lack the switches.
    match (placement.of_kind(Kind::NvSwitch).count(), switched.is_empty()) {
        (0, true) => {}
        (0, false) => lines.push(format!("NVSwitches join {}", labels(&switched))),
        (switches, true) => lines.push(format!("NVSwitches: {switches}")),
        (switches, false) => {
            lines.push(format!("NVSwitches: {switches}, which join {}", labels(&switched)))
        }
    }
    lines
}

/// What the map cannot be trusted for.
pub fn remarks(placement: &Placement) -> Vec<String> {
    let faster = |entry: &Entry| {
        let FasterNode { best, other, is_firmware_silent } = entry.faster_node?;
        let firmware = if is_firmware_silent {
            "the firmware names no node for it".into()
        } else {
            format!("the firmware puts it on node {}", other.numa_node)
        };
        let [high, low] = [best, other].map(|rates| rate(rates.up_mb_s.midpoint(rates.down_mb_s)));
        Some(format!(
            "{} measures best from OS node {}, at {high} against {low} from node {}, though {firmware}",
            entry.label(),
            best.numa_node,
            other.numa_node
        ))
    };
    let unknown = placement
        .unknown_nvlinks
        .iter()
        .map(|cause| format!("NVLinks are not shown, because NVML {cause}"));
    placement.gpus().filter_map(faster).chain(unknown).collect()
}

pub fn place_name(place: &Branch) -> String {
    match place {
        Branch::Package(index) => format!("Package {index}"),
        Branch::NumaNodes(nodes) => format!("OS node {}", ranges(nodes.iter().copied())),
        Branch::HostBridge(name) => format!("Host bridge {}", name.trim_start_matches("pci")),
        Branch::Switch(address) => format!("Switch {address}"),
    }
}

/// What was measured over a card's link.
pub fn measured(entry: &Entry) -> Option<String> {
    let rates = entry.rates?;
    Some(format!("{} up, {} down", rate(rates.up_mb_s), rate(rates.down_mb_s)))
}

fn draw(page: &mut Page, tree: &Tree, indent: &str) {
    let card = |entry: &&Entry| {
        let mut parts = vec![entry.label(), entry.pci.address.to_string(), entry.short_name()];
        parts.extend(entry.pci.system_names.iter().cloned());
        parts.extend(link(entry.pci).into_iter().chain(measured(entry)));
        (parts.join(", "), None)
    };
    let branches = tree.branches.iter().map(|(place, tree)| (place_name(place), Some(tree)));
    let children: Vec<_> = tree.cards.iter().map(card).chain(branches).collect();
    for (index, (text, below)) in children.iter().enumerate() {
        let (joint, line) =
            if index + 1 == children.len() { ("└─", "  ") } else { ("├─", "│ ") };
        page.verbatim(&format!("{indent}{joint}"), &text.replace('\n', " "));
        if let Some(below) = below {
            draw(page, below, &format!("{indent}{line}"));
        }
    }
}
