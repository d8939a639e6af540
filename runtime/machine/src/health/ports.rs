//! The ports of the InfiniBand and other RDMA adapters, as sysfs shows them.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::topology::Sysroot;
use crate::topology::pci::{self, Hop};

/// It is stored in the record as it is: see `docs/formats.md`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    /// Such as `mlx5_0 port 1`.
    pub name: String,
    /// What ports that are meant to be cabled alike have in common: the adapter's model, the kind
    /// of network, and which of the adapter's ports it is.
    pub kind: String,
    pub state: PortState,
    pub gigabits_per_s: Option<f64>,
    /// The PCIe links from its adapter to the host.
    #[serde(skip)]
    pub path: Vec<Hop>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PortState {
    Active,
    /// Its link is up, and no subnet manager has set it up.
    Unmanaged,
    Down,
    Unreadable,
}

/// The virtual functions of an adapter that is itself in sight are left out.
pub fn ports(root: &Sysroot) -> Vec<Port> {
    let read = |folder: &Path, name| {
        std::fs::read_to_string(folder.join(name)).unwrap_or_default().trim().to_owned()
    };
    let name = |folder: &Path| folder.file_name().unwrap_or_default().display().to_string();
    let mut ports = Vec::new();
    for adapter in root.list("/sys/class/infiniband") {
        if adapter.join("device/physfn").symlink_metadata().is_ok() {
            continue;
        }
        let model =
            ["board_id", "hca_type", "device/device"].map(|file| read(&adapter, file)).join(" ");
        // Most adapters show each of their ports as a PCI function of its own.
        let device = adapter.join("device").canonicalize().unwrap_or_default();
        let function = device.extension().unwrap_or_default().display().to_string();
        for port in root.list(format!("/sys/class/infiniband/{}/ports", name(&adapter))) {
            ports.push(Port {
                name: format!("{} port {}", name(&adapter), name(&port)),
                kind: format!("{model} {} {function}.{}", read(&port, "link_layer"), name(&port)),
                path: pci::path(&device),
                // The state is written like `4: ACTIVE`, and the rate like `200 Gb/sec (4X HDR)`.
                state: match read(&port, "state").split(':').next() {
                    Some("4" | "5") => PortState::Active,
                    Some("2" | "3") => PortState::Unmanaged,
                    Some("1") => PortState::Down,
                    _ => PortState::Unreadable,
                },
                gigabits_per_s: read(&port, "rate")
                    .split(' ')
                    .next()
                    .and_then(|rate| rate.parse().ok()),
            });
        }
    }
    ports
}
