//! Has a helper try each ability of a device, and judges what a failure means.

use std::time::Duration;

use starpu_machine::finding::{Check, Finding};
use starpu_machine::helper::{Fault, Helper};
use starpu_machine::inventory::View;

use super::failure::{COMPILING_TIMEOUT_FACTOR, Failure};
use super::occupancy::{InUse, find_other_user};
use super::probe::{Ability, Probe};

/// How a device fared.
pub(super) struct Trial<'a> {
    pub view: &'a View,
    pub condition: Condition,
    pub findings: Vec<Finding>,
}

#[derive(PartialEq)]
pub(super) enum Condition {
    /// It has every ability that a program cannot do without.
    Works,
    InUse(InUse),
    Broken(Failure),
}

impl Condition {
    /// What a job that ended in `fault` says of its device. The driver may be left in a bad state,
    /// so whatever follows gets a fresh process.
    pub fn after(
        fault: &Fault,
        ability: Option<Ability>,
        view: &View,
        has_other_user: bool,
        helper: &mut Helper,
        timeout: Duration,
    ) -> Self {
        let printed = helper.take_output().text();
        helper.discard();
        if matches!(fault, Fault::Failed(_))
            && let Some(how) = find_other_user(view.address(), has_other_user, helper, timeout)
        {
            return Self::InUse(how);
        }
        Self::Broken(Failure::new(ability, fault, &printed))
    }
}

/// Tries one ability after another, and stops at the first failure that has no workaround.
pub(super) fn try_abilities<'a>(
    view: &'a View,
    has_other_user: bool,
    helper: &mut Helper,
    timeout: Duration,
) -> Trial<'a> {
    let label = view.label();
    let mut passed = Vec::new();
    let mut findings = Vec::new();
    for ability in Ability::expected_of(view) {
        // What an earlier job printed must not be quoted for this one.
        helper.take_output();
        let probe = Probe::new(view, ability);
        let Err(fault) = helper.call_timing(&probe, timeout_for(ability, timeout)) else {
            passed.push(ability.name());
            continue;
        };
        match (
            Condition::after(&fault, Some(ability), view, has_other_user, helper, timeout),
            workaround(ability, &fault),
        ) {
            (Condition::Broken(_), Some(workaround)) => {
                let summary = format!("{label} fails at {}: {fault}", ability.name());
                findings.push(
                    Finding::warning(Check::Device, summary, workaround).about(view.card_name()),
                );
            }
            (condition, _) => return Trial { view, condition, findings: Vec::new() },
        }
    }
    let summary = format!("{label} works: {}", passed.join(", "));
    findings.insert(0, Finding::ok(Check::Device, summary).about(view.card_name()));
    Trial { view, condition: Condition::Works, findings }
}

fn timeout_for(ability: Ability, timeout: Duration) -> Duration {
    match ability {
        Ability::RoundTrip => timeout,
        _ => timeout * COMPILING_TIMEOUT_FACTOR,
    }
}

/// Says how to use a device despite this failure, if that is possible.
fn workaround(ability: Ability, fault: &Fault) -> Option<&'static str> {
    match (ability, fault) {
        (Ability::PolledCopy, Fault::Failed(_)) => Some(
            "StarPU hangs on such a driver; give it STARPU_DISABLE_ASYNCHRONOUS_OPENCL_COPY=1. \
             This runtime is not affected.",
        ),
        (Ability::Launch, Fault::Failed(cause)) if cause.contains("cuModule") => Some(
            "Programs that were compiled for this GPU still run. For the others, install \
             libnvidia-ptxjitcompiler in the driver's release.",
        ),
        (Ability::Image, _) => Some("Keep to buffers on this device, or update its driver."),
        (Ability::ZeroCopy, _) => {
            Some("Set STARPU_OPENCL_ZERO_COPY=0, so that the runtime copies instead.")
        }
        _ => None,
    }
}
