//! The map on the page of `machine-display`: a tree that grows to the right, and its tables.

use maud::{Markup, html};
use starpu_machine::topology::map::Kind;
use starpu_machine::units::{count, ranges};

use super::parts::{rows, text};
use crate::placement::tree::{Branch, Tree};
use crate::placement::{Entry, Placement};
use crate::render::machine::map::{link, measured, place_name, products, remarks, tables};
use crate::render::paths::{labels, paths};

pub(super) fn map(placement: &Placement) -> Markup {
    html! {
        @if !placement.entries.is_empty() {
            h2 { "Map" } "\n"
            p { "CPUs and NUMA nodes have the system's numbers, as taskset and numactl take them." }
            "\n"
            div.wide { (tree(&Tree::new(placement), placement)) } "\n"
            @for remark in remarks(placement) { p.remark { (text(&remark)) } "\n" }
            @for (titles, cells) in tables(placement) { (rows(&titles, &cells)) }
            p { (text(&products(placement).join("\n"))) } "\n"
        }
        @if let Some(paths) = paths(placement) {
            h2 { "How the cards are connected" } "\n"
            div.wide { table.matrix.paths {
                tr { @for title in &paths.columns { th { (title) } } } "\n"
                @for row in &paths.rows {
                    tr { @for cell in row { td data-path=(cell) { (cell) } } } "\n"
                }
            } }
            (rows(&[], &paths.legend))
        }
    }
}

fn tree(here: &Tree, placement: &Placement) -> Markup {
    let (switches, cards): (Vec<&Entry>, _) =
        here.cards.iter().partition(|entry| entry.pci.kind == Kind::NvSwitch);
    html! {
        ul.tree {
            @for entry in cards { li { (card(entry, placement)) } "\n" }
            @if !switches.is_empty() { li { div.box.nvswitch { (labels(&switches)) } } "\n" }
            @for (place, below) in &here.branches {
                li { div.box { (place_box(place, placement)) } (tree(below, placement)) } "\n"
            }
        }
    }
}

fn place_box(place: &Branch, placement: &Placement) -> Markup {
    let name = place_name(place);
    let (title, detail) = match place {
        Branch::Package(_) => (name.as_str(), String::new()),
        Branch::NumaNodes(nodes) => {
            let is_here =
                |entry: &&Entry| entry.pci.host_nodes(&placement.machine.topology) == *nodes;
            let cpus = placement.entries.iter().find(is_here).map(|entry| entry.pci.cpus.clone());
            (name.as_str(), format!("CPUs {}", ranges(cpus.unwrap_or_default())))
        }
        Branch::HostBridge(_) | Branch::Switch(_) => name
            .rsplit_once(' ')
            .map_or((name.as_str(), String::new()), |(kind, id)| (kind, id.into())),
    };
    html! { b { (title) } @if !detail.is_empty() { br; (text(&detail)) } }
}

fn card(entry: &Entry, placement: &Placement) -> Markup {
    let pci = entry.pci;
    let mut details = vec![pci.address.to_string()];
    details.extend(pci.system_names.iter().cloned());
    let nvlinks = placement.map.nvlinks_to_switches(pci);
    details.extend((nvlinks > 0).then(|| count(nvlinks, "NVLink")));
    html! {
        div.link {
            span { (link(pci).unwrap_or_default()) }
            b { (measured(entry).unwrap_or_default()) }
        }
        div.box.gpu[pci.computes()].nic[!pci.computes()] {
            b { (entry.label()) } " " (text(&entry.short_name())) br; (text(&details.join(", ")))
        }
    }
}
