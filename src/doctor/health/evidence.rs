//! All that NVML, the kernel's log and sysfs say, and the cards that it is to be judged for.

use std::io;
use std::time::Duration;

use starpu_machine::api::Api;
use starpu_machine::finding::CardName;
use starpu_machine::health::{self, CardHealth, Entry, Event, KernelLog, Port, Snapshot};
use starpu_machine::inventory::{Machine, View};
use starpu_machine::sampling::Record;
use starpu_machine::settings::Settings;
use starpu_machine::topology::Sysroot;
use starpu_machine::topology::pci::{self, PciAddress, Vendor};

use super::subject::Subject;

/// From this release on, a process sees every MIG partition.
const RELEASE_THAT_SHOWS_ALL_PARTITIONS: u32 = 570;

pub struct Evidence<'a> {
    pub(super) machine: &'a Machine,
    pub(super) record: Option<&'a Record>,
    pub(super) root: Sysroot,
    /// What NVML said before the cards were tried.
    pub(super) first: &'a Snapshot,
    /// What it said afterwards, if they were tried and it was asked.
    pub(super) second: Option<&'a Snapshot>,
    pub(super) log: io::Result<KernelLog>,
    pub(super) uptime: Option<Duration>,
    pub(super) has_nvswitch: bool,
    pub(super) ports: Vec<Port>,
    pub(super) subjects: Vec<Subject<'a>>,
}

impl<'a> Evidence<'a> {
    /// The subjects are the cards of the `views` and, if those are `all` that there are, the cards
    /// that are missing through a fault. The cards of other jobs are not this one's concern.
    pub fn gather(
        machine: &'a Machine,
        views: &[&View],
        all: bool,
        first: &'a Snapshot,
        second: Option<&'a Snapshot>,
        record: Option<&'a Record>,
        settings: &Settings,
    ) -> Self {
        let root = Sysroot::new(settings);
        let mut evidence = Self {
            machine,
            record,
            first,
            second,
            log: KernelLog::read(&root),
            uptime: health::uptime(&root),
            has_nvswitch: pci::has_nvswitch(&root),
            ports: health::ports(&root),
            subjects: Vec::new(),
            root,
        };
        for view in views.iter().filter(|view| view.info.kind.is_card()) {
            evidence.add_shown(view);
        }
        if all {
            for address in
                machine.cards_out_of_reach().into_iter().chain(evidence.cards_off_the_bus())
            {
                evidence.add_missing(address);
            }
        }
        evidence
    }

    fn add_shown(&mut self, view: &View) {
        let first = self.first.card_of(&view.info);
        let is_known = |subject: &Subject| {
            subject.name.index == Some(view.card.index())
                || subject.first.zip(first).is_some_and(|(known, own)| std::ptr::eq(known, own))
        };
        if !self.subjects.iter().any(is_known) {
            let vendor = self
                .machine
                .gpu_of(view)
                .map_or(Vendor::from_id(view.info.vendor_id), |gpu| gpu.vendor);
            let now = self.second.and_then(|second| second.card_of(&view.info)).or(first);
            self.subjects.push(Subject {
                label: view.card_label(),
                name: view.card_name(),
                vendor,
                first,
                now,
            });
        }
    }

    fn add_missing(&mut self, address: PciAddress) {
        let first = self.first.card_at(&address);
        let now = self.second.and_then(|second| second.card_at(&address)).or(first);
        let on_bus = self.machine.pci_gpus.iter().find(|gpu| gpu.address == address);
        let name = first
            .map_or(on_bus.map_or("NVIDIA GPU", |gpu| gpu.noun()), |card| &card.name)
            .to_owned();
        let label = format!("The {name} at {address}");
        let name = CardName { index: None, name, pci_address: Some(address) };
        if self.subjects.iter().all(|subject| !subject.name.is_same_card(&name)) {
            let vendor = on_bus.map_or(Vendor::Nvidia, |gpu| gpu.vendor);
            self.subjects.push(Subject { label, name, vendor, first, now });
        }
    }

    /// The cards that have logged an Xid, and that the bus no longer has.
    fn cards_off_the_bus(&self) -> Vec<PciAddress> {
        let xids = self.entries().filter(|entry| matches!(entry.event, Event::Xid(_)));
        let is_gone = |address: &PciAddress| {
            pci::is_visible(&self.root) && !address.folder(&self.root).exists()
        };
        xids.filter_map(|entry| entry.address.clone()).filter(is_gone).collect()
    }

    /// The log's entries, of which an unreadable log has none.
    pub(super) fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.log.iter().flat_map(|log| &log.entries)
    }

    pub(super) fn has_nvidia_card(&self) -> bool {
        self.subjects.iter().any(|subject| subject.vendor == Vendor::Nvidia)
    }

    /// How long NVIDIA's driver has been loaded, or else the machine has been up.
    pub(super) fn driver_age(&self) -> Option<Duration> {
        let loaded_at = self.log.as_ref().ok().and_then(|log| log.loaded_at);
        Some(self.uptime?.saturating_sub(loaded_at.unwrap_or_default()))
    }

    /// The other cards of this one's model, whichever jobs have them.
    pub(super) fn siblings_of(&self, card: &CardHealth) -> Vec<&'a CardHealth> {
        let latest = self.second.filter(|second| second.failure.is_none()).unwrap_or(self.first);
        let others = latest
            .cards
            .iter()
            .filter(|other| (&other.uuid, &other.pci_address) != (&card.uuid, &card.pci_address));
        others.filter(|other| other.name == card.name).collect()
    }

    /// The cards that NVML shows, and that CUDA hides only because it shows a MIG partition.
    pub fn cards_behind_mig(&self) -> Vec<&Subject<'a>> {
        let release = self
            .first
            .release
            .as_ref()
            .and_then(|release| release.split('.').next()?.parse::<u32>().ok());
        let is_partitioned =
            |subject: &Subject| subject.first.is_some_and(CardHealth::is_partitioned);
        let shows_a_partition = self
            .subjects
            .iter()
            .any(|subject| subject.name.index.is_some() && is_partitioned(subject));
        let shows_only_one = Api::ALL.iter().all(|&api| {
            self.machine.views_through(api).filter(|view| view.info.kind.is_card()).count() <= 1
        });
        if !shows_a_partition
            || !shows_only_one
            || release >= Some(RELEASE_THAT_SHOWS_ALL_PARTITIONS)
        {
            return Vec::new();
        }
        let is_usable = |card: &CardHealth| {
            card.mig.value().is_none_or(|mig| !mig.is_on || mig.partitions.value() != Some(&0))
        };
        let is_hidden = |subject: &&Subject| {
            subject.name.index.is_none() && subject.first.is_some_and(is_usable)
        };
        self.subjects.iter().filter(is_hidden).collect()
    }
}
