//! Judges a card by what NVML says of it alone. Each summary is the rest of a sentence about it.

use starpu_machine::finding::{Code, Finding, Fix, Obstacle, Severity};
use starpu_machine::health::{CardHealth, ComputeMode, Recovery, Slowdown};
use starpu_machine::units::{count, size};

use super::evidence::Evidence;
use super::subject::Subject;
use crate::doctor::failure::RESET_FIX;

/// A sound card remaps a few rows in its life, and has a few thousand to spare.
const MANY_REMAPPED_ROWS: u32 = 100;
/// A weak cell gives some corrected errors an hour. At the second rate, handling them stalls a
/// card.
const MANY_CORRECTED_PER_HOUR: u64 = 10_000;
const STORM_OF_CORRECTED_PER_HOUR: u64 = 1_000_000;
const REPLACE_FIX: &str = "It can no longer be trusted to work around its bad memory. Take it out of service, and have it replaced.";

pub(super) fn judge(subject: &Subject, evidence: &Evidence) -> Vec<Finding> {
    let Some((first, now)) = subject.first.zip(subject.now) else { return Vec::new() };
    let mut findings = memory(now);
    findings.extend(match now.recovery.value() {
        Some(Recovery::Reset) => Some(Finding::error(
            Code::ResetRequired,
            "needs a reset, as its driver says",
            RESET_FIX,
        )),
        Some(Recovery::Reboot) => Some(Finding::error(
            Code::ResetRequired,
            "needs a reboot, as its driver says",
            "Drain the node and reboot it.",
        )),
        Some(Recovery::Nothing) | None => None,
    });
    findings.extend(corrected_errors(now, evidence));
    findings.extend(slowdowns(first, now));
    findings.extend(idle_heat(first, now, evidence.second.is_some()));
    if now.is_licensed.value() == Some(&false) {
        let fix = "Check that nvidia-gridd is installed and runs, and that it reaches its licence server.";
        let finding = Finding::warning(Code::Unlicensed, "is a virtual GPU with no licence", fix);
        // It works at its full speed for 20 minutes, while it looks for one.
        let is_overdue = evidence.driver_age().is_none_or(|age| age.as_secs() > 20 * 60);
        findings.push(if is_overdue { finding.with_severity(Severity::Error) } else { finding });
    }
    findings.extend(modes(first, subject.name.index.is_some()));
    findings.extend(users(first, now));
    findings
}

fn memory(card: &CardHealth) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(&errors) = card.uncorrected_errors.value().filter(|&&errors| errors > 0) {
        let errors = count(errors as usize, "uncorrected ECC error");
        findings.push(Finding::error(
            Code::EccUncorrected,
            format!("has {errors} since its driver was loaded"),
            RESET_FIX,
        ));
    }
    if card.has_worn_sram.value() == Some(&true) {
        let summary = "has had more uncorrected errors in its SRAM than its maker allows";
        findings.push(Finding::error(Code::MemoryWornOut, summary, REPLACE_FIX));
    }
    let Some(rows) = card.remapped_rows.value() else { return findings };
    if rows.is_pending {
        findings.push(Finding::error(
            Code::RemapPending,
            "has a row remapping or page retirement pending",
            RESET_FIX,
        ));
    }
    let summary = format!(
        "has {} remapped rows, {} of them after uncorrected errors",
        rows.total(),
        rows.after_uncorrected_errors
    );
    if rows.has_failed {
        findings.push(Finding::error(
            Code::MemoryWornOut,
            "has a row remapping that failed",
            REPLACE_FIX,
        ));
    } else if rows.after_uncorrected_errors >= MANY_REMAPPED_ROWS {
        findings.push(Finding::error(Code::RemappedRows, summary, REPLACE_FIX));
    } else if rows.total() >= MANY_REMAPPED_ROWS {
        findings.push(Finding::warning(
            Code::RemappedRows,
            summary,
            "Its memory is wearing out. Plan to have it replaced.",
        ));
    }
    findings
}

fn corrected_errors(card: &CardHealth, evidence: &Evidence) -> Option<Finding> {
    let errors = *card.corrected_errors.value()?;
    let per_hour = errors / (evidence.driver_age()?.as_secs() / 3600).max(1);
    let summary = format!(
        "has had {errors} corrected ECC errors since its driver was loaded: {per_hour} an hour"
    );
    let severity =
        if per_hour >= STORM_OF_CORRECTED_PER_HOUR { Severity::Error } else { Severity::Warning };
    let fix = "Its memory is wearing out. Reset the card, and have it replaced if they come back.";
    (per_hour >= MANY_CORRECTED_PER_HOUR)
        .then(|| Finding::note(Code::EccCorrected, summary, fix).with_severity(severity))
}

