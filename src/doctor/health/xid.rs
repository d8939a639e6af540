//! Judges the Xids and SXids in the kernel's log, by the action that NVIDIA's catalogue gives each.

use std::io::ErrorKind;
use std::time::Duration;

use starpu_machine::finding::{Code, Finding, Needs, Obstacle, Severity};
use starpu_machine::health::{Entry, Event, Recovery};
use starpu_machine::helper::excerpt;
use starpu_machine::topology::pci::Vendor;
use starpu_machine::units::count;

use super::evidence::Evidence;
use super::subject::Subject;
use crate::doctor::failure::RESET_FIX;
use crate::doctor::report::TriedDevice;

/// A reset leaves no line in the log, so an error that is older than this may have been cured.
const OLD: Duration = Duration::from_secs(3600);
/// The highest number in the catalogue that the actions are taken from.
const LAST_KNOWN: u32 = 158;
/// The driver logs each change of what it asks to be done under this number.
const RECOVERY_ACTION: u32 = 154;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    /// It is a program's own fault, or only a notice.
    Nothing,
    Unknown,
    Reset,
    Reboot,
}

fn action_for(number: u32, text: &str) -> Action {
    match number {
        79 => Action::Reboot,
        46 | 48 | 62 | 64 | 74 | 95 | 109 | 110 | 119 | 120 | 136 | 140 | 143 | 155 | 156 | 158 => {
            Action::Reset
        }
        // These errors of NVLink 5 say themselves whether they are fatal.
        144..=150 if text.contains(" Fatal") => Action::Reset,
        // As in `GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)`.
        RECOVERY_ACTION => match text.rsplit(" to ").next() {
            Some(action) if action.contains("Reboot") => Action::Reboot,
            Some(action) if action.contains("None") => Action::Nothing,
            _ => Action::Reset,
        },
        ..=LAST_KNOWN => Action::Nothing,
        _ => Action::Unknown,
    }
}

/// One finding for each number that a card has logged, in the order in which they first came.
pub(super) fn judge(
    subject: &Subject,
    evidence: &Evidence,
    devices: &[TriedDevice],
) -> Vec<Finding> {
    let address = subject.name.pci_address.as_ref().map(|address| address.with_function(0));
    let own: Vec<_> = evidence
        .entries()
        .filter(|entry| entry.address.is_some() && entry.address == address)
        .collect();
    if subject.vendor == Vendor::Amd {
        return Vec::from_iter(failed_amd_reset(&own));
    }
    let device = devices.iter().find(|device| Some(device.index) == subject.name.index);
    let seems_to_work = device.is_some_and(|device| !device.is_broken());
    let asks_for_nothing =
        subject.now.is_some_and(|card| card.recovery.value() == Some(&Recovery::Nothing));
    let last_notice = own.iter().rfind(|entry| entry.event == Event::Xid(RECOVERY_ACTION));

    let mut findings = Vec::new();
    for (number, entries) in by_number(own.iter().copied()) {
        let is_grave = |entry: &&&Entry| {
            number == RECOVERY_ACTION || action_for(number, &entry.text) != Action::Nothing
        };
        let Some(&latest) = entries.iter().rfind(is_grave).or(entries.last()) else { continue };
        let code = Code::Xid(number);
        let told = format!("has logged Xid {number}{}", when(&entries, latest, evidence));
        let quoted = format!("{told}: \"{}\"", excerpt(&latest.text));
        let fix = match action_for(number, &latest.text) {
            Action::Nothing => {
                findings.push(Finding::ok(code, format!("{told}, which is a program's own fault or calls for nothing")));
                continue;
            }
            Action::Unknown => {
                let finding = Finding::unchecked(code, Obstacle::NothingTells, quoted);
                findings.push(finding.with_fix("Look the number up in NVIDIA's catalogue of Xids.").with_severity(Severity::Warning));
                continue;
            }
            Action::Reset => format!("{RESET_FIX} If it recurs, have the card checked."),
            Action::Reboot => "Drain the node and reboot it. If that recurs, check the card's seating, power and cooling.".into(),
        };
        // The driver has asked for something since, and has then stopped asking.
        let notice = last_notice.filter(|notice| notice.at >= latest.at);
        let is_withdrawn = notice.is_some_and(|notice| {
            asks_for_nothing || action_for(RECOVERY_ACTION, &notice.text) == Action::Nothing
        });
        let is_old = is_old(latest, evidence);
        findings.push(if !seems_to_work {
            Finding::error(code, quoted, fix)
        } else if is_withdrawn || (asks_for_nothing && is_old) {
            Finding::ok(code, format!("{told}, and its driver no longer asks for a reset"))
        } else if asks_for_nothing {
            Finding::warning(code, format!("{quoted}. Its driver asks for no reset now"), fix)
        } else if is_old {
            Finding::warning(
                code,
                format!("{quoted}. Nothing tells whether it has been reset since"),
                fix,
            )
        } else {
            Finding::error(code, quoted, fix)
        });
    }
    findings
}

