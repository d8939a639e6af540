//! Why a device is missing, as far as can be told without trying one.

use std::collections::HashSet;
use std::path::Path;

use super::Machine;
use crate::api::DeviceKind;
use crate::api::DriverStatus;
use crate::api::opencl::registry::{self, Loader};
use crate::finding::{Check, Finding, Fix};
use crate::settings::Settings;
use crate::shell;
use crate::topology::pci::{Gpu, Vendor};
use crate::units::{count, ranges};

impl Machine {
    /// The GPUs on the bus that no OpenCL device stands for. A device that gives no address
    /// stands for one GPU of its vendor.
    pub fn gpus_without_device(&self) -> Vec<&Gpu> {
        let infos = || self.views().map(|device| &device.info);
        let unplaced =
            infos().filter(|info| matches!(info.kind, DeviceKind::Gpu | DeviceKind::Accelerator));
        let unplaced = unplaced.filter(|info| {
            self.pci_gpus.iter().all(|gpu| Some(&gpu.address) != info.pci_address.as_ref())
        });
        let mut unplaced: Vec<_> = unplaced.map(|info| Vendor::from_id(info.vendor_id)).collect();
        let unmatched = self
            .pci_gpus
            .iter()
            .filter(|gpu| infos().all(|info| info.pci_address.as_ref() != Some(&gpu.address)));
        unmatched
            .filter(|gpu| {
                unplaced
                    .iter()
                    .position(|&vendor| vendor == gpu.vendor)
                    .map(|at| unplaced.remove(at))
                    .is_none()
            })
            .collect()
    }
}

pub(super) fn missing_devices(machine: &Machine, settings: &Settings) -> Vec<Finding> {
    let missing = machine.gpus_without_device();
    let mut hints: Vec<_> = missing.iter().map(|gpu| missing_gpu(gpu, machine, settings)).collect();
    let folder = registry::vendors(settings);
    let redirects = settings.environment.assignments(&["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"]);
    if let Some(redirect) = redirects
        .iter()
        .find(|own| !own.ends_with('=') && machine.drivers.is_empty() && !folder.exists())
    {
        hints.push(Finding::error(
            Check::Loader,
            format!("{redirect} names a path that does not exist, so no driver is loaded"),
            "Correct or unset the variable.",
        ));
        return hints;
    }
    let folder =
        if folder.is_dir() { folder.display().to_string() } else { Loader::folder().into() };
    for library in &machine.unregistered {
        let (path, name) = (&library.path, library.icd_name);
        let in_vain = if Loader::ignores_filenames(settings) {
            ", and this loader ignores OCL_ICD_FILENAMES"
        } else {
            ""
        };
        let summary = format!(
            "{path} is installed but unregistered: no .icd file in {folder} names it{in_vain}"
        );
        let make = if Path::new(&folder).is_dir() {
            String::new()
        } else {
            format!("sudo mkdir -p {} && ", shell::quote(&folder))
        };
        let fix = Fix::with_command(
            "Give its path to --icd, or register it for every program:",
            make + &shell::write_as_root(path, format!("{folder}/{name}.icd")),
        );
        let needed = missing.iter().any(|gpu| Some(gpu.vendor) == library.vendor);
        // Leaving a driver out is what OCL_ICD_VENDORS is for.
        let is_a_choice =
            settings.environment.get("OCL_ICD_VENDORS").is_some() && !machine.cards.is_empty();
        if needed {
            hints.push(Finding::error(Check::Registration, summary, fix));
        } else if !is_a_choice {
            hints.push(Finding::warning(Check::Registration, summary, fix));
        }
    }
    for driver in &machine.drivers {
        let (Some(summary), Some(fix)) = (driver.complaint(), driver.fix.clone()) else { continue };
        hints.push(match driver.status {
            // Distributions register drivers for hardware that is not there.
            DriverStatus::Ok | DriverStatus::NoDevices => continue,
            DriverStatus::Duplicate if driver.source == "--icd" => continue,
            DriverStatus::Duplicate if machine.drivers[0].source == "OCL_ICD_FILENAMES" => continue,
            DriverStatus::Duplicate => Finding::warning(Check::Registration, summary, fix),
            DriverStatus::BadIcdFile | DriverStatus::NotLoaded => {
                Finding::error(Check::Registration, summary, fix)
            }
            DriverStatus::NoLoader => Finding::error(Check::Loader, summary, fix),
            DriverStatus::Failed | DriverStatus::Crashed | DriverStatus::Hung => {
                Finding::error(Check::Driver, summary, fix)
            }
        });
    }
    if machine.drivers.is_empty() && machine.unregistered.is_empty() {
        let summary =
            format!("No OpenCL driver is registered in {}", registry::vendors(settings).display());
        hints.push(Finding::warning(
            Check::Registration,
            summary,
            "Install your GPU's OpenCL driver, or PoCL (pocl-opencl-icd) for the CPU.",
        ));
    }
    hints
}

