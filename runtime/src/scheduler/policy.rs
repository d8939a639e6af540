//! Applies the chosen policy to the tasks that become ready.

use super::dmda::Dmda;
use super::exclusions::Exclusions;
use super::queues::Queues;
use super::report::Report;
use crate::dataflow::{Followers, Job, Ready};

pub(crate) enum Policy {
    Eager,
    Lws,
    Dmda(Box<Dmda>),
}

/// The ready tasks, and the rules by which they reach a queue.
pub(super) struct ReadyTasks {
    pub queues: Queues,
    pub policy: Policy,
    exclusions: Exclusions,
}

impl ReadyTasks {
    pub fn new(device_count: usize, policy: Policy) -> Self {
        Self { queues: Queues::new(device_count), policy, exclusions: Exclusions::default() }
    }

    #[inline]
    pub fn enqueue(&mut self, task: Ready, released_by: Option<usize>) {
        if !task.job.commutes() {
            self.place(task, released_by);
        } else if let Some(task) = self.exclusions.admit(task) {
            self.place(task, released_by);
        }
    }

    #[inline]
    fn place(&mut self, task: Ready, released_by: Option<usize>) {
        match &mut self.policy {
            Policy::Eager => self.queues.push(task, None),
            Policy::Lws => self.queues.push(task, released_by),
            Policy::Dmda(dmda) => {
                dmda.place(task).into_iter().for_each(|task| self.queues.push(task, None))
            }
        }
    }

    /// Takes in what a worker's finished tasks report, and the tasks that they released.
    pub fn note_finished(
        &mut self,
        worker: usize,
        released: &mut Vec<Ready>,
        reports: impl IntoIterator<Item = Box<Report>>,
    ) {
        for report in reports {
            let mut freed = self.exclusions.release(report.claims);
            if let (Policy::Dmda(dmda), Some(timing)) = (&mut self.policy, report.timing) {
                freed.extend(dmda.learn(worker, timing));
            }
            freed.into_iter().for_each(|task| self.place(task, Some(worker)));
        }
        for task in released.drain(..) {
            self.enqueue(task, Some(worker));
        }
    }

    pub fn pop(&mut self, worker: usize) -> Option<Ready> {
        self.queues.pop_if(worker, |_| true).or_else(|| match &mut self.policy {
            Policy::Dmda(dmda) => dmda.steal(worker, &mut self.queues),
            Policy::Eager | Policy::Lws => None,
        })
    }

    /// Takes one of the `followers` of a device's stream, unless a ready task is more urgent. A
    /// device that `is_busy` gets no task that another could run.
    pub fn pop_for_stream(
        &mut self,
        worker: usize,
        followers: &mut Followers,
        is_busy: bool,
    ) -> Option<Ready> {
        let may_have = |job: &Job| !is_busy || job.is_only_for_device(worker);
        let urgent = followers.priority().and_then(|priority| {
            self.queues.pop_if(worker, |job| job.priority > priority && may_have(job))
        });
        let follower = || {
            let mut task = followers.take()?;
            if let Policy::Dmda(dmda) = &mut self.policy {
                dmda.adopt(worker, &mut task.job);
            }
            Some(task)
        };
        urgent.or_else(follower).or_else(|| self.queues.pop_if(worker, may_have))
    }
}
