//! What can go wrong in the runtime.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use starpu_machine::api::cuda::CudaError;
use starpu_machine::api::opencl::ClError;

use crate::settings::SettingError;

/// CUDA's status that stands for a function which an old driver lacks.
const CUDA_NOT_SUPPORTED: i32 = 801;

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
    /// A program could not be read or built. The text is the compiler's log, if any.
    #[error("the program did not build: {0}")]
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

    pub(crate) fn driver(error: impl IntoDriverError) -> Self {
        Self::Driver(error.into_driver_error())
    }

    pub(crate) fn is_lack_of_memory(&self) -> bool {
        match self {
            Self::Driver(DriverError { call: FailedCall::OpenCl(error), .. }) => {
                error.is_lack_of_memory()
            }
            Self::Driver(DriverError { call: FailedCall::Cuda(error), .. }) => {
                error.is_lack_of_memory()
            }
            _ => false,
        }
    }

    /// Names the kernels that a driver's error is about, unless it names one already.
    pub(crate) fn in_kernels<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        if let Self::Driver(DriverError { kernels: unnamed @ None, .. }) = &mut self {
            let names = Vec::from_iter(BTreeSet::from_iter(names));
            *unnamed = (!names.is_empty()).then(|| intern(&names.join(" or ")));
        }
        self
    }

    /// Names the codelet in an error that comes from a device.
    pub(crate) fn in_codelet(mut self, name: &str) -> Self {
        match &mut self {
            Self::Driver(error) => error.codelet = Some(intern(name)),
            Self::Build(log) => *log += &format!("\n(in codelet {name})"),
            _ => {}
        }
        self
    }
}

/// A call that a driver refused. Its text names the codelet and the kernel, where there is one.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub struct DriverError {
    call: FailedCall,
    codelet: Option<&'static str>,
    kernels: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum FailedCall {
    OpenCl(ClError),
    Cuda(CudaError),
}

/// This stands in for `From`, which would make the errors of `starpu-machine` public.
pub(crate) trait IntoDriverError {
    fn into_driver_error(self) -> DriverError;
}

impl IntoDriverError for ClError {
    fn into_driver_error(self) -> DriverError {
        DriverError { call: FailedCall::OpenCl(self), codelet: None, kernels: None }
    }
}

impl IntoDriverError for CudaError {
    fn into_driver_error(self) -> DriverError {
        DriverError { call: FailedCall::Cuda(self), codelet: None, kernels: None }
    }
}

impl DriverError {
    /// Returns the driver's status code, which is negative for OpenCL and positive for CUDA.
    pub fn code(&self) -> i32 {
        match self.call {
            FailedCall::OpenCl(error) => error.code,
            FailedCall::Cuda(error) => error.code.unwrap_or(CUDA_NOT_SUPPORTED),
        }
    }
}

impl fmt::Display for DriverError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (what, name) in [("codelet", self.codelet), ("kernel", self.kernels)] {
            name.map_or(Ok(()), |name| write!(formatter, "{what} {name}: "))?;
        }
        match self.call {
            FailedCall::OpenCl(error) if self.kernels.is_some() && error.is_kernel_fault() => {
                write!(formatter, "it faulted on the device ({error})")
            }
            FailedCall::OpenCl(error) => error.fmt(formatter),
            FailedCall::Cuda(error) => error.fmt(formatter),
        }
    }
}

/// Keeps one copy of a name for good, so that a [`DriverError`] can be `Copy`.
fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock();
    let kept = names.get(name).copied().unwrap_or_else(|| String::leak(name.into()));
    names.insert(kept);
    kept
}
