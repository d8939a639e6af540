//! Judges NVML's own failures, which are a card's fault or leave its checks unmade.

use starpu_machine::finding::{Code, Finding, Needs, Obstacle, Severity};
use starpu_machine::health::{CardHealth, NvmlFailure, QueryError, Reading};
use starpu_machine::helper::Fault;
use starpu_machine::topology::pci::Vendor;

use super::evidence::Evidence;
use super::subject::Subject;
use crate::doctor::failure::RESET_FIX;

const LOST_FIX: &str = "Drain the node, and power it off and on. If that recurs, check the card's seating, power and cooling.";
const ASK_SMI_FIX: &str = "If `nvidia-smi -q` does the same, a card is stuck: reset it, or reboot.";

/// What there is to say of the library as a whole.
pub(super) fn judge(evidence: &Evidence) -> Option<Finding> {
    if !evidence.has_nvidia_card() {
        return None;
    }
    let (what, snapshot) = match evidence.second {
        Some(second) => ("The cards' state after the load is", second),
        None => ("The cards' error counters are", evidence.first),
    };
    let Some(failure) = &snapshot.failure else {
        // A card whose address cannot be told is no subject.
        let (_, error) = snapshot.unread.iter().find(|(address, error)| {
            address.is_none() && *error != Some(QueryError::NoPermission)
        })?;
        let finding = of_missing_handle(error.as_ref()?);
        return Some(Finding {
            summary: format!("One of the cards {}", finding.summary),
            ..finding
        });
    };
    let summary = format!("{what} unchecked, because NVML {failure}");
    let unchecked = |reason| {
        Finding::unchecked(Code::NvmlError, reason, &summary).covering(Code::needing(Needs::Nvml))
    };
    let warning = |reason, fix| unchecked(reason).with_fix(fix).with_severity(Severity::Warning);
    let about_all = |finding| {
        let cards = evidence.subjects.iter().filter(|subject| subject.vendor == Vendor::Nvidia);
        Some(cards.fold(finding, |finding: Finding, subject| finding.about(subject.name.clone())))
    };
    let is_any_shown = evidence
        .subjects
        .iter()
        .any(|subject| subject.vendor == Vendor::Nvidia && subject.name.index.is_some());
    match failure {
        // The cards that did not answer have findings of their own.
        NvmlFailure::Fault(Fault::Hung(_))
            if snapshot.unread.iter().any(|(address, _)| address.is_some()) =>
        {
            None
        }
        NvmlFailure::Fault(Fault::Hung(_)) => about_all(Finding::error(
            Code::CardStuck,
            format!("NVML {failure}, so a card is stuck"),
            RESET_FIX,
        )),
        NvmlFailure::NotStarted(error) if let Some(fault) = fault_of(error) => {
            about_all(Finding { summary: format!("One of the cards {}", fault.summary), ..fault })
        }
        // If no driver works either, the inventory has the cause.
        _ if !is_any_shown => Some(unchecked(Obstacle::QueryFailed)),
        NvmlFailure::NotInstalled => Some(unchecked(Obstacle::NotSupported)),
        NvmlFailure::NotStarted(QueryError::NoPermission) => {
            Some(unchecked(Obstacle::NoPermission))
        }
        NvmlFailure::NotStarted(_) => Some(unchecked(Obstacle::QueryFailed)),
        NvmlFailure::Mismatch => Some(warning(
            Obstacle::QueryFailed,
            "Reboot to finish the upgrade, or install libnvidia-ml in the module's release.",
        )),
        NvmlFailure::Fault(Fault::OutOfTime) => {
            Some(warning(Obstacle::OutOfTime, "Raise --deadline."))
        }
        NvmlFailure::Fault(_) => Some(warning(Obstacle::QueryFailed, ASK_SMI_FIX)),
    }
}

/// What the queries about one card that gave no value mean.
pub(super) fn judge_card(subject: &Subject, evidence: &Evidence) -> Vec<Finding> {
    if subject.vendor != Vendor::Nvidia {
        return Vec::new();
    }
    for snapshot in [Some(evidence.first), evidence.second].into_iter().flatten() {
        let unread = snapshot
            .unread
            .iter()
            .find(|(address, _)| address.is_some() && *address == subject.name.pci_address);
        match (unread, &snapshot.failure) {
            (Some((_, Some(error))), _) => return vec![of_missing_handle(error)],
            (Some((_, None)), Some(NvmlFailure::Fault(Fault::Hung(_)))) => {
                return vec![Finding::error(Code::CardStuck, "does not answer NVML", RESET_FIX)];
            }
            _ => {}
        }
    }
    let Some(now) = subject.now else {
        let is_left_out = evidence.first.failure.is_none() && subject.name.index.is_some();
        let finding = Finding::unchecked(
            Code::NvmlError,
            Obstacle::QueryFailed,
            "is not among NVML's cards, so its error counters are unchecked",
        );
        return Vec::from_iter(is_left_out.then(|| finding.covering(Code::needing(Needs::Nvml))));
    };
    let errors = || subject.first.into_iter().chain([now]).flat_map(CardHealth::errors);
    if let Some(fault) = errors().find_map(fault_of) {
        return vec![fault];
    }
    let mut findings = gaps(now);
    if findings.iter().all(|gap| gap.reason == Some(Obstacle::NotSupported))
        && let Some(error) = errors().find(|error| **error != QueryError::NoPermission)
    {
        findings.push(failed_query("some of its state", error));
    }
    findings
}

