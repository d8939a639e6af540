//! Measuring what moving data costs, and the model that follows from it.
//!
//! - In the command's process, `session` does the `work` of one calibration. It calls on
//!   `inference` for the curves of far NUMA nodes, on `together` to load all devices at once, and
//!   on `host_load` to notice a busy host.
//! - In a helper, `device_jobs`, `pair_job` and `host_copy` do the measuring, with what
//!   `open_links` keeps open. `device_link` and `extras` time and check one device's copies,
//!   `sweep` chooses their sizes within a `plan`, and `clock` tells the time. `placement`,
//!   `host_buffer` and `pattern` prepare the host's end of a copy.
//! - The results are an `estimate` of each time, a `curve` of times by size, and a device's
//!   `figures`. `history` adds what earlier runs showed, `link` turns them into predictions, and
//!   `odd_links` and `odd_pairs` find the slow ones.
//!
//! Devices are reached only through [`crate::api::Transfers`]. `docs/measuring.md` has the method.

mod clock;
mod curve;
mod device_jobs;
mod device_link;
mod error;
mod estimate;
mod extras;
mod figures;
mod history;
mod host_buffer;
mod host_copy;
mod host_load;
#[cfg(test)]
mod in_memory_device;
mod inference;
mod link;
mod odd_links;
mod odd_pairs;
mod open_links;
mod pair_job;
mod pattern;
mod placement;
mod plan;
mod session;
mod sweep;
mod together;
mod work;

pub use curve::{Curve, CurveError, Point};
pub use device_jobs::{Measure, Measured, TimeLaunch};
pub use error::MeasureError;
pub use estimate::Estimate;
pub use figures::{Direction, Extras, Figures, HostCopy, Transfer};
pub use link::{Basis, Link, Prediction, Source};
pub use odd_links::{OddLink, odd_links, pair_rates};
pub use odd_pairs::{OddPair, PairRate, odd_pairs, slow_pairs_finding};
pub use open_links::CloseDevices;
pub use pair_job::{MeasurePair, PairFigures};
pub use plan::Effort;
pub use session::{launch_had_to_wait, measure};
pub use work::{Failure, NumaPair, Results, Work, seconds_since_1970};

pub use crate::api::Memory;
use crate::helper::Handler;

/// The jobs that a helper must accept for measuring to work.
pub fn job_handlers() -> [Handler; 8] {
    [
        Handler::of::<open_links::OpenDevices>(),
        Handler::of::<device_jobs::Measure>(),
        Handler::of::<device_jobs::TimeLaunch>(),
        Handler::of::<open_links::CloseDevices>(),
        Handler::of::<pair_job::MeasurePair>(),
        Handler::of::<together::UploadTogether>(),
        Handler::of::<host_copy::PrepareHostBuffer>(),
        Handler::of::<host_copy::CopyOnHost>(),
    ]
}
