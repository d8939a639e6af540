//! What came of a calibration.

use schemars::JsonSchema;
use serde::Serialize;

use crate::bus::{Failure, Link};
use crate::sampling::record::Record;
use crate::sampling::starpu_files::{Layout, Preferences};
use crate::sampling::store::Location;
use crate::settings::Settings;

/// A machine's figures, and how they came about.
pub struct Calibration {
    pub location: Location,
    /// It is `None` if the host has no record that can be used.
    pub record: Option<Record>,
    /// They come from the record, or else from a set that StarPU wrote.
    pub links: Vec<Link>,
    /// The date of the oldest figure, in seconds since 1970.
    pub measured_at: Option<u64>,
    /// Whether this process measured anything.
    pub measured: bool,
    /// Whether StarPU would use more than one NUMA node (`STARPU_USE_NUMA`).
    pub shows_every_numa_node: bool,
    /// What StarPU's files should count here. A machine that is only described has none.
    pub layout: Option<Layout>,
    pub preferences: Preferences,
    pub stored: StoreOutcome,
    pub failures: Vec<Failure>,
    /// The labels of the cards that kept their stored figures, because other programs used them.
    pub busy_cards: Vec<String>,
    /// What the user should be told, in whole sentences.
    pub notes: Vec<String>,
}

/// What became of the stored files.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Stored")]
pub enum StoreOutcome {
    Untouched,
    All,
    /// StarPU's files were left alone, for the reason in the notes.
    RecordOnly,
    /// Nothing could be written, for the reason in the notes.
    Failed,
}

impl Calibration {
    /// The report before anything has been read or measured.
    pub(super) fn empty(location: Location, settings: &Settings) -> Self {
        Self {
            location,
            record: None,
            links: Vec::new(),
            measured_at: None,
            measured: false,
            shows_every_numa_node: settings.use_numa,
            layout: None,
            preferences: Preferences::new(),
            stored: StoreOutcome::Untouched,
            failures: Vec::new(),
            busy_cards: Vec::new(),
            notes: Vec::new(),
        }
    }
}
