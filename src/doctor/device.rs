//! Has a helper try each ability of a device, and judges what a failure means.

use std::time::Duration;

use starpu_machine::api::List;
use starpu_machine::finding::{Code, Finding};
use starpu_machine::helper::{Fault, Helper};
use starpu_machine::inventory::{Machine, View};
use starpu_machine::settings::Settings;

use super::failure::{COMPILING_TIMEOUT_FACTOR, Failure};
use super::occupancy::{InUse, Occupancy, find_refusal};
use super::probe::{Ability, Probe};
use starpu_machine::topology::pci::Pcie;

/// How a device fared.
pub(super) struct Trial<'a> {
    pub view: &'a View,
    pub condition: Condition,
    pub findings: Vec<Finding>,
    pub link: Option<LinkFigures>,
}

#[derive(PartialEq)]
pub(super) enum Condition {
    /// It has every ability that a program cannot do without.
    Works,
    InUse(InUse),
    OutOfTime,
    Broken(Failure),
}

/// The rates of a device's pinned copies.
#[derive(Clone, Copy)]
pub(super) struct LinkFigures {
    pub up_mb_s: f64,
    pub down_mb_s: f64,
    /// The narrowest link that they crossed.
    pub pcie: Option<Pcie>,
    /// Whether they were slow while another program used the device, and so prove nothing.
    pub is_disturbed: bool,
}

impl Trial<'_> {
    pub fn has_hung(&self) -> bool {
        matches!(&self.condition, Condition::Broken(failure) if failure.code == Code::DeviceHung)
    }
}

/// Runs jobs on devices, and knows who else uses them.
pub(super) struct Tester<'a> {
    pub machine: &'a Machine,
    pub settings: &'a Settings,
    pub occupancy: &'a Occupancy,
}

impl Tester<'_> {
    /// Starts the driver in a helper that has no process, which may take longer than any job.
    pub fn start_driver(&self, view: &View, helper: &mut Helper) -> Result<(), Fault> {
        if !helper.is_running() {
            helper.call(&List { api: view.api, library: None }, self.settings.start_timeout())?;
        }
        Ok(())
    }

    /// Tries one ability after another, and stops at the first failure that has no workaround.
    pub fn try_abilities<'v>(&self, view: &'v View, helper: &mut Helper) -> Trial<'v> {
        let label = view.label();
        let mut passed = Vec::new();
        let mut findings = Vec::new();
        for ability in Ability::expected_of(view) {
            let result = self.start_driver(view, helper).and_then(|()| {
                // What an earlier job printed must not be quoted for this one.
                helper.take_output();
                helper.call_timing(
                    &Probe::new(view, ability),
                    timeout_for(ability, self.settings.timeout()),
                )
            });
            let Err(fault) = result else {
                passed.push(ability.name());
                continue;
            };
            match (
                self.condition_after(&fault, Some(ability), view, helper),
                workaround(ability, &fault),
            ) {
                (Condition::Broken(_), Some(workaround)) => {
                    let summary = format!("{label} fails at {}: {fault}", ability.name());
                    findings.push(
                        Finding::warning(Code::DeviceFlaw, summary, workaround)
                            .about(view.card_name()),
                    );
                }
                (condition, _) => {
                    return Trial { view, condition, findings: Vec::new(), link: None };
                }
            }
        }
        let summary = format!("{label} works: {}", passed.join(", "));
        findings.insert(0, Finding::ok(Code::DeviceSound, summary).about(view.card_name()));
        Trial { view, condition: Condition::Works, findings, link: None }
    }

    /// What a job that ended in `fault` says of its device. The driver may be left in a bad state,
    /// so whatever follows gets a fresh process.
    pub fn condition_after(
        &self,
        fault: &Fault,
        ability: Option<Ability>,
        view: &View,
        helper: &mut Helper,
    ) -> Condition {
        let printed = helper.take_output().text();
        helper.discard();
        if *fault == Fault::OutOfTime {
            return Condition::OutOfTime;
        }
        if matches!(fault, Fault::Failed(_))
            && self.start_driver(view, helper).is_ok()
            && let Some(refusal) = find_refusal(view.address(), helper, self.settings.timeout())
        {
            match self.occupancy.account_for(&refusal, view, self.machine) {
                Ok(Some(how)) => return Condition::InUse(how),
                Ok(None) => {}
                Err(state) => return Condition::Broken(Failure::refusal(&refusal.error, &state)),
            }
        }
        Condition::Broken(Failure::new(ability, fault, &printed))
    }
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
