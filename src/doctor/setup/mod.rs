//! The checks that read only files and variables, and need no device.
//!
//! `opencl_loader` names the library that finds the drivers, `filters` whatever hides devices or
//! CPUs, `history` what has changed since the calibration, and `sampling` checks the stored files.

mod filters;
mod history;
mod opencl_loader;
mod sampling;

pub(super) use history::failed_attempt;

use starpu_machine::api::{Driver, DriverStatus, Reach};
use starpu_machine::finding::{Check, Code, Finding, Severity};
use starpu_machine::inventory::{Machine, Standing};
use starpu_machine::sampling::Record;
use starpu_machine::settings::Settings;

use super::report::TriedDevice;

/// The inventory's findings, and those of these checks.
pub(super) fn check(
    machine: &Machine,
    record: Option<&Record>,
    settings: &Settings,
) -> Vec<Finding> {
    let mut findings = machine.findings.clone();
    if let Some(record) = record {
        let is_absence =
            |finding: &&mut Finding| finding.code == Code::OpenclAbsent && !finding.is_problem();
        findings
            .iter_mut()
            .find(is_absence)
            .into_iter()
            .for_each(|note| history::miss_opencl(note, record));
        findings.extend(history::check(record, machine, settings));
    }
    // A card that is missing or withheld also makes the stored files count too many devices.
    let lacks_cards = machine.has_broken_driver()
        || machine.unreached.iter().any(|gpu| gpu.standing != Standing::Idle)
        || record.is_some_and(|record| !record.missing_cards(machine, settings).is_empty());
    let has_hardware_finding = || findings.iter().any(|finding| finding.check == Check::Hardware);
    if machine.pci_gpus.is_empty() && !has_hardware_finding() {
        findings.push(Finding::ok(Code::NoGpu, "No GPU or accelerator is on the PCI bus"));
    }
    findings.extend(opencl_loader::check(machine, settings));
    findings.extend(filters::check(machine, settings));
    findings.extend(sampling::check(machine, lacks_cards, settings));
    findings.extend(drivers_without_devices(machine));
    findings
}

/// A driver that lists its devices despite a known problem is the cause of their failures.
pub(super) fn blame_drivers(findings: &mut [Finding], devices: &[TriedDevice], machine: &Machine) {
    for view in devices
        .iter()
        .filter(|device| device.is_broken())
        .flat_map(|device| machine.cards[device.index].views())
    {
        let driver = &machine.drivers[view.driver];
        let is_its_problem =
            |finding: &&mut Finding| finding.is_problem() && finding.code == driver.code;
        if let Some(cause) = findings.iter_mut().find(is_its_problem) {
            cause.set_severity(Severity::Error);
            cause.cards.push(view.card_name());
        }
    }
}

/// Distributions register drivers for hardware that is not there, so these findings are no faults.
fn drivers_without_devices(machine: &Machine) -> impl Iterator<Item = Finding> {
    let lacks_its_gpu = |driver: &Driver| {
        let is_its = |address| {
            machine
                .pci_gpus
                .iter()
                .any(|gpu| gpu.address == address && driver.reach == Reach::Vendor(gpu.vendor))
        };
        let mut unreached = machine.unreached.iter();
        unreached.any(|gpu| {
            gpu.api == driver.api && gpu.standing == Standing::Faulty && is_its(gpu.address.clone())
        })
    };
    let drivers = machine.drivers.iter().filter(move |driver| {
        driver.status == DriverStatus::NoDevices
            && driver.problem_is_harmless
            && !lacks_its_gpu(driver)
    });
    drivers.filter_map(|driver| Some(Finding::ok(Code::DriverUnused, driver.complaint()?)))
}
