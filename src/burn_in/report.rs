//! What `burn-in` reports.

use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::api::Api;
use starpu_machine::burn_in::{Kind, MemoryResults, Peak, Stage, WrongResult};
use starpu_machine::finding::Finding;
use starpu_machine::health::Sensors;
use starpu_machine::topology::pci::PciAddress;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "BurnIn")]
pub struct Report {
    pub host: String,
    /// The release of this program.
    pub version: &'static str,
    /// In seconds since 1970.
    pub ended_at: u64,
    /// How long it was meant to take, and how long it took.
    pub duration_s: f64,
    pub elapsed_s: f64,
    /// It is the worst of the devices', or `fail` if a finding is an error.
    pub verdict: Verdict,
    pub devices: Vec<DeviceReport>,
    pub findings: Vec<Finding>,
    /// How many of the findings have the outcome `unchecked`.
    pub unchecked: usize,
    /// Why the outcome is not in the host's record, if it is not.
    pub not_stored: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "BurnInVerdict")]
pub enum Verdict {
    Pass,
    /// The load was ended early or could have no memory, and found nothing.
    Incomplete,
    NotTested,
    Fail,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "LoadedDevice")]
pub struct DeviceReport {
    pub index: usize,
    pub name: String,
    #[schemars(with = "String")]
    pub api: Api,
    pub pci_address: Option<PciAddress>,
    pub uuid: Option<String>,
    pub serial: Option<String>,
    pub vbios: Option<String>,
    pub driver_version: String,
    pub verdict: Verdict,
    /// The last stage that it reached.
    pub stage: Stage,
    pub peaks: Vec<Peak>,
    pub memory: MemoryResults,
    pub wrong_results: Vec<WrongResult>,
    pub soak: Soak,
    pub readings: Vec<Moment>,
}

#[derive(Serialize, JsonSchema)]
pub struct Soak {
    pub seconds: f64,
    /// The median of the second half.
    pub power_w: Option<u32>,
    pub power_limit_w: Option<u32>,
    /// The highest of the whole run.
    pub temperature_c: Option<u32>,
    /// Its pace over time, as pairs of seconds since the start and a rate. A rate of 1 is the work
    /// of running each kind by turns at the peak that is usual for its model on this node.
    pub pace: Vec<(f64, f64)>,
}

/// What the sensors showed at one time.
#[derive(Clone, Copy, Serialize, JsonSchema)]
pub struct Moment {
    /// In seconds since the start.
    pub at_s: f64,
    #[serde(flatten)]
    pub sensors: Sensors,
}

impl Verdict {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Incomplete => "incomplete",
            Self::NotTested => "not tested",
            Self::Fail => "FAIL",
        }
    }
}

impl DeviceReport {
    pub fn peak(&self, kind: Kind) -> Option<&Peak> {
        self.peaks.iter().find(|peak| peak.kind == kind)
    }
}
