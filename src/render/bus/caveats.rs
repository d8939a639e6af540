//! The remarks under a table of links, which say how far its figures can be trusted.

use std::collections::BTreeSet;

use starpu_machine::bus::{Link, Source};
use starpu_machine::units::ranges;

use super::links::route;
use crate::render::page::{Page, Tone};

pub(super) fn caveats(page: &mut Page, links: &[&Link]) {
    noisy_links(page, links);
    failed_bindings(page, links);
    nodes_in_gpu_memory(page, links);
    devices_in_host_memory(page, links);
}

fn nodes_in_gpu_memory(page: &mut Page, links: &[&Link]) {
    let ends = links.iter().filter(|link| link.in_gpu_memory).flat_map(|link| [link.from, link.to]);
    let nodes: BTreeSet<_> =
        ends.filter(|node| node.is_host()).map(|node| node.ordinal()).collect();
    if !nodes.is_empty() {
        let note =
            format!("NUMA {} is GPU memory, so it does not count as the host's", ranges(nodes));
        page.labelled("  note:", Tone::Dim, &note);
    }
}

fn noisy_links(page: &mut Page, links: &[&Link]) {
    let names: Vec<_> = links
        .iter()
        .filter(|link| link.noisy && link.source == Source::Measured)
        .map(|link| format!("{} {}", route(link.from, link.to), link.memory))
        .collect();
    if !names.is_empty() {
        let advice = "The host or the device may be busy; try --thorough.";
        page.labelled("  noisy:", Tone::Warn, &format!("{}. {advice}", names.join(", ")));
    }
}

fn failed_bindings(page: &mut Page, links: &[&Link]) {
    let mut failures = BTreeSet::new();
    for link in links {
        if let Some(cause) = &link.unbound {
            let numa_node = if link.from.is_host() { link.from } else { link.to };
            failures.insert((numa_node, cause));
        }
    }
    for (numa_node, cause) in failures {
        let note = format!("the binding to {numa_node} did not take effect: {cause}");
        page.labelled("  note:", Tone::Warn, &note);
    }
}

fn devices_in_host_memory(page: &mut Page, links: &[&Link]) {
    let ends = links.iter().filter(|link| link.within_host).flat_map(|link| [link.from, link.to]);
    let devices: BTreeSet<_> = ends.filter(|node| node.is_device()).collect();
    for node in devices {
        let note = format!("{node} works in host memory: these are memory copies, not a bus");
        page.labelled("  note:", Tone::Dim, &note);
    }
}
