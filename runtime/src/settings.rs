//! The settings that a runtime starts with.

use std::ffi::OsStr;
use std::fmt;

use starpu_machine::settings as machine;

/// What a runtime may use, and how. Settings go by the names of their `STARPU_*` variables, which
/// `docs/settings.md` lists.
///
/// ```
/// let settings = starpu_runtime::Settings::from_env()?.with("STARPU_NCPU", "2")?;
/// # Ok::<(), starpu_runtime::SettingError>(())
/// ```
#[derive(Clone, Default)]
pub struct Settings(pub(crate) machine::Settings);

impl Settings {
    /// Returns the defaults, changed by this process's `STARPU_*` variables.
    pub fn from_env() -> Result<Self, SettingError> {
        machine::Settings::from_env().map(Self).map_err(SettingError::from_machine)
    }

    /// Changes one setting, as its variable would.
    pub fn with(self, name: &str, value: impl AsRef<OsStr>) -> Result<Self, SettingError> {
        self.0.with(name, value).map(Self).map_err(SettingError::from_machine)
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A setting whose value cannot be used. Its text names the setting and says what to change.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct SettingError {
    message: String,
}

impl SettingError {
    pub(crate) fn new(name: &str, problem: String) -> Self {
        Self::from_machine(machine::SettingError::new(name, problem))
    }

    pub(crate) fn from_machine(error: machine::SettingError) -> Self {
        Self { message: error.to_string() }
    }
}
