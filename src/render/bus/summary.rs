//! The part of `machine-display` about the bus, which has one row for each route.

use starpu_machine::bus::{Link, Memory, Source};
use starpu_machine::inventory::{Machine, Node};
use starpu_machine::units::{rate, time};

use super::caveats::caveats;
use super::links::{MAX_ROWS, route};
use crate::render::page::{Page, Tone};
use crate::render::table::{Column, Row};

const COLUMNS: [Column; 5] = [
    Column::text("Link"),
    Column::figures("Pageable"),
    Column::figures("Pinned"),
    Column::figures("Latency"),
    Column::text(""),
];

pub fn summary(page: &mut Page, machine: &Machine, links: &[Link], verbose: bool) {
    // Each route has exactly one link that is either pageable or from StarPU's files.
    let mut shown: Vec<_> = links
        .iter()
        .filter(|link| link.memory == Memory::Pageable || link.source == Source::Starpu)
        .collect();
    let route_count = shown.len();
    if route_count > MAX_ROWS && !verbose {
        shown.retain(|link| joins_device_and_best_node(link, links));
    }
    page.table(&COLUMNS, shown.iter().map(|link| row(link, links)));
    caveats(page, &shown);

    let hidden = route_count - shown.len();
    if hidden > 0 {
        page.line(&format!("--verbose shows {hidden} more links, between NUMA nodes and devices."));
    }
    explain_missing_figures(page, machine, links);
}

/// Whether `link` is between a device and the NUMA node that uploads to it fastest.
fn joins_device_and_best_node(link: &Link, links: &[Link]) -> bool {
    let is_best_for = |numa_node: Node, device: Node| {
        let uploads = links
            .iter()
            .filter(|link| link.from.is_host() && link.to == device && !link.in_gpu_memory);
        let fastest = uploads.max_by(|a, b| a.bandwidth_mb_s.total_cmp(&b.bandwidth_mb_s));
        device.is_device() && fastest.is_some_and(|upload| upload.from == numa_node)
    };
    is_best_for(link.from, link.to) || is_best_for(link.to, link.from)
}

fn row(link: &Link, links: &[Link]) -> Row {
    let bandwidth = |memory| match Link::find(links, link.from, link.to, memory) {
        Some(link) => rate(link.bandwidth_mb_s),
        None => "-".into(),
    };
    let remark = if link.source == Source::Derived { "derived" } else { "" };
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
