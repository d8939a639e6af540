//! The half of a back end that finds drivers and devices, and explains why one is missing.

use std::cmp::Ordering;
use std::ffi::OsStr;

use super::{
    Api, Cause, DeviceGone, DeviceInfo, Driver, DriverProblem, Exclusion, ListedPlatform, Listing,
    PlatformInfo, Slot, Unregistered,
};
use crate::finding::Finding;
use crate::helper::{Fault, Variables};
use crate::settings::{IndexList, Settings};
use crate::topology::pci::{Gpu, Vendor};

/// Finds the drivers and devices of one API.
///
/// Only [`Self::list`] and [`Self::device_info`] may run a driver's code. The other methods are
/// called in the command's own process, which a broken driver must not be able to end.
pub trait Discovery: Sync {
    // Finding the drivers.

    /// The file of the library through which programs reach the drivers, if it is installed.
    fn loader(&self) -> Option<String> {
        None
    }

    /// The drivers that a program would load. One that is not worth asking has its problem set.
    fn drivers(&self, settings: &Settings) -> Vec<Driver>;

    /// Stands for all the drivers at once, where they are loaded into this process.
    fn combined_driver(&self) -> Driver;

    /// The drivers that are installed, but are not among the `registered` ones.
    fn unregistered(&self, _registered: &[Driver], _: &Settings) -> Vec<Unregistered> {
        Vec::new()
    }

    /// The environment in which a helper loads `driver` and no other.
    fn helper_variables(&self, driver: &Driver) -> Variables;

    // Asking them.

    /// Loads the drivers into this process and lists their devices. If `library` is given and
    /// shows nothing, the listing says why it did not load.
    fn list(&self, library: Option<&OsStr>) -> Listing;

    /// Describes one of the devices that [`Self::list`] gives in this process.
    fn device_info(&self, slot: Slot) -> Result<&'static DeviceInfo, DeviceGone>;

    // What StarPU does with the devices.

    /// The order in which a program that loads every driver sees two platforms. Platforms that
    /// compare equal stay in the order of their drivers.
    fn compare_platforms(&self, _: &ListedPlatform, _: &ListedPlatform, _: &Settings) -> Ordering {
        Ordering::Equal
    }

    /// Why StarPU would not count this device as a memory node, if it would not.
    fn exclusion(&self, _: &DeviceInfo, _: &PlatformInfo, _: &Settings) -> Option<Exclusion> {
        None
    }

    /// The settings that decide which of the counted devices get a worker.
    fn worker_limits<'a>(&self, settings: &'a Settings) -> WorkerLimits<'a>;

    /// Why the device with this ordinal must go without a worker, given the devices of earlier APIs
    /// that have one. APIs take their turns in StarPU's order.
    fn yields_to(&self, _ordinal: usize, _driven: &[(Api, usize)]) -> Option<Exclusion> {
        None
    }

    /// The memory that the settings allow a worker on the device with this ordinal.
    fn memory_limit_mib(&self, ordinal: usize, settings: &Settings) -> Option<usize>;

    // Explaining what is missing.

    /// Whether this API is meant to work here. If it is not, nothing about it is a finding.
    fn is_expected(&self, _: &Survey, _: &Settings) -> bool {
        true
    }

    /// A cause that this back end knows of, for a driver that has just been asked for `listing`. It
    /// replaces the problem that the answer alone suggests.
    fn known_problem(
        &self,
        driver: &Driver,
        listing: &Listing,
        list_again: ListAgain,
        settings: &Settings,
    ) -> Option<DriverProblem>;

    /// What to install for this vendor's GPUs, as the object of "Install ...". It is `None` if the
    /// API is not expected to reach them, and they are then never reported as missing from it.
    fn driver_package(&self, vendor: Vendor) -> Option<&'static str>;

    /// What is wrong with the way that drivers are registered, and how to mend it.
    fn explain_registration(&self, survey: &Survey, settings: &Settings) -> Vec<Cause>;

    /// Why `gpu` is missing, if that lies elsewhere than with its vendor's own driver.
    fn explain_omission(&self, _gpu: &Gpu, _: &Survey, _: &Settings) -> Option<Finding> {
        None
    }
}

/// Lists an API's devices in a new helper, whose environment is changed by the variables.
pub type ListAgain<'a> = &'a dyn Fn(Variables) -> Result<Listing, Fault>;

/// The settings that decide which of one API's devices get a worker, with their variables' names.
pub struct WorkerLimits<'a> {
    /// At most this many devices get one.
    pub count: Option<usize>,
    pub count_variable: &'static str,
    /// Only the devices with these ordinals get one, in this order.
    pub list: Option<&'a IndexList>,
    pub list_variable: &'static str,
    /// It is `None` for an API whose devices never have several, and whose workers are not
    /// numbered.
    pub workers_per_device: Option<usize>,
    pub core_sharing: CoreSharing,
}

/// Which of one API's workers are driven from the same core.
#[derive(Clone, Copy, PartialEq)]
pub enum CoreSharing {
    None,
    WithinDevice,
    AllDevices,
}

/// What was found for one API, from which its back end explains what is missing.
pub struct Survey<'a> {
    pub drivers: Vec<&'a Driver>,
    pub has_devices: bool,
    pub has_gpus: bool,
    pub unregistered: Vec<&'a Unregistered>,
}
