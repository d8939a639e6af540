//! The page of `machine-display`. Its sections come from `topology`, `devices` and `workers`, and
//! from the summary of the bus.

mod devices;
mod topology;
mod workers;

use std::time::SystemTime;

use starpu_machine::inventory::Machine;
use starpu_machine::sampling::Calibration;
use starpu_machine::topology::Origin;
use starpu_machine::units::count;

pub(super) use devices::device_kind;
pub(super) use topology::host_facts;

use super::bus;
use super::page::{Page, Tone};

/// The units in which an age is given, from the longest, with their lengths in seconds.
const UNITS_OF_AGE: [(&str, u64); 3] = [("day", 86_400), ("hour", 3600), ("minute", 60)];

#[derive(Clone, Copy)]
pub struct PageOptions {
    pub with_bus: bool,
    pub verbose: bool,
}

pub fn page(machine: &Machine, calibration: &Calibration, options: PageOptions) -> Page {
    let PageOptions { with_bus, verbose } = options;
    let mut page = Page::new();
    page.heading(&title(machine, calibration));
    topology::section(&mut page, &machine.topology, verbose);
    devices::section(&mut page, machine, verbose);
    workers::section(&mut page, machine, verbose);
    if with_bus && machine.topology.origin != Origin::OtherMachine {
        page.heading(&match calibration.measured_at {
            Some(measured_at) => format!("Bus: calibrated {}", age(measured_at)),
            None => "Bus: not calibrated".into(),
        });
        bus::summary(&mut page, machine, &calibration.links, verbose);
    }
    if !machine.findings.is_empty() {
        page.heading("Problems");
        for finding in &machine.findings {
            page.finding(finding);
        }
        page.toned(Tone::Dim, "`starpu doctor` looks further.");
    }
    page
}

pub(super) fn title(machine: &Machine, calibration: &Calibration) -> String {
    let host = &calibration.location.host;
    match machine.topology.origin {
        Origin::ThisMachine => format!("Host {host}"),
        Origin::Simulated => format!("Host {host}, as hwloc's variables simulate it"),
        Origin::OtherMachine => "The machine that STARPU_HWLOC_INPUT describes".into(),
    }
}

/// Turns seconds since 1970 into a text such as "3 days ago".
fn age(measured_at: u64) -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let seconds = now.abs_diff(measured_at);
    let unit = UNITS_OF_AGE.into_iter().find(|&(_, length)| seconds >= length);
    let Some((name, length)) = unit else { return "just now".into() };
    let span = count((seconds / length) as usize, name);
    if measured_at > now {
        format!("{span} in the future, so a clock is or was wrong")
    } else {
        format!("{span} ago")
    }
}
