//! Lists the devices, their pairs and the copies on the host that have to be measured.

use std::collections::BTreeSet;

use super::demand::Scope;
use crate::bus::{Direction, Effort, MeasurePair, NumaPair, Work};
use crate::inventory::{CardId, DeviceNode, Machine, Node};
use crate::sampling::record::{Record, numa_os_indexes};

/// What to measure with `effort`. The `selected` cards are measured even if they have figures.
pub(super) fn plan(
    record: &Record,
    machine: &Machine,
    scope: Scope,
    selected: &[CardId],
    effort: Effort,
) -> Work {
    let work = match scope {
        Scope::Missing { least_effort } if selected.is_empty() => {
            missing(record, machine, least_effort)
        }
        Scope::Missing { .. } => selected_and_missing(record, machine, selected),
        Scope::Afresh if selected.is_empty() => missing(&Record::default(), machine, effort),
        Scope::Afresh => selected_and_missing(record, machine, selected),
    };
    Work { effort, ..work }
}

/// Whether `record` has all that `machine` needs, taken with at least this effort.
pub(super) fn is_complete(record: &Record, machine: &Machine, least_effort: Effort) -> bool {
    is_empty(&missing(record, machine, least_effort))
}

pub(super) fn is_empty(work: &Work) -> bool {
    work.devices.is_empty() && work.pairs.is_empty() && work.host_copies.is_empty()
}

/// StarPU's files need every device, so those without figures are measured even if not selected.
fn selected_and_missing(record: &Record, machine: &Machine, selected: &[CardId]) -> Work {
    let missing = missing(record, machine, Effort::Quick);
    let mut devices = machine.device_nodes();
    devices.retain(|device| {
        selected.contains(&device.card.id) || missing.devices.contains(&device.node)
    });
    let devices: Vec<_> = devices.iter().map(|device| device.node).collect();
    Work { pairs: pairs_to_measure(record, machine, &devices), devices, ..missing }
}

fn missing(record: &Record, machine: &Machine, least_effort: Effort) -> Work {
    let mut devices = machine.device_nodes();
    devices.retain(|device| !has_figures(record, device, machine, least_effort));
    let devices: Vec<_> = devices.iter().map(|device| device.node).collect();
    Work {
        effort: least_effort,
        pairs: pairs_to_measure(record, machine, &devices),
        devices,
        host_copies: missing_host_copies(record, machine, least_effort),
    }
}

/// Whether `record` has the figures that StarPU needs between a device and every NUMA node.
fn has_figures(
    record: &Record,
    device: &DeviceNode,
    machine: &Machine,
    least_effort: Effort,
) -> bool {
    let Some(entry) = record.device(device.view, machine) else { return false };
    let memory = device.view.api.starpu_memory();
    let has_both_directions = |os_index| {
        entry.figures.transfer(os_index, Direction::Up, memory).is_some()
            && entry.figures.transfer(os_index, Direction::Down, memory).is_some()
    };
    entry.figures.effort >= least_effort
        && numa_os_indexes(machine).into_iter().all(has_both_directions)
}

/// The pairs that `record` lacks, and those of the `devices` that are to be measured.
fn pairs_to_measure(record: &Record, machine: &Machine, devices: &[Node]) -> Vec<(Node, Node)> {
    let all = machine.device_nodes();
    let mut pairs = Vec::new();
    for from in &all {
        for to in all.iter().filter(|to| MeasurePair::is_possible(from.view, to.view)) {
            if devices.contains(&from.node)
                || devices.contains(&to.node)
                || record.pair(from.view, to.view, machine).is_none()
            {
                pairs.push((from.node, to.node));
            }
        }
    }
    pairs
}

fn missing_host_copies(record: &Record, machine: &Machine, least_effort: Effort) -> Vec<NumaPair> {
    let os_indexes = numa_os_indexes(machine);
    let known: BTreeSet<_> = record.host_copies.iter().map(|copy| (copy.from, copy.to)).collect();
    let mut pairs = Vec::new();
    for (from, &from_os_index) in os_indexes.iter().enumerate() {
        for (to, &to_os_index) in os_indexes.iter().enumerate() {
            // StarPU's files have no figure for a copy within a node, so a quick run skips those.
            let is_wanted = from != to || least_effort > Effort::Quick;
            if is_wanted && !known.contains(&(from_os_index, to_os_index)) {
                pairs.push(NumaPair { from, to });
            }
        }
    }
    pairs
}
