//! Why a job could not be done in the helper.

use starpu_machine::api::DeviceGone;
use starpu_machine::api::opencl::ClError;

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error(transparent)]
    Driver(#[from] ClError),
    #[error(transparent)]
    NoDevice(#[from] DeviceGone),
    #[error("{log}")]
    NotBuilt { log: String },
    #[error("no launch was prepared")]
    NotPrepared,
    #[error("the argument has no memory")]
    NoMemory,
}
