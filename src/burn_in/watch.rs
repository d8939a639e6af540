//! Reads NVML again and again on a thread of its own, so that a library that hangs holds nothing
//! up.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use starpu_machine::health::{Monitor, NvmlFailure, Reading, Slowdown, Snapshot};

const INTERVAL: Duration = Duration::from_millis(400);
/// How long the last reading is waited for, which a sound library never needs.
const LAST_READING_WAIT: Duration = Duration::from_millis(1500);

pub(super) struct Watch {
    /// What NVML said before any card was opened.
    pub first: Snapshot,
    /// The latest reading, which also has the failures and the lasting slowdowns of the earlier
    /// ones.
    pub summary: Snapshot,
    latest: Snapshot,
    /// Each comes with the time at which it was begun.
    readings: Receiver<(Instant, Snapshot)>,
}

impl Watch {
    pub fn start(mut monitor: Monitor) -> Self {
        let first = monitor.read();
        let (sender, readings) = mpsc::channel();
        if !first.cards.is_empty() {
            std::thread::spawn(move || {
                while sender.send((Instant::now(), monitor.read())).is_ok() {
                    std::thread::sleep(INTERVAL);
                }
            });
        }
        Self { summary: first.clone(), latest: first.clone(), first, readings }
    }

    /// The next reading, if one has come.
    pub fn next(&mut self) -> Option<(Instant, &Snapshot)> {
        let (at, snapshot) = self.readings.try_recv().ok()?;
        self.add(snapshot);
        Some((at, &self.latest))
    }

    /// Waits for a reading that was begun after the load ended.
    pub fn finish(&mut self) {
        let ended = Instant::now();
        while let Ok((at, snapshot)) = self.readings.recv_timeout(LAST_READING_WAIT) {
            self.add(snapshot);
            if at >= ended {
                return;
            }
        }
        if !self.first.cards.is_empty() {
            self.summary
                .failure
                .get_or_insert(NvmlFailure::Fault(starpu_machine::helper::Fault::OutOfTime));
        }
    }

    fn add(&mut self, snapshot: Snapshot) {
        let mut summary = snapshot.clone();
        let slowdowns_in = |earlier: &Snapshot, address: &_| -> Vec<Slowdown> {
            let card = earlier.cards.iter().find(|card| card.pci_address == *address);
            card.and_then(|card| card.slowdowns.value().cloned()).unwrap_or_default()
        };
        for card in &mut summary.cards {
            let Reading::Value(now) = &mut card.slowdowns else { continue };
            // A card may show a slowdown for a moment while it changes its clocks.
            let before = slowdowns_in(&self.latest, &card.pci_address);
            let known = slowdowns_in(&self.summary, &card.pci_address);
            now.retain(|slowdown| before.contains(slowdown) && !known.contains(slowdown));
            now.extend(known);
        }
        // A card that NVML has once lost stays lost.
        for earlier in &self.summary.cards {
            if earlier.errors().any(|error| error.is_the_cards_fault()) {
                summary.cards.retain(|card| card.pci_address != earlier.pci_address);
                summary.cards.push(earlier.clone());
            }
        }
        (self.summary, self.latest) = (summary, snapshot);
    }

    /// The first reading and the summary, as `doctor` judges them. It takes a slowdown for lasting
    /// if it is in both.
    pub fn into_readings(mut self) -> (Snapshot, Option<Snapshot>) {
        for card in &mut self.first.cards {
            if let Some(later) =
                card.pci_address.as_ref().and_then(|address| self.summary.card_at(address))
            {
                card.slowdowns = later.slowdowns.clone();
            }
        }
        let was_read_again = !self.first.cards.is_empty();
        (self.first, was_read_again.then_some(self.summary))
    }
}
