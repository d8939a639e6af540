//! Writes a record and the set that follows from it, as far as the existing files may be replaced.

use std::io::{self, ErrorKind};

use super::existing::{Backup, SavePolicy};
use super::protection::{SetProtection, Situation};
use super::report::StoreOutcome;
use super::request::Request;
use crate::inventory::Machine;
use crate::sampling::record::Record;
use crate::sampling::starpu_files::{check_set, derive_set, load_counts};
use crate::sampling::store::{HostLock, Location, NewFile, back_up, extension, replace_files};
use crate::settings::Settings;

/// A record that is ready to be stored.
pub(super) struct Save<'a> {
    pub record: &'a Record,
    pub machine: &'a Machine,
    pub location: &'a Location,
    pub settings: &'a Settings,
    pub request: &'a Request,
    pub policy: &'a SavePolicy,
}

/// Writes a record, and leaves StarPU's files as they are.
pub(super) fn save_record_only(
    record: &Record,
    location: &Location,
    lock: &HostLock,
) -> io::Result<()> {
    replace_files(
        location,
        &[NewFile { extension: extension::RECORD, text: record.to_toml() }],
        lock,
    )
}

impl Save<'_> {
    /// Writes the files and releases the lock. Whatever is not written is explained in `notes`.
    pub fn run(&self, lock: io::Result<HostLock>, notes: &mut Vec<String>) -> StoreOutcome {
        match lock.and_then(|lock| self.write(&lock, notes)) {
            Ok(outcome) => outcome,
            Err(error) => {
                notes.push(self.explain(&error));
                StoreOutcome::Failed
            }
        }
    }

    fn write(&self, lock: &HostLock, notes: &mut Vec<String>) -> io::Result<StoreOutcome> {
        if let Some(protected) = &self.policy.protected_record {
            notes.push(format!("Nothing was stored. {protected}."));
            return Ok(StoreOutcome::Failed);
        }
        if !lock.is_effective() {
            notes.push(format!(
                "{} has no file locks, so processes that calibrate at once will disturb each other.",
                self.location.folder.display()
            ));
        }
        let set_protection = self.set_protection();
        self.make_backups(set_protection, notes);
        let set = match set_protection {
            Some(reason) => {
                notes.push(format!("StarPU's files were left alone: {reason}."));
                None
            }
            None => derive_set(
                self.machine,
                &self.record.links_on(self.machine),
                &self.policy.layout,
                self.settings,
            ),
        };
        let outcome = if set.is_some() { StoreOutcome::All } else { StoreOutcome::RecordOnly };
        let mut files = vec![NewFile { extension: extension::RECORD, text: self.record.to_toml() }];
        files.extend(set.unwrap_or_default());
        replace_files(self.location, &files, lock)?;
        Ok(outcome)
    }

    /// StarPU does not take the host's lock, so it may have written a set while this process
    /// measured. The set is therefore judged once more.
    fn set_protection(&self) -> Option<SetProtection> {
        self.policy.set_protection.or_else(|| {
            let Self { machine, settings, request, location, .. } = *self;
            let layout = &self.policy.layout;
            let status = check_set(location, machine, layout);
            Situation { machine, settings, request, layout }
                .protection(load_counts(location).ok().as_ref(), &status)
        })
    }

    fn make_backups(&self, set_protection: Option<SetProtection>, notes: &mut Vec<String>) {
        for &Backup { extension, suffix } in &self.policy.backups {
            let will_be_replaced = extension == extension::RECORD || set_protection.is_none();
            if will_be_replaced && let Ok(copy) = back_up(self.location, extension, suffix) {
                notes
                    .push(format!("The {suffix} file was kept as {} and rebuilt.", copy.display()));
            }
        }
    }

    fn explain(&self, error: &io::Error) -> String {
        let remedy = match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "Free some space there",
            _ => "Mend that",
        };
        format!(
            "Nothing was stored: cannot write in {}: {error}. \
             {remedy}, or set STARPU_HOME to a writable folder.",
            self.location.folder.display()
        )
    }
}
