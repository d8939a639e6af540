//! Lets ready tasks that commute on a piece have it one at a time.
//!
//! A task gets all its pieces at once or none, so no two can wait for each other. Pieces that
//! overlap without being the same need nothing here, because the graph orders their tasks.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crate::dataflow::{Job, Ready, Rect};

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Claim {
    storage_address: usize,
    rect: Rect,
}

/// The pieces that a task has, each with the tasks that wait for it.
#[derive(Default)]
pub(super) struct Exclusions(HashMap<Claim, VecDeque<Ready>>);

pub(super) fn claims_of(job: &Job) -> impl Iterator<Item = Claim> {
    let accesses = job.inputs.accesses.iter();
    accesses.filter(|access| access.commutes() && !access.rect.is_empty()).map(|access| Claim {
        storage_address: Arc::as_ptr(&access.storage).addr(),
        rect: access.rect.clone(),
    })
}

impl Exclusions {
    /// Returns the task if it has its pieces, and otherwise keeps it.
    pub fn admit(&mut self, task: Ready) -> Option<Ready> {
        let taken = claims_of(&task.job).find(|claim| self.0.contains_key(claim));
        if let Some(claim) = taken {
            self.0.entry(claim).or_default().push_back(task);
            return None;
        }
        self.0.extend(claims_of(&task.job).map(|claim| (claim, VecDeque::new())));
        Some(task)
    }

    /// Takes a finished task's pieces back, and returns the tasks that get them.
    pub fn release(&mut self, claims: Vec<Claim>) -> Vec<Ready> {
        let lines = Vec::from_iter(claims.iter().map(|claim| self.0.remove(claim)));
        let mut admitted = Vec::new();
        for (claim, line) in claims.iter().zip(lines) {
            let mut line = line.unwrap_or_default();
            while !self.0.contains_key(claim)
                && let Some(task) = line.pop_front()
            {
                admitted.extend(self.admit(task));
            }
            if let Some(later) = self.0.get_mut(claim) {
                line.append(later);
                *later = line;
            }
        }
        admitted
    }
}
