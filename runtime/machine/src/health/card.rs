//! All that NVML says of one card.

use serde::{Deserialize, Serialize};

use super::reading::{QueryError, Reading};
use crate::topology::pci::{MIN_BUSY_PERCENT, PciAddress};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CardHealth {
    pub name: String,
    /// It is written as the back ends write it.
    pub uuid: Option<String>,
    pub pci_address: Option<PciAddress>,
    pub serial: Reading<String>,
    pub vbios: Reading<String>,
    /// Whether this is a virtual machine that was given the card.
    pub is_passed_through: Reading<bool>,
    /// Only a virtual GPU needs a licence.
    pub is_licensed: Reading<bool>,

    pub has_ecc_on: Reading<bool>,
    /// The count since the driver was loaded, or the card was reset.
    pub uncorrected_errors: Reading<u64>,
    pub corrected_errors: Reading<u64>,
    pub remapped_rows: Reading<RemappedRows>,
    /// Whether its caches and registers have had more errors than its maker allows.
    pub has_worn_sram: Reading<bool>,
    pub recovery: Reading<Recovery>,

    pub slowdowns: Reading<Vec<Slowdown>>,
    pub power_limit_w: Reading<u32>,
    pub clocks: Clocks,
    pub temperature_c: Reading<u32>,
    /// The temperature at which the hardware slows the card.
    pub slowdown_temperature_c: Reading<u32>,
    pub shutdown_temperature_c: Reading<u32>,
    pub power_w: Reading<u32>,

    /// The count since the driver was loaded.
    pub pcie_replays: Reading<u32>,
    pub nvlinks: Reading<Vec<NvLink>>,
    pub fabric: Reading<Fabric>,

    pub compute_mode: Reading<ComputeMode>,
    pub mig: Reading<Mig>,
    /// The processes that compute on it.
    pub process_ids: Reading<Vec<u32>>,
    pub memory: Reading<Memory>,
    /// The share of the last moments during which a kernel ran.
    pub busy_percent: Reading<u32>,
}

/// The bad memory that a card has put out of use. Cards before Ampere retire pages instead.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RemappedRows {
    pub after_corrected_errors: u32,
    pub after_uncorrected_errors: u32,
    /// Whether one waits for a reset.
    pub is_pending: bool,
    pub has_failed: bool,
}

impl RemappedRows {
    pub fn total(self) -> u32 {
        self.after_corrected_errors.saturating_add(self.after_uncorrected_errors)
    }
}

/// What the driver asks to be done before the card is used again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Recovery {
    Nothing,
    Reset,
    Reboot,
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

/// The clocks of the compute units, in MHz.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Clocks {
    pub now: Reading<u32>,
    /// The one that is set for programs.
    pub applications: Reading<u32>,
    pub highest: Reading<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NvLink {
    pub number: u32,
    pub is_up: bool,
    pub end: LinkEnd,
    pub errors: Reading<LinkErrors>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum LinkEnd {
    Gpu(PciAddress),
    Switch,
    /// It is the host, or the link is down and no longer knows.
    Other,
}

/// The counts since the driver was loaded.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LinkErrors {
    /// Packets that were garbled, or sent again.
    pub corrected: u64,
    /// The times that the link had to be trained again.
    pub recoveries: u64,
}

/// How far a card has come in joining the fabric of NVSwitches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fabric {
    NotStarted,
    InProgress,
    /// The text is NVML's reason.
    Failed(String),
    Joined {
        is_degraded: bool,
        has_bad_route: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ComputeMode {
    Shared,
    Exclusive,
    Prohibited,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mig {
    pub is_on: bool,
    /// Whether the next reset will switch it on or off.
    pub has_pending_change: bool,
    pub partitions: Reading<u32>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Memory {
    pub total_bytes: u64,
    pub free_bytes: u64,
    pub used_bytes: u64,
}

impl Memory {
    /// Whether some process has the card open. In a container, NVML may not list that process.
    pub fn holds_a_context(&self) -> bool {
        const LEAST_OF_A_CONTEXT_BYTES: u64 = 64 << 20;
        self.used_bytes > LEAST_OF_A_CONTEXT_BYTES
    }
}

impl CardHealth {
    /// The errors of the queries that failed.
    pub fn errors(&self) -> impl Iterator<Item = &QueryError> {
        let links = self.nvlinks.value().into_iter().flatten();
        let own = [
            self.serial.error(),
            self.vbios.error(),
            self.has_ecc_on.error(),
            self.uncorrected_errors.error(),
            self.corrected_errors.error(),
            self.temperature_c.error(),
            self.remapped_rows.error(),
            self.has_worn_sram.error(),
            self.recovery.error(),
            self.slowdowns.error(),
            self.power_limit_w.error(),
            self.clocks.now.error(),
            self.clocks.applications.error(),
            self.clocks.highest.error(),
            self.pcie_replays.error(),
            self.nvlinks.error(),
            self.fabric.error(),
            self.compute_mode.error(),
            self.mig.error(),
            self.process_ids.error(),
            self.memory.error(),
            self.busy_percent.error(),
        ];
        own.into_iter().chain(links.map(|link| link.errors.error())).flatten()
    }

    pub fn is_partitioned(&self) -> bool {
        self.mig.value().is_some_and(|mig| mig.is_on)
    }

    /// Whether a process is known to compute on it.
    pub fn has_processes(&self) -> bool {
        self.process_ids.value().is_some_and(|ids| !ids.is_empty())
    }

    /// NVML's share of busy time lags by up to a second, so it counts only while something is still
    /// on the card.
    pub fn is_working(&self) -> bool {
        let is_occupied =
            self.has_processes() || self.memory.value().is_none_or(Memory::holds_a_context);
        is_occupied && self.busy_percent.value().is_some_and(|&percent| percent >= MIN_BUSY_PERCENT)
    }

    /// Its temperature, if nothing uses it and it is nearly hot enough to be slowed all the same.
    pub fn idle_heat_c(&self) -> Option<u32> {
        const NEARLY_C: u32 = 15;
        let is_idle = self.process_ids.value()?.is_empty() && *self.busy_percent.value()? == 0;
        let (&own, &limit) = self.temperature_c.value().zip(self.slowdown_temperature_c.value())?;
        (is_idle && limit > NEARLY_C && own >= limit - NEARLY_C).then_some(own)
    }

    pub fn nvlinks_up(&self) -> Option<usize> {
        Some(self.nvlinks.value()?.iter().filter(|link| link.is_up).count())
    }
}
