//! The part of `machine-display` about the bus, which has a row for each route, or else matrices.

use starpu_machine::api::PeerPath;
use starpu_machine::bus::{Link, Memory, Source};
use starpu_machine::inventory::Machine;
use starpu_machine::units::{rate, time};

use super::caveats::caveats;
use super::links::{is_between_apis, route};
use super::overview;
use crate::render::matrix::{Figure, Matrices};
use crate::render::page::{Page, Tone};
use crate::render::table::{Column, Row};

/// Two devices on one NUMA node have this many routes. More are shown as matrices.
const MAX_ROUTES: usize = 6;

const COLUMNS: [Column; 5] = [
    Column::text("Link"),
    Column::figures("Pageable"),
    Column::figures("Pinned"),
    Column::figures("Latency"),
    Column::text(""),
];

pub fn summary(page: &mut Page, machine: &Machine, links: &[Link], verbose: bool) {
    let is_shown = |link: &&Link| link.is_as_starpu_copies() && (verbose || !is_between_apis(link));
    let shown: Vec<_> = links.iter().filter(is_shown).collect();
    if verbose || shown.len() <= MAX_ROUTES {
        page.table(&COLUMNS, shown.iter().map(|link| row(link, links)));
    } else {
        let matrices = Matrices::new(links, Some(machine), Figure::Rate);
        if machine.topology.numa_nodes.len() == 1 {
            overview::nearest_links(page, machine, links, false);
        } else {
            page.matrix(matrices.devices_by_nodes());
        }
        page.matrix(matrices.device_pairs());
        if machine.device_nodes().is_empty() {
            page.matrix(matrices.numa_pairs());
        } else {
            page.matrix_in_brief(matrices.numa_pairs());
        }
    }
    caveats(page, &shown);
    explain_missing_figures(page, machine, links);
}

fn row(link: &Link, links: &[Link]) -> Row {
    let bandwidth = |memory| match Link::find(links, link.from, link.to, memory) {
        Some(link) => rate(link.bandwidth_mb_s),
        None => "-".into(),
    };
    let remark = match link.path {
        Some(PeerPath::Direct) => "direct",
        Some(PeerPath::ThroughHost) => "through the host",
        None if link.source == Source::Derived => "derived",
        None if link.inferred => "inferred",
        None => "",
    };
    vec![
        route(link.from, link.to),
        bandwidth(Memory::Pageable),
        bandwidth(Memory::Pinned),
        time(link.latency_us),
        remark.into(),
    ]
}

fn explain_missing_figures(page: &mut Page, machine: &Machine, links: &[Link]) {
    if links.iter().any(|link| link.source == Source::Starpu) {
        let text = "These are StarPU's own figures; `starpu calibrate-bus` measures more.";
        page.toned(Tone::Dim, text);
    }
    let devices = machine.device_nodes();
    for node in devices.iter().map(|device| device.node) {
        if links.iter().all(|link| link.to != node) {
            page.line(&format!("{node} has no figures; `starpu calibrate-bus` measures it."));
        }
    }
    if devices.is_empty() && machine.topology.numa_nodes.len() == 1 {
        page.line("There is one memory node, so no data has to move.");
    }
}