/// The error for an answer that says that the card itself is at fault.
fn fault_of(error: &QueryError) -> Option<Finding> {
    let (code, fix) = match error {
        QueryError::Lost | QueryError::Interrupts => (Code::CardLost, LOST_FIX),
        QueryError::ResetRequired => (Code::ResetRequired, RESET_FIX),
        QueryError::PowerCables => {
            (Code::PowerCables, "Power the node off, and check the card's power cables.")
        }
        QueryError::NoPermission | QueryError::Other(_) => return None,
    };
    Some(Finding::error(code, format!("has failed: NVML says that {error}"), fix))
}

fn of_missing_handle(error: &QueryError) -> Finding {
    fault_of(error).unwrap_or_else(|| match error {
        QueryError::NoPermission => {
            failed_query("its state", error).covering(Code::needing(Needs::Nvml))
        }
        _ => Finding::error(
            Code::CardLost,
            format!("is lost: NVML counts it and cannot open it ({error})"),
            LOST_FIX,
        ),
    })
}

fn failed_query(what: &str, error: &QueryError) -> Finding {
    let summary = format!("leaves {what} unchecked, because NVML fails: {error}");
    match error {
        QueryError::NoPermission => {
            Finding::unchecked(Code::NvmlError, Obstacle::NoPermission, summary)
        }
        _ => Finding::unchecked(Code::NvmlError, Obstacle::QueryFailed, summary)
            .with_fix(ASK_SMI_FIX)
            .with_severity(Severity::Warning),
    }
}

/// One finding for the readings that failed, and one for those that the card does not offer.
fn gaps(card: &CardHealth) -> Vec<Finding> {
    fn gap<T>(reading: &Reading<T>) -> Option<Option<&QueryError>> {
        reading.value().is_none().then(|| reading.error())
    }
    // Most cards have no NVLinks and no fabric, so there only a failure is a gap.
    let readings: [(_, _, &[Code]); 13] = [
        (gap(&card.uncorrected_errors), "ECC errors", &[Code::EccUncorrected, Code::EccCorrected]),
        (gap(&card.has_ecc_on), "ECC mode", &[Code::EccOff]),
        (
            gap(&card.remapped_rows),
            "remapped rows",
            &[Code::RemapPending, Code::RemappedRows, Code::MemoryWornOut],
        ),
        (gap(&card.recovery), "recovery action", &[Code::ResetRequired]),
        (
            gap(&card.slowdowns),
            "slowdowns",
            &[Code::SlowdownThermal, Code::SlowdownPower, Code::SlowdownHardware],
        ),
        (gap(&card.temperature_c), "temperature", &[Code::HotWhileIdle]),
        (gap(&card.power_limit_w), "power limit", &[Code::PowerLimitLow]),
        (gap(&card.clocks.highest), "clocks", &[Code::ClocksLow]),
        (gap(&card.vbios), "VBIOS", &[Code::VbiosDiffers]),
        (gap(&card.pcie_replays), "PCIe replays", &[Code::PcieReplays]),
        (gap(&card.compute_mode), "compute mode", &[Code::ComputeProhibited]),
        (card.nvlinks.error().map(Some), "NVLinks", &[Code::NvlinkDown, Code::NvlinkErrors]),
        (card.fabric.error().map(Some), "fabric", &[Code::FabricDown]),
    ];
    let mut findings = Vec::new();
    for has_failed in [true, false] {
        let gaps: Vec<_> = readings
            .iter()
            .filter(|(gap, ..)| gap.is_some_and(|error| error.is_some() == has_failed))
            .collect();
        let names = gaps.iter().map(|(_, name, _)| *name).collect::<Vec<_>>().join(", ");
        let Some((Some(error), ..)) = gaps.first() else { continue };
        let finding = match error {
            Some(error) => failed_query(&format!("its {names}"), error),
            None => Finding::unchecked(
                Code::NotReported,
                Obstacle::NotSupported,
                format!("does not report its {names}"),
            ),
        };
        findings.push(finding.covering(gaps.iter().flat_map(|(.., codes)| codes.iter().copied())));
    }
    findings
}
