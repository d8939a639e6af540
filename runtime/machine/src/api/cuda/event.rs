//! Events, which tell when a stream has reached a point.

use std::sync::Arc;
use std::time::Duration;

use super::calls::Handle;
use super::context::{Context, Stream};
use super::error::Result;

pub struct Event {
    handle: Handle,
    context: Arc<Context>,
}

impl Event {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let mut handle = Handle::default();
        // SAFETY: the call only writes the handle.
        context.call(|calls| unsafe { calls.cuEventCreate(&mut handle, 0) })?;
        Ok(Self { handle, context: context.clone() })
    }

    /// Puts the event behind all that is in a stream of its context. It may be used again and
    /// again.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are valid for as long as their owners live.
        self.context.call(|calls| unsafe { calls.cuEventRecord(self.handle, stream.handle) })
    }

    /// Waits for the event, and returns the time that the device took from `start` to it.
    pub fn wait_since(&self, start: &Self) -> Result<Duration> {
        let mut milliseconds = 0.0;
        // SAFETY: both handles are valid, and the second call only writes the time.
        self.context.call(|calls| unsafe {
            calls.cuEventSynchronize(self.handle)?;
            calls.cuEventElapsedTime(&mut milliseconds, start.handle, self.handle)
        })?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the driver keeps an event that is still in a stream, and this one is not used
        // again.
        _ = self.context.call(|calls| unsafe { calls.cuEventDestroy_v2(self.handle) });
    }
}
