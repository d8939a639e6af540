//! Measuring what moving data costs, and the model that follows from it.

mod curve;
mod device;
mod figures;
mod host;
mod link;
mod session;
mod sweep;

use std::time::{Duration, Instant};

pub use curve::{Estimate, Point};
pub use device::{Measure, Measured, Open, TimeLaunch, UploadTogether};
pub use figures::{Direction, Extras, Figures, Transfer};

pub use crate::api::Memory;
pub use host::HostCopy;
pub use host::{CopyOnHost, Placement};
pub use link::{Link, Prediction, Source};
pub use session::{Failure, NumaPair, Results, Work, measure, seconds_since_1970};
pub use sweep::Effort;

/// Sends a sign of life now and then. One after every batch would keep the parent busy on a core
/// that the copy may need.
fn heartbeat(emit: &mut dyn FnMut(())) -> impl FnMut() {
    let mut last = Instant::now();
    move || {
        if last.elapsed() > Duration::from_millis(50) {
            emit(());
            last = Instant::now();
        }
    }
}
