//! Runs the checks in order, and gathers what they find.

use starpu_machine::api::{Api, DriverStatus};
use starpu_machine::finding::{Check, Finding};
use starpu_machine::helper::Helper;
use starpu_machine::inventory::{Helpers, Machine, View};
use starpu_machine::progress::Progress;
use starpu_machine::settings::{SettingError, Settings};
use starpu_machine::threads::side_by_side_with;

use super::device::{self, Trial};
use super::expectations::Expectations;
use super::link::{self, LinkCheck, LinkOutcome};
use super::report::{Diagnosis, TriedDevice};
use super::{opencl_drivers, setup};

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
    // Loading a driver wakes its links, so their idle state has to be read first.
    let idle_hops = link::idle_hops(settings);
    let (machine, mut helpers) = Machine::discover(settings, &[], progress)?;
    let views = machine.views_to_try(Api::OpenCl, &expectations.selection)?;

    let mut findings = machine.findings.clone();
    findings.extend(setup::check(&machine, settings));
    findings.extend(drivers_without_devices(&machine));

    let total = views.len() + 1;
    progress(Progress::Step { done: 0, total, what: "trying the devices".into() });
    let trials = try_devices(&views, &machine, &mut helpers, settings, &mut findings);

    // Links are measured one at a time, because devices may share one.
    let link_check = LinkCheck::new(&machine, settings, idle_hops);
    let mut devices = Vec::new();
    for (position, trial) in trials.into_iter().enumerate() {
        let view = trial.view;
        let mut link = None;
        if trial.works && is_worth_measuring(view, expectations) {
            let what = format!("measuring {}", view.label());
            progress(Progress::Step { done: position + 1, total, what });
            link = Some(link_check.run(view, helpers.of(view)));
        }
        devices.push(summarise(&trial, link.as_ref().map(|link| &link.outcome)));
        findings.extend(trial.findings);
        findings.extend(link.into_iter().flat_map(|link| link.findings));
    }

    findings.extend(expectations.check(&devices, &machine));
    findings.sort_by_key(|finding| finding.check);
    Ok(Diagnosis { findings, devices })
}

/// Distributions register drivers for hardware that is not there, so these findings are no faults.
fn drivers_without_devices(machine: &Machine) -> impl Iterator<Item = Finding> {
    let drivers = machine.drivers.iter().filter(|driver| driver.status == DriverStatus::NoDevices);
    drivers.filter_map(|driver| Some(Finding::ok(Check::Driver, driver.complaint()?)))
}

/// Tries the devices of all the drivers at once, and returns the trials in the order of the cards.
/// To save time, the drivers are loaded together meanwhile, which adds to `findings`.
fn try_devices<'a>(
    views: &[&'a View],
    machine: &Machine,
    helpers: &mut Helpers,
    settings: &Settings,
    findings: &mut Vec<Finding>,
) -> Vec<Trial<'a>> {
    let try_devices_of_driver = |(driver, helper): (usize, &mut Helper)| -> Vec<Trial<'a>> {
        let views = views.iter().filter(|view| view.driver == driver);
        views.map(|view| device::try_abilities(view, helper, settings.timeout())).collect()
    };
    let helper_of_each_driver = helpers.by_driver.iter_mut().enumerate();
    let (trials, ()) = side_by_side_with(helper_of_each_driver, try_devices_of_driver, || {
        findings.extend(opencl_drivers::check_together(machine, settings));
    });
    let mut trials: Vec<_> = trials.into_iter().flatten().collect();
    trials.sort_by_key(|trial| trial.view.card);
    trials
}

/// A device in the host's memory has no link to check, so it is measured only on request.
fn is_worth_measuring(view: &View, expectations: &Expectations) -> bool {
    !view.info.shares_host_memory || expectations.min_pinned_mb_s.is_some()
}

fn summarise(trial: &Trial, link: Option<&LinkOutcome>) -> TriedDevice {
    let figures = link.and_then(LinkOutcome::figures);
    TriedDevice {
        index: trial.view.card.index(),
        name: trial.view.info.name.clone(),
        working: trial.works && !matches!(link, Some(LinkOutcome::DeviceFailed)),
        pinned_up_mb_s: figures.map(|figures| figures.up_mb_s),
        pinned_down_mb_s: figures.map(|figures| figures.down_mb_s),
        pcie: figures.and_then(|figures| figures.pcie),
    }
}
