//! Why a measurement gave no figure.

use super::curve::CurveError;
use crate::api::DeviceError;

/// Why a measurement gave no figure. The text follows the name of the link or device in a message.
#[derive(Debug, thiserror::Error)]
pub enum MeasureError {
    #[error(transparent)]
    Device(#[from] DeviceError),
    #[error("cannot allocate {bytes} bytes of host memory: {source}")]
    HostMemory { bytes: usize, source: std::io::Error },
    #[error("returned wrong bytes, at offset {offset} of a {length}-byte copy")]
    WrongBytes { offset: usize, length: usize },
    #[error(transparent)]
    Curve(#[from] CurveError),
    #[error("the device could not be opened again")]
    Closed,
    /// The moment at which all devices were to start uploading had already passed.
    #[error("it was paused, or took so long to pin its buffer that the other devices had started")]
    MissedStart,
}
