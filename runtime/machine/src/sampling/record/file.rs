//! Reads a record of any format up to the current one, and writes the current format.

use std::io::{self, ErrorKind};
use std::path::Path;

use serde::Deserialize;
use serde::de::{Error as _, IntoDeserializer};
use toml::Spanned;
use toml::de::DeTable;

use super::foreign::ForeignEntries;
use super::format_1;
use super::host::Record;
use crate::files;

/// Raise this for a change that an earlier version would misread, and freeze a copy of the old
/// types as `format_1` does.
const CURRENT_FORMAT: u32 = 2;
const HEADING: &str =
    "# Written by `starpu calibrate-bus`. Times are in microseconds, rates in MB/s.";
/// The empty table that ends a record. Without it, a file cut between two tables would look whole.
const END_TABLE: &str = "end";

/// Why a record cannot be used. The text follows the file's path in a message.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error("it is damaged: {0}")]
    Damaged(#[from] RecordDamage),
    #[error("it has format {0}, from a newer starpu; upgrade, or move the file away")]
    Newer(u32),
}

/// What is wrong with the text of a record.
#[derive(Debug, thiserror::Error)]
pub enum RecordDamage {
    #[error("line {line}: {message}")]
    Invalid { line: usize, message: String },
    #[error("it is cut short")]
    CutShort,
}

impl Record {
    /// Reads the record at `path`, or gives `None` if there is no such file. An older format is
    /// migrated in memory, and its file is left as it is.
    pub fn load(path: &Path) -> Result<Option<Self>, RecordError> {
        match files::read_found_text(path) {
            Ok(text) => Self::parse(&text).map(Some),
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(None),
                _ => Err(error.into()),
            },
        }
    }

    /// The text is parsed only once, whatever its format, because `compare` reads whole fleets.
    pub fn parse(text: &str) -> Result<Self, RecordError> {
        let invalid = |error: toml::de::Error| RecordDamage::Invalid {
            line: files::line_at(text, error.span().map_or(0, |span| span.start)),
            message: error.message().into(),
        };
        let document = DeTable::parse(text).map_err(invalid)?;
        let is_whole =
            document.get_ref().get(END_TABLE).is_some_and(|end| end.get_ref().is_table());
        let record = match format_of(document.get_ref()).map_err(invalid)? {
            ..=format_1::FORMAT => format_1::read(document).map_err(invalid)?,
            CURRENT_FORMAT => read_current_format(document).map_err(invalid)?,
            newer => return Err(RecordError::Newer(newer)),
        };
        if !is_whole {
            return Err(RecordDamage::CutShort.into());
        }
        Ok(record)
    }

    /// The text of the file, in the current format.
    pub fn to_toml(&self) -> String {
        let body = toml::to_string(self).expect("a record holds only what TOML can");
        // TOML lets a list of tables go on after other tables, so these rejoin their lists.
        let foreign = toml::to_string(&self.foreign).expect("these entries were read from TOML");
        let gap = if foreign.is_empty() { "" } else { "\n" };
        format!("{HEADING}\nformat = {CURRENT_FORMAT}\n{body}{gap}{foreign}\n[{END_TABLE}]\n")
    }
}

fn format_of(document: &DeTable) -> Result<u32, toml::de::Error> {
    let format = document.get("format").ok_or_else(|| toml::de::Error::missing_field("format"))?;
    u32::deserialize(format.clone().into_deserializer())
}

fn read_current_format(mut document: Spanned<DeTable>) -> Result<Record, toml::de::Error> {
    let foreign = ForeignEntries::take_from(document.get_mut())?;
    Ok(Record { foreign, ..Record::deserialize(document.into_deserializer())? })
}
