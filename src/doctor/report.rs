//! What `doctor` reports.

use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::finding::{Finding, Severity};
use starpu_machine::topology::pci::{PciAddress, Pcie};

use super::device::{Condition, Trial};
use super::link::LinkFigures;

#[derive(Serialize, JsonSchema)]
pub struct Diagnosis {
    pub findings: Vec<Finding>,
    /// The devices that were tried.
    pub devices: Vec<TriedDevice>,
}

impl Diagnosis {
    /// The number of findings that have this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}

/// A device that was tried. It has figures only if its link was measured.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Tried")]
pub struct TriedDevice {
    pub index: usize,
    pub name: String,
    pub pci_address: Option<PciAddress>,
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
    pub(super) fn new(trial: &Trial, figures: Option<LinkFigures>) -> Self {
        let figures = figures.as_ref();
        Self {
            index: trial.view.card.index(),
            name: trial.view.info.name.clone(),
            pci_address: trial.view.info.pci_address.clone(),
            working: trial.condition == Condition::Works,
            in_use: matches!(trial.condition, Condition::InUse(_))
                || figures.is_some_and(|link| link.is_disturbed),
            pinned_up_mb_s: figures.map(|figures| figures.up_mb_s),
            pinned_down_mb_s: figures.map(|figures| figures.down_mb_s),
            pcie: figures.and_then(|figures| figures.pcie),
        }
    }

    /// Adds what a further API found of the same card. The first figures stay.
    pub(super) fn merge(&mut self, other: Self) {
        let is_broken = |device: &Self| !device.working && !device.in_use;
        self.in_use = (self.in_use || other.in_use) && !is_broken(self) && !is_broken(&other);
        self.working &= other.working;
        self.pinned_up_mb_s = self.pinned_up_mb_s.or(other.pinned_up_mb_s);
        self.pinned_down_mb_s = self.pinned_down_mb_s.or(other.pinned_down_mb_s);
        self.pcie = self.pcie.or(other.pcie);
    }
}
