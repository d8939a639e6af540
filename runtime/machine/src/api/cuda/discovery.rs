//! CUDA's implementation of [`Discovery`], which hands each question to the file that answers it.

use std::ffi::OsStr;

use super::{device, explain, loader, starpu};
use crate::api::{
    Api, Cause, DeviceGone, DeviceInfo, Discovery, Driver, DriverProblem, ListAgain, Listing, Slot,
    Survey, WorkerLimits,
};
use crate::helper::Variables;
use crate::settings::Settings;
use crate::topology::pci::Vendor;

/// NVIDIA's library, which is CUDA's only driver.
pub(in crate::api) struct Library;

impl Discovery for Library {
    fn drivers(&self, settings: &Settings) -> Vec<Driver> {
        Vec::from_iter(loader::find(settings).map(|file| loader::driver(file, settings)))
    }

    fn combined_driver(&self) -> Driver {
        Driver::new(Api::Cuda, loader::LIBRARY_NAME.into(), "the dynamic linker".into())
    }

    fn helper_variables(&self, driver: &Driver) -> Variables {
        loader::helper_variables(driver)
    }

    fn list(&self, _: Option<&OsStr>) -> Listing {
        device::list()
    }

    fn device_info(&self, slot: Slot) -> Result<&'static DeviceInfo, DeviceGone> {
        Ok(device::device(slot)?.info)
    }

    fn worker_limits<'a>(&self, settings: &'a Settings) -> WorkerLimits<'a> {
        starpu::worker_limits(settings)
    }

    fn memory_limit_mib(&self, ordinal: usize, settings: &Settings) -> Option<usize> {
        starpu::memory_limit_mib(ordinal, settings)
    }

    fn is_expected(&self, survey: &Survey, settings: &Settings) -> bool {
        !survey.drivers.is_empty() || settings.apis.contains(&Api::Cuda)
    }

    fn known_problem(
        &self,
        driver: &Driver,
        listing: &Listing,
        _: ListAgain,
        settings: &Settings,
    ) -> Option<DriverProblem> {
        explain::problem(driver, listing, settings)
    }

    fn driver_package(&self, vendor: Vendor) -> Option<&'static str> {
        (vendor == Vendor::Nvidia).then_some(explain::PACKAGE)
    }

    fn explain_registration(&self, survey: &Survey, settings: &Settings) -> Vec<Cause> {
        Vec::from_iter(explain::missing_library(survey, settings))
    }
}
