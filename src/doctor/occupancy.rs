//! Tells a device that another program is using from one that is broken or slow.

use std::convert::Infallible;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use starpu_machine::api::{DeviceAddress, DeviceError};
use starpu_machine::bus::{CloseDevices, Effort, TimeLaunch, launch_had_to_wait};
use starpu_machine::helper::{Helper, Job, State};
use starpu_machine::inventory::{Machine, View};
use starpu_machine::settings::Settings;
use starpu_machine::topology::Sysroot;
use starpu_machine::topology::pci::{self, PciAddress};

/// A GPU that works or is filled to less than these shares is only driving a screen.
const MIN_BUSY_PERCENT: u32 = 20;
const MIN_MEMORY_PERCENT: u64 = 50;
/// Every device has this much to spare, unless something has filled it.
const SPARE_BYTES: usize = 1 << 20;

/// How another process keeps a device from being tried.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum InUse {
    #[error("it allows one process at a time (exclusive compute mode), and another process has it")]
    Exclusively,
    #[error("its memory is full")]
    MemoryFull,
}

/// The job that opens a device and puts a little data there, to see whether it is refused for the
/// sake of another process.
#[derive(Serialize, Deserialize)]
pub struct FindOtherUser {
    device: DeviceAddress,
    /// Whether the system has said that another process is on the card.
    has_other_user: bool,
}

impl Job for FindOtherUser {
    type Error = Infallible;
    type Event = ();
    type Output = Option<InUse>;

    fn run(self, _: &mut State, _: &mut dyn FnMut(())) -> Result<Option<InUse>, Infallible> {
        let result = self.device.open().and_then(|device| {
            // Some drivers allocate a buffer only when it is first used.
            device.upload(&vec![0; SPARE_BYTES], &device.allocate(SPARE_BYTES)?)
        });
        Ok(match result {
            Err(DeviceError::Taken(_)) => Some(InUse::Exclusively),
            Err(DeviceError::NoMemory(_)) => Some(InUse::MemoryFull),
            // A full device and a broken one can both refuse a context with no better reason.
            Err(DeviceError::NoResources(_)) if self.has_other_user => Some(InUse::MemoryFull),
            _ => None,
        })
    }
}

/// Says how another process is in the way, if that is why a job on the device has failed.
pub(super) fn find_other_user(
    device: DeviceAddress,
    has_other_user: bool,
    helper: &mut Helper,
    patience: Duration,
) -> Option<InUse> {
    helper.call(&CloseDevices, patience).ok()?;
    helper.call(&FindOtherUser { device, has_other_user }, patience).ok()?
}

/// The signs that other programs were using GPUs before `doctor` touched them.
pub(super) struct Occupancy {
    busy: Vec<PciAddress>,
}

impl Occupancy {
    /// Call this before any driver is loaded.
    pub fn read(settings: &Settings) -> Self {
        let root = Sysroot::new(settings);
        let is_busy = |gpu: &pci::Gpu| {
            gpu.busy_percent(&root) >= Some(MIN_BUSY_PERCENT)
                || gpu.memory_percent(&root) >= Some(MIN_MEMORY_PERCENT)
        };
        Self { busy: pci::gpus(&root).into_iter().filter(is_busy).map(|gpu| gpu.address).collect() }
    }

    /// Adds the cards that are known to have other processes.
    pub fn add<'a>(&mut self, addresses: impl Iterator<Item = &'a PciAddress>) {
        self.busy.extend(addresses.cloned());
    }

    /// Whether the system said that another program was at work on this view's card.
    pub fn has_other_user(&self, view: &View, machine: &Machine) -> bool {
        machine.bus_address(view).is_some_and(|address| self.busy.contains(address))
    }
}

/// Whether an empty kernel has to wait for another program's. A copy of one byte to the device
/// takes `latency_us`.
pub(super) fn launches_wait(
    view: &View,
    latency_us: f64,
    helper: &mut Helper,
    patience: Duration,
) -> bool {
    let job = TimeLaunch { device: view.address(), effort: Effort::Quick };
    helper
        .call_timing(&job, patience)
        .is_ok_and(|launch_us| launch_had_to_wait(launch_us.median, latency_us))
}
