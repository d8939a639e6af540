//! The error of an OpenCL call.

use opencl3::error_codes::{
    CL_INVALID_COMMAND_QUEUE, CL_INVALID_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE,
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES,
    ClError as Status, error_text,
};

/// NVIDIA's own code for an illegal address.
const NVIDIA_ILLEGAL_ACCESS: i32 = -9999;

/// An OpenCL call that failed, with the status code that the driver gave.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("{call} failed with {} ({code})", error_text(*code))]
pub struct ClError {
    call: &'static str,
    pub code: i32,
}

impl ClError {
    pub(super) fn new(call: &'static str, code: i32) -> Self {
        Self { call, code }
    }

    /// Tells whether the driver refused a launch for the shape of its groups, and so ran nothing.
    pub fn is_unfit_group(&self) -> bool {
        matches!(self.code, CL_INVALID_WORK_GROUP_SIZE | CL_INVALID_WORK_ITEM_SIZE)
    }

    /// After a launch, whether the kernel faulted on its device. NVIDIA's driver then calls the
    /// queue invalid, or says that the wait for it lacked resources.
    pub fn is_kernel_fault(&self) -> bool {
        matches!(self.code, CL_INVALID_COMMAND_QUEUE | NVIDIA_ILLEGAL_ACCESS)
            || (self.code, self.call) == (CL_OUT_OF_RESOURCES, "clFinish")
    }

    /// Tells whether this is one of the codes that drivers give when they cannot allocate.
    pub fn is_lack_of_memory(&self) -> bool {
        matches!(
            self.code,
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_RESOURCES | CL_OUT_OF_HOST_MEMORY
        )
    }
}

impl From<ClError> for String {
    fn from(error: ClError) -> Self {
        error.to_string()
    }
}

pub(super) type Result<T> = std::result::Result<T, ClError>;

/// Adds the name of the call to a bare status code, as in `.map_err(during("clFinish"))`.
pub(super) fn during<S: Into<Status>>(call: &'static str) -> impl Fn(S) -> ClError {
    move |status| ClError::new(call, status.into().0)
}
