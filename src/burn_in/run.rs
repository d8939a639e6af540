//! Starts the load on every card, follows it to its end, and stores the outcome.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use starpu_machine::api::{Api, variables_for_many_queues};
use starpu_machine::burn_in::Stage;
use starpu_machine::bus::seconds_since_1970;
use starpu_machine::finding::Severity;
use starpu_machine::health::{CardHealth, Monitor, Sensors, Snapshot};
use starpu_machine::inventory::{Machine, View};
use starpu_machine::progress::Progress;
use starpu_machine::sampling::{BurnInRun, CardBurnIn, Location, store_burn_in};
use starpu_machine::settings::Settings;
use starpu_machine::threads::side_by_side_with;
use starpu_machine::topology::Sysroot;

use super::card::{LoadedCard, Stop};
use super::judge::Judge;
use super::report::{Report, Verdict};
use super::watch::Watch;
use crate::doctor::Expectations;
use crate::exit;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The load ends this long before the run, which leaves time for the last reading and the report.
const TIME_TO_REPORT: Duration = Duration::from_millis(400);
/// A process that is just ending is still on its card for a moment.
const TIME_TO_LEAVE: Duration = Duration::from_millis(700);
const SYSFS_INTERVAL_S: f64 = 0.4;

pub struct Request<'a> {
    pub duration: Duration,
    pub expectations: Expectations,
    /// It is set by Ctrl-C.
    pub interrupted: &'a AtomicBool,
}

pub fn burn_in(
    settings: &Settings,
    request: &Request,
    progress: &mut dyn FnMut(Progress),
) -> Result<Report, exit::Stop> {
    let start = Instant::now();
    if settings.hwloc_input.is_some() {
        return Err(exit::Stop::bad_input(
            "STARPU_HWLOC_INPUT: another machine cannot be loaded from here; unset it",
        ));
    }
    let (mut watch, discovered) = side_by_side_with([settings], start_watch, || {
        Machine::discover_devices(settings, progress)
    });
    let (mut watch, (machine, helpers)) = (watch.remove(0), discovered?);
    let views = views_to_load(&machine, &request.expectations.selection)?;
    let expects_some = request.expectations.min_devices.is_some_and(|count| count > 0);
    if views.is_empty() && machine.cards_out_of_reach().is_empty() && !expects_some {
        return Err(exit::Stop::impossible(
            "there is no GPU to load; `starpu doctor` says why. A CPU device is loaded only with --opencl-on-cpus",
        ));
    }

    let root = Sysroot::new(settings);
    let mut cards = Vec::new();
    for view in &views {
        let helper = helpers.by_driver[view.driver].sibling_with(variables_for_many_queues());
        let helper = helper.expect("a driver's helper is a child process");
        cards.push(LoadedCard::new(view, helper, other_work(view, &machine, &watch.first, &root)));
    }
    for card in cards.iter_mut().filter(|card| card.stop.is_none()) {
        card.start(start, request.duration.saturating_sub(TIME_TO_REPORT), settings);
    }
    follow(&mut cards, &mut watch, start, request, settings, progress);
    watch.finish();

    let (first, last) = watch.into_readings();
    let judge = Judge {
        machine: &machine,
        cards: &cards,
        first: &first,
        last: last.as_ref(),
        expectations: &request.expectations,
        settings,
    };
    let findings = judge.findings();
    let devices: Vec<_> = cards.iter().map(|card| judge.device_report(card, &findings)).collect();
    let has_error = findings.iter().any(|finding| finding.severity == Severity::Error);
    let worst = devices.iter().map(|device| device.verdict).max().unwrap_or(Verdict::NotTested);
    let mut report = Report {
        host: Location::find(settings).host,
        version: env!("CARGO_PKG_VERSION"),
        ended_at: seconds_since_1970(),
        duration_s: request.duration.as_secs_f64(),
        elapsed_s: start.elapsed().as_secs_f64(),
        verdict: if has_error { Verdict::Fail } else { worst },
        unchecked: findings.iter().filter(|finding| finding.reason.is_some()).count(),
        devices,
        findings,
        not_stored: None,
    };
    report.not_stored =
        store(&report, &views, &machine, settings, progress).err().map(|error| error.to_string());
    Ok(report)
}

fn start_watch(settings: &Settings) -> Watch {
    let watch = Watch::start(Monitor::new(settings));
    if !watch.first.cards.iter().any(CardHealth::has_processes) {
        return watch;
    }
    std::thread::sleep(TIME_TO_LEAVE);
    Watch::start(Monitor::new(settings))
}

/// One view of each card that is named or in use. CUDA is preferred, since it has the tensor cores.
fn views_to_load<'a>(
    machine: &'a Machine,
    selection: &[String],
) -> Result<Vec<&'a View>, exit::Stop> {
    let named = machine.select(selection)?;
    let mut views = Vec::new();
    for card in machine.cards.iter().filter(|card| named.is_empty() || named.contains(&card.id)) {
        let is_wanted = |view: &&View| {
            (view.is_in_use() || !named.is_empty()) && !view.is_through_second_driver()
        };
        views
            .extend(card.views().iter().filter(is_wanted).max_by_key(|view| view.api == Api::Cuda));
    }
    Ok(views)
}

