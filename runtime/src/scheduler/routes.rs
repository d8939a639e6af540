//! Predicts how long it takes to bring a task's data to a worker.

use starpu_machine::bus::Link;

use crate::dataflow::{Access, MemoryNodes, Part};

// A link that has not been calibrated is taken to be an ordinary PCIe one.
const GUESSED_LATENCY_US: f64 = 10.0;
const GUESSED_MB_S: f64 = 8000.0;

/// The way from the host to a device's memory and back.
pub(crate) struct Route {
    /// The memory that the device works in, which is the host's for a zero-copy device.
    pub memory: MemoryNodes,
    pub up: Option<Link>,
    pub down: Option<Link>,
}

/// Returns the time to bring what these accesses read to the device of `target`, or with `None` to
/// the host. `routes` has a route for every device.
pub(super) fn transfer_us(accesses: &[Access], target: Option<&Route>, routes: &[Route]) -> f64 {
    let memory = target.map_or(MemoryNodes::HOST, |route| route.memory);
    let mut total_us = 0.0;
    for access in accesses.iter().filter(|access| access.reads()) {
        for part in missing_parts(access, memory) {
            let bytes = access.storage.bytes_of(&part.rect);
            // Data goes from one device to another by way of the host.
            if !part.valid_on.contains(MemoryNodes::HOST)
                && let Some(source) =
                    routes.iter().find(|route| part.valid_on.contains(route.memory))
            {
                total_us += copy_us(source.down.as_ref(), bytes);
            }
            if let Some(target) = target
                && memory != MemoryNodes::HOST
            {
                total_us += copy_us(target.up.as_ref(), bytes);
            }
        }
    }
    total_us
}

fn missing_parts(access: &Access, memory: MemoryNodes) -> Vec<Part> {
    match access.storage.copies.try_lock() {
        Some(mut copies) => copies.missing_on(&access.rect, memory),
        // The scheduler must not wait for data that is locked while it is copied. The host is one
        // end of every copy, so the best guess is that the data will be there.
        None => vec![Part { rect: access.rect.clone(), valid_on: MemoryNodes::HOST }],
    }
}

fn copy_us(link: Option<&Link>, bytes: usize) -> f64 {
    match link {
        Some(link) => link.measured_us(bytes as u64).median,
        None => GUESSED_LATENCY_US + bytes as f64 / GUESSED_MB_S,
    }
}
