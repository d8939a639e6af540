//! The ways in which a probe can fail.

use starpu_machine::api::{DeviceError, Exclusion};
use starpu_machine::settings::SettingError;

/// Its text completes the sentence "the device fails at this ability: ...".
#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error(transparent)]
    Device(#[from] DeviceError),
    #[error(transparent)]
    Runtime(#[from] starpu_runtime::Error),
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    RuntimeSetting(#[from] starpu_runtime::SettingError),
    #[error("the driver no longer lists this device")]
    NoLongerListed,
    #[error("{0}")]
    Excluded(Exclusion),
    #[error("wrong data came back, first at element {index}")]
    WrongData { index: usize },
    #[error("it does not finish until it is waited for")]
    CopyNeedsWaiting,
}
