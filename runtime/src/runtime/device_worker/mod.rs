//! The two threads of a device's worker, which let copies overlap with kernels.
//!
//! The `feeder` takes tasks and brings their data. Every copy blocks it, so none is left to a
//! driver that would only perform it when waited for. The `finisher` ends the tasks, in the same
//! order.
//!
//! On a device with streams, the feeder also calls the codelets, which only enqueue work, and the
//! finisher waits for that. On any other, the finisher calls them. `pace` is what the feeder knows
//! of the finisher's progress.

mod feeder;
mod finisher;
mod pace;

use std::sync::{Arc, mpsc};

use super::home::Home;
use super::shared::Shared;
use super::stages::Taken;
use crate::dataflow::{Failure, MemoryNode};
use crate::device::{Run, Token};
use crate::error::Error;

/// What the feeder hands the finisher.
enum Work {
    /// A task whose data has been brought, or could not be.
    Call(Box<Taken>, Result<(), Failure>),
    Await(Batch, Result<Token, Error>),
}

/// Tasks that are in a stream, behind one mark. The next mark is behind them all.
struct Batch {
    node: Arc<MemoryNode>,
    start: Result<Token, Error>,
    tasks: Vec<(Taken, Run)>,
}

/// Returns the bodies of the feeder's thread and of the finisher's. Both end when the runtime
/// stops.
pub(super) fn threads(
    shared: &Arc<Shared>,
    worker: usize,
) -> (impl FnOnce(Home) + Send + use<>, impl FnOnce(Home) + Send + use<>) {
    let (sender, receiver) = mpsc::channel();
    let first = (shared.clone(), Arc::new(pace::Pace::default()));
    let second = first.clone();
    (
        move |home| feeder::serve(&first.0, worker, &first.1, sender, home),
        move |home| finisher::serve(&second.0, worker, &second.1, receiver, home),
    )
}
