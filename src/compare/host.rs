//! What is known of a host, in the same shape whether it came from a record or from StarPU's files.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::bus::Memory;
use starpu_machine::inventory::Node;
use starpu_machine::topology::pci::Pcie;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Host {
    pub host: String,
    pub path: String,
    /// StarPU's files give neither the CPU's model nor the size of the memory.
    pub cpu_model: Option<String>,
    pub memory_bytes: Option<u64>,
    pub cores: usize,
    pub devices: Vec<HostDevice>,
    pub links: Vec<Figure>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct HostDevice {
    pub node: Node,
    pub name: String,
    pub driver_version: Option<String>,
    pub pcie: Option<Pcie>,
}

/// The bandwidth and the latency of one link.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Figure {
    pub from: Node,
    pub to: Node,
    pub memory: Memory,
    pub bandwidth_mb_s: f64,
    pub latency_us: f64,
}

impl Host {
    /// How many devices of each name it has.
    pub(super) fn device_counts(&self) -> BTreeMap<&str, usize> {
        let mut counts = BTreeMap::new();
        for device in &self.devices {
            *counts.entry(device.name.as_str()).or_default() += 1;
        }
        counts
    }

    pub(super) fn is_from_record(&self) -> bool {
        self.cpu_model.is_some()
    }
}
