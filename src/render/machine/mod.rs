//! The page of `machine-display`. Its sections come from `topology`, `map`, `devices` and
//! `workers`, and from the summary of the bus.

mod devices;
pub mod map;
mod topology;
mod workers;

use starpu_machine::finding::Finding;
use starpu_machine::inventory::Machine;
use starpu_machine::sampling::Calibration;
use starpu_machine::topology::Origin;
use starpu_machine::units::age;

pub(super) use devices::device_kind;
pub(super) use topology::{distances, host_facts, memory_kind};

use super::bus;
use super::page::{Page, Tone};
use crate::placement::Placement;

#[derive(Clone, Copy)]
pub struct PageOptions {
    pub with_bus: bool,
    pub verbose: bool,
}

pub fn page(placement: &Placement, calibration: &Calibration, options: PageOptions) -> Page {
    let machine = placement.machine;
    let PageOptions { with_bus, verbose } = options;
    let mut page = Page::new();
    page.heading(&title(machine, calibration));
    topology::section(&mut page, &machine.topology, verbose);
    map::section(&mut page, placement, verbose);
    devices::section(&mut page, placement, verbose);
    workers::section(&mut page, machine, verbose);
    if with_bus && machine.topology.origin != Origin::OtherMachine {
        page.heading(&match calibration.measured_at {
            Some(measured_at) => format!("Bus: calibrated {}", age(measured_at)),
            None => "Bus: not calibrated".into(),
        });
        bus::summary(&mut page, machine, &calibration.links, verbose);
    }
    if !machine.findings.is_empty() {
        let has_problems = machine.findings.iter().any(Finding::is_problem);
        page.heading(if has_problems { "Problems" } else { "Notes" });
        for finding in &machine.findings {
            page.finding(finding);
        }
        if has_problems {
            page.toned(Tone::Dim, "`starpu doctor` looks further.");
        }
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
