//! Measuring what moving data costs, and the model that follows from it.
//!
//! - In the command's process, `session` directs one calibration. It calls on `together` to load
//!   all devices at once, and on `host_load` to notice a busy host.
//! - In a helper, `device_jobs` and `host_copy` do the measuring. `device_link` times and checks
//!   one device's copies, `sweep` chooses their sizes within a `plan`, and `clock` tells the time.
//!   `placement`, `host_buffer` and `pattern` prepare the host's end of a copy.
//! - The results are an `estimate` of each time, a `curve` of times by size, and a device's
//!   `figures`. `link` turns them into predictions.
//!
//! Devices are reached only through [`crate::api::Transfers`]. `docs/measuring.md` has the method.

mod clock;
mod curve;
mod device_jobs;
mod device_link;
mod error;
mod estimate;
mod figures;
mod host_buffer;
mod host_copy;
mod host_load;
#[cfg(test)]
mod in_memory_device;
mod link;
mod pattern;
mod placement;
mod plan;
mod session;
mod sweep;
mod together;

pub use curve::{Curve, CurveError, Point};
pub use device_jobs::{CloseDevices, Measure, Measured, TimeLaunch};
pub use error::MeasureError;
pub use estimate::Estimate;
pub use figures::{Direction, Extras, Figures, HostCopy, Transfer};
pub use link::{Basis, Link, Prediction, Source};
pub use plan::Effort;
pub use session::{
    Failure, NumaPair, Results, Work, launch_had_to_wait, measure, seconds_since_1970,
};

pub use crate::api::Memory;
use crate::helper::Handler;

/// The jobs that a helper must accept for measuring to work.
pub fn job_handlers() -> [Handler; 7] {
    [
        Handler::of::<device_jobs::OpenDevices>(),
        Handler::of::<device_jobs::Measure>(),
        Handler::of::<device_jobs::TimeLaunch>(),
        Handler::of::<device_jobs::CloseDevices>(),
        Handler::of::<together::UploadTogether>(),
        Handler::of::<host_copy::PrepareHostBuffers>(),
        Handler::of::<host_copy::CopyOnHost>(),
    ]
}
