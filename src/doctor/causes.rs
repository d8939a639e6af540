//! Leaves one finding for each cause, by folding into it those that it accounts for.

use starpu_machine::finding::{Check, Code, Effect, Finding, Outcome, Severity};

/// The ways in which a card that has failed shows, from the cause to its effects.
const STAGES_OF_FAILURE: [Code; 10] = [
    Code::CardOffBus,
    Code::PowerCables,
    Code::MemoryWornOut,
    Code::CardNotStarted,
    Code::AnyXid,
    Code::EccUncorrected,
    Code::RemapPending,
    Code::CardLost,
    Code::ResetRequired,
    Code::CardStuck,
];

/// These say that something does not work, and not why.
const SYMPTOMS: [Code; 11] = [
    Code::CardNotShown,
    Code::CardNotTaken,
    Code::DriverEmpty,
    Code::DriverFailed,
    Code::DriverHung,
    Code::DeviceFails,
    Code::DeviceHung,
    Code::DeviceRefuses,
    Code::DeviceInUse,
    Code::LinkFails,
    Code::NvmlError,
];

const SYMPTOMS_BETWEEN_CARDS: [Code; 2] = [Code::PairFails, Code::PairSlow];

/// Whether an error with the code `cause` accounts for a finding about the same card.
fn explains(cause: Code, effect: Code) -> bool {
    let stage = |code: Code| STAGES_OF_FAILURE.iter().position(|&stage| stage == code.family());
    let is_symptom = SYMPTOMS.contains(&effect);
    let is_between_cards = SYMPTOMS_BETWEEN_CARDS.contains(&effect);
    match (cause, effect) {
        // The log is judged in order, so the first Xid is the likeliest cause of the others.
        (Code::Xid(_), Code::Xid(_)) | (Code::Sxid(_), Code::Sxid(_)) => true,
        (
            Code::CardOffBus | Code::CardLost | Code::Xid(_),
            Code::NvlinkDown | Code::NvlinkErrors,
        ) => true,
        (Code::CardOffBus | Code::Xid(_), Code::PcieErrors | Code::CardGone) => true,
        (
            Code::CardNotStarted | Code::ModuleRefused,
            Code::CardUnbound | Code::DeviceFileAbsent,
        ) => true,
        (Code::FabricDown | Code::Sxid(_), Code::NvlinkDown | Code::FabricManager) => true,
        // A card that is broken fails through each API.
        (Code::DeviceRefuses | Code::DeviceFails | Code::LinkFails, _) => effect == cause,
        (Code::Sxid(_), Code::FabricDown) | (Code::FabricManager, Code::NvlinkDown) => true,
        _ if let Some(own) = stage(cause) => {
            is_symptom || is_between_cards || stage(effect).is_some_and(|other| other > own)
        }
        (Code::FabricDown | Code::Sxid(_), _) => is_symptom || is_between_cards,
        (Code::NvlinkDown | Code::LinkDegraded | Code::LinkSlow, _) => is_between_cards,
        (Code::Overheats, _) => effect == Code::SlowdownThermal,
        (
            Code::SlowdownThermal
            | Code::SlowdownPower
            | Code::SlowdownHardware
            | Code::PowerLimitLow
            | Code::ClocksLow,
            _,
        ) => {
            matches!(effect, Code::RateSags | Code::RateLags)
        }
        (Code::DriverOverride, _) => {
            is_symptom || matches!(effect, Code::DriverCrashed | Code::DeviceFlaw)
        }
        (
            Code::ModuleRefused
            | Code::MigEmpty
            | Code::ComputeProhibited
            | Code::AfterSuspend
            | Code::UvmHmm
            | Code::Unlicensed
            | Code::DriverMismatch
            | Code::DriverMisconfigured
            | Code::FabricManager,
            _,
        ) => is_symptom,
        _ => false,
    }
}

/// Moves each finding that errors account for into the `effects` of the first of them.
pub fn fold_effects(findings: &mut Vec<Finding>) {
    // Going backwards keeps the earlier of two findings that would explain each other.
    for index in (0..findings.len()).rev() {
        let effect = findings.remove(index);
        match cause_of(&effect, findings) {
            Some(cause) => {
                let own = Effect { code: effect.code, summary: effect.summary };
                findings[cause].effects.splice(..0, [own].into_iter().chain(effect.effects));
            }
            None => findings.insert(index, effect),
        }
    }
}

fn cause_of(effect: &Finding, others: &[Finding]) -> Option<usize> {
    if !effect.is_problem() {
        return None;
    }
    let is_candidate = |&index: &usize| {
        let other = &others[index];
        other.severity == Severity::Error
            && other.outcome == Outcome::Faulty
            && explains(other.code, effect.code)
    };
    let candidates: Vec<_> = (0..others.len()).filter(is_candidate).collect();
    // A switch's fault is about no card in particular, and reaches them all.
    let cause_for = |card| {
        let mut causes = candidates.iter().copied();
        causes.find(|&index| {
            others[index].is_about(card) || others[index].code.family() == Code::AnySxid
        })
    };
    let causes: Vec<_> = effect.cards.iter().map(cause_for).collect();
    // One bad card can stop a whole driver, and spoils every pair that it is part of.
    let needs_only_one =
        effect.check == Check::Driver || SYMPTOMS_BETWEEN_CARDS.contains(&effect.code);
    match causes[..] {
        [] => candidates.into_iter().find(|&index| {
            effect.code == Code::NvmlError
                || (others[index].cards.is_empty() && others[index].check == effect.check)
        }),
        _ if needs_only_one || causes.iter().all(Option::is_some) => {
            causes.into_iter().flatten().next()
        }
        _ => None,
    }
}
