//! Turns what the loads, NVML and the kernel's log showed into findings and verdicts.

use starpu_machine::api::Api;
use starpu_machine::burn_in::{Ending, Stage, WrongMemory, WrongResult};
use starpu_machine::finding::{self, Code, Finding, Needs, Obstacle, Severity};
use starpu_machine::health::{ComputeMode, Snapshot};
use starpu_machine::helper::excerpt;
use starpu_machine::inventory::Machine;
use starpu_machine::sampling::{Location, Record};
use starpu_machine::settings::Settings;
use starpu_machine::units::{count, ranges, size};

use super::card::{LoadedCard, Stop};
use super::pace::{self, Likes};
use super::report::{DeviceReport, Soak, Verdict};
use crate::doctor::{Evidence, Expectations, TriedDevice, about_views, fold_effects};

/// A run that has tested less of a card's memory than this says so.
const NEARLY_ALL: f64 = 0.9;
const MAX_NAMED_RANGES: usize = 3;

const REPLACE_FIX: &str =
    "Take the card out of service, and send its vendor the page that --format html makes.";
const RESET_FIX: &str =
    "Reset the card or reboot, and run this again. If it recurs, have the card replaced.";

pub(super) struct Judge<'a> {
    pub machine: &'a Machine,
    pub cards: &'a [LoadedCard<'a>],
    pub first: &'a Snapshot,
    pub last: Option<&'a Snapshot>,
    pub expectations: &'a Expectations,
    pub settings: &'a Settings,
}

