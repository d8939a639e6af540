//! The ways in which a command can end, and their exit statuses.

use std::process::ExitCode;

use starpu_machine::settings::SettingError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Fine = 0,
    /// Something that was checked failed.
    CheckFailed = 1,
    /// A flag, a setting or an input file is wrong.
    BadInput = 2,
    /// The job could not be done, for want of a device or of a place to write.
    Impossible = 3,
    /// The machine has no worker. Only `starpu_calibrate_bus` answers this, as StarPU's does.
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

/// An error that ends a command. Its message names the cause and the next step.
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

/// A command that runs to its end gives a status, even if something that it checked has failed.
pub type Outcome = Result<Status, Stop>;
