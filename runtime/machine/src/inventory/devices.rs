//! Numbers the devices as StarPU does, and gives each unused one its reason.

use std::cmp::Reverse;

use super::{Card, CardId, Identity, Node, View};
use crate::api::opencl::registry::Loader;
use crate::api::{Api, Exclusion, ListedDevice, Slot};
use crate::api::{DeviceKind, Listing};
use crate::settings::{SettingError, Settings};
use crate::topology::{Sysroot, Topology};

pub(super) fn number(listings: &[Listing], topology: &Topology, settings: &Settings) -> Vec<Card> {
    let mut platforms: Vec<Vec<View>> = Vec::new();
    for (driver, listing) in listings.iter().enumerate() {
        let first = platforms.len();
        platforms.resize(first + listing.platforms.len(), Vec::new());
        for (slot, ListedDevice { platform, info }) in listing.devices.iter().enumerate() {
            platforms[first + platform].push(View {
                card: CardId(0),
                api: Api::OpenCl,
                info: info.clone(),
                platform: listing.platforms[*platform].clone(),
                driver,
                slot: Slot(slot),
                node: None,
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
    let mut devices: Vec<View> = Vec::new();
    for platform in platforms {
        let earlier = devices.len();
        for device in platform {
            let same = devices[..earlier].iter().find(|other| same_hardware(other, &device));
            let repeat = same.map(|other| Exclusion::SecondDriver {
                device: other.info.name.clone(),
                platform: other.platform.name.clone(),
            });
            devices.push(View { exclusion: repeat.or_else(|| unfit(&device, settings)), ..device });
        }
    }
    devices.sort_by_key(|device| device.exclusion.is_some());
    for (index, device) in devices.iter_mut().enumerate() {
        let limit =
            settings.device_memory_mib.or(settings.device_memory_mib_by_index.get(&index).copied());
        let memory = device.info.memory_bytes;
        device.budget_bytes = limit.map_or(memory / 10 * 9, |mib| memory.min((mib as u64) << 20));
        device.card = CardId(index);
        device.node = device.exclusion.is_none().then_some(Node::Device(Api::OpenCl, index));
    }
    let card = |view: View| {
        let attached = view
            .info
            .pci_address
            .as_ref()
            .and_then(|address| address.numa_node(&Sysroot::new(settings)));
        Card {
            id: view.card,
            name: view.info.name.clone(),
            identity: Identity::of(&view.info),
            numa_node: topology.numa_nodes.iter().position(|node| Some(node.os_index) == attached),
            views: vec![view],
        }
    };
    devices.into_iter().map(card).collect()
}

fn sorts_platforms(settings: &Settings) -> bool {
    Loader::find().is_some_and(|loader| loader.is_ocl_icd)
        && settings.environment.get("OCL_ICD_PLATFORM_SORT").is_none_or(|order| order != "none")
}

/// For devices of different platforms. Within one, look-alikes are true twins or partitions.
fn same_hardware(a: &View, b: &View) -> bool {
    match (&a.info.pci_address, &b.info.pci_address) {
        (Some(first), Some(second)) => first == second,
        _ if a.info.uuid.is_some() && b.info.uuid.is_some() => a.info.uuid == b.info.uuid,
        _ => {
            a.info.kind == DeviceKind::Cpu
                && (&a.platform.name, &a.info.name) == (&b.platform.name, &b.info.name)
        }
    }
}

fn unfit(device: &View, settings: &Settings) -> Option<Exclusion> {
    let only_cpus = settings.opencl_only_on_cpus;
    match device.info.kind {
        kind if kind == DeviceKind::Custom
            || !device.info.compiler
            || device.platform.name == "SOCL Platform" =>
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
    cards: &mut [Card],
    selected: &[CardId],
    settings: &Settings,
) -> Result<Vec<usize>, SettingError> {
    let mut devices: Vec<_> = cards.iter_mut().flat_map(|card| &mut card.views).collect();
    let nodes = devices.partition_point(|device| device.node.is_some());
    let mut used = Vec::new();
    match settings.worker_devices.as_ref().filter(|_| selected.is_empty()) {
        None => used.extend(
            (0..nodes).filter(|index| selected.is_empty() || selected.contains(&CardId(*index))),
        ),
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
        device.exclusion = match used.iter().position(|&index| index == device.card.0) {
            Some(place) => (place >= allowed)
                .then_some(Exclusion::OverCount { variable: "STARPU_NOPENCL", allowed }),
            None if selected.is_empty() => {
                Some(Exclusion::NotListed { variable: "STARPU_WORKERS_OPENCLID" })
            }
            None => Some(Exclusion::NotSelected),
        };
    }
    used.truncate(allowed);
    Ok(used)
}
