//! A small task runtime for CPU cores and OpenCL devices, in StarPU's model. It is an independent
//! implementation, not Inria's StarPU.
//!
//! A [`Runtime`] owns the workers and the [`Data`]. A task is a [`Codelet`] applied to some data,
//! and runs when the earlier tasks that it shares data with are done.
//!
//! ```
//! use starpu_runtime::{Codelet, Runtime, Settings};
//!
//! let runtime = Runtime::start(&Settings::default().with("STARPU_NOPENCL", "0")?)?;
//! let double = Codelet::new("double").cpu(|task| {
//!     task.write::<i32>(0)?.iter_mut().for_each(|value| *value *= 2);
//!     Ok(())
//! });
//! let numbers = runtime.vector(&[1, 2, 3, 4, 5]);
//! for piece in numbers.split(2) {
//!     runtime.task(&double).read_write(&piece).submit()?;
//! }
//! assert_eq!(numbers.gather()?, [2, 4, 6, 8, 10]);
//! # Ok::<(), starpu_runtime::Error>(())
//! ```
//!
//! Data is lent to a codelet for its call only, so this does not compile:
//!
//! ```compile_fail,E0521
//! starpu_runtime::Codelet::new("escape").cpu(|task| {
//!     let values = task.write::<i32>(0)?;
//!     std::thread::spawn(move || values[0] = 1);
//!     Ok(())
//! });
//! ```

mod bus;
mod files;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod health;
mod helper;
mod kernel;
mod machine;
mod opencl;
mod os;
mod outputs;
mod progress;
mod sampling;
mod service;
mod settings;
mod shell;
mod stopwatch;
#[warn(missing_docs)]
mod tasks;
mod threads;
mod topology;
mod units;

pub use bytemuck::{Pod, Zeroable};
pub use machine::{Worker, WorkerId, WorkerKind};
pub use opencl::{Addressing, Filter, ImageFormat, Sampler, WorkSize};
pub use settings::{SettingError, Settings};
pub use tasks::{
    Argument, Codelet, CpuTask, Data, DeviceTask, DriverError, Error, Image, Piece, Program, Rows,
    RowsMut, Runtime, Task, TaskBuilder, TaskProfile, WorkerProfile,
};

/// What the `starpu` binary is made of. It is not part of this crate's interface, and changes
/// with any release.
#[doc(hidden)]
pub mod tool {
    pub use crate::bus::{
        Direction, Effort, Estimate, Extras, Failure, Figures, Link, Memory, Point, Prediction,
        Source,
    };
    pub use crate::files::replace as replace_file;
    pub use crate::helper::HELPER_ARGUMENT;
    pub use crate::machine::{
        Check, Device, Driver, DriverStatus, Exclusion, Finding, Fix, Machine, Node, Severity,
        select,
    };
    pub use crate::opencl::registry::Unregistered;
    pub use crate::opencl::{DeviceInfo, DeviceKind};
    pub use crate::outputs::Outputs;
    pub use crate::progress::Progress;
    pub use crate::sampling::{
        Calibration, DeviceRecord, Location, Mode, Request, StarpuVersion, Stored, StoredLinks,
        calibrate, preferred_nodes,
    };
    pub use crate::service::serve;
    pub use crate::settings::{Environment, is_silent, load as load_settings};
    pub use crate::topology::pci::{Gpu, Pcie};
    pub use crate::topology::{Cache, CoreKind, NumaNode, Origin, Pu, Topology, reads_xml};
    pub use crate::units::{count, is_unprintable, parse, ranges, rate, size, time};

    pub mod health {
        pub use crate::health::{
            Change, Comparison, Demands, Diagnosis, Fleet, Group, Host, Tried, compare, diagnose,
        };
    }

    pub mod kernel {
        pub use crate::kernel::{
            Case, CaseResult, Diagnostic, Expectation, Fill, KernelError, Options, Overrides,
            Report, Suite, Tolerance, Verdict, check_outputs, load, run,
        };
    }
}
