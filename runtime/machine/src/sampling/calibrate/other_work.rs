//! Tells whether other programs used a card while it was measured.

use crate::health::{CardHealth, Monitor, Snapshot};
use crate::inventory::{Machine, View};
use crate::settings::Settings;
use crate::topology::Sysroot;
use crate::topology::pci::{self, PciAddress};

/// What the system said of the cards before any was opened.
pub(super) struct Watch {
    monitor: Monitor,
    before: Snapshot,
    /// Whether each card was busy, for those whose kernel driver tells.
    by_sysfs: Vec<(PciAddress, bool)>,
}

impl Watch {
    pub fn start(settings: &Settings) -> Self {
        let root = Sysroot::new(settings);
        let read = |gpu: &pci::Gpu| Some((gpu.address.clone(), gpu.is_busy(&root)?));
        let by_sysfs = pci::gpus(&root).iter().filter_map(read).collect();
        let mut monitor = Monitor::new(settings);
        Self { before: monitor.read(), monitor, by_sysfs }
    }

    /// Whether the system has said that nobody uses this view's card.
    pub fn saw_idle(&self, view: &View, machine: &Machine) -> bool {
        match self.before.card_of(&view.info) {
            Some(card) => card.process_ids.value().is_some_and(Vec::is_empty) && !card.is_working(),
            None => self.is_busy_by_sysfs(view, machine) == Some(false),
        }
    }

    /// Reads NVML again, unless it gave no answer the first time.
    pub fn read_again(&mut self) -> Snapshot {
        if self.before.cards.is_empty() { Snapshot::default() } else { self.monitor.read() }
    }

    /// `after` was read while this program's helpers had the card open, at most one for each view.
    /// A process that was there only before them may be one that was just ending.
    pub fn saw_work(&self, view: &View, machine: &Machine, after: &Snapshot) -> bool {
        let Some(before) = self.before.card_of(&view.info) else {
            return self.is_busy_by_sysfs(view, machine) == Some(true);
        };
        // The other partitions of a card have processes of their own.
        if view.is_partition() {
            return false;
        }
        let ids_of = |card: &CardHealth| card.process_ids.value().cloned().unwrap_or_default();
        let (earlier, later) =
            (ids_of(before), after.card_of(&view.info).map_or(Vec::new(), ids_of));
        before.is_working()
            || earlier.iter().any(|id| later.contains(id))
            || later.len() > machine.card(view.card).views().len()
    }

    fn is_busy_by_sysfs(&self, view: &View, machine: &Machine) -> Option<bool> {
        let address = machine.bus_address(view)?;
        self.by_sysfs.iter().find(|(own, _)| own == address).map(|&(_, is_busy)| is_busy)
    }
}
