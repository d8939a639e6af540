//! Explains why a device or a worker is missing, as far as can be told without trying a device.

use std::collections::BTreeSet;

use super::machine::Machine;
use crate::api::{Backend, Driver, DriverStatus, Survey};
use crate::finding::{Check, Finding, Fix};
use crate::settings::Settings;
use crate::topology::pci::{Gpu, Vendor};
use crate::units::{count, ranges};

/// What keeps one API from reaching the devices that it should.
pub(super) fn missing_devices(
    machine: &Machine,
    backend: &Backend,
    settings: &Settings,
) -> Vec<Finding> {
    let api = backend.api;
    let drivers: Vec<_> = machine.drivers.iter().filter(|driver| driver.api == api).collect();
    let views: Vec<_> = machine.views_through(api).collect();
    let has_devices = !views.is_empty();
    let mut missing_gpus = machine.gpus_not_among(views);
    missing_gpus.retain(|gpu| backend.discovery.driver_package(gpu.vendor).is_some());
    let survey = Survey {
        has_drivers: !drivers.is_empty(),
        has_devices,
        unregistered: machine.unregistered.iter().filter(|library| library.api == api).collect(),
        missing_gpus,
    };
    let mut findings = Vec::new();
    for gpu in &survey.missing_gpus {
        findings.push(missing_gpu(gpu, backend, &survey, settings));
    }
    findings.extend(backend.discovery.explain_registration(&survey, settings));
    findings.extend(drivers.into_iter().filter_map(unhealthy_driver));
    findings
}

fn unhealthy_driver(driver: &Driver) -> Option<Finding> {
    if driver.problem_is_harmless {
        return None;
    }
    let summary = driver.complaint()?;
    let fix = driver.fix.clone()?;
    Some(match driver.status {
        DriverStatus::Ok | DriverStatus::NoDevices => return None,
        DriverStatus::Duplicate => Finding::warning(Check::Registration, summary, fix),
        DriverStatus::BadIcdFile | DriverStatus::NotLoaded => {
            Finding::error(Check::Registration, summary, fix)
        }
        DriverStatus::NoLoader => Finding::error(Check::Loader, summary, fix),
        DriverStatus::Failed | DriverStatus::Crashed | DriverStatus::Hung => {
            Finding::error(Check::Driver, summary, fix)
        }
    })
}

/// Gives the likeliest reason why a GPU on the PCI bus has no device in this API.
fn missing_gpu(gpu: &Gpu, backend: &Backend, survey: &Survey, settings: &Settings) -> Finding {
    let symptom = format!("The {gpu} has no {} device", backend.api);
    if survey.unregistered.iter().any(|library| library.vendor == Some(gpu.vendor)) {
        return Finding::error(
            Check::Hardware,
            format!("{symptom}: its driver is not registered"),
            "Register the library named next.",
        );
    }
    if let Some(finding) = wrong_kernel_driver(gpu, &symptom) {
        return finding;
    }
    if let Some(filter) = vendor_filter(gpu.vendor, settings) {
        return Finding::warning(
            Check::Filter,
            format!("{symptom}: {filter} may hide it"),
            "Unset the variable, or ask the batch system for this GPU.",
        );
    }
    let package = backend.discovery.driver_package(gpu.vendor).unwrap_or("its driver");
    let fix = format!(
        "Install {package}. If it is installed, check this user's access to the device files."
    );
    Finding::error(Check::Hardware, symptom, fix)
}

/// The finding for a GPU that is bound to no kernel driver, or to one that cannot compute.
fn wrong_kernel_driver(gpu: &Gpu, symptom: &str) -> Option<Finding> {
    let module = kernel_module(gpu.vendor);
    match gpu.kernel_driver.as_deref() {
        None => {
            let fix = match module {
                Some(module) => Fix::with_command(
                    "Install the kernel driver and load it:",
                    format!("sudo modprobe {module}"),
                ),
                None => "Install its vendor's kernel driver and load it.".into(),
            };
            let summary = format!("{symptom}: no kernel driver is bound to it");
            Some(Finding::error(Check::Hardware, summary, fix))
        }
        Some("vfio-pci") => Some(Finding::warning(
            Check::Hardware,
            format!("{symptom}: vfio-pci reserves it for a virtual machine"),
            format!("To use it here, bind it to {}.", module.unwrap_or("its vendor's driver")),
        )),
        Some("nouveau") => Some(Finding::error(
            Check::Hardware,
            format!("{symptom}: it is bound to nouveau"),
            "Install NVIDIA's kernel driver and blacklist nouveau.",
        )),
        Some(_) => None,
    }
}

/// The kernel module through which a vendor's GPUs compute.
fn kernel_module(vendor: Vendor) -> Option<&'static str> {
    match vendor {
        Vendor::Nvidia => Some("nvidia"),
        Vendor::Amd => Some("amdgpu"),
        Vendor::Intel => Some("i915"),
        Vendor::Other => None,
    }
}

/// The first variable that is set and can hide this vendor's GPUs, as `NAME=value`.
fn vendor_filter(vendor: Vendor, settings: &Settings) -> Option<String> {
    let prefixes: &[&str] = match vendor {
        Vendor::Nvidia => &["CUDA", "NVIDIA"],
        Vendor::Amd => &["ROCR", "HIP", "GPU"],
        Vendor::Intel => &["ZE"],
        Vendor::Other => &[],
    };
    let filters = settings.environment.device_filters();
    filters.into_iter().find(|filter| prefixes.iter().any(|prefix| filter.starts_with(prefix)))
}

/// Warnings about settings that ask for more workers than the machine has room for, or for none.
pub(super) fn about_workers(
    machine: &Machine,
    backends: &[&Backend],
    settings: &Settings,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut count_variables = vec!["STARPU_NCPU"];
    for backend in backends {
        let limits = backend.discovery.worker_limits(settings);
        count_variables.push(limits.count_variable);
        let usable = machine.views_through(backend.api).filter(|view| view.node.is_some()).count();
        if let Some(asked) = limits.count
            && asked > usable
        {
            let asked = count(asked, "device");
            let summary =
                format!("{} asks for {asked}, and {usable} can be used", limits.count_variable);
            findings.push(Finding::warning(Check::Filter, summary, "Lower or unset it."));
        }
    }
    let shared = shared_pus(machine);
    if !shared.is_empty() {
        findings.push(Finding::warning(
            Check::Filter,
            format!("Several workers share PU {}, which slows them", ranges(shared)),
            format!("Lower {}, or grant this process more cores.", count_variables.join(" or ")),
        ));
    }
    if machine.workers.is_empty() {
        findings.push(Finding::warning(
            Check::Filter,
            "The settings leave no worker",
            "Unset STARPU_NCPU or STARPU_RESERVE_NCPU.",
        ));
    }
    findings
}

/// The hardware threads that more than one worker is bound to.
fn shared_pus(machine: &Machine) -> BTreeSet<usize> {
    let mut taken = BTreeSet::new();
    let mut shared = BTreeSet::new();
    for worker in &machine.workers {
        if !taken.insert(worker.pu) {
            shared.insert(worker.pu);
        }
    }
    shared
}
