//! Has a helper try each ability of a device, and judges what a failure means.

use std::time::Duration;

use starpu_machine::finding::{Check, Finding};
use starpu_machine::helper::{Fault, Helper};
use starpu_machine::inventory::View;

use super::probe::{Ability, Probe};

/// A probe that may have to compile gets this many times the usual timeout.
const COMPILING_TIMEOUT_FACTOR: u32 = 3;

const BROKEN_DEVICE_FIX: &str = "Look in dmesg for the device's errors, then reinstall or update \
                                 its driver. If it is only slow, raise --timeout.";

/// How a device fared.
pub(super) struct Trial<'a> {
    pub view: &'a View,
    /// Whether it has every ability that a program cannot do without.
    pub works: bool,
    pub findings: Vec<Finding>,
}

/// Tries one ability after another, and stops at the first failure that has no workaround.
pub(super) fn try_abilities<'a>(
    view: &'a View,
    helper: &mut Helper,
    timeout: Duration,
) -> Trial<'a> {
    let label = view.label();
    let mut passed = Vec::new();
    let mut findings = Vec::new();
    for ability in Ability::expected_of(&view.info) {
        let probe = Probe::new(view, ability);
        let Err(fault) = helper.call_timing(&probe, timeout_for(ability, timeout)) else {
            passed.push(ability.name());
            continue;
        };
        // The driver may be left in a bad state, so the next probe gets a fresh process.
        helper.discard();
        let summary = format!("{label} fails at {}: {fault}", ability.name());
        let Some(workaround) = workaround(ability, &fault) else {
            let error = Finding::error(Check::Device, summary, BROKEN_DEVICE_FIX);
            return Trial { view, works: false, findings: vec![error] };
        };
        findings.push(Finding::warning(Check::Device, summary, workaround));
    }
    findings.insert(0, Finding::ok(Check::Device, format!("{label} works: {}", passed.join(", "))));
    Trial { view, works: true, findings }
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
            "OpenCL allows this, but StarPU hangs on such a driver; give it \
             STARPU_DISABLE_ASYNCHRONOUS_OPENCL_COPY=1. This runtime is not affected.",
        ),
        (Ability::Image, _) => Some("Keep to buffers on this device, or update its driver."),
        (Ability::ZeroCopy, _) => {
            Some("Set STARPU_OPENCL_ZERO_COPY=0, so that the runtime copies instead.")
        }
        _ => None,
    }
}
