//! A reason for devices to be missing, with the GPUs that it accounts for.

use crate::finding::Finding;
use crate::topology::pci::Vendor;

/// The GPUs that depend on a driver, a loader or a registration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    NoGpu,
    Vendor(Vendor),
    /// It is a driver that is not known by name, so it may serve any GPU that has no other.
    Unknown,
    EveryGpu,
}

/// Something that is wrong with an API's software. The inventory adds the missing GPUs that it
/// accounts for to its finding, so that they need none of their own.
pub struct Cause {
    pub finding: Finding,
    pub reach: Reach,
    pub shown: Shown,
}

/// When a cause is worth a finding.
#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    Always,
    /// It is harmless unless a GPU is missing because of it.
    OnlyForAGpu,
    /// It is general advice, which the finding about any missing GPU gives more exactly.
    UnlessExplained,
}

impl Cause {
    pub(crate) fn new(finding: Finding, reach: Reach) -> Self {
        Self { finding, reach, shown: Shown::Always }
    }

    pub(crate) fn only_for_a_gpu(self) -> Self {
        Self { shown: Shown::OnlyForAGpu, ..self }
    }

    pub(crate) fn unless_explained(self) -> Self {
        Self { shown: Shown::UnlessExplained, ..self }
    }
}
