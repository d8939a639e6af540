//! All the checks that open a device, in order.

use std::time::Duration;

use parking_lot::Mutex;
use starpu_machine::finding::{Code, Finding, Needs, Obstacle, Severity};
use starpu_machine::health::Snapshot;
use starpu_machine::helper::Helper;
use starpu_machine::inventory::{Helpers, Machine, View};
use starpu_machine::progress::Progress;
use starpu_machine::sampling::Record;
use starpu_machine::settings::Settings;
use starpu_machine::threads::{side_by_side, side_by_side_with};
use starpu_machine::topology::pci::Hop;

use super::device::{Condition, Tester, Trial};
use super::expectations::Expectations;
use super::failure::{self, Failure};
use super::link::LinkCheck;
use super::occupancy::{InUse, Occupancy};
use super::opencl_program::Program;
use super::pairs::PairCheck;
use super::report::TriedDevice;
use super::{driver_exit, opencl_other_loaders, overrides};

/// A card waits this long for its driver's helper, and as long again as that took to start, before
/// it gets one of its own. Sound cards thus share a start, and hung ones do not wait in line.
const WAIT_FOR_A_HELPER: Duration = Duration::from_secs(1);

pub(super) struct Workout<'a> {
    pub machine: &'a Machine,
    pub settings: &'a Settings,
    pub expectations: &'a Expectations,
    pub occupancy: &'a Occupancy,
    pub record: Option<&'a Record>,
    pub idle_hops: Vec<Hop>,
}

pub(super) struct Results {
    pub findings: Vec<Finding>,
    pub devices: Vec<TriedDevice>,
    /// What NVML said once the cards had been under load.
    pub nvml_after: Option<Snapshot>,
}