/// A card whose job has just ended is hot too, but cools. Only a second reading shows which it is.
fn idle_heat(first: &CardHealth, now: &CardHealth, was_read_again: bool) -> Option<Finding> {
    let (before, &after) = first.idle_heat_c().zip(now.temperature_c.value())?;
    let fix = "Check its fans, the airflow and the inlet temperature.";
    if was_read_again {
        let summary = format!("stays at a temperature of {after} C while it is idle");
        (after >= before && !now.has_processes())
            .then(|| Finding::error(Code::HotWhileIdle, summary, fix))
    } else {
        let summary = format!(
            "has a temperature of {after} C while it is idle, and may be cooling after a job"
        );
        Some(Finding::unchecked(Code::HotWhileIdle, Obstacle::Passive, summary))
    }
}

fn slowdowns(before: &CardHealth, after: &CardHealth) -> Vec<Finding> {
    let cooling = "Check its fans, the airflow and the inlet temperature.";
    let power = "Check its power cables and the node's power supplies.";
    let finding = |slowdown: &Slowdown| match slowdown {
        Slowdown::HardwareThermal => {
            Finding::error(Code::SlowdownThermal, "is in hardware thermal slowdown", cooling)
        }
        Slowdown::PowerBrake => Finding::error(
            Code::SlowdownPower,
            "is in hardware slowdown, by the power brake",
            power,
        ),
        Slowdown::Hardware => Finding::error(
            Code::SlowdownHardware,
            "is in hardware slowdown",
            format!("{cooling} {power}"),
        ),
        Slowdown::SoftwareThermal => {
            Finding::warning(Code::SlowdownThermal, "is in thermal slowdown by its driver", cooling)
        }
    };
    // A card may show the plain hardware slowdown for a moment while it changes its clocks.
    let is_lasting = |slowdown: &&Slowdown| {
        **slowdown != Slowdown::Hardware
            || before.slowdowns.value().is_some_and(|earlier| earlier.contains(slowdown))
    };
    after.slowdowns.value().into_iter().flatten().filter(is_lasting).map(finding).collect()
}

fn modes(card: &CardHealth, has_device: bool) -> Vec<Finding> {
    let mut findings = Vec::from_iter(match card.compute_mode.value() {
        Some(ComputeMode::Prohibited) => Some(Finding::error(
            Code::ComputeProhibited,
            "is in the compute mode \"prohibited\"",
            Fix::with_command("Let programs use it:", "sudo nvidia-smi --compute-mode=DEFAULT"),
        )),
        Some(ComputeMode::Exclusive) => Some(Finding::ok(
            Code::ExclusiveMode,
            "is in exclusive compute mode, so it takes one process at a time",
        )),
        Some(ComputeMode::Shared) | None => None,
    });
    let Some(mig) = card.mig.value() else { return findings };
    if mig.has_pending_change {
        findings.push(Finding::warning(
            Code::MigPending,
            "has a change of MIG mode pending",
            RESET_FIX,
        ));
    }
    if mig.is_on && (has_device || mig.partitions.value().is_some_and(|&partitions| partitions > 0))
    {
        findings.push(Finding::ok(
            Code::MigPartitions,
            "is in MIG mode, so its figures are a partition's",
        ));
    } else if mig.is_on {
        findings.push(Finding::error(
            Code::MigEmpty,
            "is in MIG mode, and no partition of it is shown",
            "Create its partitions (`nvidia-smi mig -cgi PROFILE -C`), or switch MIG off.",
        ));
    }
    findings
}

fn users(first: &CardHealth, now: &CardHealth) -> Option<Finding> {
    let ids: Vec<_> = first.process_ids.value()?.iter().map(ToString::to_string).collect();
    if !ids.is_empty() {
        return Some(Finding::ok(
            Code::OtherProcesses,
            format!("is in use by other processes: PID {}", ids.join(", ")),
        ));
    }
    // A process that is ending holds its memory for a moment, and a screen takes a small share.
    let held = |card: &CardHealth| {
        card.memory.value().copied().filter(|memory| memory.used_bytes > memory.total_bytes / 2)
    };
    let memory = held(first).and(held(now)).filter(|_| !first.is_partitioned())?;
    Some(Finding::warning(
        Code::MemoryHeld,
        format!(
            "has {} of its memory in use, and NVML shows no process that computes on it",
            size(memory.used_bytes)
        ),
        "Look for one with `fuser -v /dev/nvidia*`, outside any container. If there is none, reset the card.",
    ))
}
