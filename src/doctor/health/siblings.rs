//! Sets a card beside the others of its model. What all of them share is the site's choice.

use starpu_machine::finding::{Code, Finding, Severity};
use starpu_machine::health::{CardHealth, Reading};

use super::evidence::Evidence;
use super::subject::Subject;

/// A limit or a clock below the first share of the siblings' is odd, and below the second it holds
/// up every job that spans the cards.
const ODD_SHARE: f64 = 0.95;
const FAILING_SHARE: f64 = 0.8;
/// The clocks of two cards that work can be compared if both are this busy.
const BUSY_PERCENT: u32 = 80;

pub(super) fn judge(subject: &Subject, evidence: &Evidence) -> Vec<Finding> {
    let Some(card) = subject.now else { return Vec::new() };
    let siblings = evidence.siblings_of(card);
    // A batch system may set a card's limit and clocks for the job that has it.
    let has_job = subject.first.is_some_and(CardHealth::has_processes);
    let low = |read: fn(&CardHealth) -> Option<u32>| {
        let own = read(card)?;
        let mut others: Vec<_> = siblings.iter().filter_map(|other| read(other)).collect();
        others.sort_unstable();
        let usual = *others.get(others.len() / 2)?;
        let share = f64::from(own) / f64::from(usual);
        let severity =
            if share < FAILING_SHARE && !has_job { Severity::Error } else { Severity::Warning };
        (share < ODD_SHARE).then_some((own, usual, severity))
    };

    let mut findings = Vec::new();
    if let Some((own, usual, severity)) = low(|card| card.power_limit_w.value().copied()) {
        let summary = format!("has a power limit of {own} W, where its siblings have {usual} W");
        let fix = "Give it theirs with `nvidia-smi --power-limit`. If it does not take that, check its power cables.";
        findings.push(Finding::note(Code::PowerLimitLow, summary, fix).with_severity(severity));
    }
    // Cards that work run a few percent apart, as their power limits allow.
    let while_busy = |card: &CardHealth| {
        card.busy_percent.value().filter(|&&percent| percent >= BUSY_PERCENT)?;
        card.clocks.now.value().copied()
    };
    let low_clock = low(|card| card.clocks.applications.value().copied())
        .or_else(|| low(|card| card.clocks.highest.value().copied()))
        .or_else(|| low(while_busy).filter(|&(own, usual, _)| own < usual / 2));
    if let Some((own, usual, severity)) = low_clock {
        let summary = format!("has a clock of {own} MHz, where its siblings have {usual} MHz");
        let fix = "Reset its clocks with `nvidia-smi --reset-applications-clocks` and `--reset-gpu-clocks`.";
        findings.push(Finding::note(Code::ClocksLow, summary, fix).with_severity(severity));
    }
    if odd_one_out(card, &siblings, |card| &card.has_ecc_on) == Some((&false, &true)) {
        let fix = "Switch it on with `nvidia-smi --ecc-config=1`, and reboot.";
        findings.push(Finding::error(
            Code::EccOff,
            "has ECC switched off, where its siblings have it on",
            fix,
        ));
    }
    if let Some((own, usual)) = odd_one_out(card, &siblings, |card| &card.vbios) {
        let summary = format!("has the VBIOS {own}, where its siblings have {usual}");
        findings.push(Finding::warning(
            Code::VbiosDiffers,
            summary,
            "Ask the vendor for one firmware for all the cards.",
        ));
    }
    findings
}

/// The card's value and the commonest, if they differ. Of two that are as common, the greater
/// counts.
fn odd_one_out<'a, T: Ord>(
    card: &'a CardHealth,
    siblings: &[&'a CardHealth],
    read: fn(&CardHealth) -> &Reading<T>,
) -> Option<(&'a T, &'a T)> {
    let own = read(card).value()?;
    let all: Vec<_> =
        siblings.iter().filter_map(|other| read(other).value()).chain([own]).collect();
    let usual = all
        .iter()
        .max_by_key(|value| (all.iter().filter(|other| other == value).count(), *value))?;
    (own != *usual).then_some((own, usual))
}
