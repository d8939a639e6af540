//! Reads the health of NVIDIA's cards, and where their NVLinks lead, from the management library,
//! NVML.

use std::convert::Infallible;
use std::ffi::OsString;

use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{ComputeMode, EccCounter, MemoryError};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};
use serde::{Deserialize, Serialize};

use crate::helper::{Helper, Job, State};
use crate::settings::Settings;
use crate::topology::map::{FarEnd, GpuLink};
use crate::topology::pci::{self, PciAddress, Vendor};
use crate::topology::{LibraryFolders, Sysroot};

const LIBRARY_NAME: &str = "libnvidia-ml.so.1";
/// No card has more NVLinks than this. NVML refuses the numbers that a card does not have.
const MAX_NVLINKS: u32 = 36;

/// What NVML says of one card. A query that the card does not support leaves the healthy value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CardHealth {
    pub name: String,
    /// It is written as the back ends write it.
    pub uuid: Option<String>,
    pub pci_address: Option<PciAddress>,
    /// The count since the driver was loaded, if the card has ECC.
    pub uncorrected_errors: Option<u64>,
    /// Whether bad memory waits for a reset in order to be remapped or retired.
    pub has_pending_repair: bool,
    pub has_failed_repair: bool,
    pub slowdowns: Vec<Slowdown>,
    /// The count since the driver was loaded.
    pub pcie_replays: Option<u32>,
    pub nvlinks_up: usize,
    /// The numbers of the NVLinks that it has, and that are down.
    pub nvlinks_down: Vec<u32>,
    /// Where each NVLink that is up leads, unless that is the host.
    pub nvlink_ends: Vec<FarEnd>,
    pub is_exclusive: bool,
    pub is_prohibited: bool,
    pub is_partitioned: bool,
    /// Whether the next reset will switch partitioning (MIG) on or off.
    pub has_pending_mig_change: bool,
    pub process_ids: Vec<u32>,
}

/// A reason for low clocks that a healthy card does not have. Reaching the power cap is none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Slowdown {
    HardwareThermal,
    PowerBrake,
    /// The hardware slows the card, and does not say why.
    Hardware,
    SoftwareThermal,
}

/// What the library answered.
#[derive(Serialize, Deserialize)]
pub enum Health {
    Cards(Vec<CardHealth>),
    /// The library is of another release than the kernel module.
    Mismatch,
    /// It did not start, as is usual on a node with no GPU. The text is its reason.
    Unavailable(String),
}

/// The job that reads every card, whatever `CUDA_VISIBLE_DEVICES` says.
#[derive(Serialize, Deserialize)]
pub struct ReadHealth {
    library: OsString,
}

impl ReadHealth {
    /// There is no job if the library is not installed.
    pub fn new(settings: &Settings) -> Option<Self> {
        Some(Self { library: LibraryFolders::new(settings).find(LIBRARY_NAME.as_ref())?.into() })
    }
}

impl Job for ReadHealth {
    type Error = Infallible;
    type Event = ();
    type Output = Health;

    fn run(self, _: &mut State, emit: &mut dyn FnMut(())) -> Result<Health, Infallible> {
        let nvml = match Nvml::builder().lib_path(&self.library).init() {
            // Shutting the library down takes time, and panics if it lacks the function for that.
            Ok(nvml) => &*Box::leak(Box::new(nvml)),
            Err(NvmlError::LibRmVersionMismatch) => return Ok(Health::Mismatch),
            Err(error) => return Ok(Health::Unavailable(error.to_string())),
        };
        // A card that a cgroup withholds has no handle.
        let devices =
            (0..nvml.device_count().unwrap_or(0)).map(|index| nvml.device_by_index(index));
        let cards = devices.flatten().map(|device| read(&device)).inspect(|_| emit(()));
        Ok(Health::Cards(cards.collect()))
    }
}

