//! The error of a CUDA call.

use std::fmt;

use crate::api::DeviceError;

pub(super) const OUT_OF_MEMORY: i32 = 2;
pub(super) const STUB_LIBRARY: i32 = 34;
pub(super) const DEVICE_UNAVAILABLE: i32 = 46;
pub(super) const NO_DEVICE: i32 = 100;
pub(super) const INVALID_DEVICE: i32 = 101;
pub(super) const PEER_ACCESS_ALREADY_ENABLED: i32 = 704;
pub(super) const TOO_MANY_PEERS: i32 = 711;
pub(super) const SYSTEM_NOT_READY: i32 = 802;
pub(super) const SYSTEM_DRIVER_MISMATCH: i32 = 803;
pub(super) const COMPAT_NOT_SUPPORTED: i32 = 804;
pub(super) const UNKNOWN: i32 = 999;

/// The names of the results that a user may meet, without their `CUDA_ERROR_`. The library can name
/// them too, but not while it is a stub.
const NAMES: [(i32, &str); 24] = [
    (1, "INVALID_VALUE"),
    (OUT_OF_MEMORY, "OUT_OF_MEMORY"),
    (3, "NOT_INITIALIZED"),
    (STUB_LIBRARY, "STUB_LIBRARY"),
    (DEVICE_UNAVAILABLE, "DEVICE_UNAVAILABLE"),
    (NO_DEVICE, "NO_DEVICE"),
    (INVALID_DEVICE, "INVALID_DEVICE"),
    (102, "DEVICE_NOT_LICENSED"),
    (214, "ECC_UNCORRECTABLE"),
    (217, "PEER_ACCESS_UNSUPPORTED"),
    (218, "INVALID_PTX"),
    (220, "NVLINK_UNCORRECTABLE"),
    (221, "JIT_COMPILER_NOT_FOUND"),
    (222, "UNSUPPORTED_PTX_VERSION"),
    (304, "OPERATING_SYSTEM"),
    (700, "ILLEGAL_ADDRESS"),
    (TOO_MANY_PEERS, "TOO_MANY_PEERS"),
    (719, "LAUNCH_FAILED"),
    (800, "NOT_PERMITTED"),
    (801, "NOT_SUPPORTED"),
    (SYSTEM_NOT_READY, "SYSTEM_NOT_READY"),
    (SYSTEM_DRIVER_MISMATCH, "SYSTEM_DRIVER_MISMATCH"),
    (COMPAT_NOT_SUPPORTED, "COMPAT_NOT_SUPPORTED_ON_DEVICE"),
    (UNKNOWN, "UNKNOWN"),
];

/// A CUDA call that failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct CudaError {
    pub call: &'static str,
    /// The result that the library gave, or `None` if it has no such function.
    pub code: Option<i32>,
}

pub(super) type Result<T> = std::result::Result<T, CudaError>;

impl fmt::Display for CudaError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let call = self.call;
        let Some(code) = self.code else { return write!(formatter, "the library has no {call}") };
        match NAMES.iter().find(|(known, _)| *known == code) {
            Some((_, name)) => write!(formatter, "{call} failed with CUDA_ERROR_{name} ({code})"),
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
