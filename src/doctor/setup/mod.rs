//! The checks that read only files and variables, and need no device.
//!
//! `access` checks the GPUs' device files, `opencl_loader` the library that finds the drivers,
//! `filters` whatever hides devices or CPUs, and `sampling` the stored calibration.

mod access;
mod filters;
mod opencl_loader;
mod sampling;

use starpu_machine::finding::{Check, Finding};
use starpu_machine::inventory::Machine;
use starpu_machine::settings::Settings;

pub(super) fn check(machine: &Machine, settings: &Settings) -> Vec<Finding> {
    let mut findings = Vec::new();
    if machine.pci_gpus.is_empty() {
        findings.push(Finding::ok(Check::Hardware, "No GPU or accelerator is on the PCI bus"));
    }
    findings.extend(access::check(machine, settings));
    findings.extend(opencl_loader::check(machine, settings));
    findings.extend(filters::check(machine, settings));
    findings.extend(sampling::check(machine, settings));
    findings
}
