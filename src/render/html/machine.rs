//! The HTML page of `machine-display`.

use maud::{Markup, html};
use starpu_machine::api::Driver;
use starpu_machine::bus::{Link, Source};
use starpu_machine::finding::Finding;
use starpu_machine::inventory::{Card, Machine};
use starpu_machine::sampling::Calibration;
use starpu_machine::topology::{NumaNode, Topology};
use starpu_machine::units::{count, ranges, rate, size, time};

use super::map::map;
use super::parts::{document, matrix, table, text};
use crate::placement::Placement;
use crate::render::machine::{device_kind, distances, host_facts, memory_kind, title};
use crate::render::matrix::{Figure, Matrices};
use crate::render::page::printable;
use crate::render::table::{Fact, Row};
use crate::render::{json, plot};

/// With more links than this, the page shows matrices, and folds the list away.
const MAX_LISTED_LINKS: usize = 12;

pub fn machine(placement: &Placement, calibration: &Calibration) -> String {
    let machine = placement.machine;
    let facts = host_facts(&machine.topology).into_iter().map(Fact::into_row);
    let links = &calibration.links;
    let direct_links = links.iter().filter(|link| link.source != Source::Derived).map(link_row);
    let all_links = table("Links", &["From", "To", "Memory", "Bandwidth", "Latency"], direct_links);
    let (problems, notes): (Vec<_>, _) =
        machine.findings.iter().partition(|finding| finding.is_problem());
    let body = html! {
        (table("Host", &[], facts))
        (table("Problems", &["Seen", "Fix"], problems.into_iter().map(finding_row)))
        (table("Notes", &["Seen", "To change it"], notes.into_iter().map(finding_row)))
        (map(placement))
        (topology(machine))
        (table("Drivers", &["Library", "Status"], machine.drivers.iter().map(driver_row)))
        @if links.iter().any(|link| !link.curve.is_empty()) {
            h2 { "Curves" } "\n"
            (plot::svg(links, machine))
        }
        @if links.len() > MAX_LISTED_LINKS {
            @let matrices = Matrices::new(links, Some(machine), Figure::Rate);
            (matrix(matrices.devices_by_nodes()))
            (matrix(matrices.device_pairs()))
            (matrix(matrices.numa_pairs()))
            details { summary { "Every link" } (all_links) } "\n"
        } @else {
            (all_links)
        }
    };
    document(&title(machine, calibration), body)
}

/// Draws a box for each NUMA node. The cards whose node is not known come after the boxes.
fn topology(machine: &Machine) -> Markup {
    html! {
        h2 { "Topology" } "\n"
        p {
            "Each square is a core, with its logical number: "
            span.core.cpu { "n" } " runs a CPU worker, "
            span.core.opencl { "n" } " drives a device, "
            span.core { "n" } " is free."
        }
        "\n"
        div.nodes {
            "\n"
            @for index in 0..machine.topology.numa_nodes.len() { (numa_node(machine, index)) "\n" }
        }
        "\n"
        (cards_on(machine, None))
    }
}

fn numa_node(machine: &Machine, index: usize) -> Markup {
    let topology = &machine.topology;
    let node = &topology.numa_nodes[index];
    let mut cores: Vec<_> = node.pus.iter().map(|&pu| topology.pus[pu].core).collect();
    cores.dedup();
    // A GPU's memory is near the same cores as the host's, which show them.
    cores.retain(|_| !node.is_gpu_memory);
    html! {
        div.node {
            h3 { "NUMA " (index) ": " (count(cores.len(), "core")) ", " (size(node.memory_bytes)) }
            p { (text(&node_details(node, topology))) }
            @for core in cores { (core_square(machine, core)) }
            (cards_on(machine, Some(index)))
        }
    }
}

fn node_details(node: &NumaNode, topology: &Topology) -> String {
    let mut details = vec![format!("OS node {}", node.os_index)];
    details.extend(memory_kind(node).map(str::to_owned));
    details.push(format!("OS CPUs {}", ranges(topology.cpus_of(node))));
    details.extend(distances(node).map(|distances| format!("distances {distances}")));
    details.join("; ")
}

/// The kind of the core's worker is a class of the square, which gives it its colour.
fn core_square(machine: &Machine, core: usize) -> Markup {
    let worker = machine.workers.iter().find(|worker| worker.core == core);
    let kind = worker.map_or(String::new(), |worker| worker.kind.to_string());
    let name = worker.map_or("free", |worker| &worker.name);
    html! { span class={ "core " (kind) } title=(name) { (core) } }
}

fn cards_on(machine: &Machine, numa_node: Option<usize>) -> Markup {
    html! {
        @for card in machine.cards.iter().filter(|card| card.numa_node == numa_node) {
            div.device { b { (text(&card.label())) } br; (printable(&card_details(card))) } "\n"
        }
    }
}

fn card_details(card: &Card) -> String {
    let view = card.main_view();
    let kind = device_kind(&view.info);
    let memory = size(view.info.memory_bytes);
    let state = match card.exclusion() {
        Some(reason) => format!("unused: {reason}"),
        None => "in use".into(),
    };
    let apis: Vec<_> = card.views().iter().map(|view| view.api.name()).collect();
    let apis = apis.join(" and ");
    format!("{kind}, {memory}, {apis}, driver {}; {state}", view.info.driver_version)
}

fn finding_row(finding: &Finding) -> Row {
    let fix = finding.fix.as_ref().map(ToString::to_string);
    vec![finding.summary.clone(), fix.unwrap_or_default()]
}

fn driver_row(driver: &Driver) -> Row {
    vec![driver.library.clone(), json::word(driver.status)]
}

fn link_row(link: &Link) -> Row {
    vec![
        link.from.to_string(),
        link.to.to_string(),
        format!("{}{}", link.memory, if link.inferred { ", inferred" } else { "" }),
        rate(link.bandwidth_mb_s),
        time(link.latency_us),
    ]
}
