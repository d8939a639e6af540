//! Checks that the OpenCL drivers can be loaded into one process.
//!
//! This program gives each driver a process to itself, but other programs load them all together.
//! Drivers that each work alone can then crash.

use std::io;

use starpu_machine::api::opencl::registry;
use starpu_machine::api::{Api, Driver, DriverStatus, List};
use starpu_machine::finding::{Check, Finding};
use starpu_machine::helper::Helper;
use starpu_machine::inventory::Machine;
use starpu_machine::settings::Settings;
use tempfile::TempDir;

/// Returns nothing if no driver works alone.
pub(super) fn check_together(machine: &Machine, settings: &Settings) -> Option<Finding> {
    let works_alone = |driver: &&Driver| {
        driver.api == Api::OpenCl
            && matches!(driver.status, DriverStatus::Ok | DriverStatus::NoDevices)
    };
    let drivers: Vec<_> = machine.drivers.iter().filter(works_alone).collect();
    match drivers[..] {
        [] => None,
        [only] => {
            Some(Finding::ok(Check::Driver, format!("The driver {} answers", only.short_name())))
        }
        _ => Some(load_together(&drivers, settings)),
    }
}

fn load_together(drivers: &[&Driver], settings: &Settings) -> Finding {
    let vendors = match vendors_folder(drivers) {
        Ok(folder) => folder,
        Err(error) => {
            let summary = format!("The drivers were not tried together: {error}");
            return Finding::warning(Check::Driver, summary, "Set TMPDIR to a writable folder.");
        }
    };
    let mut variables = registry::variables_to_load_only(vendors.path());
    // This variable can name only libraries, not a folder.
    variables.push(("OCL_ICD_FILENAMES", None));
    let list = List { api: Api::OpenCl, library: None };

    let names = drivers.iter().map(|driver| driver.short_name()).collect::<Vec<_>>().join(", ");
    match Helper::child(variables).call(&list, settings.timeout()) {
        Ok(_) => {
            Finding::ok(Check::Driver, format!("The drivers {names} answer, alone and together"))
        }
        Err(fault) => Finding::error(
            Check::Driver,
            format!(
                "The drivers {names} each work alone, but loaded together, as other programs load \
                 them, the process {fault}"
            ),
            "They often clash over LLVM. Unregister one, or give each program a folder with one \
             .icd file in OCL_ICD_VENDORS.",
        ),
    }
}

/// Makes a temporary folder that registers exactly these drivers.
fn vendors_folder(drivers: &[&Driver]) -> io::Result<TempDir> {
    let folder = tempfile::tempdir()?;
    for (index, driver) in drivers.iter().enumerate() {
        std::fs::write(folder.path().join(format!("{index}.icd")), &driver.library)?;
    }
    Ok(folder)
}
