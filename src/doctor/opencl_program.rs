//! Uses OpenCL as an ordinary program does: through the user's loader and variables, with all the
//! drivers in one process, from loading them to exit.
//!
//! This program gives each driver a process to itself, and names the driver to the loader. So it
//! can succeed where others find nothing, or crash because two drivers clash.

use std::io;

use starpu_machine::api::opencl::registry;
use starpu_machine::api::{Api, DeviceAddress, Driver, DriverStatus, List, Listing, known_message};
use starpu_machine::bus::{CloseDevices, Effort, TimeLaunch};
use starpu_machine::finding::{Code, Finding, Obstacle, Severity};
use starpu_machine::helper::{Fault, Helper};
use starpu_machine::inventory::{Machine, View};
use starpu_machine::settings::Settings;
use starpu_machine::units::count;
use tempfile::TempDir;

use super::failure::{COMPILING_TIMEOUT_FACTOR, out_of_time, quoted};
use super::occupancy::find_refusal;

const CLASH_FIX: &str = "They often clash over LLVM. Unregister one, or give each program a folder \
                         with one .icd file in OCL_ICD_VENDORS.";

/// A process that has loaded every driver that works alone.
pub(super) struct Program<'a> {
    drivers: Vec<&'a Driver>,
    helper: Helper,
    listing: Listing,
    settings: &'a Settings,
}

impl<'a> Program<'a> {
    /// Loads the drivers. There is no program if no driver works alone, and the error is the
    /// finding for one that could not list all the devices.
    pub fn start(
        machine: &'a Machine,
        settings: &'a Settings,
    ) -> Result<Option<Self>, Box<Finding>> {
        let works_alone = |driver: &&Driver| {
            driver.api == Api::OpenCl
                && matches!(driver.status, DriverStatus::Ok | DriverStatus::NoDevices)
        };
        let drivers: Vec<_> = machine.drivers.iter().filter(works_alone).collect();
        if drivers.is_empty() {
            return Ok(None);
        }
        let vendors = if can_use_the_users_variables(machine, settings) {
            None
        } else {
            Some(vendors_folder(&drivers).map_err(|error| {
                let summary = format!("The drivers were not tried together: {error}");
                Finding::unchecked(Code::DriversClash, Obstacle::QueryFailed, summary)
                    .with_fix("Set TMPDIR to a writable folder.")
                    .with_severity(Severity::Warning)
            })?)
        };
        let helper = Helper::child(match &vendors {
            Some(folder) => registry::variables_to_load_folder(folder.path()),
            None => registry::variables_of_any_program(),
        });
        let mut program = Self { drivers, helper, listing: Listing::default(), settings };
        let list = List { api: Api::OpenCl, library: None };
        program.listing = match program.helper.call(&list, settings.start_timeout()) {
            Ok(listing) => listing,
            Err(fault) => return Err(program.clash(&fault, "").into()),
        };
        match program.lost_devices(machine) {
            Some(finding) => Err(finding.into()),
            None => Ok(Some(program)),
        }
    }

    /// Runs a kernel through each driver, on the first of its devices among those that `work`, and
    /// then exits. A single driver has already been through all that alone.
    pub fn finish(mut self, work: &[&View]) -> Finding {
        if let [only] = self.drivers[..] {
            return Finding::ok(
                Code::DriverSound,
                format!("The driver {} answers", only.short_name()),
            );
        }
        let mut drivers_used = Vec::new();
        for view in work.iter().filter(|view| view.api == Api::OpenCl) {
            if drivers_used.contains(&view.driver) {
                continue;
            }
            drivers_used.push(view.driver);
            if let Err(fault) = self.run_kernel(view) {
                return self.clash(&fault, &format!(" at a kernel on {}", view.label()));
            }
        }
        match self.helper.exit(self.settings.timeout()) {
            Ok(()) => {
                let summary = format!("The drivers {} answer, alone and together", self.names());
                Finding::ok(Code::DriverSound, summary)
            }
            Err(fault) => self.clash(&fault, " at its exit"),
        }
    }

