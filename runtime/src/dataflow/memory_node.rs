//! A card as one API sees it: a place where data can lie and codelets can run.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::card::Card;
use super::job::Job;
use super::needs::{self, Layout};
use crate::device::{Description, Device};
use crate::error::Error;

pub(crate) struct MemoryNode {
    /// Its number among the runtime's memory nodes.
    pub index: usize,
    pub description: Description,
    /// The card's budget, which its other view shares.
    pub(super) card: Arc<Card>,
    opened: OnceLock<Result<Box<dyn Device>, Error>>,
    /// Why its stream has failed, if it has. A fault leaves the card unusable for this process.
    pub lost: OnceLock<Error>,
}

/// A worker that drives a card.
pub(crate) struct DeviceWorker {
    /// Its own view of the card, and then the other, if that has no worker.
    pub nodes: SmallVec<[Arc<MemoryNode>; 2]>,
    /// Its number among the workers of its own view.
    pub rank: usize,
}

impl MemoryNode {
    pub fn new(index: usize, description: Description, card: Arc<Card>) -> Self {
        Self { index, description, card, opened: OnceLock::new(), lost: OnceLock::new() }
    }

    /// The first call opens the device, and its failure is remembered.
    pub fn open(&self) -> Result<&dyn Device, &Error> {
        self.opened.get_or_init(&self.description.open).as_deref()
    }

    /// Only a node that has opened is given tasks and data.
    pub fn device(&self) -> &dyn Device {
        self.open().expect("the device is open")
    }

    /// Tells whether buffers of these sizes fit together, once all others have been evicted.
    pub(super) fn has_room_for(&self, sizes: impl IntoIterator<Item = usize>) -> bool {
        let add =
            |total: usize, bytes| self.has_buffer_of(bytes).then(|| total.saturating_add(bytes));
        let total = sizes.into_iter().try_fold(0, add);
        total.is_some_and(|total| self.description.zero_copy || total <= self.card.budget_bytes)
    }

    pub(super) fn has_buffer_of(&self, bytes: usize) -> bool {
        bytes as u64 <= self.description.max_buffer_bytes
    }

    /// Returns how the job's data fits here, if it does.
    pub(super) fn layout_for(&self, job: &Job) -> Option<Layout> {
        let Description { zero_copy, keeps_layout, .. } = self.description;
        let may_pack = !zero_copy && (job.may_be_packed || !keeps_layout);
        needs::layout_that_fits(&job.inputs.accesses, self, may_pack)
    }

    fn can_run(&self, job: &Job) -> bool {
        job.codelet.implementation(self.description.kind).is_some()
            && self.layout_for(job).is_some()
            && self.open().is_ok()
    }
}

impl DeviceWorker {
    /// Returns the view through which this worker would run the job, if it can.
    pub fn node_for(&self, job: &Job) -> Option<&Arc<MemoryNode>> {
        self.nodes.iter().find(|node| node.can_run(job) && node.lost.get().is_none())
    }

    /// Does the same for a job that it could run when that was submitted.
    pub fn node_of(&self, job: &Job) -> &Arc<MemoryNode> {
        if let [only] = &self.nodes[..] {
            return only;
        }
        let lost = || self.nodes.iter().find(|node| node.can_run(job));
        self.node_for(job).or_else(lost).expect("the worker is eligible")
    }
}
