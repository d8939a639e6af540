//! The host's turn to use some data, between the tasks submitted before and those submitted after.

use std::slice;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::shared::Shared;
use super::thread_role::{Role, check_may_wait_for_data};
use crate::dataflow::{Access, Node};
use crate::error::Error;

/// How long nothing may run before a wait is given up. Another thread may be about to resume.
const LONGEST_STANDSTILL: Duration = Duration::from_secs(2);
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// The turn ends when this is dropped, even by a panic.
pub(super) struct Turn<'a> {
    runtime: &'a Shared,
    node: Arc<Node>,
}

impl<'a> Turn<'a> {
    /// Waits for the earlier users of the data. It is not brought to the host.
    pub fn take(runtime: &'a Shared, access: &Access) -> Result<Self, Error> {
        check_may_wait_for_data()?;
        let node = Node::new();
        node.link(slice::from_ref(access), &runtime.link_lock);
        node.ask_for_turn();
        let mut last_motion = (runtime.pending.finished(), Instant::now());
        while !node.wait_for_turn(CHECK_INTERVAL) {
            let finished = runtime.pending.finished();
            match why_nothing_runs(runtime, finished).filter(|_| finished == last_motion.0) {
                None => last_motion = (finished, Instant::now()),
                Some(reason) => {
                    if last_motion.1.elapsed() >= LONGEST_STANDSTILL && node.give_up_turn() {
                        return Err(Error::Misuse(reason.into()));
                    }
                }
            }
        }
        Ok(Self { runtime, node })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut released = Vec::new();
        self.node.finish(Ok(None), &mut released);
        for task in released {
            self.runtime.dispatcher.push(task);
        }
    }
}

/// Returns a cause that this thread cannot remove while it waits, if no task is running.
fn why_nothing_runs(runtime: &Shared, finished: u64) -> Option<&'static str> {
    if runtime.dispatcher.taken() != finished {
        None
    } else if runtime.dispatcher.is_paused() {
        Some(
            "the runtime is paused, and a task that uses this data has not run; call `resume` first",
        )
    } else if Role::current() == Role::Viewer {
        Some(
            "this data cannot be used until the view around this call has ended; use it afterwards",
        )
    } else {
        None
    }
}
