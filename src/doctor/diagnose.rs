//! Runs the checks in order, and gathers what they find.

use starpu_machine::api::DriverStatus;
use starpu_machine::finding::{self, Check, Finding, Severity};
use starpu_machine::helper::Helper;
use starpu_machine::inventory::{Helpers, Machine, View};
use starpu_machine::progress::Progress;
use starpu_machine::sampling::{Location, Record};
use starpu_machine::settings::{SettingError, Settings};
use starpu_machine::threads::{side_by_side, side_by_side_with};

use super::device::{self, Condition, Trial};
use super::expectations::Expectations;
use super::health::Monitor;
use super::link::{self, LinkCheck};
use super::occupancy::{InUse, Occupancy};
use super::opencl_program::Program;
use super::pairs::PairCheck;
use super::report::{Diagnosis, TriedDevice};
use super::{driver_exit, opencl_other_loaders, setup};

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
    // Loading a driver wakes its cards and their links, so their idle state has to be read first.
    let idle_hops = link::idle_hops(settings);
    let mut occupancy = Occupancy::read(settings);
    let (mut monitors, discovered) = side_by_side_with([settings], Monitor::start, || {
        Machine::discover(settings, &[], progress)
    });
    let (monitor, (machine, mut helpers)) = (monitors.remove(0), discovered?);
    occupancy.add(monitor.iter().flat_map(Monitor::occupied));
    let wanted = machine.views_to_try(&expectations.selection)?;
    let mut views = wanted.clone();
    views.retain(|view| !monitor.as_ref().is_some_and(|monitor| monitor.prohibits(view)));
    // A record that cannot be read is reported by the check of the sampling files.
    let record = Record::load(&Location::find(settings).record_file()).ok().flatten();

    let mut findings = machine.findings.clone();
    findings.extend(setup::check(&machine, record.as_ref(), settings));
    findings.extend(drivers_without_devices(&machine));

    let total = views.len() + 2;
    progress(Progress::Step { done: 0, total, what: "trying the devices".into() });
    let (mut trials, program) =
        try_devices(&views, &machine, &mut helpers, &occupancy, settings, || {
            findings.extend(opencl_other_loaders::check(&machine, settings));
            Program::start(&machine, settings)
        });

    // Links are measured one at a time, because devices may share one.
    let min_mb_s = expectations.min_pinned_mb_s;
    let link_check =
        LinkCheck { machine: &machine, settings, idle_hops, occupancy, record, min_mb_s };
    let mut devices: Vec<TriedDevice> = Vec::new();
    let mut undisturbed = Vec::new();
    for (position, trial) in trials.iter_mut().enumerate() {
        let mut figures = None;
        if trial.condition == Condition::Works && is_worth_measuring(trial.view, expectations) {
            let what = format!("measuring {}", trial.view.label());
            progress(Progress::Step { done: position + 1, total, what });
            figures = link_check.run(trial, helpers.of(trial.view));
        }
        let device = TriedDevice::new(trial, figures);
        if device.working
            && !device.in_use
            && !link_check.occupancy.has_other_user(trial.view, &machine)
        {
            undisturbed.push(trial.view);
        }
        match devices.last_mut().filter(|last| last.index == device.index) {
            Some(same_card) => same_card.merge(device),
            None => devices.push(device),
        }
    }
    let record = link_check.record.as_ref();
    let pair_check = PairCheck { machine: &machine, record, timeout: settings.timeout() };
    findings.extend(pair_check.run(&undisturbed, &mut helpers));
    findings.extend(monitor.into_iter().flat_map(|monitor| monitor.finish(&wanted, &machine)));

    progress(Progress::Step { done: total - 1, total, what: "unloading the drivers".into() });
    findings.extend(end_drivers(&machine, &mut helpers, program, &trials, settings));
    add_trials(&mut findings, trials, &machine, expectations);
    expectations.apply(&mut findings, &devices, &machine);
    if findings.iter().all(|finding| finding.severity < Severity::Error) {
        findings.extend(record.and_then(setup::failed_attempt));
    }
    finding::sort(&mut findings);
    Ok(Diagnosis { findings, devices })
}

/// Distributions register drivers for hardware that is not there, so these findings are no faults.
fn drivers_without_devices(machine: &Machine) -> impl Iterator<Item = Finding> {
    let is_blamed = |name: &str| {
        machine
            .findings
            .iter()
            .any(|finding| finding.is_problem() && finding.summary.contains(name))
    };
    let drivers = machine.drivers.iter().filter(move |driver| {
        driver.status == DriverStatus::NoDevices && !is_blamed(driver.short_name())
    });
    drivers.filter_map(|driver| Some(Finding::ok(Check::Driver, driver.complaint()?)))
}

