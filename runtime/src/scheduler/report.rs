//! What the end of a task tells the scheduler.

use std::time::Duration;

use super::exclusions::{Claim, claims_of};
use super::history::Outcome;
use super::models::Footprint;
use crate::dataflow::{Failure, Job, Placement};
use crate::profile::TaskProfile;

pub(crate) struct Report {
    pub(super) timing: Option<Timing>,
    /// The pieces that the next task which commutes with it may now have.
    pub(super) claims: Vec<Claim>,
}

pub(super) struct Timing {
    pub memory_node: Option<usize>,
    pub footprint: Footprint,
    pub bytes: usize,
    pub expected_time: Duration,
    pub is_trial: bool,
    pub outcome: Outcome,
}

impl Report {
    /// There is none for most tasks, unless the scheduler `learns`.
    pub fn of(
        job: &Job,
        memory_node: Option<usize>,
        result: &Result<TaskProfile, Failure>,
        learns: bool,
    ) -> Option<Box<Self>> {
        if !learns && !job.commutes() {
            return None;
        }
        let timing = || Timing {
            memory_node,
            footprint: Footprint::of(job),
            bytes: job.inputs.bytes(),
            expected_time: job.expected_time,
            is_trial: job.placement == Placement::Trial,
            outcome: match result {
                Ok(profile) => Outcome::Ran(profile.length),
                Err(failure) if failure.is_inherited() => Outcome::Skipped,
                Err(_) => Outcome::Failed,
            },
        };
        Some(Box::new(Self { timing: learns.then(timing), claims: claims_of(job).collect() }))
    }
}
