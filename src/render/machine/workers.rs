//! The section of `machine-display` about the workers and where they are bound.

use starpu_machine::inventory::{Machine, Worker};
use starpu_machine::units::ranges;

use super::topology::number_set;
use crate::render::page::Page;
use crate::render::table::{Column, Row};

pub(super) fn section(page: &mut Page, machine: &Machine, verbose: bool) {
    let workers = &machine.workers;
    let has_devices = workers.iter().any(|worker| worker.device.is_some());
    let device_title = if has_devices { "Device" } else { "" };
    let columns = ["Worker", "NUMA", "Core", "PU", device_title].map(Column::text);
    // A large host fits on a screen if the consecutive CPU workers of a NUMA node share a row.
    let share_a_row = |worker: &Worker, next: &Worker| {
        !verbose
            && worker.device.is_none()
            && numa_node(worker, machine) == numa_node(next, machine)
            && worker.pu < next.pu
    };
    page.heading(&format!("Workers: {}", workers.len()));
    page.table(&columns, workers.chunk_by(share_a_row).map(|workers| row(workers, machine)));
}

fn numa_node(worker: &Worker, machine: &Machine) -> usize {
    machine.topology.pus[worker.pu].numa_node
}

fn row(workers: &[Worker], machine: &Machine) -> Row {
    let first = &workers[0];
    let name = match workers {
        [_, .., last] => format!("{}-{}", first.name, last.name.trim_start_matches("CPU ")),
        _ => first.name.clone(),
    };
    vec![
        name,
        numa_node(first, machine).to_string(),
        number_set(workers.iter().map(|worker| worker.core)),
        pu_list(workers.iter().map(|worker| worker.pu).collect()),
        first.device.map_or(String::new(), |card| machine.cards[card].name.clone()),
    ]
}

/// With one worker on each core, the PUs go up in even steps. Five or more of those are shortened
/// to a text such as "0,2,...,14". `pus` must be ascending.
fn pu_list(pus: Vec<usize>) -> String {
    if let [first, second, _, _, .., last] = pus[..] {
        let step = second - first;
        if step > 1 && pus.windows(2).all(|pair| pair[1] - pair[0] == step) {
            return format!("{first},{second},...,{last}");
        }
    }
    ranges(pus)
}
