//! What can go wrong in the runtime.

use std::sync::Arc;

use crate::opencl::DriverError;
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
    NoWorker {
        /// The codelet's name.
        codelet: String,
        /// Why not, and what would change that.
        reason: String,
    },
    /// The API was used against its rules; the text says which.
    #[error("{0}")]
    Misuse(String),
    /// An OpenCL program could not be read or built. Holds the compiler's log.
    #[error("the OpenCL program did not build: {0}")]
    Build(String),
    /// A driver refused a call.
    #[error(transparent)]
    Driver(#[from] DriverError),
    /// The system refused memory or a thread, or a device went away.
    #[error("{0}")]
    Resource(String),
    /// A codelet panicked with this message.
    #[error("the codelet panicked: {0}")]
    Panic(String),
    /// A codelet's own failure.
    #[error("{0}")]
    Codelet(String),
    /// The data to be read was to come from a task that failed with this error.
    #[error("it needs the result of a task that failed: {0}")]
    Dependency(Arc<Error>),
}