fn other_work(view: &View, machine: &Machine, nvml: &Snapshot, root: &Sysroot) -> Option<Stop> {
    let sign = match nvml.card_of(&view.info) {
        Some(card) if let Some([id, ..]) = card.process_ids.value().map(Vec::as_slice) => {
            format!("the process {id} is on it")
        }
        Some(card) if card.is_working() => "NVML shows it at work".into(),
        _ if machine.gpu_of(view)?.is_busy(root)? => {
            "its driver shows it at work, or half full".into()
        }
        _ => return None,
    };
    Some(Stop::InUse(sign))
}

/// Returns once no card is under load any more.
fn follow(
    cards: &mut [LoadedCard],
    watch: &mut Watch,
    start: Instant,
    request: &Request,
    settings: &Settings,
    progress: &mut dyn FnMut(Progress),
) {
    let root = Sysroot::new(settings);
    let mut sysfs_read_s = 0.0;
    while cards.iter().any(|card| card.stop.is_none()) {
        std::thread::sleep(POLL_INTERVAL);
        let at_s = start.elapsed().as_secs_f64();
        for card in cards.iter_mut().filter(|card| card.stop.is_none()) {
            card.poll(settings);
            if request.interrupted.load(Ordering::Relaxed) {
                card.unload(Stop::Interrupted);
            }
        }
        while let Some((read_at, snapshot)) = watch.next() {
            for card in cards.iter_mut().filter(|card| card.stop.is_none()) {
                let Some(health) = snapshot.card_of(&card.view.info) else { continue };
                card.note_sensors(Sensors::of(health), at_s, request.duration);
                card.note_processes(health, read_at);
            }
        }
        if at_s >= sysfs_read_s + SYSFS_INTERVAL_S {
            sysfs_read_s = at_s;
            for card in cards.iter_mut().filter(|card| card.stop.is_none()) {
                let Some(address) = &card.view.info.pci_address else { continue };
                card.note_sensors(Sensors::in_sysfs(address, &root), at_s, request.duration);
            }
        }
        let total = request.duration.as_secs() as usize;
        progress(Progress::Step {
            done: (at_s as usize).min(total),
            total,
            what: describe(cards, at_s),
        });
    }
}

/// Such as `12 s, soak: 8 cards under load, up to 71 C and 698 W`.
fn describe(cards: &[LoadedCard], at_s: f64) -> String {
    let loaded = || cards.iter().filter(|card| card.stop.is_none());
    let stage = match loaded().map(|card| card.results.stage).next() {
        Some(Stage::Setup) => "starting",
        Some(Stage::Peaks) => "peaks",
        Some(Stage::Memory) => "memory",
        Some(Stage::Soak) | None => "soak",
    };
    let mut text =
        format!("{at_s:.0} s, {stage}: {} of {} under load", loaded().count(), cards.len());
    let highest = |read: fn(&Sensors) -> Option<u32>| {
        loaded().filter_map(|card| read(&card.moments.last()?.sensors)).max()
    };
    for (value, unit) in
        [(highest(|sensors| sensors.temperature_c), "C"), (highest(|sensors| sensors.power_w), "W")]
    {
        text.extend(value.map(|value| format!(", {value} {unit}")));
    }
    if cards.iter().any(|card| card.results.has_errors()) {
        text += ", ERRORS";
    }
    text
}

/// Stores each pass and each failure. What was not tested to the end leaves the record as it is.
fn store(
    report: &Report,
    views: &[&View],
    machine: &Machine,
    settings: &Settings,
    progress: &mut dyn FnMut(Progress),
) -> std::io::Result<()> {
    let judged = report
        .devices
        .iter()
        .zip(views)
        .filter(|(device, _)| matches!(device.verdict, Verdict::Pass | Verdict::Fail));
    let judged: Vec<_> = judged.collect();
    if judged.is_empty() {
        return Ok(());
    }
    store_burn_in(
        machine,
        settings,
        || progress(Progress::Waiting),
        |all| {
            for (device, view) in judged {
                let mut errors =
                    report.findings.iter().filter(|finding| finding.severity == Severity::Error);
                let run = BurnInRun {
                    ended_at: report.ended_at,
                    duration_s: report.duration_s.ceil() as u64,
                    api: device.api,
                    problem: errors
                        .find(|finding| finding.is_about(&view.card_name()))
                        .map(|finding| finding.summary.clone()),
                    tested_bytes: device.memory.tested_bytes,
                    highest_temperature_c: device.soak.temperature_c,
                    peaks: device.peaks.clone(),
                };
                CardBurnIn::add(all, view, device.serial.clone(), run);
            }
        },
    )
}
