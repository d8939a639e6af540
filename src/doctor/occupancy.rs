//! Tells a device that another program is using from one that is broken or slow.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use starpu_machine::api::{DeviceAddress, DeviceError};
use starpu_machine::bus::{CloseDevices, Effort, TimeLaunch, launch_had_to_wait};
use starpu_machine::health::{CardHealth, ComputeMode, Monitor, Snapshot};
use starpu_machine::helper::{Helper, Job, State};
use starpu_machine::inventory::{Machine, View};
use starpu_machine::settings::Settings;
use starpu_machine::topology::Sysroot;
use starpu_machine::topology::pci::{self, PciAddress};
use starpu_machine::units::size;

/// Every device has this much to spare, unless something has filled it.
const SPARE_BYTES: usize = 1 << 20;
/// A context takes up to about half of this.
const ROOM_FOR_A_CONTEXT_BYTES: u64 = 1 << 30;

/// A sound card that was near its limit loses some degrees in this time without work.
const TIME_TO_COOL: Duration = Duration::from_secs(8);

/// How another process keeps a device from being tried.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum InUse {
    #[error("it allows one process at a time (exclusive compute mode), and another process has it")]
    Exclusively,
    #[error("its memory is full")]
    MemoryFull,
}

/// A driver's refusal to open a device. A card that needs a reset refuses in the same words as one
/// that is in use.
#[derive(Serialize, Deserialize)]
pub struct Refusal {
    /// What the driver gave as its reason, if it gave one.
    claim: Option<InUse>,
    pub error: String,
}

/// The job that opens a device and puts a little data there, to see whether it is refused.
#[derive(Serialize, Deserialize)]
pub struct FindRefusal(DeviceAddress);

impl Job for FindRefusal {
    type Error = Infallible;
    type Event = ();
    type Output = Option<Refusal>;

    fn run(self, _: &mut State, _: &mut dyn FnMut(())) -> Result<Option<Refusal>, Infallible> {
        let result = self.0.open().and_then(|device| {
            // Some drivers allocate a buffer only when it is first used.
            device.upload(&vec![0; SPARE_BYTES], &device.allocate(SPARE_BYTES)?)
        });
        let (claim, error) = match result {
            Err(DeviceError::Taken(error)) => (Some(InUse::Exclusively), error),
            Err(DeviceError::NoMemory(error)) => (Some(InUse::MemoryFull), error),
            Err(DeviceError::NoResources(error)) => (None, error),
            _ => return Ok(None),
        };
        Ok(Some(Refusal { claim, error: error.to_string() }))
    }
}

pub(super) fn find_refusal(
    device: DeviceAddress,
    helper: &mut Helper,
    patience: Duration,
) -> Option<Refusal> {
    helper.call(&CloseDevices, patience).ok()?;
    helper.call(&FindRefusal(device), patience).ok()?
}

/// What the system says of the other programs on the cards.
pub(super) struct Occupancy {
    busy_by_sysfs: Vec<PciAddress>,
    /// What NVML said before any device was opened, so that the processes in it are all others'.
    pub before: Snapshot,
    read_at: Instant,
    monitor: Mutex<Monitor>,
}

impl Occupancy {
    /// Call this before any driver is loaded.
    pub fn busy_by_sysfs(settings: &Settings) -> Vec<PciAddress> {
        let root = Sysroot::new(settings);
        let busy = pci::gpus(&root).into_iter().filter(|gpu| gpu.is_busy(&root) == Some(true));
        busy.map(|gpu| gpu.address).collect()
    }

    pub fn read(busy_by_sysfs: Vec<PciAddress>, settings: &Settings) -> Self {
        let mut monitor = Monitor::new(settings);
        Self {
            busy_by_sysfs,
            before: monitor.read(),
            read_at: Instant::now(),
            monitor: Mutex::new(monitor),
        }
    }

    /// A library that has failed once is not asked again.
    fn read_again(&self) -> Option<Snapshot> {
        self.before.failure.is_none().then(|| self.monitor.lock().read())
    }

    /// Does what [`Self::read_again`] does, once a card that was hot has had time to cool.
    pub fn read_at_the_end(&self) -> Option<Snapshot> {
        if self.before.cards.iter().any(|card| card.idle_heat_c().is_some()) {
            std::thread::sleep(TIME_TO_COOL.saturating_sub(self.read_at.elapsed()));
        }
        self.read_again()
    }

    /// Whether the system said that another program was at work on this view's card.
    pub fn has_other_user(&self, view: &View, machine: &Machine) -> bool {
        self.before.card_of(&view.info).is_some_and(CardHealth::has_processes)
            || machine.bus_address(view).is_some_and(|address| self.busy_by_sysfs.contains(address))
    }

    /// Whether no process may open this view's card.
    pub fn prohibits(&self, view: &View) -> bool {
        let card = self.before.card_of(&view.info);
        card.and_then(|card| card.compute_mode.value()) == Some(&ComputeMode::Prohibited)
    }

    /// Says how another program explains a refusal. The error is the state of the card, where NVML
    /// rules that out. Where NVML does not tell, the driver's claim stands.
    pub fn account_for(
        &self,
        refusal: &Refusal,
        view: &View,
        machine: &Machine,
    ) -> Result<Option<InUse>, String> {
        let by_claim =
            refusal.claim.or(self.has_other_user(view, machine).then_some(InUse::MemoryFull));
        // NVML counts the memory of all a card's partitions together.
        let Some(before) = self.before.card_of(&view.info).filter(|card| !card.is_partitioned())
        else {
            return Ok(by_claim);
        };
        // A job may have started since the first reading.
        let now = self.read_again();
        let now = now.as_ref().and_then(|now| now.card_of(&view.info)).unwrap_or(before);
        let Some((mode, memory)) = now.compute_mode.value().zip(now.memory.value()) else {
            return Ok(by_claim);
        };
        let has_process = before.has_processes() || now.has_processes();
        let has_context = has_process || memory.holds_a_context();
        let mut readings = [before, now].into_iter().filter_map(|card| card.memory.value());
        let is_full = readings.any(|memory| memory.free_bytes < ROOM_FOR_A_CONTEXT_BYTES);
        if *mode == ComputeMode::Exclusive && has_context {
            Ok(Some(InUse::Exclusively))
        } else if (is_full && has_context)
            || (has_process && refusal.claim != Some(InUse::Exclusively))
        {
            Ok(Some(InUse::MemoryFull))
        } else {
            let users = if has_process {
                "its compute mode lets processes share it"
            } else {
                "no process is on it"
            };
            Err(format!("{users}, and {} of its memory are free", size(memory.free_bytes)))
        }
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