/// Tries the devices of one API's drivers at once, and returns the trials in the order of the
/// cards. The APIs take turns, since a card may allow only one context. This thread runs
/// `meanwhile`.
fn try_devices<'a, T>(
    views: &[&'a View],
    machine: &Machine,
    helpers: &mut Helpers,
    occupancy: &Occupancy,
    settings: &Settings,
    meanwhile: impl FnOnce() -> T,
) -> (Vec<Trial<'a>>, T) {
    let try_devices_of_driver = |driver: usize, helper: &mut Helper| -> Vec<Trial<'a>> {
        let try_one = |view: &&'a View| {
            let has_other_user = occupancy.has_other_user(view, machine);
            device::try_abilities(view, has_other_user, helper, settings.timeout())
        };
        views.iter().filter(|view| view.driver == driver).map(try_one).collect()
    };
    let try_each_api = |helpers: &mut Helpers| {
        let mut trials = Vec::new();
        for &api in &machine.apis {
            let helpers = helpers.by_driver.iter_mut().enumerate();
            let own = helpers.filter(|&(driver, _)| machine.drivers[driver].api == api);
            trials.extend(side_by_side(own, |(driver, helper)| {
                try_devices_of_driver(driver, helper)
            }));
        }
        trials
    };
    let (trials, result) = side_by_side_with([helpers], try_each_api, meanwhile);
    let mut trials: Vec<_> = trials.into_iter().flatten().flatten().collect();
    trials.sort_by_key(|trial| trial.view.card);
    (trials, result)
}

/// A device in the host's memory has no link to check, so it is measured only on request.
fn is_worth_measuring(view: &View, expectations: &Expectations) -> bool {
    !view.info.shares_host_memory || expectations.min_pinned_mb_s.is_some()
}

/// Has each driver exit alone, while the `program` that has loaded them all finishes its work.
fn end_drivers(
    machine: &Machine,
    helpers: &mut Helpers,
    program: Result<Option<Program>, Finding>,
    trials: &[Trial],
    settings: &Settings,
) -> Vec<Finding> {
    let working = trials.iter().filter(|trial| trial.condition == Condition::Works);
    let working: Vec<_> = working.map(|trial| trial.view).collect();
    let (alone, together) = side_by_side_with(
        machine.drivers.iter().zip(&mut helpers.by_driver),
        |(driver, helper)| driver_exit::check(driver, helper, settings.timeout()),
        || match program {
            Ok(program) => program.map(|program| program.finish(&working)),
            Err(finding) => Some(finding),
        },
    );
    let alone: Vec<_> = alone.into_iter().flatten().collect();
    // A driver that fails alone fails in company too, for the same cause.
    if alone.is_empty() { Vec::from_iter(together) } else { alone }
}

/// Adds what the trials found, with one finding for all the devices that failed alike.
fn add_trials(
    findings: &mut Vec<Finding>,
    trials: Vec<Trial>,
    machine: &Machine,
    expectations: &Expectations,
) {
    let mut failures: Vec<(_, Vec<&View>)> = Vec::new();
    for Trial { view, condition, findings: own } in trials {
        own.into_iter().for_each(|finding| add_once(findings, finding));
        match condition {
            Condition::Works => {}
            Condition::InUse(how) => add_once(findings, in_use(view, how, expectations)),
            Condition::Broken(failure) => {
                let complaint = machine.drivers[view.driver].complaint();
                let cause = findings
                    .iter_mut()
                    .find(|finding| Some(&finding.summary) == complaint.as_ref());
                if let Some(cause) = cause {
                    cause.severity = Severity::Error;
                    cause.cards.push(view.card_name());
                } else if let Some((_, views)) =
                    failures.iter_mut().find(|(known, _)| *known == failure)
                {
                    views.push(view);
                } else {
                    failures.push((failure, vec![view]));
                }
            }
        }
    }
    findings.extend(failures.iter().map(|(failure, views)| failure.finding(views)));
}

/// What is about a card itself is found again through each API.
fn add_once(findings: &mut Vec<Finding>, finding: Finding) {
    if findings.iter().all(|earlier| earlier.summary != finding.summary) {
        findings.push(finding);
    }
}

/// A health check of a shared node expects other jobs, while a user wants the device.
fn in_use(view: &View, how: InUse, expectations: &Expectations) -> Finding {
    let summary = format!("{} is in use, so it is unchecked: {how}", view.card_label());
    let fix =
        "Wait for the other process, or ask for another GPU. `nvidia-smi` or `rocm-smi` names it.";
    let severity = if expectations.whole_node { Severity::Ok } else { Severity::Warning };
    Finding { severity, ..Finding::note(Check::Device, summary, fix).about(view.card_name()) }
}