    fn run_kernel(&mut self, view: &View) -> Result<(), Fault> {
        let Some(device) = self.address_of(view) else { return Ok(()) };
        let patience = self.settings.timeout() * COMPILING_TIMEOUT_FACTOR;
        match self.helper.call(&TimeLaunch { device, effort: Effort::Quick }, patience) {
            Ok(_) => self.helper.call(&CloseDevices, patience),
            Err(Fault::Failed(_)) if find_refusal(device, &mut self.helper, patience).is_some() => {
                Ok(())
            }
            Err(fault) => Err(fault),
        }
    }

    fn address_of(&self, view: &View) -> Option<DeviceAddress> {
        let platforms = self.listing.platforms.iter();
        let on_its_platform = platforms.filter(|platform| platform.info.name == view.platform.name);
        let found = on_its_platform.flat_map(|platform| &platform.devices).find(|device| {
            device.info.name == view.info.name && device.info.uuid == view.info.uuid
        })?;
        Some(DeviceAddress { api: Api::OpenCl, slot: found.slot })
    }

    fn lost_devices(&mut self, machine: &Machine) -> Option<Finding> {
        let alone = machine.views_through(Api::OpenCl).count();
        let together = self.listing.devices().count();
        (together < alone).then(|| {
            let printed = self.helper.take_output().text();
            let summary = format!(
                "Other programs find {together} of the {} that {} when loaded alone{}",
                count(alone, "device"),
                match self.drivers[..] {
                    [only] => format!("the driver {} shows", only.short_name()),
                    _ => format!("the drivers {} show", self.names()),
                },
                quoted(&printed)
            );
            let fix = known_message(&printed).map_or(
                "Unset the OCL_ICD_* and OPENCL_* variables, and compare `clinfo -l` with one \
                 driver registered at a time.",
                |known| known.fix,
            );
            Finding::error(Code::LoaderHidesDevices, summary, fix)
        })
    }

    /// `when` says at which point the process failed, unless that was while it loaded the drivers.
    fn clash(&mut self, fault: &Fault, when: &str) -> Finding {
        let printed = self.helper.take_output().text();
        let what = match fault {
            Fault::OutOfTime => {
                return out_of_time(Code::DriversClash, "The trial of the drivers together");
            }
            Fault::Failed(cause) => {
                format!("failed{when}: {}", cause.lines().next().unwrap_or_default())
            }
            _ => format!("{fault}{when}"),
        };
        let (subject, fix) = match self.drivers[..] {
            [only] => (
                format!(
                    "The driver {} works when it is named directly, but loaded",
                    only.short_name()
                ),
                "Unset the OCL_ICD_* and OPENCL_* variables, or use another loader.",
            ),
            _ => (
                format!("The drivers {} each work alone, but loaded together,", self.names()),
                CLASH_FIX,
            ),
        };
        let summary = format!(
            "{subject} as other programs load them, the process {what}{}",
            quoted(&printed)
        );
        let known = known_message(&format!("{fault}\n{printed}"));
        Finding::error(Code::DriversClash, summary, known.map_or(fix, |known| known.fix))
    }

    fn names(&self) -> String {
        self.drivers.iter().map(|driver| driver.short_name()).collect::<Vec<_>>().join(", ")
    }
}

/// Whether a process with the user's own variables gets the drivers that `machine` has, and
/// survives them.
pub(super) fn can_use_the_users_variables(machine: &Machine, settings: &Settings) -> bool {
    let reads_another_tree =
        settings.sysroot.is_some() && settings.environment.get("OCL_ICD_VENDORS").is_none();
    let is_broken = |driver: &Driver| {
        driver.api == Api::OpenCl
            && (driver.status.is_broken() || driver.status == DriverStatus::BadIcdFile)
    };
    settings.extra_drivers.is_empty()
        && !reads_another_tree
        && !machine.drivers.iter().any(is_broken)
}

/// Makes a temporary folder that registers exactly these drivers.
fn vendors_folder(drivers: &[&Driver]) -> io::Result<TempDir> {
    let folder = tempfile::tempdir()?;
    for (index, driver) in drivers.iter().enumerate() {
        let library = driver.path.as_os_str().as_encoded_bytes();
        std::fs::write(folder.path().join(format!("{index}.icd")), library)?;
    }
    Ok(folder)
}
