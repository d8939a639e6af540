//! Numbers the devices as StarPU does, and gives each unused one its reason.

use std::cmp::Reverse;

use super::Node;
use crate::api::opencl::registry::Loader;
use crate::api::opencl::{DeviceInfo, DeviceKind, Listing};
use crate::settings::{SettingError, Settings};
use crate::topology::{Sysroot, Topology};

#[derive(Clone, Debug)]
pub struct Device {
    /// What `--device` takes.
    pub index: usize,
    pub info: DeviceInfo,
    pub platform: String,
    pub platform_extensions: Vec<String>,
    /// Its driver's place in [`super::Machine::drivers`].
    pub driver: usize,
    /// Its place among that driver's devices.
    pub slot: usize,
    pub node: Option<Node>,
    /// The NUMA node it is attached to, where the firmware says.
    pub numa_node: Option<usize>,
    /// The memory that a worker may use on it.
    pub budget_bytes: u64,
    /// Why it has no worker.
    pub exclusion: Option<Exclusion>,
}

impl Device {
    /// `Device 0 (NAME)`.
    pub fn label(&self) -> String {
        format!("Device {} ({})", self.index, self.info.name)
    }

    /// Whether it is an earlier device, reached through another driver.
    pub fn is_repeat(&self) -> bool {
        matches!(self.exclusion, Some(Exclusion::Repeat(_)))
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Exclusion {
    #[error("CPU devices are opt-in; use --opencl-on-cpus or STARPU_OPENCL_ON_CPUS=1")]
    CpuIsOptIn,
    #[error(
        "only CPU devices were asked for; drop --opencl-only-on-cpus or STARPU_OPENCL_ONLY_ON_CPUS"
    )]
    NotACpu,
    #[error(
        "it is the same hardware as {0}, through a second driver; to use this one, unregister the other"
    )]
    Repeat(String),
    #[error("its driver marks it unavailable; another process may hold it exclusively")]
    Unavailable,
    #[error("it cannot run OpenCL C kernels of its own, and no switch changes that")]
    NotProgrammable,
    #[error("STARPU_NOPENCL allows {0}; raise or unset it")]
    OverCount(usize),
    #[error("STARPU_WORKERS_OPENCLID does not list it; add its index or unset the variable")]
    NotListed,
    #[error("--device does not match it; add its index or drop the flag")]
    NotSelected,
}

pub(super) fn number(
    listings: &[Listing],
    topology: &Topology,
    settings: &Settings,
) -> Vec<Device> {
    let mut platforms: Vec<Vec<Device>> = Vec::new();
    for (driver, listing) in listings.iter().enumerate() {
        let first = platforms.len();
        platforms.resize(first + listing.platforms.len(), Vec::new());
        for (slot, (platform, info)) in listing.devices.iter().enumerate() {
            let attached = info
                .pci_address
                .as_ref()
                .and_then(|address| address.numa_node(&Sysroot::new(settings)));
            platforms[first + platform].push(Device {
                index: 0,
                info: info.clone(),
                platform: listing.platforms[*platform].name.clone(),
                platform_extensions: listing.platforms[*platform].extensions.clone(),
                driver,
                slot,
                node: None,
                numa_node: topology
                    .numa_nodes
                    .iter()
                    .position(|node| Some(node.os_index) == attached),
                budget_bytes: 0,
                exclusion: None,
            });
        }
    }
    if sorts_platforms(settings) {
        platforms.sort_by_key(|devices| {
            let count = |kind| {
                devices
                    .iter()
                    .filter(|device| [kind, DeviceKind::Simulator].contains(&device.info.kind))
                    .count()
            };
            Reverse((count(DeviceKind::Gpu), count(DeviceKind::Cpu), devices.len()))
        });
    }
    let mut devices: Vec<Device> = Vec::new();
    for platform in platforms {
        let earlier = devices.len();
        for device in platform {
            let same = devices[..earlier].iter().find(|other| same_hardware(other, &device));
            let repeat = same.map(|other| {
                Exclusion::Repeat(format!("{} of {}", other.info.name, other.platform))
            });
            devices
                .push(Device { exclusion: repeat.or_else(|| unfit(&device, settings)), ..device });
        }
    }
    devices.sort_by_key(|device| device.exclusion.is_some());
    for (index, device) in devices.iter_mut().enumerate() {
        let limit =
            settings.device_memory_mib.or(settings.device_memory_mib_by_index.get(&index).copied());
        let memory = device.info.memory_bytes;
        device.budget_bytes = limit.map_or(memory / 10 * 9, |mib| memory.min((mib as u64) << 20));
        device.index = index;
        device.node = device.exclusion.is_none().then_some(Node::OpenCl(index));
    }
    devices
}

fn sorts_platforms(settings: &Settings) -> bool {
    Loader::find().is_some_and(|loader| loader.is_ocl_icd)
        && settings.environment.get("OCL_ICD_PLATFORM_SORT").is_none_or(|order| order != "none")
}

/// For devices of different platforms. Within one, look-alikes are true twins or partitions.
fn same_hardware(a: &Device, b: &Device) -> bool {
    match (&a.info.pci_address, &b.info.pci_address) {
        (Some(first), Some(second)) => first == second,
        _ if a.info.uuid.is_some() && b.info.uuid.is_some() => a.info.uuid == b.info.uuid,
        _ => {
            a.info.kind == DeviceKind::Cpu
                && (&a.platform, &a.info.name) == (&b.platform, &b.info.name)
        }
    }
}

fn unfit(device: &Device, settings: &Settings) -> Option<Exclusion> {
    let only_cpus = settings.opencl_only_on_cpus;
    match device.info.kind {
        kind if kind == DeviceKind::Custom
            || !device.info.compiler
            || device.platform == "SOCL Platform" =>
        {
            Some(Exclusion::NotProgrammable)
        }
        _ if !device.info.available => Some(Exclusion::Unavailable),
        DeviceKind::Cpu if !(settings.opencl_on_cpus || only_cpus) => Some(Exclusion::CpuIsOptIn),
        DeviceKind::Gpu | DeviceKind::Accelerator if only_cpus => Some(Exclusion::NotACpu),
        _ => None,
    }
}

/// The devices that get a worker, in the workers' order.
pub(super) fn choose(
    devices: &mut [Device],
    selected: &[usize],
    settings: &Settings,
) -> Result<Vec<usize>, SettingError> {
    let nodes = devices.partition_point(|device| device.node.is_some());
    let mut used = Vec::new();
    match settings.worker_devices.as_ref().filter(|_| selected.is_empty()) {
        None => {
            used.extend((0..nodes).filter(|index| selected.is_empty() || selected.contains(index)))
        }
        Some(list) => {
            for index in list.expand(nodes) {
                if index >= nodes {
                    let problem = format!(
                        "there is no OpenCL {index} among the {nodes} in use; unset it to see them"
                    );
                    return Err(SettingError::new("STARPU_WORKERS_OPENCLID", problem));
                } else if !used.contains(&index) {
                    used.push(index);
                }
            }
        }
    }
    let allowed = settings.opencl_workers.unwrap_or(usize::MAX);
    for device in &mut devices[..nodes] {
        device.exclusion = match used.iter().position(|&index| index == device.index) {
            Some(place) => (place >= allowed).then_some(Exclusion::OverCount(allowed)),
            None if selected.is_empty() => Some(Exclusion::NotListed),
            None => Some(Exclusion::NotSelected),
        };
    }
    used.truncate(allowed);
    Ok(used)
}