fn read(device: &Device) -> CardHealth {
    let (has_pending_remapping, has_failed_repair) = row_remapping(device).unwrap_or_default();
    let link_state = |link| Some((link, device.link_wrapper_for(link).is_active().ok()?));
    let (up, down): (Vec<_>, Vec<_>) =
        (0..MAX_NVLINKS).filter_map(link_state).partition(|&(_, is_up)| is_up);
    let mode = device.compute_mode().ok();
    let mig = device.mig_mode().ok();
    let processes = device.running_compute_processes().unwrap_or_default();
    let address = device.pci_info().ok();
    CardHealth {
        name: device.name().unwrap_or("NVIDIA GPU".into()),
        uuid: device.uuid().ok().map(|uuid| uuid.trim_start_matches("GPU-").replace('-', "")),
        pci_address: address.map(|pci| PciAddress::new(pci.domain, pci.bus, pci.device, 0)),
        uncorrected_errors: device
            .total_ecc_errors(MemoryError::Uncorrected, EccCounter::Volatile)
            .ok(),
        has_pending_repair: has_pending_remapping
            || device.are_pages_pending_retired().unwrap_or(false),
        has_failed_repair,
        slowdowns: device.current_throttle_reasons().map_or(Vec::new(), slowdowns),
        pcie_replays: device.pcie_replay_counter().ok(),
        nvlink_ends: up.iter().filter_map(|&(link, _)| far_end(device, link)).collect(),
        nvlinks_up: up.len(),
        nvlinks_down: down.into_iter().map(|(link, _)| link).collect(),
        is_exclusive: mode == Some(ComputeMode::ExclusiveProcess),
        is_prohibited: mode == Some(ComputeMode::Prohibited),
        is_partitioned: mig.as_ref().is_some_and(|mig| mig.current != 0),
        has_pending_mig_change: mig.is_some_and(|mig| mig.current != mig.pending),
        process_ids: processes.iter().map(|process| process.pid).collect(),
    }
}

fn far_end(device: &Device, link: u32) -> Option<FarEnd> {
    const GPU: u32 = 0;
    const SWITCH: u32 = 2;
    let mut kind = GPU;
    if let Ok(ask) = &device.nvml().lib().nvmlDeviceGetNvLinkRemoteDeviceType {
        // SAFETY: the handle is the library's own, and the call only writes the number.
        unsafe { ask(device.handle(), link, &mut kind) };
    }
    match kind {
        SWITCH => Some(FarEnd::NvSwitch(1)),
        GPU => {
            let pci = device.link_wrapper_for(link).remote_pci_info().ok()?;
            Some(FarEnd::NvLinks(PciAddress::new(pci.domain, pci.bus, pci.device, 0), 1))
        }
        _ => None,
    }
}

/// The NVLinks of this machine, from a helper. The library is slow to start, so it is asked only
/// where there are two GPUs to join. The error says why it gave no answer.
pub fn nvlinks(settings: &Settings) -> Result<Vec<GpuLink>, String> {
    let gpus = pci::gpus(&Sysroot::new(settings));
    let has_pair = gpus.iter().filter(|gpu| gpu.vendor == Vendor::Nvidia).count() > 1;
    if !has_pair || settings.hwloc_input.is_some() {
        return Ok(Vec::new());
    }
    let job = ReadHealth::new(settings).ok_or("is not installed")?;
    let health = Helper::child(Vec::new()).call(&job, settings.timeout());
    let cards = match health.map_err(|fault| fault.to_string())? {
        Health::Cards(cards) => cards,
        Health::Mismatch => return Err("is of another release than the kernel module".into()),
        Health::Unavailable(cause) => return Err(format!("did not start: {cause}")),
    };
    let mut links = Vec::new();
    for card in cards {
        let Some(from) = card.pci_address else { continue };
        links.extend(card.nvlink_ends.into_iter().map(|to| GpuLink { from: from.clone(), to }));
    }
    Ok(links)
}

/// Whether a remapping of rows is pending, and whether one has failed.
fn row_remapping(device: &Device) -> Option<(bool, bool)> {
    let ask = device.nvml().lib().nvmlDeviceGetRemappedRows.as_ref().ok()?;
    let [mut corrected, mut uncorrected, mut is_pending, mut has_failed] = [0; 4];
    // SAFETY: the handle is the library's own, and the call only writes the four numbers.
    let status = unsafe {
        ask(device.handle(), &mut corrected, &mut uncorrected, &mut is_pending, &mut has_failed)
    };
    (status == 0).then_some((is_pending != 0, has_failed != 0))
}

fn slowdowns(reasons: ThrottleReasons) -> Vec<Slowdown> {
    let mut found = Vec::new();
    for (reason, slowdown) in [
        (ThrottleReasons::HW_THERMAL_SLOWDOWN, Slowdown::HardwareThermal),
        (ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, Slowdown::PowerBrake),
        (ThrottleReasons::HW_SLOWDOWN, Slowdown::Hardware),
        (ThrottleReasons::SW_THERMAL_SLOWDOWN, Slowdown::SoftwareThermal),
    ] {
        // The first two set the third as well, and a card that is too hot sets the last.
        if reasons.contains(reason) && (found.is_empty() || slowdown == Slowdown::PowerBrake) {
            found.push(slowdown);
        }
    }
    found
}
