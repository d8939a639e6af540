//! NVML in a helper of its own, which can be asked again and again.

use std::time::Duration;

use super::card::{CardHealth, LinkEnd};
use super::nvml::{Answer, ReadHealth, StartError};
use super::reading::QueryError;
use crate::api::DeviceInfo;
use crate::helper::{Fault, Helper};
use crate::settings::Settings;
use crate::topology::map::{FarEnd, GpuLink};
use crate::topology::pci::{self, PciAddress, Vendor};
use crate::topology::{LibraryFolders, Sysroot};

const LIBRARY_NAME: &str = "libnvidia-ml.so.1";

pub struct Monitor {
    /// There is no job if the library is not installed.
    job: Option<ReadHealth>,
    helper: Helper,
    start_timeout: Duration,
    timeout: Duration,
    root: Sysroot,
}

/// What NVML said at one moment.
#[derive(Clone, Default)]
pub struct Snapshot {
    /// The driver's full release, such as `570.124.06`.
    pub release: Option<String>,
    pub cards: Vec<CardHealth>,
    /// The cards that it counts and could not read, each with its address where that can be told.
    /// Those with no error never answered.
    pub unread: Vec<(Option<PciAddress>, Option<QueryError>)>,
    /// Why there are no cards, or not all of them.
    pub failure: Option<NvmlFailure>,
}

/// Its text is the rest of a sentence about NVML.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum NvmlFailure {
    #[error("is not installed")]
    NotInstalled,
    #[error("is of another release than the kernel module")]
    Mismatch,
    /// This is usual on a node with no GPU.
    #[error("did not start: {0}")]
    NotStarted(QueryError),
    #[error(transparent)]
    Fault(Fault),
}

impl Monitor {
    pub fn new(settings: &Settings) -> Self {
        let library = LibraryFolders::new(settings).find(LIBRARY_NAME.as_ref());
        let job = library.map(|library| ReadHealth { library: library.into() });
        Self {
            job,
            helper: Helper::child(Vec::new()),
            start_timeout: settings.start_timeout(),
            timeout: settings.timeout(),
            root: Sysroot::new(settings),
        }
    }

    pub fn read(&mut self) -> Snapshot {
        let mut snapshot = Snapshot::default();
        let Some(job) = &self.job else {
            return Snapshot { failure: Some(NvmlFailure::NotInstalled), ..snapshot };
        };
        let mut answers = Vec::new();
        let result = self.helper.call_watching(job, self.start_timeout, |answer| {
            match answer {
                Answer::Started { cards, release } => {
                    answers.resize(cards as usize, None);
                    snapshot.release = release;
                }
                Answer::Card(index, card) => answers[index as usize] = Some(*card),
            }
            self.timeout
        });
        snapshot.failure = match result {
            Ok(Ok(())) => None,
            Ok(Err(StartError::Mismatch)) => Some(NvmlFailure::Mismatch),
            Ok(Err(StartError::Other(error))) => Some(NvmlFailure::NotStarted(error)),
            Err(fault) => Some(NvmlFailure::Fault(fault)),
        };
        let mut addresses = self.addresses_in_order(answers.len()).into_iter();
        for answer in answers {
            match (answer, addresses.next()) {
                (Some(Ok(card)), address) => {
                    let pci_address = card.pci_address.clone().or(address);
                    snapshot.cards.push(CardHealth { pci_address, ..card });
                }
                (answer, address) => snapshot.unread.push((address, answer.and_then(Result::err))),
            }
        }
        snapshot
    }

    /// NVML numbers the cards by their addresses. So the bus tells which one has not answered, as
    /// long as both have the same `count`.
    fn addresses_in_order(&self, count: usize) -> Vec<PciAddress> {
        let mut gpus = pci::gpus(&self.root);
        gpus.retain(|gpu| gpu.kernel_driver.as_deref() == Some("nvidia"));
        let addresses = gpus.iter().map(|gpu| gpu.address.clone());
        if gpus.len() == count { addresses.collect() } else { Vec::new() }
    }
}

impl Snapshot {
    /// The card that a driver's device is, or is a partition of.
    pub fn card_of(&self, device: &DeviceInfo) -> Option<&CardHealth> {
        let has_its_uuid = |card: &&CardHealth| card.uuid.is_some() && card.uuid == device.uuid;
        self.cards.iter().find(has_its_uuid).or_else(|| self.card_at(device.pci_address.as_ref()?))
    }

    pub fn card_at(&self, address: &PciAddress) -> Option<&CardHealth> {
        self.cards.iter().find(|card| card.pci_address.as_ref() == Some(address))
    }
}

/// The NVLinks of this machine. The library is slow to start, so it is asked only where there are
/// two GPUs to join.
pub fn nvlinks(settings: &Settings) -> Result<Vec<GpuLink>, NvmlFailure> {
    let gpus = pci::gpus(&Sysroot::new(settings));
    let has_pair = gpus.iter().filter(|gpu| gpu.vendor == Vendor::Nvidia).count() > 1;
    if !has_pair || settings.hwloc_input.is_some() {
        return Ok(Vec::new());
    }
    let snapshot = Monitor::new(settings).read();
    let mut links = Vec::new();
    for card in &snapshot.cards {
        let Some(from) = &card.pci_address else { continue };
        for link in card.nvlinks.value().into_iter().flatten().filter(|link| link.is_up) {
            let to = match &link.end {
                LinkEnd::Gpu(address) => FarEnd::NvLinks(address.clone(), 1),
                LinkEnd::Switch => FarEnd::NvSwitch(1),
                LinkEnd::Other => continue,
            };
            links.push(GpuLink { from: from.clone(), to });
        }
    }
    snapshot.failure.map_or(Ok(links), Err)
}