fn missing_gpu(gpu: &Gpu, machine: &Machine, settings: &Settings) -> Finding {
    let (module, package, prefixes): (_, _, &[&str]) = match gpu.vendor {
        Vendor::Nvidia => {
            (Some("nvidia"), "NVIDIA's OpenCL driver (nvidia-opencl-icd)", &["CUDA", "NVIDIA"])
        }
        Vendor::Amd => {
            (Some("amdgpu"), "ROCm's OpenCL runtime (rocm-opencl-runtime)", &["ROCR", "HIP", "GPU"])
        }
        Vendor::Intel => (Some("i915"), "Intel's compute runtime (intel-opencl-icd)", &["ZE"]),
        Vendor::Other => (None, "its vendor's OpenCL driver", &[]),
    };
    let seen = format!("The {gpu} has no OpenCL device");
    let filters = settings.environment.device_filters();
    let filter =
        filters.iter().find(|filter| prefixes.iter().any(|prefix| filter.starts_with(prefix)));
    if machine.unregistered.iter().any(|library| library.vendor == Some(gpu.vendor)) {
        return Finding::error(
            Check::Hardware,
            format!("{seen}: its driver is not registered"),
            "Register the library named next.",
        );
    }
    match (gpu.kernel_driver.as_deref(), filter) {
        (None, _) => Finding::error(
            Check::Hardware,
            format!("{seen}: no kernel driver is bound to it"),
            match module {
                Some(module) => Fix::with_command(
                    "Install the kernel driver and load it:",
                    format!("sudo modprobe {module}"),
                ),
                None => "Install its vendor's kernel driver and load it.".into(),
            },
        ),
        (Some("vfio-pci"), _) => Finding::warning(
            Check::Hardware,
            format!("{seen}: vfio-pci reserves it for a virtual machine"),
            format!("To use it here, bind it to {}.", module.unwrap_or("its vendor's driver")),
        ),
        (Some("nouveau"), _) => Finding::error(
            Check::Hardware,
            format!("{seen}: it is bound to nouveau"),
            "Install NVIDIA's kernel driver and blacklist nouveau.",
        ),
        (_, Some(filter)) => Finding::warning(
            Check::Filter,
            format!("{seen}: {filter} may hide it"),
            "Unset the variable, or ask the batch system for this GPU.",
        ),
        _ => Finding::error(
            Check::Hardware,
            seen,
            format!(
                "Install {package}. If it is installed, check this user's access to the device files."
            ),
        ),
    }
}

pub(super) fn workers(machine: &Machine, settings: &Settings) -> Vec<Finding> {
    let mut hints = Vec::new();
    let nodes = machine.device_nodes().len();
    if let Some(asked) = settings.opencl_workers.filter(|&asked| asked > nodes) {
        let summary =
            format!("STARPU_NOPENCL asks for {}, and {nodes} can be used", count(asked, "device"));
        hints.push(Finding::warning(Check::Filter, summary, "Lower or unset it."));
    }
    let mut taken = HashSet::new();
    let mut shared: Vec<_> =
        machine.workers.iter().map(|worker| worker.pu).filter(|&pu| !taken.insert(pu)).collect();
    shared.sort_unstable();
    shared.dedup();
    if !shared.is_empty() {
        let summary = format!("Several workers share PU {}, which slows them", ranges(shared));
        hints.push(Finding::warning(
            Check::Filter,
            summary,
            "Lower STARPU_NCPU or STARPU_NOPENCL, or grant this process more cores.",
        ));
    }
    if machine.workers.is_empty() {
        hints.push(Finding::warning(
            Check::Filter,
            "The settings leave no worker",
            "Unset STARPU_NCPU or STARPU_RESERVE_NCPU.",
        ));
    }
    hints
}
