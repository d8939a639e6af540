//! Stores the outcome of a burn-in in the host's record, and changes nothing else there.

use std::io;

use super::record::{CardBurnIn, Record, RecordError};
use super::store::{HostLock, Location, NewFile, back_up, extension, replace_files};
use crate::inventory::Machine;
use crate::settings::Settings;

/// `change` gets the record's entries, while this process has the host's lock.
pub fn store_burn_in(
    machine: &Machine,
    settings: &Settings,
    on_wait: impl FnOnce(),
    change: impl FnOnce(&mut Vec<CardBurnIn>),
) -> io::Result<()> {
    let location = Location::find(settings);
    let lock = HostLock::acquire(&location, on_wait)?;
    let stored = match Record::load(&location.record_file()) {
        Ok(stored) => stored,
        Err(RecordError::Damaged(_)) => {
            back_up(&location, extension::RECORD, "damaged").map(|_| None)?
        }
        Err(error) => return Err(io::Error::other(error)),
    };
    let mut record =
        stored.unwrap_or_else(|| Record::empty(&location.host, &machine.topology.hardware));
    change(&mut record.burn_ins);
    replace_files(
        &location,
        &[NewFile { extension: extension::RECORD, text: record.to_toml() }],
        &lock,
    )
}
