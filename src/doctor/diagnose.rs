//! Gathers the evidence, and has each check judge it.

use std::time::Duration;

use starpu_machine::finding::{self, Code, Finding, Needs, Obstacle, Severity};
use starpu_machine::helper::set_deadline;
use starpu_machine::inventory::Machine;
use starpu_machine::progress::Progress;
use starpu_machine::sampling::{Location, Record};
use starpu_machine::settings::{SettingError, Settings};
use starpu_machine::threads::side_by_side_with;

use super::expectations::Expectations;
use super::health::Evidence;
use super::occupancy::Occupancy;
use super::report::{Diagnosis, TriedDevice};
use super::workout::Workout;
use super::{causes, link, overrides, setup};

/// NHC stops a check after 60 s.
const LEAST_DEFAULT_DEADLINE: Duration = Duration::from_secs(50);
const TIMEOUTS_IN_A_DEADLINE: u32 = 5;

/// Examines this machine. A fault in it is a finding; only a bad setting is an error.
pub fn diagnose(
    settings: &Settings,
    expectations: &Expectations,
    progress: &mut dyn FnMut(Progress),
) -> Result<Diagnosis, SettingError> {
    if settings.hwloc_input.is_some() {
        let problem = "another machine cannot be examined from here; unset it";
        return Err(SettingError::new("STARPU_HWLOC_INPUT", problem));
    }
    let default_deadline = settings.timeout().saturating_mul(TIMEOUTS_IN_A_DEADLINE);
    set_deadline(expectations.deadline.unwrap_or(default_deadline.max(LEAST_DEFAULT_DEADLINE)));

    // Loading a driver wakes its cards and their links, so their idle state has to be read first.
    let idle_hops = link::idle_hops(settings);
    let busy_by_sysfs = Occupancy::busy_by_sysfs(settings);
    let (mut occupancy, discovered) = side_by_side_with(
        [busy_by_sysfs],
        |busy| Occupancy::read(busy, settings),
        || Machine::discover(settings, &[], progress),
    );
    let (occupancy, (machine, mut helpers)) = (occupancy.remove(0), discovered?);
    let views = machine.views_to_try(&expectations.selection)?;
    // A record that cannot be read is reported by the check of the sampling files.
    let record = Record::load(&Location::find(settings).record_file()).ok().flatten();
    let record = record.as_ref();

    let mut findings = setup::check(&machine, record, settings);
    findings.extend(overrides::check_drivers(&machine, &helpers, settings));
    let (devices, after) = if expectations.is_passive {
        let summary = "With --passive, no device, link or pair of devices is tried";
        let untried = Finding::unchecked(Code::DeviceFails, Obstacle::Passive, summary);
        findings.push(untried.covering(Code::needing(Needs::Trial)));
        (TriedDevice::listed(&views), None)
    } else {
        let occupancy = &occupancy;
        let workout =
            Workout { machine: &machine, settings, expectations, occupancy, record, idle_hops };
        let results = workout.run(&views, &mut helpers, progress);
        findings.extend(results.findings);
        setup::blame_drivers(&mut findings, &results.devices, &machine);
        (results.devices, results.nvml_after)
    };

    let is_whole = expectations.selection.is_empty();
    let evidence = Evidence::gather(
        &machine,
        &views,
        is_whole,
        &occupancy.before,
        after.as_ref(),
        record,
        settings,
    );
    evidence.judge(&mut findings, &devices);
    expectations.check(&mut findings, &devices, evidence.cards_behind_mig().len(), &machine);
    if findings.iter().all(|finding| finding.severity < Severity::Error) {
        findings.extend(record.and_then(setup::failed_attempt));
    }
    expectations.weigh(&mut findings);
    causes::fold_effects(&mut findings);
    finding::sort(&mut findings);
    Ok(Diagnosis::new(findings, devices))
}
