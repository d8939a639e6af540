//! One trait for a device, and its implementations for OpenCL and for CUDA.
//!
//! The [`Device`] of `interface` holds bytes, copies them, and calls codelets. It knows nothing of
//! handles or of the order of tasks: a `call` tells it where one task's pieces lie. `builds`
//! remembers the programs that it has compiled.

mod builds;
mod call;
pub(crate) mod cuda;
mod interface;
pub(crate) mod opencl;

pub(crate) use call::{Call, Ending, Implementation, Kernel, Placed, Run, value_as};
pub(crate) use interface::{Area, Buffer, Description, Device, HostArea, Streams, Token};
use starpu_machine::api::Api;
use starpu_machine::inventory::{Machine, View};
use starpu_machine::settings::Settings;

pub(crate) fn describe(view: &View, machine: &Machine, settings: &Settings) -> Description {
    match view.api {
        Api::OpenCl => opencl::describe(view, settings),
        Api::Cuda => cuda::describe(view, machine, settings),
    }
}
