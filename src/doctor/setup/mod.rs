//! The checks that read only files and variables, and need no device.
//!
//! `opencl_loader` names the library that finds the drivers, `filters` whatever hides devices or
//! CPUs, `history` what has changed since the calibration, and `sampling` checks the stored files.

mod filters;
mod history;
mod opencl_loader;
mod sampling;

pub(super) use history::failed_attempt;

use starpu_machine::finding::{Check, Finding};
use starpu_machine::inventory::{Machine, Standing};
use starpu_machine::sampling::Record;
use starpu_machine::settings::Settings;

pub(super) fn check(
    machine: &Machine,
    record: Option<&Record>,
    settings: &Settings,
) -> Vec<Finding> {
    let mut findings =
        record.map_or(Vec::new(), |record| history::check(record, machine, settings));
    // A card that is missing or withheld also makes the stored files count too many devices.
    let lacks_cards = machine.has_broken_driver()
        || machine.unreached.iter().any(|gpu| gpu.standing != Standing::Idle)
        || record.is_some_and(|record| !record.missing_cards(machine, settings).is_empty());
    let has_hardware_finding =
        || machine.findings.iter().chain(&findings).any(|finding| finding.check == Check::Hardware);
    if machine.pci_gpus.is_empty() && !has_hardware_finding() {
        findings.push(Finding::ok(Check::Hardware, "No GPU or accelerator is on the PCI bus"));
    }
    findings.extend(opencl_loader::check(machine, settings));
    findings.extend(filters::check(machine, settings));
    findings.extend(sampling::check(machine, lacks_cards, settings));
    findings
}
