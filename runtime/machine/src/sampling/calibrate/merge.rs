//! Puts new measurements into a record, where an idle card's figures outrank a busy card's.

use std::collections::BTreeSet;

use crate::bus::{Results, Work};
use crate::inventory::{CardId, Machine, Node, View};
use crate::sampling::record::Record;

/// Returns the cards whose stored figures stayed, because other work was seen on them. With
/// `overwrite` there are none.
pub(super) fn merge(
    record: &mut Record,
    results: &mut Results,
    work: &Work,
    machine: &Machine,
    saw_work: impl Fn(&View) -> bool,
    overwrite: bool,
) -> BTreeSet<CardId> {
    // What one API has noticed holds for the whole card.
    let is_busy = |view: &View| {
        let has_noticed =
            |node| results.devices.get(&node).is_some_and(|own| own.beside_other_work);
        saw_work(view)
            || machine.card(view.card).views().iter().filter_map(|view| view.node).any(has_noticed)
    };
    let busy: BTreeSet<_> =
        machine.views().filter(|view| is_busy(view)).map(|view| view.card).collect();
    let view_of = |node: Node| Some(machine.device_node(node)?.view);

    let mut kept = BTreeSet::new();
    for (node, view) in work.devices.iter().filter_map(|&node| Some((node, view_of(node)?))) {
        let has_idle_figures =
            record.device(view, machine).is_some_and(|old| !old.figures.beside_other_work);
        match results.devices.remove(&node) {
            Some(_) if busy.contains(&view.card) && has_idle_figures && !overwrite => {
                kept.insert(view.card);
            }
            Some(mut figures) => {
                figures.beside_other_work = busy.contains(&view.card);
                record.put_device(view, machine, figures);
            }
            // A device that failed must not be shown with its old figures.
            None => record.remove_device(view, machine),
        }
    }
    for route in &work.pairs {
        let Some((from, to)) = view_of(route.0).zip(view_of(route.1)) else { continue };
        let is_busy = busy.contains(&from.card) || busy.contains(&to.card);
        let has_idle_figures =
            record.pair(from, to, machine).is_some_and(|old| !old.beside_other_work);
        if !is_busy || !has_idle_figures || overwrite {
            record.put_pair(from, to, machine, results.pairs.remove(route), is_busy);
        }
    }
    for copy in results.host_copies.drain(..) {
        record.put_host_copy(copy);
    }
    kept
}
