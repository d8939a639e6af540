//! The section of `machine-display` about the workers and where they are bound.

use starpu_machine::inventory::{Machine, Worker};
use starpu_machine::units::ranges;

use super::topology::number_set;
use crate::render::page::Page;
use crate::render::table::{Column, Row};

/// The workers of more devices than this share rows too.
const MAX_DEVICES_APART: usize = 4;

pub(super) fn section(page: &mut Page, machine: &Machine, verbose: bool) {
    let workers = &machine.workers;
    let has_devices = workers.iter().any(|worker| worker.device.is_some());
    let device_title = if has_devices { "Device" } else { "" };
    let columns =
        ["Worker", "Logical node", "Logical core", "OS CPU", device_title].map(Column::text);
    // A large host fits on a screen if the consecutive CPU workers of a NUMA node share a row.
    let has_many_devices =
        workers.iter().filter(|worker| worker.device.is_some()).count() > MAX_DEVICES_APART;
    let share_a_row = |worker: &Worker, next: &Worker| {
        let follows = match (machine.driven_by(worker), machine.driven_by(next)) {
            (None, None) => true,
            (Some(first), Some(second)) => {
                has_many_devices
                    && (first.view.api, &first.card.name) == (second.view.api, &second.card.name)
                    && first.node.ordinal() + 1 == second.node.ordinal()
            }
            _ => false,
        };
        !verbose
            && follows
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
        [_, .., last] => {
            format!("{}-{}", first.name, last.name.trim_start_matches(char::is_alphabetic).trim())
        }
        _ => first.name.clone(),
    };
    vec![
        name,
        numa_node(first, machine).to_string(),
        number_set(workers.iter().map(|worker| worker.core)),
        cpu_list(workers.iter().map(|worker| machine.topology.pus[worker.pu].os_index).collect()),
        first.device.map_or(String::new(), |card| machine.cards[card].name.clone()),
    ]
}

/// With one worker on each core, the CPUs may go up in even steps. Five or more of those are
/// shortened to a text such as "0,2,...,14".
fn cpu_list(mut pus: Vec<usize>) -> String {
    pus.sort_unstable();
    if let [first, second, _, _, .., last] = pus[..] {
        let step = second - first;
        if step > 1 && pus.windows(2).all(|pair| pair[1] - pair[0] == step) {
            return format!("{first},{second},...,{last}");
        }
    }
    ranges(pus)
}
