//! What can go wrong in the runtime.

use std::sync::Arc;

use starpu_machine::api::opencl::ClError;

use crate::settings::SettingError;

/// Why a runtime did not start, or a task was refused or failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting cannot be used.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// No worker can run the task.
    #[error("no worker can run {codelet}: {reason}")]
    #[non_exhaustive]
    NoWorker {
        /// The codelet's name.
        codelet: String,
        /// Why not, and what would change that.
        reason: String,
    },
    /// The API was used against its rules; the text says which.
    #[error("{0}")]
    Misuse(String),
    /// An OpenCL program could not be read or built. The text is the compiler's log, if any.
    #[error("the OpenCL program did not build: {0}")]
    Build(String),
    /// A driver refused a call.
    #[error(transparent)]
    Driver(DriverError),
    /// The system refused memory or a thread, or a device went away.
    #[error("{0}")]
    Resource(String),
    /// A codelet panicked with this message.
    #[error("the codelet panicked: {0}")]
    Panic(String),
    /// A codelet returned this failure, made with [`Error::codelet`].
    #[error(transparent)]
    Codelet(Arc<dyn std::error::Error + Send + Sync>),
    /// The data to be read was to come from a task that failed with this error.
    #[error("it needs the result of a task that failed: {0}")]
    Dependency(Arc<Error>),
}

impl Error {
    /// Makes the failure for a codelet to return, from any error or from a message.
    pub fn codelet(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Codelet(error.into().into())
    }

    pub(crate) fn driver(error: ClError) -> Self {
        Self::Driver(DriverError(error))
    }
}

/// A call that an OpenCL driver refused.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error(transparent)]
pub struct DriverError(ClError);

impl DriverError {
    /// Returns the OpenCL status code.
    pub fn code(&self) -> i32 {
        self.0.code
    }
}
