//! Starts a non-blocking OpenCL copy and only polls it, as StarPU does.
//!
//! StarPU flushes the queue and never waits, so it hangs on a driver that puts a command off until
//! someone does.

use std::time::{Duration, Instant};

use starpu_machine::api::opencl::{self, Context};
use starpu_machine::api::{DeviceError, Slot};

use super::error::ProbeError;

/// This is a thousand times what the copy needs.
const PATIENCE: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_micros(200);

/// The data is static because the driver may still read it after an error has ended the probe.
static DATA: [u8; 4096] = [1; 4096];

pub(super) fn run(slot: Slot) -> Result<(), ProbeError> {
    if finishes_unaided(slot)? { Ok(()) } else { Err(ProbeError::CopyNeedsWaiting) }
}

fn finishes_unaided(slot: Slot) -> Result<bool, DeviceError> {
    let (device, _) = opencl::device(slot)?;
    let context = Context::open(device)?;
    let queue = context.queue()?;
    let buffer = context.buffer(DATA.len())?;
    let start = Instant::now();
    let copy = queue.start_write(&buffer, &DATA)?;
    while !copy.is_complete()? {
        if start.elapsed() > PATIENCE {
            queue.finish()?;
            return Ok(false);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(true)
}
