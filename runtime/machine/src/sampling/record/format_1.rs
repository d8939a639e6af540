//! Format 1 of the record, which is frozen, and its migration to the current one.
//!
//! Every type that the format stores is copied here, so that no change to the live types can change
//! how a released file is read. Edit only the conversions.

use serde::Deserialize;
use serde::de::IntoDeserializer;
use toml::Spanned;
use toml::de::DeTable;

use super::{device, host};
use crate::{api, bus, topology};

pub(super) const FORMAT: u32 = 1;
/// The format names no API, because it had only this one.
const ONLY_API: api::Api = api::Api::OpenCl;

/// Reads a parsed file of this format as a current record.
pub(super) fn read(document: Spanned<DeTable>) -> Result<host::Record, toml::de::Error> {
    Record::deserialize(document.into_deserializer()).map(Into::into)
}

#[derive(Deserialize)]
struct Record {
    host: String,
    run: u32,
    measured_at: u64,
    launch: Option<String>,
    rank: Option<usize>,
    #[serde(default)]
    partial: bool,
    numa_nodes: Vec<usize>,
    hardware: Hardware,
    #[serde(default)]
    devices: Vec<DeviceRecord>,
    #[serde(default)]
    host_copies: Vec<HostCopy>,
}

#[derive(Deserialize)]
struct Hardware {
    cpu_model: String,
    cores: usize,
    numa_nodes: usize,
    memory_bytes: u64,
}

#[derive(Deserialize)]
struct DeviceRecord {
    name: String,
    kind: DeviceKind,
    driver_version: String,
    uuid: Option<String>,
    pci_address: Option<String>,
    twin: usize,
    memory_bytes: u64,
    shares_host_memory: bool,
    presence: Presence,
    figures: Figures,
}

#[derive(Deserialize)]
struct Figures {
    effort: Effort,
    measured_at: u64,
    pcie: Option<Pcie>,
    launch_us: Option<Estimate>,
    together_mb_s: Option<Estimate>,
    notes: Vec<String>,
    extras: Option<Extras>,
    transfers: Vec<Transfer>,
}

#[derive(Deserialize)]
struct Pcie {
    generation: u8,
    lanes: u8,
}

#[derive(Deserialize)]
struct Estimate {
    median: f64,
    low: f64,
    high: f64,
}

#[derive(Deserialize)]
struct Extras {
    both_ways_mb_s: Estimate,
    within_device_mb_s: Estimate,
    map_mb_s: Option<Estimate>,
}

#[derive(Deserialize)]
struct Transfer {
    numa_node: usize,
    direction: Direction,
    memory: Memory,
    unbound: Option<String>,
    curve: MigratedCurve,
}

#[derive(Deserialize)]
struct HostCopy {
    from: usize,
    to: usize,
    unbound: Option<String>,
    curve: MigratedCurve,
}

#[derive(Deserialize)]
struct Curve {
    bytes: Vec<u64>,
    median_us: Vec<f64>,
    low_us: Vec<f64>,
    high_us: Vec<f64>,
    samples: Vec<usize>,
}

/// A curve is migrated while it is read, so that an impossible one is reported with its line.
#[derive(Deserialize)]
#[serde(try_from = "Curve")]
struct MigratedCurve(bus::Curve);

/// Declares a frozen enum, and its conversion to the live one that has the same variants.
macro_rules! frozen_enum {
    ($name:ident => $live:ty { $($variant:ident),+ }) => {
        #[derive(Deserialize)]
        #[serde(rename_all = "lowercase")]
        enum $name {
            $($variant),+
        }

        impl From<$name> for $live {
            fn from(old: $name) -> Self {
                match old {
                    $($name::$variant => Self::$variant),+
                }
            }
        }
    };
}

frozen_enum!(DeviceKind => api::DeviceKind { Gpu, Accelerator, Cpu, Simulator, Custom });
frozen_enum!(Presence => device::Presence { Used, Unused, Gone });
frozen_enum!(Effort => bus::Effort { Quick, Normal, Thorough });
frozen_enum!(Direction => bus::Direction { Up, Down });
frozen_enum!(Memory => bus::Memory { Pageable, Pinned });

