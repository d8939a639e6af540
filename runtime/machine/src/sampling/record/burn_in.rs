//! The record's entries for the cards that have been through a burn-in.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::Api;
use crate::burn_in::Peak;
use crate::inventory::{Identity, View};
use crate::topology::pci::PciAddress;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CardBurnIn {
    pub name: String,
    pub uuid: Option<String>,
    pub pci_address: Option<PciAddress>,
    pub serial: Option<String>,
    /// Its latest run that passed.
    pub passed: Option<BurnInRun>,
    /// The failure that stands, until the card passes a run that is at least as long.
    pub failed: Option<BurnInRun>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BurnInRun {
    /// In seconds since 1970.
    pub ended_at: u64,
    /// How long it was meant to take.
    pub duration_s: u64,
    #[schemars(with = "String")]
    pub api: Api,
    /// Why it failed, if it did.
    pub problem: Option<String>,
    pub tested_bytes: u64,
    pub highest_temperature_c: Option<u32>,
    #[serde(default)]
    pub peaks: Vec<Peak>,
}

impl CardBurnIn {
    /// A card with neither a UUID nor an address, such as a CPU device, goes by its name.
    pub fn is_of(&self, view: &View) -> bool {
        let own = Identity { uuid: self.uuid.clone(), pci_address: self.pci_address.clone() };
        let shown =
            Identity { uuid: view.info.uuid.clone(), pci_address: view.info.pci_address.clone() };
        own.matches(&shown) || (own == shown && self.name == view.info.name)
    }

    /// `NAME at ADDRESS`.
    pub fn label(&self) -> String {
        self.pci_address
            .as_ref()
            .map_or(self.name.clone(), |address| format!("{} at {address}", self.name))
    }

    /// Adds a run of the card of `view` to `all` a record's entries. The entry of a card whose
    /// place this one has taken goes.
    pub fn add(all: &mut Vec<Self>, view: &View, serial: Option<String>, run: BurnInRun) {
        let info = &view.info;
        let earlier = all.iter().position(|card| card.is_of(view)).map(|index| all.remove(index));
        all.retain(|card| {
            card.pci_address.is_none()
                || card.pci_address != info.pci_address
                || view.is_partition()
        });
        let (passed, failed) = earlier.map_or((None, None), |card| (card.passed, card.failed));
        let longer_failure = failed.filter(|failed| failed.duration_s > run.duration_s);
        let (passed, failed) = match run.problem {
            None => (Some(run), longer_failure),
            Some(_) => (passed, longer_failure.or(Some(run))),
        };
        let (name, uuid, pci_address) =
            (info.name.clone(), info.uuid.clone(), info.pci_address.clone());
        all.push(Self { name, uuid, pci_address, serial, passed, failed });
    }
}
