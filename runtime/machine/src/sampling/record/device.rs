//! The record's entries for devices and for pairs of them, and what identifies a device there.

use serde::{Deserialize, Serialize};

use super::facts::CardFacts;
use crate::api::{Api, DeviceKind, PeerPath, model_name, stable_name};
use crate::bus::{Curve, Figures};
use crate::inventory::{Machine, View};
use crate::topology::pci::PciAddress;

/// The figures of one API's view of a card. The fields up to `twin` are its [`DeviceIdentity`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceRecord {
    pub api: Api,
    pub name: String,
    pub driver_version: String,
    pub uuid: Option<String>,
    pub pci_address: Option<PciAddress>,
    pub(super) twin: usize,
    pub product: Option<String>,
    pub kind: DeviceKind,
    pub memory_bytes: u64,
    pub shares_host_memory: bool,
    pub presence: Presence,
    /// What NVML said of its card when it was last measured.
    pub card: Option<CardFacts>,
    pub figures: Figures,
}

/// Whether a device was there when the record was last written.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Presence {
    /// It was one of the memory nodes.
    Used,
    /// A setting left it out, or it may not have been granted to the job.
    Unused,
    /// It was missing, although nothing could have hidden it.
    Gone,
}

/// The measured copies in one direction between two devices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DevicePair {
    pub path: PeerPath,
    /// Whether another program was seen on either card.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub beside_other_work: bool,
    pub from: DeviceIdentity,
    pub to: DeviceIdentity,
    pub curve: Curve,
}

/// What ties stored figures to one API's view of a card, wherever that comes in the numbering.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceIdentity {
    pub api: ApiName,
    /// The device's name, without any versions that its driver puts there.
    pub name: String,
    /// A new driver may copy at other speeds, so it makes a new identity.
    pub driver_version: String,
    pub uuid: Option<String>,
    pub pci_address: Option<PciAddress>,
    /// How many earlier devices of this API have the same name, UUID and address.
    pub twin: usize,
}

/// An API as a record names it. A later version may have written a name that this one lacks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ApiName {
    Known(Api),
    Unknown(String),
}

impl DeviceIdentity {
    /// The identity of one of `machine`'s views.
    pub fn of(view: &View, machine: &Machine) -> Self {
        let info = &view.info;
        let is_earlier_twin = |other: &&View| {
            other.card < view.card
                && stable_name(&other.info.name) == stable_name(&info.name)
                && other.info.uuid == info.uuid
                && other.info.pci_address == info.pci_address
        };
        Self {
            api: ApiName::Known(view.api),
            name: stable_name(&info.name),
            driver_version: info.driver_version.clone(),
            uuid: info.uuid.clone(),
            pci_address: info.pci_address.clone(),
            twin: machine.views_through(view.api).filter(is_earlier_twin).count(),
        }
    }

    /// Whether both are views of one card through one API, whatever its driver's version.
    pub fn is_same_card(&self, other: &Self) -> bool {
        let is_same = match (&self.uuid, &other.uuid) {
            (Some(first), Some(second)) => first == second,
            _ => self.name == other.name && self.pci_address == other.pci_address,
        };
        self.api == other.api && is_same && self.twin == other.twin
    }
}

impl DeviceRecord {
    /// The entry for one of `machine`'s views that has just been measured.
    pub(super) fn new(view: &View, machine: &Machine, figures: Figures) -> Self {
        let identity = DeviceIdentity::of(view, machine);
        Self {
            api: view.api,
            name: view.info.name.clone(),
            driver_version: identity.driver_version,
            uuid: identity.uuid,
            pci_address: identity.pci_address,
            twin: identity.twin,
            product: view.info.product.clone(),
            kind: view.info.kind,
            memory_bytes: view.info.memory_bytes,
            shares_host_memory: view.info.shares_host_memory,
            presence: Presence::Used,
            card: None,
            figures,
        }
    }

    pub fn identity(&self) -> DeviceIdentity {
        DeviceIdentity {
            api: ApiName::Known(self.api),
            name: stable_name(&self.name),
            driver_version: self.driver_version.clone(),
            uuid: self.uuid.clone(),
            pci_address: self.pci_address.clone(),
            twin: self.twin,
        }
    }

    /// The name of its kind of card, which is the same on every host that has one.
    pub fn model(&self) -> String {
        model_name(&self.name, self.product.as_deref())
    }

    /// The view that this entry is for, if `machine` has it.
    pub(super) fn view_in<'a>(&self, machine: &'a Machine) -> Option<&'a View> {
        let identity = self.identity();
        machine.views().find(|view| DeviceIdentity::of(view, machine) == identity)
    }
}
