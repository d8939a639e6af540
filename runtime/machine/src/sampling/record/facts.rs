//! What the record keeps of NVML's account of a card, so that it can be compared with others.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::health::{CardHealth, Recovery};

/// What the card did not support, or failed to say, is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CardFacts {
    /// Such as `550.127.05`.
    pub driver_release: Option<String>,
    pub serial: Option<String>,
    pub vbios: Option<String>,
    pub power_limit_w: Option<u32>,
    /// The clock that is set for programs, or else the highest.
    pub clock_mhz: Option<u32>,
    pub ecc_on: Option<bool>,
    pub uncorrected_errors: Option<u32>,
    pub remapped_rows: Option<u32>,
    /// Whether a remapping was pending or had failed, or the driver asked for a reset.
    pub needs_repair: Option<bool>,
    pub pcie_replays: Option<u32>,
    pub nvlinks_up: Option<usize>,
}

impl CardFacts {
    pub fn new(card: &CardHealth, driver_release: Option<String>) -> Self {
        let rows = card.remapped_rows.value();
        let needs_reset = card.recovery.value().map(|action| *action != Recovery::Nothing);
        let errors = card.uncorrected_errors.value();
        Self {
            driver_release,
            serial: card.serial.value().cloned(),
            vbios: card.vbios.value().cloned(),
            power_limit_w: card.power_limit_w.value().copied(),
            clock_mhz: card.clocks.applications.value().or(card.clocks.highest.value()).copied(),
            ecc_on: card.has_ecc_on.value().copied(),
            uncorrected_errors: errors.map(|&errors| errors.try_into().unwrap_or(u32::MAX)),
            remapped_rows: rows.map(|rows| rows.total()),
            needs_repair: rows.map(|rows| rows.is_pending || rows.has_failed).max(needs_reset),
            pcie_replays: card.pcie_replays.value().copied(),
            // MIG takes a card's links down.
            nvlinks_up: card.nvlinks_up().filter(|_| !card.is_partitioned()),
        }
    }
}
