//! Building programs from OpenCL C source.

use std::ffi::CString;
use std::ptr::null_mut;

use opencl3::program::{CL_PROGRAM_BUILD_LOG, CL_PROGRAM_KERNEL_NAMES, build_program};

use super::context::Context;
use super::device::DeviceId;
use super::error::{ClError, Result, during};
use super::handle::Handle;
use super::query::{Reply, query};

/// A program that has been built for one device.
pub struct Program {
    pub(super) handle: Handle<opencl3::program::Program>,
    pub(super) device: DeviceId,
}

/// Why a program did not build.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum BuildError {
    #[error("the build options hold a NUL byte")]
    NulInOptions,
    /// The compiler rejected the program, and its log says why.
    #[error("{log}")]
    Compiler { log: String },
    /// A call failed and left no log.
    #[error(transparent)]
    Driver(#[from] ClError),
}

impl Context {
    pub fn build(&self, source: &str, options: &str) -> std::result::Result<Program, BuildError> {
        let options = CString::new(options).map_err(|_| BuildError::NulInOptions)?;
        // Given a length of 0, the driver would look for a terminator that is not there.
        let source = if source.is_empty() { "\n" } else { source };
        let created = opencl3::program::Program::create_from_source(&self.handle, source)
            .map_err(during("clCreateProgramWithSource"))?;
        let program = Program { handle: Handle::new(created), device: self.device };
        // opencl3's `Program::build` would go on to ask for the kernels' names, with no bound on
        // the size of the reply.
        match build_program(program.handle.get(), &[self.device.0], &options, None, null_mut()) {
            Ok(()) => Ok(program),
            Err(code) => Err(program.build_error(code)),
        }
    }
}

impl Program {
    /// Returns what the compiler said, which may be nothing.
    pub fn log(&self) -> String {
        query!(clGetProgramBuildInfo(self.handle.get(), self.device.0, CL_PROGRAM_BUILD_LOG))
            .map(Reply::text)
            .unwrap_or_default()
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let names = query!(clGetProgramInfo(self.handle.get(), CL_PROGRAM_KERNEL_NAMES))?.text();
        Ok(names.split(';').filter(|name| !name.is_empty()).map(Into::into).collect())
    }

    fn build_error(&self, code: i32) -> BuildError {
        let log = self.log();
        if log.is_empty() {
            ClError::new("clBuildProgram", code).into()
        } else {
            BuildError::Compiler { log }
        }
    }
}
