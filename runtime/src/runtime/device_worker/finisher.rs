//! The thread that waits for a device's kernels, and ends their tasks.

use std::mem;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use super::pace::Pace;
use super::{Batch, Work};
use crate::dataflow::{Failure, Ready, check_inputs};
use crate::device::{Ending, Run, Token};
use crate::error::Error;
use crate::runtime::home::Home;
use crate::runtime::shared::Shared;
use crate::runtime::stages::{Span, Taken};
use crate::runtime::thread_role::Role;
use crate::scheduler::Report;

pub(super) fn serve(
    shared: &Shared,
    worker: usize,
    pace: &Pace,
    works: Receiver<Work>,
    mut home: Home,
) {
    let _role = Role::Worker.assume();
    let mut released = Vec::new();
    for work in works {
        home.go_back();
        let reports = match work {
            Work::Call(task, fetched) => {
                let result = fetched.and_then(|()| call(&task, shared.device_workers[worker].rank));
                vec![task.end(result, shared, &mut released)]
            }
            Work::Await(batch, end) => end_batch(batch, end, shared, pace, &mut released),
        };
        let count = reports.len();
        shared.dispatcher.finish(worker, &mut released, reports.into_iter().flatten());
        pace.add_ended(count);
    }
}

/// Building programs counts as part of a task's delay, or its first run would seem slow.
fn call(task: &Taken, rank: usize) -> Result<Span, Failure> {
    let (lease, called_at) = (task.lease.as_ref().expect("the data was brought"), Instant::now());
    let Run { result, build_time, ending } = lease.run(&task.job, rank);
    if let Ending::Lost = ending {
        lease.leave_to_driver(&task.job.inputs.accesses);
    }
    let started_at = called_at + build_time;
    result.map(|()| (started_at, started_at.elapsed())).map_err(|error| task.failure(error))
}

fn end_batch(
    Batch { node, start, tasks }: Batch,
    end: Result<Token, Error>,
    shared: &Shared,
    pace: &Pace,
    released: &mut Vec<Ready>,
) -> Vec<Option<Box<Report>>> {
    let streams = node.device().streams().expect("a batch is in a stream");
    let waited = start.and_then(|start| streams.wait(start, end?));
    if let Err(error) = &waited {
        node.lost.get_or_init(|| error.clone());
    }
    let build_time: Duration = tasks.iter().map(|(_, run)| run.build_time).sum();
    let total = waited.as_ref().map_or(Duration::ZERO, |time| time.saturating_sub(build_time));
    let (length, first_start) = (total / tasks.len() as u32, Instant::now() - total);

    let end_task = |((task, Run { result, ending, .. }), place): ((Taken, Run), u32)| {
        let Ending::Queued(kernels) = ending else { unreachable!("a stream only queues tasks") };
        let names = kernels.iter().map(|kernel| kernel.name());
        let ended = waited.clone().map_err(|error| error.in_kernels(names));
        if ended.is_err() {
            // Its kernels may still be running, and nothing will ever say that they have ended.
            task.lease.iter().for_each(|lease| lease.leave_to_driver(&task.job.inputs.accesses));
            mem::forget(kernels);
        }
        pace.note_length(&task.job, length);
        // A task that was queued behind another has run without knowing how that one would end.
        let own = result.and(ended).map_err(|error| task.failure(error));
        let result = check_inputs(&task.job.inputs.accesses).and(own);
        task.end(result.map(|_| (first_start + length * place, length)), shared, released)
    };
    tasks.into_iter().zip(0..).map(end_task).collect()
}
