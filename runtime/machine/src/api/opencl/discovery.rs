//! OpenCL's implementation of [`Discovery`], which hands each question to the file that answers it.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::path::PathBuf;

use super::loader::{self, Loader};
use super::registry::{self, Registration};
use super::{bad_loader, device, explain, families, starpu, unregistered};
use crate::api::{
    Api, Cause, DeviceGone, DeviceInfo, Discovery, Driver, DriverProblem, Exclusion, ListAgain,
    ListedPlatform, Listing, PlatformInfo, Reach, Slot, Survey, Unregistered, WorkerLimits, nvidia,
};
use crate::finding::{Code, Finding};
use crate::helper::Variables;
use crate::settings::Settings;
use crate::topology::LibraryFolders;
use crate::topology::pci::{Gpu, Vendor};

/// The OpenCL drivers of this machine.
pub(in crate::api) struct Drivers;

impl Discovery for Drivers {
    fn loader(&self) -> Option<String> {
        Loader::find().map(|loader| loader.path.clone())
    }

    fn drivers(&self, settings: &Settings) -> Vec<Driver> {
        let registrations = registry::registrations(settings);
        let folders = LibraryFolders::new(settings);
        let files: Vec<_> =
            registrations.iter().map(|registration| library_file(registration, &folders)).collect();
        let mut drivers = Vec::new();
        for (index, Registration { source, library, flaw }) in registrations.iter().enumerate() {
            let mut driver = Driver::new(Api::OpenCl, library.clone(), source.clone());
            driver.reach = families::reach(&driver);
            if let Some(flaw) = flaw {
                driver.set_problem(explain::flawed_file(&driver, flaw));
            } else if let Some(first) = files[..index].iter().position(|file| *file == files[index])
            {
                let first = &registrations[first];
                driver.set_problem(explain::duplicate(&driver, first, &registrations));
            }
            drivers.push(driver);
        }
        drivers
    }

    fn combined_driver(&self) -> Driver {
        Driver::new(Api::OpenCl, loader::LIBRARY_NAME.into(), "the loader".into())
    }

    fn unregistered(&self, registered: &[Driver], settings: &Settings) -> Vec<Unregistered> {
        unregistered::find(&LibraryFolders::new(settings), registered)
    }

    fn helper_variables(&self, driver: &Driver) -> Variables {
        let mut variables = registry::variables_to_load_only(&driver.path);
        variables.extend(nvidia::variables_to_start_fast());
        variables
    }

    fn list(&self, library: Option<&OsStr>) -> Listing {
        device::list(library)
    }

    fn device_info(&self, slot: Slot) -> Result<&'static DeviceInfo, DeviceGone> {
        device::device(slot).map(|(_, info)| info)
    }

    fn compare_platforms(
        &self,
        first: &ListedPlatform,
        second: &ListedPlatform,
        settings: &Settings,
    ) -> Ordering {
        starpu::compare_platforms(first, second, settings)
    }

    fn exclusion(
        &self,
        device: &DeviceInfo,
        platform: &PlatformInfo,
        settings: &Settings,
    ) -> Option<Exclusion> {
        starpu::exclusion(device, platform, settings)
    }

    fn worker_limits<'a>(&self, settings: &'a Settings) -> WorkerLimits<'a> {
        starpu::worker_limits(settings)
    }

    fn yields_to(&self, ordinal: usize, driven: &[(Api, usize)]) -> Option<Exclusion> {
        starpu::yields_to(ordinal, driven)
    }

    fn memory_limit_mib(&self, ordinal: usize, settings: &Settings) -> Option<usize> {
        starpu::memory_limit_mib(ordinal, settings)
    }

    fn known_problem(
        &self,
        driver: &Driver,
        listing: &Listing,
        list_again: ListAgain,
        settings: &Settings,
    ) -> Option<DriverProblem> {
        bad_loader::problem(driver, listing, list_again, settings).or_else(|| {
            let library = || LibraryFolders::new(settings).find(&driver.path);
            families::known_trouble(driver, library, settings)
        })
    }

    fn driver_package(&self, vendor: Vendor) -> Option<&'static str> {
        Some(explain::driver_package(vendor))
    }

    fn explain_registration(&self, survey: &Survey, settings: &Settings) -> Vec<Cause> {
        explain::registration(survey, settings)
    }

    fn explain_omission(&self, gpu: &Gpu, survey: &Survey, settings: &Settings) -> Option<Finding> {
        let has_driver =
            survey.drivers.iter().any(|driver| driver.reach == Reach::Vendor(gpu.vendor));
        match nvidia::withheld_libraries(settings)
            .filter(|_| gpu.vendor == Vendor::Nvidia && !has_driver)
        {
            Some((cause, fix)) => Some(Finding::error(Code::LibrariesWithheld, cause, fix)),
            None => families::rusticl_omits(gpu, &survey.drivers, settings),
        }
    }
}

/// The file that a sound registration leads to, so that two names for one library compare equal.
fn library_file(registration: &Registration, folders: &LibraryFolders) -> Option<PathBuf> {
    if registration.flaw.is_some() {
        return None;
    }
    let found = folders.find(&registration.library).and_then(|path| path.canonicalize().ok());
    Some(found.unwrap_or_else(|| registration.library.clone()))
}
