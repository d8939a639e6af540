//! What `doctor` reports.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::finding::{Finding, Obstacle, Severity};
use starpu_machine::inventory::View;
use starpu_machine::topology::pci::{PciAddress, Pcie};

use super::device::{Condition, Trial};

#[derive(Serialize, JsonSchema)]
pub struct Diagnosis {
    pub findings: Vec<Finding>,
    /// How many of the findings have the outcome `unchecked`.
    pub unchecked: usize,
    /// The devices that were examined.
    pub devices: Vec<TriedDevice>,
}

impl Diagnosis {
    pub(super) fn new(findings: Vec<Finding>, devices: Vec<TriedDevice>) -> Self {
        let unchecked = findings.iter().filter(|finding| finding.reason.is_some()).count();
        Self { findings, unchecked, devices }
    }

    pub fn unchecked_by_reason(&self) -> BTreeMap<Obstacle, usize> {
        let mut counts = BTreeMap::new();
        for reason in self.findings.iter().filter_map(|finding| finding.reason) {
            *counts.entry(reason).or_default() += 1;
        }
        counts
    }

    /// The number of findings that have this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}

/// A device that was examined. It has figures only if its link was measured.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Tried")]
pub struct TriedDevice {
    pub index: usize,
    pub name: String,
    pub pci_address: Option<PciAddress>,
    /// Whether work was sent to it. With `--passive` or past the deadline, `working` says nothing.
    pub tried: bool,
    /// Whether it works through every API that it was tried with.
    pub working: bool,
    /// Whether another program had it, so that it or its speed could not be checked.
    pub in_use: bool,
    pub pinned_up_mb_s: Option<f64>,
    pub pinned_down_mb_s: Option<f64>,
    /// The narrowest link on the way, under load.
    pub pcie: Option<Pcie>,
}

impl TriedDevice {
    /// One entry for each card, none of which was tried.
    pub fn listed(views: &[&View]) -> Vec<Self> {
        let mut devices: Vec<_> = views.iter().map(|view| Self::untried(view)).collect();
        devices.dedup_by_key(|device| device.index);
        devices
    }

    /// One entry for each card. `trials` are in the order of the cards.
    pub(super) fn of_trials(trials: &[Trial]) -> Vec<Self> {
        let cards = trials.chunk_by(|first, second| first.view.card == second.view.card);
        cards.filter_map(|trials| trials.iter().map(Self::of_trial).reduce(Self::merged)).collect()
    }

    fn untried(view: &View) -> Self {
        Self {
            index: view.card.index(),
            name: view.info.name.clone(),
            pci_address: view.info.pci_address.clone(),
            tried: false,
            working: false,
            in_use: false,
            pinned_up_mb_s: None,
            pinned_down_mb_s: None,
            pcie: None,
        }
    }

    fn of_trial(Trial { view, condition, link, .. }: &Trial) -> Self {
        Self {
            tried: *condition != Condition::OutOfTime,
            working: *condition == Condition::Works,
            in_use: matches!(condition, Condition::InUse(_))
                || link.is_some_and(|link| link.is_disturbed),
            pinned_up_mb_s: link.map(|link| link.up_mb_s),
            pinned_down_mb_s: link.map(|link| link.down_mb_s),
            pcie: link.and_then(|link| link.pcie),
            ..Self::untried(view)
        }
    }

    pub fn is_broken(&self) -> bool {
        self.tried && !self.working && !self.in_use
    }

    /// Adds what a further API found of the same card. The first figures stay.
    fn merged(mut self, other: Self) -> Self {
        let is_broken = self.is_broken() || other.is_broken();
        self.in_use = (self.in_use || other.in_use) && !is_broken;
        self.tried = is_broken || (self.tried && other.tried);
        self.working &= other.working;
        self.pinned_up_mb_s = self.pinned_up_mb_s.or(other.pinned_up_mb_s);
        self.pinned_down_mb_s = self.pinned_down_mb_s.or(other.pinned_down_mb_s);
        self.pcie = self.pcie.or(other.pcie);
        self
    }
}
