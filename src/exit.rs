//! How a command ends.

use std::process::ExitCode;

use starpu_machine::settings::SettingError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Fine = 0,
    /// Something that was checked failed.
    CheckFailed = 1,
    BadInput = 2,
    /// The job could not be done.
    Impossible = 3,
    /// What `starpu_calibrate_bus` answers on a machine with no worker.
    NoWorker = 77,
}

impl Status {
    pub fn failed_if(failed: bool) -> Self {
        if failed { Self::CheckFailed } else { Self::Fine }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

/// Ends a command with a message that names the cause and the next step.
pub struct Stop {
    pub status: Status,
    pub message: String,
}

impl Stop {
    pub fn bad_input(message: impl ToString) -> Self {
        Self { status: Status::BadInput, message: message.to_string() }
    }

    pub fn impossible(message: impl ToString) -> Self {
        Self { status: Status::Impossible, message: message.to_string() }
    }
}

impl From<SettingError> for Stop {
    fn from(error: SettingError) -> Self {
        Self::bad_input(error)
    }
}

pub type Outcome = Result<Status, Stop>;
