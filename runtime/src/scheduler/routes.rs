//! Predicts how long it takes to bring a task's data to a worker.

use starpu_machine::bus::Link;

use crate::dataflow::Access;

// A link that has not been calibrated is taken to be an ordinary PCIe one.
const GUESSED_LATENCY_US: f64 = 10.0;
const GUESSED_MB_S: f64 = 8000.0;

/// The way from the host to a device's memory and back.
pub(crate) struct Route {
    /// The class of the workers there.
    pub class: usize,
    /// Whether the device works in the host's memory.
    pub is_zero_copy: bool,
    pub pageable: Links,
    pub pinned: Links,
}

pub(crate) struct Links {
    pub up: Option<Link>,
    pub down: Option<Link>,
}

/// Returns the time to bring what these accesses read to the memory node `target`, or to the host.
/// `routes` has a route for every memory node.
pub(super) fn transfer_us(accesses: &[Access], target: Option<usize>, routes: &[Route]) -> f64 {
    let upward = target.filter(|&node| !routes[node].is_zero_copy);
    let mut total_us = 0.0;
    for Access { storage, rect, .. } in accesses.iter().filter(|access| access.needs_values()) {
        let links = |node: usize| {
            if storage.is_pinned() { &routes[node].pinned } else { &routes[node].pageable }
        };
        // The scheduler must not wait for data that is locked while it is copied. The host is one
        // end of every copy, so the best guess is that the data will be there.
        let copies = storage.copies.try_lock();
        // Data from another device is charged the way through the host, even if there is a direct
        // one.
        for (source, count) in copies.iter().flat_map(|copies| copies.elements_away(rect)) {
            if Some(source) != target {
                total_us += copy_us(links(source).down.as_ref(), count * storage.element_bytes);
            }
        }
        if let Some(target) = upward {
            let count =
                copies.map_or(rect.len(), |copies| copies.elements_missing_on(target, rect));
            total_us += copy_us(links(target).up.as_ref(), count * storage.element_bytes);
        }
    }
    total_us
}

fn copy_us(link: Option<&Link>, bytes: usize) -> f64 {
    match link {
        _ if bytes == 0 => 0.0,
        Some(link) => link.measured_us(bytes as u64).median,
        None => GUESSED_LATENCY_US + bytes as f64 / GUESSED_MB_S,
    }
}