impl<'a> Workout<'a> {
    pub fn run(
        &self,
        views: &[&'a View],
        helpers: &mut Helpers,
        progress: &mut dyn FnMut(Progress),
    ) -> Results {
        let Self { machine, settings, occupancy, record, .. } = *self;
        let tester = Tester { machine, settings, occupancy };
        let mut step =
            |done, what: &str| progress(Progress::Step { done, total: 4, what: what.into() });

        step(0, "trying the devices");
        let (mut trials, (mut findings, program)) = side_by_side_with(
            [&mut *helpers],
            |helpers| self.try_devices(&tester, views, helpers),
            || (opencl_other_loaders::check(machine, settings), Program::start(machine, settings)),
        );
        let mut trials = trials.remove(0);

        step(1, "measuring the links");
        let min_mb_s = self.expectations.min_pinned_mb_s;
        LinkCheck { tester: &tester, idle_hops: &self.idle_hops, record, min_mb_s }
            .run(&mut trials, helpers);

        step(2, "copying between the devices");
        findings.extend(PairCheck { tester: &tester, record }.run(&trials, helpers));

        step(3, "unloading the drivers");
        findings.extend(overrides::check_devices(&tester, &trials, helpers));
        let (mut nvml_after, at_exit) =
            side_by_side_with([occupancy], Occupancy::read_at_the_end, || {
                self.end_drivers(helpers, program, &trials)
            });
        findings.extend(at_exit);

        let devices = TriedDevice::of_trials(&trials);
        findings.extend(self.findings_of(trials));
        Results { findings, devices, nvml_after: nvml_after.remove(0) }
    }

    /// Returns the trials in the order of the cards. The APIs take turns, since a card may allow
    /// only one context.
    fn try_devices(
        &self,
        tester: &Tester,
        views: &[&'a View],
        helpers: &mut Helpers,
    ) -> Vec<Trial<'a>> {
        let mut trials: Vec<Trial> = Vec::new();
        for &api in &self.machine.apis {
            let has_hung = |view: &View| {
                trials.iter().any(|trial| trial.view.card == view.card && trial.has_hung())
            };
            let is_wanted = |view: &&&View| {
                view.api == api && !has_hung(view) && !self.occupancy.prohibits(view)
            };
            let wanted: Vec<_> = views.iter().filter(is_wanted).copied().collect();
            let of_drivers =
                side_by_side(helpers.by_driver.iter_mut().enumerate(), |(driver, helper)| {
                    let own: Vec<_> =
                        wanted.iter().copied().filter(|view| view.driver == driver).collect();
                    try_cards_of_a_driver(tester, &own, helper)
                });
            trials.extend(of_drivers.into_iter().flatten());
        }
        trials.sort_by_key(|trial| trial.view.card);
        trials
    }

    /// Has each driver exit alone, while the `program` that has loaded them all finishes its work.
    fn end_drivers(
        &self,
        helpers: &mut Helpers,
        program: Result<Option<Program>, Box<Finding>>,
        trials: &[Trial],
    ) -> Vec<Finding> {
        let working = trials.iter().filter(|trial| trial.condition == Condition::Works);
        let working: Vec<_> = working.map(|trial| trial.view).collect();
        let (alone, together) = side_by_side_with(
            self.machine.drivers.iter().zip(&mut helpers.by_driver),
            |(driver, helper)| driver_exit::check(driver, helper, self.settings.timeout()),
            || match program {
                Ok(program) => program.map(|program| program.finish(&working)),
                Err(finding) => Some(*finding),
            },
        );
        let alone: Vec<_> = alone.into_iter().flatten().collect();
        // A driver that fails alone fails in company too, for the same cause.
        if alone.is_empty() { Vec::from_iter(together) } else { alone }
    }

    /// What the trials found, with one finding for all the devices that failed alike.
    fn findings_of(&self, trials: Vec<Trial>) -> Vec<Finding> {
        let mut findings: Vec<Finding> = Vec::new();
        let mut failures: Vec<(Failure, Vec<&View>)> = Vec::new();
        let mut late = Vec::new();
        for Trial { view, condition, findings: mut own, .. } in trials {
            match condition {
                Condition::Works => {}
                Condition::InUse(how) => own.push(self.in_use(view, how)),
                Condition::OutOfTime => late.push(view),
                Condition::Broken(failure) => {
                    match failures.iter_mut().find(|(known, _)| *known == failure) {
                        Some((_, views)) => views.push(view),
                        None => failures.push((failure, vec![view])),
                    }
                }
            }
            // What is about a card itself is found again through each API.
            own.retain(|finding| {
                let is_of_the_card = matches!(finding.code, Code::LinkDegraded | Code::DeviceInUse);
                let is_same = |earlier: &Finding| {
                    earlier.code == finding.code && earlier.cards == finding.cards
                };
                !(is_of_the_card && findings.iter().any(is_same))
            });
            findings.extend(own);
        }
        findings.extend(failures.iter().map(|(failure, views)| failure.finding(views)));
        if !late.is_empty() {
            let what = format!("The trial of {}", failure::name_all(&late));
            let finding = failure::out_of_time(Code::DeviceFails, &what)
                .covering(Code::needing(Needs::Trial));
            findings
                .push(late.iter().fold(finding, |finding, view| finding.about(view.card_name())));
        }
        findings
    }

    /// A health check of a shared node expects other jobs, while a user wants the device.
    fn in_use(&self, view: &View, how: InUse) -> Finding {
        let summary = format!("{} is in use, so it is unchecked: {how}", view.card_label());
        let fix = "Wait for the other process, or ask for another GPU. `nvidia-smi` or `rocm-smi` names it.";
        let severity = if self.expectations.whole_node { Severity::Ok } else { Severity::Warning };
        Finding::unchecked(Code::DeviceInUse, Obstacle::InUse, summary)
            .with_fix(fix)
            .with_severity(severity)
            .covering(Code::needing(Needs::Trial))
            .about(view.card_name())
    }
}

/// Tries each card on a thread of its own. The partitions of a card take turns.
fn try_cards_of_a_driver<'a>(
    tester: &Tester,
    views: &[&'a View],
    helper: &mut Helper,
) -> Vec<Trial<'a>> {
    let wait = WAIT_FOR_A_HELPER + helper.last_job_took();
    let cards = views.chunk_by(|first, second| first.is_partition_beside(second));
    let cards: Vec<_> = cards.map(|views| (views, helper.sibling())).collect();
    let shared = Mutex::new(helper);
    let try_all = |views: &[&'a View], helper: &mut Helper| -> Vec<Trial<'a>> {
        views.iter().map(|view| tester.try_abilities(view, helper)).collect()
    };
    let trials = side_by_side(cards, |(views, own)| match (shared.try_lock_for(wait), own) {
        (Some(mut helper), _) => try_all(views, &mut helper),
        (None, None) => try_all(views, &mut shared.lock()),
        (None, Some(mut own)) => {
            let trials = try_all(views, &mut own);
            // It must have let go of its card before that is opened again. The driver's own helper
            // shows whether exiting works.
            _ = own.exit(tester.settings.timeout());
            trials
        }
    });
    trials.into_iter().flatten().collect()
}