impl Judge<'_> {
    pub fn findings(&self) -> Vec<Finding> {
        let Self { machine, cards, expectations, settings, .. } = *self;
        let views: Vec<_> = cards.iter().map(|card| card.view).collect();
        let devices = TriedDevice::listed(&views);
        let is_whole = expectations.selection.is_empty();
        let record = Record::load(&Location::find(settings).record_file()).ok().flatten();

        // Of the inventory's findings, only those matter here that cost a card.
        let lost = machine.cards_out_of_reach();
        let costs_a_card = |finding: &&Finding| {
            is_whole
                && finding.is_problem()
                && finding.cards.iter().any(|card| {
                    card.pci_address.as_ref().is_some_and(|address| lost.contains(address))
                })
        };
        let mut findings: Vec<_> = machine.findings.iter().filter(costs_a_card).cloned().collect();
        let evidence = Evidence::gather(
            machine,
            &views,
            is_whole,
            self.first,
            self.last,
            record.as_ref(),
            settings,
        );
        evidence.judge(&mut findings, &devices);
        findings
            .retain(|finding| !matches!(finding.code, Code::HotWhileIdle | Code::OtherProcesses));
        // A card that its driver has to slow cannot carry its load.
        for finding in findings.iter_mut().filter(|finding| finding.code == Code::SlowdownThermal) {
            finding.set_severity(Severity::Error);
        }
        findings.extend(about_views(cards.iter().map(|card| (card.view, self.of_card(card)))));
        expectations.check(&mut findings, &devices, 0, machine);
        expectations.weigh(&mut findings);
        fold_effects(&mut findings);
        finding::sort(&mut findings);
        findings
    }

    /// Each summary is the rest of a sentence about the card.
    fn of_card(&self, card: &LoadedCard) -> Vec<Finding> {
        let results = &card.results;
        let mut findings = Vec::from_iter(wrong_results(&results.wrong_results, card.view.api));
        findings.extend(wrong_memory(&results.memory.errors));
        if results.wrong_copies > 0 {
            let summary = format!(
                "changed the data of {} with the host",
                count(results.wrong_copies as usize, "round trip")
            );
            findings.push(Finding::error(
                Code::WrongCopy,
                summary,
                "Reseat the card and its riser. If it recurs, have it replaced.",
            ));
        }
        if card.stop != Some(Stop::Ended(Ending::Finished)) {
            findings.extend(card.stop.as_ref().map(|stop| self.early_stop(stop, card)));
            return findings;
        }
        findings.extend(
            pace::sag(card)
                .filter(|sag| sag.is_problem())
                .or_else(|| Likes::of(card, self.cards).lag(card))
                .or_else(|| pace::sag(card)),
        );
        let unchecked =
            |code, summary: &str| Finding::unchecked(code, Obstacle::NotSupported, summary);
        findings
            .extend(results.unchecked.iter().map(|summary| unchecked(Code::WrongResult, summary)));
        let (tested, total) = (results.memory.tested_bytes, results.memory.total_bytes);
        if (tested as f64) < NEARLY_ALL * total as f64 {
            let why = if card.view.info.shares_host_memory {
                "it is the host's"
            } else {
                "the rest could not be had, or needs a longer run"
            };
            findings.push(unchecked(
                Code::WrongMemory,
                &format!(
                    "had only {} of its {} of memory tested: {why}",
                    size(tested),
                    size(total)
                ),
            ));
        }
        if card.highest_temperature_c.is_none() {
            findings.push(unchecked(Code::Overheats, "tells no temperature"));
        }
        findings
    }

    fn early_stop(&self, stop: &Stop, card: &LoadedCard) -> Finding {
        let not_loaded = |reason, summary: String, fix: &str| {
            Finding::unchecked(Code::NotLoaded, reason, summary)
                .with_fix(fix)
                .with_severity(Severity::Warning)
                .covering(Code::needing(Needs::BurnIn))
        };
        let when = match card.results.stage {
            Stage::Setup => "before its load began",
            Stage::Peaks => "at its peaks",
            Stage::Memory => "in the test of its memory",
            Stage::Soak => "in the soak",
        };
        let wait = "Run this again once the job has ended.";
        // NVML showed the card idle, so only a job that came since can explain a refusal.
        let health = self.last.and_then(|last| last.card_of(&card.view.info));
        let is_known_idle = health.is_some_and(|health| {
            health.process_ids.value().is_some_and(Vec::is_empty)
                && health.compute_mode.value() == Some(&ComputeMode::Shared)
        });
        match stop {
            Stop::InUse(sign) => not_loaded(
                Obstacle::InUse,
                format!("was left alone, and is not tested: {sign}"),
                wait,
            ),
            Stop::JobArrived(id) => not_loaded(
                Obstacle::InUse,
                format!("was unloaded {when}, because the process {id} came to it"),
                wait,
            ),
            Stop::Interrupted => not_loaded(
                Obstacle::OutOfTime,
                format!("was interrupted {when}"),
                "Let it run to its end.",
            ),
            Stop::Ended(ending @ Ending::Refused(_)) if !is_known_idle => {
                not_loaded(Obstacle::InUse, format!("is not tested: it {ending}"), wait)
            }
            Stop::Ended(ending @ Ending::Refused(_)) => {
                Finding::error(Code::DeviceRefuses, format!("is idle, and {ending}"), RESET_FIX)
            }
            Stop::Ended(ending @ Ending::NoCompiler(_)) => not_loaded(
                Obstacle::QueryFailed,
                format!("is not tested: it {}", excerpt(&ending.to_string())),
                "`starpu doctor` checks the driver's compiler.",
            ),
            Stop::Ended(ending) => Finding::error(
                Code::DeviceFails,
                format!("{}, {when}", excerpt(&ending.to_string())),
                RESET_FIX,
            ),
            Stop::Crashed(how) => Finding::error(
                Code::DeviceFails,
                format!("fails {when}: its process {how}"),
                RESET_FIX,
            ),
            Stop::Hung(patience) => Finding::error(
                Code::DeviceHung,
                format!(
                    "hangs {when}: it gave no answer within {}",
                    humantime::format_duration(*patience)
                ),
                RESET_FIX,
            ),
            Stop::TooHot { temperature_c, shutdown_c } => Finding::error(
                Code::Overheats,
                format!(
                    "overheats, and was unloaded at {temperature_c} C: it shuts down at {shutdown_c} C"
                ),
                "Check its fans, the airflow and the inlet temperature.",
            ),
        }
    }

    pub fn device_report(&self, card: &LoadedCard, findings: &[Finding]) -> DeviceReport {
        let LoadedCard { view, results, .. } = card;
        let has_error = |finding: &Finding| {
            finding.severity == Severity::Error && finding.is_about(&view.card_name())
        };
        let verdict = match &card.stop {
            _ if findings.iter().any(has_error) => Verdict::Fail,
            Some(Stop::Ended(Ending::Finished)) if results.memory.tested_bytes > 0 => Verdict::Pass,
            Some(Stop::InUse(_) | Stop::Ended(Ending::Refused(_) | Ending::NoCompiler(_))) => {
                Verdict::NotTested
            }
            _ => Verdict::Incomplete,
        };
        let health = self.first.card_of(&view.info);
        let likes = Likes::of(card, self.cards);
        let pace: Vec<_> = results
            .samples
            .iter()
            .map(|sample| (card.started_s + sample.at_s, likes.pace(sample)))
            .collect();
        let second_half =
            pace.get(pace.len() / 2).zip(pace.last()).map(|(middle, last)| middle.0..=last.0);
        let late = card
            .moments
            .iter()
            .filter(|moment| second_half.as_ref().is_some_and(|half| half.contains(&moment.at_s)));
        let mut powers: Vec<_> = late.filter_map(|moment| moment.sensors.power_w).collect();
        powers.sort_unstable();
        DeviceReport {
            index: view.card.index(),
            name: view.info.name.clone(),
            api: view.api,
            pci_address: view.info.pci_address.clone(),
            uuid: view.info.uuid.clone(),
            serial: health.and_then(|health| health.serial.value().cloned()),
            vbios: health.and_then(|health| health.vbios.value().cloned()),
            driver_version: health
                .and(self.first.release.clone())
                .unwrap_or(view.info.driver_version.clone()),
            verdict,
            stage: results.stage,
            peaks: results.peaks.clone(),
            memory: results.memory.clone(),
            wrong_results: results.wrong_results.clone(),
            soak: Soak {
                seconds: results
                    .samples
                    .iter()
                    .map(|sample| sample.seconds)
                    .fold(0.0, |sum, own| sum + own),
                power_w: powers.get(powers.len() / 2).copied(),
                power_limit_w: health.and_then(|health| health.power_limit_w.value().copied()),
                temperature_c: card.highest_temperature_c,
                pace,
            },
            readings: card.moments.clone(),
        }
    }
}

