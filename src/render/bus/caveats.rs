//! The remarks under a table of links, which say how far its figures can be trusted.

use std::collections::BTreeSet;

use starpu_machine::bus::{Link, Source};
use starpu_machine::units::{ranges, rate};

use super::links::route;
use super::overview::grouped;
use crate::render::page::{Page, Tone};

/// No more links than this are named in one remark.
const MAX_NAMED_LINKS: usize = 4;
/// More NUMA nodes than this share one note.
const MAX_NOTES_ON_BINDING: usize = 2;

pub(super) fn caveats(page: &mut Page, links: &[&Link]) {
    other_work(page, links);
    slowed_links(page, links);
    noisy_links(page, links);
    failed_bindings(page, links);
    nodes_in_gpu_memory(page, links);
    devices_in_host_memory(page, links);
}

pub fn other_work(page: &mut Page, links: &[&Link]) {
    let with_host = links.iter().filter(|link| link.beside_other_work && link.from.is_host());
    let mut names: BTreeSet<_> = with_host.map(|link| link.to.to_string()).collect();
    if names.is_empty() {
        let pairs = links.iter().filter(|link| link.beside_other_work);
        names.extend(pairs.take(MAX_NAMED_LINKS).map(|link| route(link.from, link.to)));
    }
    if !names.is_empty() {
        let note = format!(
            "another program was using the card when {} was measured, so it may be faster. Calibrate \
             again when it is idle.",
            Vec::from_iter(names).join(", ")
        );
        page.labelled("  busy:", Tone::Warn, &note);
    }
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

/// Says so if some of the intervals rest on one run.
pub fn single_run(page: &mut Page, links: &[&Link]) {
    if links.iter().any(|link| link.runs == 1 && link.source != Source::Starpu) {
        page.toned(
            Tone::Dim,
            "The margins are those of one run. Further runs show slower noise too.",
        );
    }
}

fn slowed_links(page: &mut Page, links: &[&Link]) {
    let name = |link: &&Link| {
        let (now, before) = (rate(link.bandwidth_mb_s), rate(link.slowed_from_mb_s?));
        Some(format!("{} {} ({now}, was {before})", route(link.from, link.to), link.memory))
    };
    if let Some(names) = first_few(links.iter().filter_map(name).collect()) {
        page.labelled(
            "  slower:",
            Tone::Warn,
            &format!("{names}. `starpu doctor` looks for the cause."),
        );
    }
}

fn noisy_links(page: &mut Page, links: &[&Link]) {
    let noisy = links.iter().filter(|link| link.noisy && link.source == Source::Measured);
    let names = noisy.map(|link| format!("{} {}", route(link.from, link.to), link.memory));
    if let Some(names) = first_few(names.collect()) {
        let advice = "The host or the device may be busy; try --thorough.";
        page.labelled("  noisy:", Tone::Warn, &format!("{names}. {advice}"));
    }
}

fn first_few(mut names: Vec<String>) -> Option<String> {
    if names.len() > MAX_NAMED_LINKS {
        let more = names.split_off(MAX_NAMED_LINKS).len();
        names.push(format!("and {more} more"));
    }
    (!names.is_empty()).then(|| names.join(", "))
}

fn failed_bindings(page: &mut Page, links: &[&Link]) {
    let mut failures = BTreeSet::new();
    for link in links {
        if let Some(cause) = &link.unbound {
            let numa_node = if link.from.is_host() { link.from } else { link.to };
            failures.insert((numa_node, cause));
        }
    }
    let mut notes: Vec<_> =
        failures.iter().map(|(node, cause)| (node.to_string(), cause.to_string())).collect();
    if let Some((_, last)) = failures.last().filter(|_| notes.len() > MAX_NOTES_ON_BINDING) {
        let is_the_only = failures.iter().all(|(_, cause)| cause == last);
        let cause = format!("{last}{}", if is_the_only { "" } else { ", among other causes" });
        notes = grouped(failures.iter().map(|&(node, _)| (node, cause.clone())));
    }
    for (numa_node, cause) in notes {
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
