//! A card's temperature, power and clock at one moment, from NVML or from sysfs.

use schemars::JsonSchema;
use serde::Serialize;

use super::card::CardHealth;
use crate::topology::Sysroot;
use crate::topology::pci::PciAddress;

/// What the card does not tell is left out.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Sensors {
    pub temperature_c: Option<u32>,
    pub power_w: Option<u32>,
    pub clock_mhz: Option<u32>,
    #[serde(skip)]
    pub shutdown_temperature_c: Option<u32>,
}

impl Sensors {
    pub fn of(card: &CardHealth) -> Self {
        Self {
            temperature_c: card.temperature_c.value().copied(),
            power_w: card.power_w.value().copied(),
            clock_mhz: card.clocks.now.value().copied(),
            shutdown_temperature_c: card
                .shutdown_temperature_c
                .value()
                .copied()
                .filter(|&limit| limit > 0),
        }
    }

    /// Reads the files that AMD's and Intel's drivers keep. The second temperature is the hottest
    /// spot of the chip, where there is one.
    pub fn in_sysfs(card: &PciAddress, root: &Sysroot) -> Self {
        let mut folders =
            std::fs::read_dir(card.folder(root).join("hwmon")).into_iter().flatten().flatten();
        let Some(folder) = folders.next().map(|entry| entry.path()) else { return Self::default() };
        let read = |name: &str, per_unit: u64| {
            let value: u64 =
                std::fs::read_to_string(folder.join(name)).ok()?.trim().parse().ok()?;
            u32::try_from(value / per_unit).ok()
        };
        let sensor = if folder.join("temp2_input").exists() { "temp2" } else { "temp1" };
        Self {
            temperature_c: read(&format!("{sensor}_input"), 1000),
            power_w: read("power1_average", 1_000_000).or(read("power1_input", 1_000_000)),
            clock_mhz: read("freq1_input", 1_000_000),
            shutdown_temperature_c: read(&format!("{sensor}_emergency"), 1000)
                .filter(|&limit| limit > 0),
        }
    }
}
