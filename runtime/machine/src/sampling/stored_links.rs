//! Gives the stored figures to callers that must not measure, wait for a calibration or write.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::calibrate::{ExistingFiles, Mode, Request};
use super::record::{DeviceRecord, Presence, Record, RecordError};
use super::starpu_files::{Drift, SetError, StarpuSet};
use super::store::Location;
use crate::api::Api;
use crate::bus::{Effort, Link};
use crate::inventory::{Identity, Machine, Node, Selectable};
use crate::settings::Settings;

/// The stored links that apply to a machine that has been discovered. There may be none.
pub fn stored_links(machine: &Machine, settings: &Settings) -> Vec<Link> {
    read_files(machine, settings).links(machine).links
}

/// How the figures that StarPU would load on `machine` differ from the record's, if they do.
pub fn drift(machine: &Machine, settings: &Settings) -> Option<Drift> {
    read_files(machine, settings).drift(machine)
}

fn read_files(machine: &Machine, settings: &Settings) -> ExistingFiles {
    let request = Request {
        mode: Mode::ReadOnly,
        effort: Effort::Quick,
        devices: Vec::new(),
        version: None,
        overwrite: false,
        forget: Vec::new(),
    };
    ExistingFiles::read(&Location::find(settings), machine, settings, &request)
}

/// A host's calibration as its files alone give it, with no driver loaded.
pub struct StoredLinks {
    pub links: Vec<Link>,
    /// In the order of their numbers. Their names are empty if there is no record, because StarPU's
    /// files have none.
    pub cards: Vec<Selectable>,
    /// The names of the devices that were missing when the record was last written.
    pub gone: Vec<String>,
    /// Whether these are the record's figures, while StarPU would load some that it measured
    /// itself.
    pub starpu_has_others: bool,
}

/// Why a host's files give no links.
#[derive(Debug, thiserror::Error)]
pub enum StoredLinksError {
    #[error("{}: {cause}", .path.display())]
    UnusableRecord { path: PathBuf, cause: RecordError },
    #[error("no calibration of {host} in {}: {cause}", .folder.display())]
    NoCalibration { host: String, folder: PathBuf, cause: SetError },
}

impl StoredLinks {
    /// Reads the record, or StarPU's files if there is no record.
    pub fn load(location: &Location) -> Result<Self, StoredLinksError> {
        let path = location.record_file();
        match Record::load(&path) {
            Ok(Some(record)) if !record.is_unmeasured() => Ok(Self::from_record(&record, location)),
            Ok(_) => Self::load_set(location),
            Err(cause) => Err(StoredLinksError::UnusableRecord { path, cause }),
        }
    }

    fn from_record(record: &Record, location: &Location) -> Self {
        let gone = record.devices.iter().filter(|device| device.presence == Presence::Gone);
        Self {
            links: record.links(),
            cards: cards_in(record),
            gone: Vec::from_iter(gone.map(DeviceRecord::label).collect::<BTreeSet<_>>()),
            starpu_has_others: StarpuSet::load(location)
                .is_ok_and(|set| !set.is_derived_from_record),
        }
    }

    fn load_set(location: &Location) -> Result<Self, StoredLinksError> {
        let set = StarpuSet::load(location).map_err(|cause| StoredLinksError::NoCalibration {
            host: location.host.clone(),
            folder: location.folder.clone(),
            cause,
        })?;
        let mut nodes = set.counts.nodes();
        nodes.retain(|node| node.is_device());
        nodes.sort_by_key(|&node| place_among_cards(node));
        let card = |node| Selectable { name: String::new(), nodes: vec![node] };
        Ok(Self {
            links: set.links,
            cards: nodes.into_iter().map(card).collect(),
            gone: Vec::new(),
            starpu_has_others: false,
        })
    }
}

/// The cards that OpenCL reaches are numbered first.
fn place_among_cards(node: Node) -> (bool, usize) {
    (node.api() != Some(Api::OpenCl), node.ordinal())
}

fn cards_in(record: &Record) -> Vec<Selectable> {
    let mut devices = record.present();
    devices.sort_by_key(|&(node, _)| place_among_cards(node));
    let mut cards: Vec<(Identity, Selectable)> = Vec::new();
    for (node, device) in devices {
        let identity =
            Identity { uuid: device.uuid.clone(), pci_address: device.pci_address.clone() };
        let is_it = |(known, card): &&mut (Identity, Selectable)| {
            known.matches(&identity) && card.nodes.iter().all(|own| own.api() != node.api())
        };
        match cards.iter_mut().find(is_it) {
            Some((_, card)) => card.nodes.push(node),
            None => {
                cards.push((identity, Selectable { name: device.name.clone(), nodes: vec![node] }))
            }
        }
    }
    cards.into_iter().map(|(_, card)| card).collect()
}
