//! The progress and duration of an enqueued command.

use std::time::Duration;

use opencl3::event::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_PROFILING_COMMAND_END,
    CL_PROFILING_COMMAND_START, CL_RUNNING,
};

use super::error::{ClError, Result, during};
use super::handle::Handle;
use super::query::{Reply, query};

/// A command that a queue has accepted. Dropping this does not cancel the command.
pub struct Event(Handle<opencl3::event::Event>);

impl Event {
    /// Takes over the result of the `clEnqueue*` function named `call`.
    pub(super) fn new(
        call: &'static str,
        enqueued: opencl3::Result<opencl3::event::Event>,
    ) -> Result<Self> {
        Ok(Self(Handle::new(enqueued.map_err(during(call))?)))
    }

    /// Tells whether the device has begun the command. PoCL compiles a kernel after it is
    /// enqueued, and reports it as started only after that.
    pub fn has_started(&self) -> Result<bool> {
        // The status counts down from "queued" to "complete".
        Ok(self.status()? <= CL_RUNNING)
    }

    pub fn is_complete(&self) -> Result<bool> {
        Ok(self.status()? == CL_COMPLETE)
    }

    /// Returns how long the command ran by the device's clock, if its queue is a timed one.
    pub fn duration(&self) -> Option<Duration> {
        let nanoseconds_at =
            |moment| query!(clGetEventProfilingInfo(self.0.get(), moment)).ok().map(Reply::number);
        let end = nanoseconds_at(CL_PROFILING_COMMAND_END)?;
        let start = nanoseconds_at(CL_PROFILING_COMMAND_START)?;
        end.checked_sub(start).map(Duration::from_nanos)
    }

    /// Returns the execution status. A negative one is the error code of a command that failed.
    fn status(&self) -> Result<i32> {
        let reply = query!(clGetEventInfo(self.0.get(), CL_EVENT_COMMAND_EXECUTION_STATUS))?;
        let status = reply.number() as i32;
        if status < 0 {
            return Err(ClError::new("a command on the device", status));
        }
        Ok(status)
    }
}
