//! The thread of a CPU worker, which brings each task's data and runs its codelet.

use std::time::Instant;

use super::home::Home;
use super::shared::Shared;
use super::stages::Taken;
use super::thread_role::Role;
use crate::dataflow::CpuTask;
use crate::panics::catch_panic;

/// Returns when the runtime stops.
pub(super) fn serve(shared: &Shared, worker: usize, mut home: Home) {
    let _role = Role::Worker.assume();
    let (mut released, mut report) = (Vec::new(), None);
    while let Some(task) = shared.dispatcher.finish_and_take(worker, &mut released, report) {
        home.go_back();
        // Without a device nothing is ever copied, and a look at the clock is saved.
        let now =
            if shared.device_workers.is_empty() { task.job.submitted_at } else { Instant::now() };
        let mut task = Taken::new(task, worker, None, now);
        let result = task.fetch(None, || {}).and_then(|()| {
            let started_at = Instant::now();
            catch_panic(|| task.job.codelet.call_on_cpu(&CpuTask::new(&task.job.inputs)))
                .map(|()| (started_at, started_at.elapsed()))
                .map_err(|error| task.failure(error))
        });
        report = task.end(result, shared, &mut released);
    }
}
