//! Ties the addresses that drivers give to the GPUs on the PCI bus.
//!
//! Two things stand in the way. ROCm's addresses have no domain, so all four GPUs of an MI300A node
//! give the same one. And AMD's partitions put their number where the function belongs, which makes
//! addresses that the bus does not have.

use super::card::Card;
use super::visibility;
use crate::api::{ListedDevice, Listing};
use crate::settings::Settings;
use crate::topology::pci::{Gpu, PciAddress, Vendor};
use crate::topology::{Sysroot, Topology, device_files};

/// The GPU on the bus that a device with this address is, or is a partition of.
pub(super) fn gpu_at<'a>(address: &PciAddress, gpus: &'a [Gpu]) -> Option<&'a Gpu> {
    let at = |address: &PciAddress| gpus.iter().find(|gpu| gpu.address == *address);
    at(address).or_else(|| at(&address.with_function(0)))
}

/// The logical index of the NUMA node that the firmware places a card on.
pub(super) fn numa_node(
    card: &Card,
    gpus: &[Gpu],
    topology: &Topology,
    settings: &Settings,
) -> Option<usize> {
    let address = card.identity.pci_address.as_ref()?;
    let on_bus = gpu_at(address, gpus).map_or(address, |gpu| &gpu.address);
    let os_index = on_bus.numa_node(&Sysroot::new(settings))?;
    topology.numa_nodes.iter().position(|node| node.os_index == os_index)
}

/// Fills in the domain of each address that lacks one. An address whose domain cannot be told is
/// removed, since a wrong one would put the card on another's NUMA node.
pub(super) fn complete_addresses(listing: &mut Listing, gpus: &[Gpu], settings: &Settings) {
    for platform in &mut listing.platforms {
        let reported: Vec<_> = platform.devices.iter().map(partial_address).collect();
        for (position, device) in platform.devices.iter_mut().enumerate() {
            let Some(address) = &reported[position] else { continue };
            let vendor = Vendor::from_id(device.info.vendor_id);
            let is_alike = |gpu: &&Gpu| {
                gpu.vendor == vendor
                    && [address, &address.with_function(0)]
                        .iter()
                        .any(|address| gpu.address.in_domain() == address.in_domain())
            };
            let count_in = |addresses: &[Option<PciAddress>]| {
                addresses.iter().flatten().filter(|other| *other == address).count()
            };
            let mut candidates: Vec<_> = gpus.iter().filter(is_alike).collect();
            if candidates.is_empty() {
                continue;
            }
            if candidates.len() > count_in(&reported) {
                candidates =
                    visible_gpus(vendor, gpus, settings).into_iter().filter(is_alike).collect();
            }
            device.info.pci_address = match candidates[..] {
                [only] => Some(address.in_domain_of(&only.address)),
                _ if candidates.len() == count_in(&reported) => {
                    Some(address.in_domain_of(&candidates[count_in(&reported[..position])].address))
                }
                _ => None,
            };
        }
    }
}

fn partial_address(device: &ListedDevice) -> Option<PciAddress> {
    device.info.pci_address.clone().filter(|_| device.lacks_pci_domain)
}

/// The GPUs that a vendor's driver should show to this process, in its order, which is taken to be
/// that of their addresses.
fn visible_gpus<'a>(vendor: Vendor, gpus: &'a [Gpu], settings: &Settings) -> Vec<&'a Gpu> {
    let root = Sysroot::new(settings);
    let is_usable = |gpu: &&Gpu| {
        gpu.vendor == vendor
            && gpu.kernel_driver.is_some()
            && !gpu.is_reserved()
            && device_files::own_file(gpu, &root).is_none_or(|file| file.is_open())
    };
    let usable: Vec<_> = gpus.iter().filter(is_usable).collect();
    match visibility::listed_indexes(vendor, &settings.environment) {
        Some(indexes) => {
            indexes.into_iter().map_while(|index| usable.get(index).copied()).collect()
        }
        None => usable,
    }
}