/// AMD's driver resets a card by itself, and logs how that went.
fn failed_amd_reset(entries: &[&Entry]) -> Option<Finding> {
    let has_any =
        |entry: &Entry, signs: &[&str]| signs.iter().any(|sign| entry.text.contains(sign));
    let failures =
        ["GPU Recovery Failed", "ASIC reset failed", "lost from bus", "GPU reset end with ret = -"];
    let has_failed = |entry: &Entry| {
        has_any(entry, &failures)
            || (entry.text.contains("GPU reset(") && entry.text.contains("failed"))
    };
    let last = entries.iter().rfind(|entry| {
        has_failed(entry) || (entry.text.contains("GPU reset") && entry.text.contains("succeeded"))
    })?;
    let summary = format!("could not be reset by its driver: \"{}\"", excerpt(&last.text));
    has_failed(last).then(|| {
        Finding::error(Code::ResetRequired, summary, "Drain the node, and power it off and on.")
    })
}

/// What there is to say of the log as a whole, and of the switches in it.
pub(super) fn judge_log(evidence: &Evidence) -> Vec<Finding> {
    if evidence
        .subjects
        .iter()
        .all(|subject| !matches!(subject.vendor, Vendor::Nvidia | Vendor::Amd))
    {
        return Vec::new();
    }
    let log = match &evidence.log {
        Ok(log) => log,
        Err(error) => {
            let reason = if error.kind() == ErrorKind::PermissionDenied {
                Obstacle::NoPermission
            } else {
                Obstacle::NotSupported
            };
            let summary = format!(
                "The kernel's log, with its Xids, is unchecked: /dev/kmsg cannot be read: {error}"
            );
            let finding = Finding::unchecked(Code::AnyXid, reason, summary)
                .covering(Code::needing(Needs::Log));
            return vec![finding.with_fix("Run the check as root, outside any container.")];
        }
    };
    let summary = match log.cut_at.filter(|_| log.loaded_at.is_none()).zip(evidence.uptime) {
        Some((cut_at, now)) => format!(
            "The kernel's log was read, and reaches back only {}",
            in_words(now.saturating_sub(cut_at))
        ),
        None => "The kernel's log was read".into(),
    };
    let mut findings = vec![Finding::ok(Code::LogRead, summary)];
    for (number, entries) in
        by_number(log.entries.iter().filter(|entry| matches!(entry.event, Event::Sxid(_))))
    {
        // Each SXid takes several lines, of which the first says whether it is fatal.
        let fatal: Vec<_> =
            entries.iter().copied().filter(|entry| entry.text.contains(", Fatal")).collect();
        let code = Code::Sxid(number);
        findings.push(match fatal.last() {
            Some(latest) => {
                let summary = format!("An NVSwitch has logged the fatal SXid {number}{}: \"{}\"", when(&fatal, latest, evidence), excerpt(&latest.text));
                let fix = "Drain the node, and reset all its GPUs and switches or reboot. If it recurs, have the board checked.";
                Finding::note(code, summary, fix).with_severity(if is_old(latest, evidence) { Severity::Warning } else { Severity::Error })
            }
            None => Finding::ok(code, format!("An NVSwitch has logged SXid {number}, which is not fatal")),
        });
    }
    findings
}

fn by_number<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<(u32, Vec<&'a Entry>)> {
    let mut groups: Vec<(u32, Vec<_>)> = Vec::new();
    for entry in entries {
        let (Event::Xid(number) | Event::Sxid(number)) = entry.event else { continue };
        match groups.iter_mut().find(|(known, _)| *known == number) {
            Some((_, group)) => group.push(entry),
            None => groups.push((number, vec![entry])),
        }
    }
    groups
}

fn is_old(entry: &Entry, evidence: &Evidence) -> bool {
    evidence.uptime.is_some_and(|now| now.saturating_sub(entry.at) > OLD)
}

/// Such as ` 3 times, last 2 minutes ago`.
fn when(all: &[&Entry], latest: &Entry, evidence: &Evidence) -> String {
    let times = if all.len() > 1 { format!(" {} times", all.len()) } else { String::new() };
    let Some(age) = evidence.uptime.map(|now| in_words(now.saturating_sub(latest.at))) else {
        return times;
    };
    format!("{times},{} {age} ago", if all.len() > 1 { " last" } else { "" })
}

fn in_words(time: Duration) -> String {
    match time.as_secs() as usize {
        seconds @ ..120 => count(seconds, "second"),
        seconds @ ..7200 => count(seconds / 60, "minute"),
        seconds @ ..172_800 => count(seconds / 3600, "hour"),
        seconds => count(seconds / 86_400, "day"),
    }
}
