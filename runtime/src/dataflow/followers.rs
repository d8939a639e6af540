//! Finds the tasks that wait only for tasks in one stream. They can be queued behind those at once,
//! since the stream keeps the order, and so a chain does not pay for a round trip to its device.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::failures::check_inputs;
use super::graph::{Node, Ready};
use super::job::Job;

/// One thread keeps this for its stream, whose tasks must be finished in order.
#[derive(Default)]
pub(crate) struct Followers {
    queued: VecDeque<Queued>,
    /// For each node that waits for others too, how many of the edges in `queued` lead to it.
    edges_to: BTreeMap<Address, usize>,
    found: BTreeMap<Rank, Arc<Node>>,
}

type Address = usize;
/// The highest priority comes first, and then the order of submission.
type Rank = (Reverse<i32>, Instant, Address);

struct Queued {
    node: Arc<Node>,
    /// The counted ends of its edges, and of those of the gates that it is the last to hold back.
    counted: SmallVec<[Arc<Node>; 2]>,
}

fn address(node: &Arc<Node>) -> Address {
    Arc::as_ptr(node).addr()
}

impl Followers {
    /// Notes a task whose kernels are in the stream. `accept` picks among the tasks that then wait
    /// for nothing else, and is told whether one is the only successor, as in a chain.
    pub fn note_queued(&mut self, node: &Arc<Node>, accept: impl Fn(&Job, bool) -> bool) {
        let mut counted = SmallVec::new();
        let mut successors = node.successors();
        let mut is_chain = successors.len() == 1;
        while let Some(next) = successors.pop() {
            // A node is marked as finished before it takes its blockers away. So after this reading
            // and forgetting, no edge is counted that is missing from `blockers`.
            let blockers = next.blockers();
            self.forget_finished();
            if node.is_finished() {
                break;
            }
            if blockers > 1 {
                let edges = self.edges_to.entry(address(&next)).or_default();
                *edges += 1;
                counted.push(next.clone());
                if *edges < blockers {
                    continue;
                }
            }
            let rank_of = |job: &Job| (Reverse(job.priority), job.submitted_at, address(&next));
            match next.with_job(|job| accept(job, is_chain).then(|| rank_of(job))) {
                Some(Some(rank)) => _ = self.found.insert(rank, next),
                None if next.is_gate() => {
                    successors.extend(next.successors());
                    is_chain &= successors.len() == 1;
                }
                _ => {}
            }
        }
        if !counted.is_empty() {
            self.queued.push_back(Queued { node: node.clone(), counted });
        }
    }

    /// Returns the priority of the task that [`Self::take`] would try first.
    pub fn priority(&self) -> Option<i32> {
        self.found.first_key_value().map(|((priority, ..), _)| priority.0)
    }

    /// Takes a task out of the graph, to be queued in the stream.
    pub fn take(&mut self) -> Option<Ready> {
        // Marks of failures and partial results are not up to date until the earlier tasks have
        // ended.
        let may_start_early = |job: &Job| {
            let accesses = &job.inputs.accesses;
            accesses.iter().all(|access| !access.commutes() && !access.storage.partials.any())
                && check_inputs(accesses).is_ok()
        };
        std::iter::from_fn(|| self.found.pop_first())
            .find_map(|(_, node)| node.take_early(may_start_early))
    }

    pub fn forget_finished(&mut self) {
        while let Some(queued) = self.queued.pop_front_if(|queued| queued.node.is_finished()) {
            for next in queued.counted.iter().map(address) {
                match self.edges_to.get_mut(&next) {
                    Some(edges @ 2..) => *edges -= 1,
                    _ => _ = self.edges_to.remove(&next),
                }
            }
        }
    }
}
