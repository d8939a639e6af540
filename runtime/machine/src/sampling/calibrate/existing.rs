//! Judges the files that a host already has: what they can be used for, and which may be replaced.

use std::path::PathBuf;

use super::protection::{SetProtection, Situation};
use super::request::Request;
use super::work;
use crate::bus::{Effort, Link};
use crate::inventory::{Machine, Node};
use crate::sampling::record::{Record, RecordError};
use crate::sampling::starpu_files::{
    Drift, Layout, Preferences, SetStatus, StarpuSet, check_set, derive_figures, load_counts,
};
use crate::sampling::store::{Location, extension};
use crate::settings::Settings;

/// A host's stored files, judged against its machine.
pub struct ExistingFiles {
    /// The record, if it is for this hardware.
    pub(super) record: Option<Record>,
    /// The set, if it is valid for this machine.
    set: Option<StarpuSet>,
    /// Whether the set is valid, and has exactly the figures that the record gives.
    set_matches_record: bool,
    /// Why files cannot be used, as notes for the user.
    pub(super) problems: Vec<String>,
    pub(super) policy: SavePolicy,
}

/// How new files are to be written, given those that are there.
pub(super) struct SavePolicy {
    pub layout: Layout,
    /// The files to copy before they are replaced.
    pub backups: Vec<Backup>,
    pub protected_record: Option<ProtectedRecord>,
    pub set_protection: Option<SetProtection>,
}

pub(super) struct Backup {
    pub extension: &'static str,
    /// This word is added to the copy's name, and describes the file in the note about it.
    pub suffix: &'static str,
}

/// A record that must not be replaced, because it may be sound although it cannot be used here.
#[derive(Debug, thiserror::Error)]
#[error("{} is left alone: {cause}", .path.display())]
pub(super) struct ProtectedRecord {
    path: PathBuf,
    cause: RecordError,
}

/// The links that stored files give for a machine.
#[derive(Default)]
pub struct DatedLinks {
    pub links: Vec<Link>,
    /// The date of the oldest figure, in seconds since 1970.
    pub measured_at: Option<u64>,
}

impl ExistingFiles {
    pub fn read(
        location: &Location,
        machine: &Machine,
        settings: &Settings,
        request: &Request,
    ) -> Self {
        let layout = Layout::choose(location, machine, settings, request.version);
        let status = check_set(location, machine, &layout);
        let situation = Situation { machine, settings, request, layout: &layout };
        let set_protection = situation.protection(load_counts(location).ok().as_ref(), &status);
        let policy =
            SavePolicy { layout, backups: Vec::new(), protected_record: None, set_protection };
        let mut files = Self {
            record: None,
            set: None,
            set_matches_record: false,
            problems: Vec::new(),
            policy,
        };
        files.read_record(location, machine);
        files.note_set(status);
        if let Some(record) = files.record.as_ref().filter(|_| files.set.is_some())
            && let Some(derived) =
                derive_figures(machine, &record.links_on(machine), &files.policy.layout)
        {
            files.set_matches_record = derived.iter().all(|file| file.is_stored(location));
        }
        files
    }

    fn read_record(&mut self, location: &Location, machine: &Machine) {
        let path = location.record_file();
        match Record::load(&path) {
            // It only tells of a failure, and will be written again by any attempt.
            Ok(Some(record)) if record.is_unmeasured() => {}
            Ok(Some(record)) if !record.is_for(&machine.topology.hardware) => {
                self.problems.push("The stored calibration is for other hardware.".into());
                self.policy.backups.push(Backup { extension: extension::RECORD, suffix: "old" });
            }
            Ok(record) => self.record = record,
            Err(error @ RecordError::Damaged(_)) => {
                self.problems.push(format!("{} cannot be used: {error}.", path.display()));
                self.policy
                    .backups
                    .push(Backup { extension: extension::RECORD, suffix: "damaged" });
            }
            Err(cause) => self.policy.protected_record = Some(ProtectedRecord { path, cause }),
        }
    }

    fn note_set(&mut self, status: SetStatus) {
        match status {
            SetStatus::Valid(set) => self.set = Some(set),
            // A set for other devices is normal after a change of flags, and needs no note.
            SetStatus::Missing | SetStatus::Mismatched(..) => {}
            SetStatus::Flawed(flaw) => {
                self.problems.push(format!("StarPU's set cannot be used: {flaw}."));
            }
            SetStatus::Damaged(damage) => {
                self.problems.push(format!("StarPU's set cannot be used: {damage}."));
                self.policy.backups.push(Backup { extension: damage.extension, suffix: "damaged" });
            }
        }
    }

    /// The valid set, if it is a source of figures in its own right: StarPU wrote it, or the record
    /// that it was derived from cannot be read here.
    fn independent_set(&self) -> Option<&StarpuSet> {
        let is_record_closed = self.policy.protected_record.is_some();
        self.set.as_ref().filter(|set| !set.is_derived_from_record || is_record_closed)
    }

    /// Whether there is nothing to measure and nothing to write.
    pub(super) fn are_up_to_date(&self, machine: &Machine, least_effort: Effort) -> bool {
        let Some(record) = &self.record else {
            return self.independent_set().is_some() && self.problems.is_empty();
        };
        let set_can_stay = self.set_matches_record
            || self.independent_set().is_some()
            || self.policy.set_protection.is_some();
        set_can_stay && work::is_complete(record, machine, least_effort)
    }

    /// The record's links, unless it lacks some and an independent set has them all.
    pub fn links(&self, machine: &Machine) -> DatedLinks {
        let is_complete = |record| work::is_complete(record, machine, Effort::Quick);
        if let Some(set) = self.independent_set()
            && !self.record.as_ref().is_some_and(is_complete)
        {
            let is_asked_for =
                |node: Node| node.api().is_none_or(|api| machine.apis.contains(&api));
            let links =
                set.links.iter().filter(|link| is_asked_for(link.from) && is_asked_for(link.to));
            return DatedLinks {
                links: links.cloned().collect(),
                measured_at: Some(set.written_at),
            };
        }
        match &self.record {
            Some(record) => DatedLinks {
                links: record.links_on(machine),
                measured_at: Some(record.oldest_date_on(machine)),
            },
            None => DatedLinks::default(),
        }
    }

    /// How the valid set differs from a record that has all its figures.
    pub fn drift(&self, machine: &Machine) -> Option<Drift> {
        let set = self.set.as_ref().filter(|_| !self.set_matches_record)?;
        Drift::find(set, &self.record.as_ref()?.links_on(machine), machine, &self.policy.layout)
    }

    /// The order of each device's NUMA nodes that StarPU would load, if it would load the set.
    pub(super) fn stored_preferences(&self) -> Preferences {
        self.set.as_ref().map(|set| set.preferences.clone()).unwrap_or_default()
    }

    /// Makes a record that has just been brought up to date the only source of figures.
    pub(super) fn supersede_with(&mut self, record: Record) {
        self.record = Some(record);
        self.set = None;
    }
}
