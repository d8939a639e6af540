//! What NVML, the kernel's log and sysfs say of a node's cards. This is evidence: whoever uses it
//! gives the verdicts.
//!
//! - A `reading` is the answer to one query. `card` has all of NVML's readings of one card, `nvml`
//!   takes them inside a helper, and `monitor` is the command's handle on that helper.
//! - `kernel_log` reads Xids and the driver's other messages, and `module` what the system says of
//!   NVIDIA's kernel module.
//! - `counters` has the error counts in sysfs, `sensors` temperature and power, and `ports` the
//!   state of InfiniBand ports.

mod card;
mod counters;
mod kernel_log;
mod module;
mod monitor;
mod nvml;
mod ports;
mod reading;
mod sensors;

pub use card::{
    CardHealth, Clocks, ComputeMode, Fabric, LinkEnd, LinkErrors, Memory, Mig, NvLink, Recovery,
    RemappedRows, Slowdown,
};
pub use counters::{AerCounts, uncorrected_amd_errors};
pub use kernel_log::{Entry, Event, KernelLog, uptime};
pub use module::{ModuleState, has_been_suspended};
pub use monitor::{Monitor, NvmlFailure, Snapshot, nvlinks};
pub use nvml::ReadHealth;
pub use ports::{Port, PortState, ports};
pub use reading::{QueryError, Reading};
pub use sensors::Sensors;
