//! The error of a CUDA call.

use std::fmt;

use super::error_names::name_of;
use crate::api::DeviceError;

const INVALID_VALUE: i32 = 1;
pub(super) const OUT_OF_MEMORY: i32 = 2;
pub(super) const NOT_INITIALIZED: i32 = 3;
pub(super) const STUB_LIBRARY: i32 = 34;
pub(super) const DEVICE_UNAVAILABLE: i32 = 46;
pub(super) const NO_DEVICE: i32 = 100;
pub(super) const INVALID_DEVICE: i32 = 101;
pub(super) const NOT_LICENSED: i32 = 102;
pub(super) const OPERATING_SYSTEM: i32 = 304;
const NOT_FOUND: i32 = 500;
pub(super) const PEER_ACCESS_ALREADY_ENABLED: i32 = 704;
pub(super) const TOO_MANY_PEERS: i32 = 711;
pub(super) const SYSTEM_NOT_READY: i32 = 802;
pub(super) const SYSTEM_DRIVER_MISMATCH: i32 = 803;
pub(super) const COMPAT_NOT_SUPPORTED: i32 = 804;
pub(super) const MPS_FAILURES: std::ops::RangeInclusive<i32> = 805..=810;
pub(super) const UNKNOWN: i32 = 999;

/// A CUDA call that failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CudaError {
    pub call: &'static str,
    /// The result that the library gave, or `None` if it has no such function.
    pub code: Option<i32>,
}

pub(super) type Result<T> = std::result::Result<T, CudaError>;

impl CudaError {
    pub fn is_not_found(&self) -> bool {
        self.code == Some(NOT_FOUND)
    }

    pub fn is_invalid_value(&self) -> bool {
        self.code == Some(INVALID_VALUE)
    }

    pub fn is_lack_of_memory(&self) -> bool {
        self.code == Some(OUT_OF_MEMORY)
    }
}

impl fmt::Display for CudaError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let call = self.call;
        let Some(code) = self.code else { return write!(formatter, "the library has no {call}") };
        match name_of(code) {
            Some(name) => write!(formatter, "{call} failed with CUDA_ERROR_{name} ({code})"),
            None => write!(formatter, "{call} failed with error {code}"),
        }
    }
}

impl std::error::Error for CudaError {}

impl From<CudaError> for DeviceError {
    fn from(error: CudaError) -> Self {
        match error.code {
            Some(DEVICE_UNAVAILABLE) => Self::Taken(Box::new(error)),
            Some(OUT_OF_MEMORY) => Self::NoMemory(Box::new(error)),
            _ => Self::driver(error),
        }
    }
}
