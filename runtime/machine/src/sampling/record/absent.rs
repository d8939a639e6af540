//! The cards that a record knows and a machine no longer shows.

use super::device::{DeviceIdentity, DeviceRecord, Presence};
use super::host::Record;
use crate::api::stable_name;
use crate::inventory::{Card, Identity, Machine, Standing, Whereabouts};
use crate::settings::{SettingError, Settings};
use crate::topology::pci::PciAddress;

/// How much of the host this process can see, which decides what a missing device means where the
/// PCI bus does not tell.
#[derive(Clone, Copy, PartialEq)]
pub enum Visibility {
    AllDevices,
    /// A scheduler, a variable or a broken driver may be hiding devices.
    PerhapsNotAll,
}

impl Visibility {
    pub fn of(machine: &Machine, settings: &Settings) -> Self {
        let may_be_hidden = settings.environment.may_hide_devices()
            || machine.has_broken_driver()
            || machine.is_partly_withheld();
        if may_be_hidden { Self::PerhapsNotAll } else { Self::AllDevices }
    }
}

impl DeviceRecord {
    /// Where its card is now.
    pub fn whereabouts(&self, machine: &Machine) -> Whereabouts {
        match &self.pci_address {
            Some(address) => machine.whereabouts(address, self.api),
            None => Whereabouts::Unknown,
        }
    }

    /// Whether its card should be in sight, and is not.
    pub(super) fn is_missing(&self, machine: &Machine, visibility: Visibility) -> bool {
        if self.is_reached_by(machine) {
            return false;
        }
        match self.whereabouts(machine) {
            Whereabouts::OffTheBus => true,
            Whereabouts::Reached | Whereabouts::Unreached(Standing::Withheld) => false,
            Whereabouts::Unreached(_) => !machine.has_broken_driver(),
            Whereabouts::Unknown => visibility == Visibility::AllDevices,
        }
    }

    /// Whether `machine` shows this card, under any version of its driver. A card with a UUID may
    /// have moved to another slot.
    fn is_shown_by(&self, machine: &Machine) -> bool {
        let recorded = self.identity();
        machine.views_through(self.api).any(|view| {
            let shown = DeviceIdentity::of(view, machine);
            recorded.is_same_card(&shown)
        })
    }

    /// Whether `machine` shows this card through any API. If that is not this entry's, the
    /// inventory says why, where it matters.
    fn is_reached_by(&self, machine: &Machine) -> bool {
        let identity = Identity { uuid: self.uuid.clone(), pci_address: self.pci_address.clone() };
        let is_through_another_api =
            |card: &Card| card.view(self.api).is_none() && card.identity.matches(&identity);
        self.is_shown_by(machine) || machine.cards.iter().any(is_through_another_api)
    }

    /// What `--forget` takes for it.
    pub fn handle(&self) -> String {
        let address = self.pci_address.as_ref().map(ToString::to_string);
        address.or(self.uuid.clone()).unwrap_or(self.name.clone())
    }

    /// `NAME at ADDRESS`.
    pub fn label(&self) -> String {
        match &self.pci_address {
            Some(address) => format!("{} at {address}", self.model()),
            None => self.model(),
        }
    }

    fn is_called(&self, word: &str) -> bool {
        let word = word.to_lowercase();
        let is_at =
            |address: &PciAddress| address.to_string() == word || address.in_domain() == word;
        self.pci_address.as_ref().is_some_and(is_at)
            || self.uuid == Some(word.trim_start_matches("gpu-").replace('-', ""))
            || self.name.to_lowercase() == word
    }
}

impl Record {
    /// The entries of the GPUs and accelerators that should be in sight on `machine`, and are not.
    pub fn missing_cards(&self, machine: &Machine, settings: &Settings) -> Vec<&DeviceRecord> {
        let visibility = Visibility::of(machine, settings);
        let is_missing = |device: &&DeviceRecord| {
            // Where nothing else tells, a card that was gone stays so until it has been seen again.
            let stays_gone = device.presence == Presence::Gone
                && device.whereabouts(machine) == Whereabouts::Unknown
                && !device.is_shown_by(machine);
            device.kind.is_card()
                && machine.apis.contains(&device.api)
                && !self.has_moved(device, machine)
                && (stays_gone || device.is_missing(machine, visibility))
        };
        self.devices.iter().filter(is_missing).collect()
    }

    /// Whether a card with no UUID has only got another address, as after an update of the
    /// firmware. It has if the machine shows as many cards of its model as the record has.
    fn has_moved(&self, card: &DeviceRecord, machine: &Machine) -> bool {
        let name = stable_name(&card.name);
        let recorded = self
            .devices
            .iter()
            .filter(|other| other.api == card.api && stable_name(&other.name) == name);
        let shown =
            machine.views_through(card.api).filter(|view| stable_name(&view.info.name) == name);
        card.uuid.is_none()
            && machine.apis.contains(&card.api)
            && card.whereabouts(machine) == Whereabouts::OffTheBus
            && recorded.count() == shown.count()
    }

    /// Removes the entries of the cards that have moved, which will be measured in their new
    /// places.
    pub(crate) fn remove_moved(&mut self, machine: &Machine) {
        let moved = self.devices.iter().filter(|card| self.has_moved(card, machine));
        for identity in moved.map(DeviceRecord::identity).collect::<Vec<_>>() {
            self.remove_entry(&identity);
        }
    }

    /// Removes the cards that `words` name by address, UUID or name, and returns their labels. Only
    /// a card that is out of sight can be forgotten.
    pub(crate) fn forget(
        &mut self,
        words: &[String],
        machine: &Machine,
    ) -> Result<Vec<String>, SettingError> {
        let absent: Vec<_> =
            self.devices.iter().filter(|device| !device.is_shown_by(machine)).cloned().collect();
        if let Some(word) =
            words.iter().find(|word| !absent.iter().any(|card| card.is_called(word)))
        {
            let labels: Vec<_> = absent.iter().map(DeviceRecord::label).collect();
            let known = if labels.is_empty() { "none".into() } else { labels.join(", ") };
            let problem = format!("no missing card is called {word:?}. Missing here: {known}");
            return Err(SettingError::new("--forget", problem));
        }
        let mut labels = Vec::new();
        for card in absent.iter().filter(|card| words.iter().any(|word| card.is_called(word))) {
            self.remove_entry(&card.identity());
            if !labels.contains(&card.label()) {
                labels.push(card.label());
            }
        }
        Ok(labels)
    }
}
