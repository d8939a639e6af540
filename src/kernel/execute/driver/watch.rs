//! Tells a driver that is still compiling from a kernel that is running, so that each gets its own
//! time limit.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use starpu_machine::api::DeviceKind;
use starpu_machine::api::opencl::Event;

use crate::kernel::execute::fault::Activity;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A launch that has not started after this long is said to be compiling.
const SLOW_COMPILE: Duration = Duration::from_secs(1);
/// Drivers compile on the calling thread, and expect it to have a main thread's stack.
pub(super) const STACK_BYTES: usize = 8 << 20;

/// Calls `run` on another thread, and meanwhile tells `emit` what the driver is doing. `run` must
/// pass the event of each enqueue to the function that it is given.
pub fn watch<T: Send>(
    device: DeviceKind,
    emit: &mut dyn FnMut(Activity),
    run: impl FnOnce(&dyn Fn(Arc<Event>)) -> T + Send,
) -> T {
    let (sender, enqueued) = mpsc::channel();
    std::thread::scope(|scope| {
        let runner = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, move || run(&|event| _ = sender.send(event)))
            .expect("a thread can be started");
        report_until_running(device, &enqueued, emit);
        runner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Also returns when the runner ends, which closes the channel.
fn report_until_running(
    device: DeviceKind,
    enqueued: &mpsc::Receiver<Arc<Event>>,
    emit: &mut dyn FnMut(Activity),
) {
    // Only CPU drivers compile after the enqueue, and others may never report a start.
    let has_started =
        |event: &Event| device != DeviceKind::Cpu || event.has_started().unwrap_or(true);
    let start = Instant::now();
    let mut first_event = None;
    let mut has_reported_compiling = false;
    loop {
        match enqueued.recv_timeout(POLL_INTERVAL) {
            Ok(event) => first_event = first_event.or(Some(event)),
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
            Err(mpsc::RecvTimeoutError::Timeout) => {
                if first_event.as_deref().is_some_and(has_started) {
                    emit(Activity::Running);
                    return;
                }
                if !has_reported_compiling && start.elapsed() > SLOW_COMPILE {
                    has_reported_compiling = true;
                    emit(Activity::Compiling);
                }
            }
        }
    }
}
