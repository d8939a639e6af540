//! A small task runtime for CPU cores and OpenCL devices, in StarPU's model.

mod bus;
mod files;
mod health;
mod helper;
mod kernel;
mod machine;
mod opencl;
mod os;
mod sampling;
mod service;
mod settings;
mod tasks;
mod topology;
mod units;

pub use bytemuck::{Pod, Zeroable};
pub use machine::{Worker, WorkerId, WorkerKind};
pub use opencl::{Addressing, DriverError, Filter, ImageFormat, Sampler, WorkSize};
pub use settings::{SettingError, Settings};
pub use tasks::{
    Argument, Codelet, CpuTask, Data, DeviceTask, Error, Image, Piece, Program, Rows, RowsMut,
    Runtime, Task, TaskBuilder, TaskProfile, WorkerProfile,
};

/// What the `starpu` binary is made of. It is not part of this crate's interface, and changes
/// with any release.
#[doc(hidden)]
pub mod tool {
    pub use crate::bus::{
        Direction, Effort, Estimate, Extras, Failure, Figures, Link, Memory, Point, Progress,
        Source,
    };
    pub use crate::files::replace as replace_file;
    pub use crate::helper::HELPER_ARGUMENT;
    pub use crate::machine::{
        Device, Driver, DriverStatus, Exclusion, Finding, Machine, Node, Severity, select,
    };
    pub use crate::opencl::registry::Unregistered;
    pub use crate::opencl::{DeviceInfo, DeviceKind};
    pub use crate::sampling::{
        Calibration, DeviceRecord, Location, Mode, Record, Request, Set, SetError, StarpuVersion,
        Stored, calibrate, preferred_nodes,
    };
    pub use crate::service::serve;
    pub use crate::settings::{Environment, load as load_settings, parse_duration};
    pub use crate::topology::pci::{Gpu, Pcie};
    pub use crate::topology::{Cache, CoreKind, NumaNode, Origin, Pu, Topology};
    pub use crate::units::{count, ranges, rate, size, time};

    pub mod health {
        pub use crate::health::{
            Change, Comparison, Demands, Diagnosis, Fleet, Group, Host, Tried, compare, diagnose,
        };
    }

    pub mod kernel {
        pub use crate::kernel::{
            Case, CaseResult, Diagnostic, Expectation, Fill, KernelError, Options, Overrides,
            Report, Suite, Tolerance, Verdict, load, run,
        };
    }
}