fn wrong_results(wrong: &[WrongResult], api: Api) -> Option<Finding> {
    let mut wrong = wrong.to_vec();
    wrong.sort_by_key(|wrong| (wrong.kind, wrong.unit));
    let unit = if api == Api::Cuda { "compute unit" } else { "work-group" };
    let describe = |alike: &[WrongResult]| {
        let times = count(alike.iter().map(|wrong| wrong.times as usize).sum(), "wrong result");
        format!(
            "{times} in {} on {unit} {}",
            alike[0].kind.name(),
            ranges(alike.iter().map(|wrong| wrong.unit as usize))
        )
    };
    let parts: Vec<_> =
        wrong.chunk_by(|first, second| first.kind == second.kind).map(describe).collect();
    (!parts.is_empty()).then(|| {
        Finding::error(
            Code::WrongResult,
            format!("computes wrongly: {}", parts.join("; ")),
            REPLACE_FIX,
        )
    })
}

fn wrong_memory(errors: &[WrongMemory]) -> Option<Finding> {
    let describe = |wrong: &WrongMemory| {
        let mut place = format!("{:#x}", wrong.first_address);
        if wrong.last_address != wrong.first_address {
            place += &format!(" to {:#x}", wrong.last_address);
        }
        let bits = ranges(wrong.bits.iter().map(|&bit| bit as usize));
        format!(
            "{} at {place}, in bit {bits} ({})",
            count(wrong.words as usize, "wrong word"),
            wrong.patterns.join(", ")
        )
    };
    let mut parts: Vec<_> = errors.iter().take(MAX_NAMED_RANGES).map(describe).collect();
    if errors.len() > MAX_NAMED_RANGES {
        parts
            .push(format!("and more in {}", count(errors.len() - MAX_NAMED_RANGES, "other range")));
    }
    (!parts.is_empty()).then(|| {
        Finding::error(
            Code::WrongMemory,
            format!("has faulty memory: {}", parts.join("; ")),
            REPLACE_FIX,
        )
    })
}
