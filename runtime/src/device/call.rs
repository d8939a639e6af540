//! One call of a codelet on a device: what it is given, and what comes of it.

use std::any::{Any, type_name};
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;
use starpu_machine::api::Region;

use super::interface::Buffer;
use crate::error::Error;

/// A codelet's function for one kind of device. Only that kind knows the type inside.
pub(crate) type Implementation = Arc<dyn Any + Send + Sync>;

/// A task whose data is on the device.
pub(crate) trait Call {
    fn piece_count(&self) -> usize;
    fn piece(&self, index: usize) -> Result<Placed<'_>, Error>;
    fn value(&self) -> Option<&(dyn Any + Send)>;
}

/// Returns a task's value, if it has one of this type.
pub(crate) fn value_as<V: 'static>(value: Option<&(dyn Any + Send)>) -> Result<&V, Error> {
    value.and_then(|value| value.downcast_ref()).ok_or_else(|| {
        Error::Misuse(format!("the task was not given a value of type {}", type_name::<V>()))
    })
}

/// Where one piece of a task's data lies.
#[derive(Clone, Copy)]
pub(crate) struct Placed<'a> {
    pub buffer: &'a Buffer,
    pub region: Region,
    pub shape: (usize, usize),
    pub element_bytes: usize,
    pub leading_dimension: usize,
    pub is_written: bool,
    /// Whether its rows lie closer than in the matrix that it is from.
    pub is_packed: bool,
}

/// A kernel that has been enqueued. It must be kept until it has ended.
pub(crate) trait Kernel: Send + Sync {
    fn name(&self) -> &str;
}

pub(crate) struct Run {
    /// What the codelet returned.
    pub result: Result<(), Error>,
    pub build_time: Duration,
    pub ending: Ending,
}

pub(crate) enum Ending {
    Ended,
    /// These kernels, and whatever else the codelet enqueued, may not have begun.
    Queued(SmallVec<[Arc<dyn Kernel>; 1]>),
    /// Its kernels may still be running, and nothing will ever say that they have ended.
    Lost,
}
