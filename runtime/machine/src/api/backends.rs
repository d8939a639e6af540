//! The table of back ends, and the ways to reach one from inside a helper.

use std::convert::Infallible;
use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use super::{
    Api, DeviceError, DeviceInfo, Discovery, Kernels, Listing, Slot, Transfers, WorkerKind, cuda,
    opencl,
};
use crate::helper::{Job, State};

/// Every back end. Cards are numbered in this order, so a new back end goes last: the cards that
/// only it reaches then come after those that users already know by number.
pub(crate) static BACKENDS: &[Backend] = &[
    Backend {
        api: Api::OpenCl,
        worker_kind: WorkerKind::OpenCl,
        is_on_every_node: true,
        copies_between_devices: false,
        discovery: &opencl::Drivers,
        open: opencl::open,
    },
    Backend {
        api: Api::Cuda,
        worker_kind: WorkerKind::Cuda,
        is_on_every_node: false,
        copies_between_devices: true,
        discovery: &cuda::Library,
        open: cuda::open,
    },
];

/// The code that serves one device API.
pub(crate) struct Backend {
    pub api: Api,
    pub worker_kind: WorkerKind,
    /// Whether a variable that lists its devices is wrong on a node that has none.
    pub is_on_every_node: bool,
    /// Whether its devices implement [`Transfers::copy_to_peer`].
    pub copies_between_devices: bool,
    pub discovery: &'static dyn Discovery,
    pub open: OpenDevice,
}

type OpenDevice = fn(Slot) -> Result<Box<dyn Kernels>, DeviceError>;

impl Backend {
    /// The back end that serves an API.
    pub fn of(api: Api) -> &'static Self {
        let found = BACKENDS.iter().find(|backend| backend.api == api);
        found.expect("every API has a back end")
    }
}

/// How a job names a device to the helper that has loaded its driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DeviceAddress {
    pub api: Api,
    pub slot: Slot,
}

impl DeviceAddress {
    /// Describes the device without opening it.
    pub fn info(self) -> Result<&'static DeviceInfo, DeviceError> {
        Ok(Backend::of(self.api).discovery.device_info(self.slot)?)
    }

    pub fn open(self) -> Result<Box<dyn Transfers>, DeviceError> {
        Ok(self.open_for_kernels()?)
    }

    pub fn open_for_kernels(self) -> Result<Box<dyn Kernels>, DeviceError> {
        (Backend::of(self.api).open)(self.slot)
    }
}

/// The job that lists the devices of the drivers that a helper was started for.
#[derive(Serialize, Deserialize)]
pub struct List {
    pub api: Api,
    /// The driver's library, if there is only one, so that its failure to load can be explained.
    pub library: Option<OsString>,
}

impl Job for List {
    type Error = Infallible;
    type Event = ();
    type Output = Listing;

    fn run(self, _: &mut State, _: &mut dyn FnMut(())) -> Result<Listing, Infallible> {
        Ok(Backend::of(self.api).discovery.list(self.library.as_deref()))
    }
}
