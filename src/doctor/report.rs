//! What `doctor` reports.

use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::finding::{Finding, Severity};
use starpu_machine::topology::pci::Pcie;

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
    pub working: bool,
    pub pinned_up_mb_s: Option<f64>,
    pub pinned_down_mb_s: Option<f64>,
    /// The narrowest link on the way, under load.
    pub pcie: Option<Pcie>,
}