impl From<Record> for host::Record {
    fn from(old: Record) -> Self {
        Self {
            cards_out_of_reach: Vec::new(),
            ports: Vec::new(),
            burn_ins: Vec::new(),
            host: old.host,
            run: old.run,
            measured_at: old.measured_at,
            launch: old.launch,
            rank: old.rank,
            partial: old.partial,
            numa_nodes: old.numa_nodes,
            hardware: old.hardware.into(),
            devices: old.devices.into_iter().map(Into::into).collect(),
            host_copies: old.host_copies.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }
}

impl From<Hardware> for topology::Hardware {
    fn from(Hardware { cpu_model, cores, numa_nodes, memory_bytes }: Hardware) -> Self {
        Self { cpu_model, cores, numa_nodes, memory_bytes }
    }
}

impl From<DeviceRecord> for device::DeviceRecord {
    fn from(old: DeviceRecord) -> Self {
        Self {
            card: None,
            api: ONLY_API,
            name: old.name,
            driver_version: old.driver_version,
            uuid: old.uuid,
            pci_address: old.pci_address.map(topology::pci::PciAddress::from_stored),
            twin: old.twin,
            product: None,
            kind: old.kind.into(),
            memory_bytes: old.memory_bytes,
            shares_host_memory: old.shares_host_memory,
            presence: old.presence.into(),
            figures: old.figures.into(),
        }
    }
}

impl From<Figures> for bus::Figures {
    fn from(old: Figures) -> Self {
        Self {
            beside_other_work: false,
            effort: old.effort.into(),
            measured_at: old.measured_at,
            pcie: old.pcie.map(Into::into),
            launch_us: old.launch_us.map(Into::into),
            together_mb_s: old.together_mb_s.map(Into::into),
            notes: old.notes,
            gpu_memory_nodes: Vec::new(),
            extras: old.extras.map(Into::into),
            transfers: old.transfers.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<Pcie> for topology::pci::Pcie {
    fn from(Pcie { generation, lanes }: Pcie) -> Self {
        Self { generation, lanes }
    }
}

impl From<Estimate> for bus::Estimate {
    fn from(Estimate { median, low, high }: Estimate) -> Self {
        Self { median, low, high }
    }
}

impl From<Extras> for bus::Extras {
    fn from(old: Extras) -> Self {
        Self {
            both_ways_mb_s: old.both_ways_mb_s.into(),
            both_ways_up_mb_s: None,
            both_ways_down_mb_s: None,
            within_device_mb_s: old.within_device_mb_s.into(),
            map_mb_s: old.map_mb_s.map(Into::into),
        }
    }
}

impl From<Transfer> for bus::Transfer {
    fn from(old: Transfer) -> Self {
        Self {
            numa_node: old.numa_node,
            direction: old.direction.into(),
            memory: old.memory.into(),
            unbound: old.unbound,
            curve: old.curve.0,
        }
    }
}

impl From<HostCopy> for bus::HostCopy {
    fn from(old: HostCopy) -> Self {
        Self { from: old.from, to: old.to, unbound: old.unbound, curve: old.curve.0 }
    }
}

impl TryFrom<Curve> for MigratedCurve {
    type Error = bus::CurveError;

    fn try_from(old: Curve) -> Result<Self, Self::Error> {
        let lengths = [old.median_us.len(), old.low_us.len(), old.high_us.len(), old.samples.len()];
        if lengths.iter().any(|&length| length != old.bytes.len()) {
            return Err(bus::CurveError::UnevenColumns);
        }
        let point = |row: usize| bus::Point {
            bytes: old.bytes[row],
            median_us: old.median_us[row],
            low_us: old.low_us[row],
            high_us: old.high_us[row],
            samples: old.samples[row],
        };
        bus::Curve::new((0..old.bytes.len()).map(point).collect()).map(Self)
    }
}
