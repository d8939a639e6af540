//! What it means that a GPU on the bus has no device.

use crate::api::Api;
use crate::topology::pci::PciAddress;

/// A GPU on the PCI bus that an API should reach, and does not.
#[derive(Clone, Debug)]
pub struct Unreached {
    pub address: PciAddress,
    pub api: Api,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// It is there for other processes, and this one was not granted it.
    Withheld,
    /// It seems that nobody computes on it.
    Idle,
    Faulty,
}
