//! Judges a card's NVLinks and its place in the fabric. Links are down on healthy cards too: those
//! that have no bridge, those in MIG mode, and those that are sold with fewer.

use std::time::Duration;

use starpu_machine::finding::{Code, Finding, Obstacle, Severity};
use starpu_machine::health::{CardHealth, Fabric, LinkEnd, LinkErrors, NvLink};
use starpu_machine::units::ranges;

use super::evidence::Evidence;
use super::subject::Subject;
use crate::doctor::failure::RESET_FIX;

/// The fabric manager may take this long to bring the links up.
const TIME_TO_TRAIN: Duration = Duration::from_secs(300);
/// DCGM, too, takes this many corrected errors a second for a bad link.
const MANY_ERRORS_PER_S: u64 = 100;
/// A board without switches has at least this many cards.
const CARDS_OF_A_BOARD: usize = 4;
const CARDS_OF_THE_LARGEST_BOARD: usize = 8;
/// How many links the modules of each model have up. The first word that the name has counts.
const LINKS_OF_MODULES: [(&str, usize); 8] = [
    ("A100-SXM", 12),
    ("A800-SXM", 8),
    ("H800", 8),
    ("H100", 18),
    ("H200", 18),
    ("H20", 18),
    ("B200", 18),
    ("B300", 18),
];

const FABRIC_FIX: &str = "Check that nvidia-fabricmanager runs and is of the driver's release, and read its log. Then reset all the GPUs and switches, or reboot.";

pub(super) fn judge(subject: &Subject, evidence: &Evidence) -> Vec<Finding> {
    let Some((first, now)) = subject.first.zip(subject.now) else { return Vec::new() };
    let mut findings = Vec::from_iter(fabric(now));
    findings.extend(links_down(now, evidence).filter(|_| !now.is_partitioned()));
    if evidence.driver_age().is_some_and(|age| age < TIME_TO_TRAIN)
        && !matches!(now.fabric.value(), Some(Fabric::Failed(_) | Fabric::Joined { .. }))
    {
        findings = findings.into_iter().map(too_early_to_tell).collect();
    }
    findings.extend(errors(first, now, evidence));
    findings
}

fn too_early_to_tell(finding: Finding) -> Finding {
    if !finding.is_problem() {
        return finding;
    }
    let summary = format!("{}, but its driver has only just been loaded", finding.summary);
    Finding::unchecked(finding.code, Obstacle::NothingTells, summary)
        .with_fix("Check again in five minutes.")
        .with_severity(Severity::Warning)
}

fn fabric(card: &CardHealth) -> Option<Finding> {
    let error = |summary: &str| Finding::error(Code::FabricDown, summary, FABRIC_FIX);
    match card.fabric.value()? {
        Fabric::NotStarted => Some(error("has not begun to join the NVLink fabric")),
        Fabric::InProgress => Some(error("is still waiting to join the NVLink fabric")),
        Fabric::Failed(cause) => {
            Some(error(&format!("has failed to join the NVLink fabric: {cause}")))
        }
        Fabric::Joined { has_bad_route: true, .. } => {
            Some(error("has an unhealthy route in the NVLink fabric"))
        }
        Fabric::Joined { is_degraded: true, .. } => Some(
            error("has less than its full bandwidth in the NVLink fabric")
                .with_severity(Severity::Warning),
        ),
        Fabric::Joined { .. } => None,
    }
}

/// The count for a module. A card for a slot has as many up as its bridges give it.
fn links_of_model(name: &str) -> Option<usize> {
    let is_module = !["PCIe", "NVL", "GH200"].iter().any(|word| name.contains(word));
    LINKS_OF_MODULES
        .iter()
        .find(|(model, _)| is_module && name.contains(model))
        .map(|&(_, links)| links)
}

fn links_down(card: &CardHealth, evidence: &Evidence) -> Option<Finding> {
    let links = card.nvlinks.value()?;
    let down: Vec<_> = links.iter().filter(|link| !link.is_up).collect();
    let up = links.len() - down.len();
    let mut siblings = evidence.siblings_of(card);
    siblings.retain(|other| !other.is_partitioned());
    let best_sibling = siblings
        .iter()
        .max_by_key(|other| other.nvlinks_up())
        .filter(|other| other.nvlinks_up() > Some(up));
    let stored = evidence
        .record
        .iter()
        .flat_map(|record| &record.devices)
        .find(|device| device.uuid.is_some() && device.uuid == card.uuid);
    let recorded =
        stored.and_then(|device| device.card.as_ref()?.nvlinks_up).filter(|&before| before > up);
    let of_model = links_of_model(&card.name);
    let is_switched = evidence.has_nvswitch || links.iter().any(|link| link.end == LinkEnd::Switch);
    // A virtual machine may have been given a part of a board, whose other links are switched off.
    let may_be_a_part = card.is_passed_through.value() == Some(&true)
        && !is_switched
        && siblings.len() + 1 < CARDS_OF_THE_LARGEST_BOARD;

    let (severity, reference) = if let Some(before) = recorded {
        (Severity::Error, format!(", and had {before} up when it was calibrated"))
    } else if let Some(best) = best_sibling.filter(|_| !may_be_a_part) {
        // A card beside bridged couples may never have had a bridge.
        let severity =
            if up == 0 && has_one_peer(best) { Severity::Warning } else { Severity::Error };
        (severity, format!(", where a sibling has {} up", best.nvlinks_up()?))
    } else if down.is_empty() || of_model.is_some_and(|expected| up >= expected) {
        return None;
    } else if down.iter().any(|link| link.end == LinkEnd::Switch)
        || (up == 0 && evidence.has_nvswitch)
    {
        (Severity::Error, ", although they lead to a switch".into())
    } else if let Some(expected) = of_model
        && (is_switched || (siblings.len() + 1 >= CARDS_OF_A_BOARD && !may_be_a_part))
    {
        (Severity::Error, format!(", where its model has {expected} up"))
    } else {
        let summary = format!(
            "has {} of its {} NVLinks down, and nothing tells whether that is by design",
            down.len(),
            links.len()
        );
        return Some(Finding::unchecked(Code::NvlinkDown, Obstacle::NothingTells, summary));
    };
    let summary = match ranges(down.iter().map(|link| link.number as usize)) {
        _ if down.is_empty() => format!("has only {up} NVLinks{reference}"),
        numbers => format!(
            "has {} of its {} NVLinks down: link {numbers}{reference}",
            down.len(),
            links.len()
        ),
    };
    let fix = if up == 0 && is_switched {
        FABRIC_FIX.into()
    } else {
        format!("{RESET_FIX} If they stay down, reseat the bridge or have the board checked.")
    };
    Some(Finding::note(Code::NvlinkDown, summary, fix).with_severity(severity))
}

fn has_one_peer(card: &CardHealth) -> bool {
    let mut ends: Vec<_> = card
        .nvlinks
        .value()
        .into_iter()
        .flatten()
        .filter(|link| link.is_up)
        .map(|link| &link.end)
        .collect();
    ends.dedup();
    matches!(ends[..], [LinkEnd::Gpu(_)])
}

/// A link that had to be trained again has lost data. Corrected errors count only as a rate.
fn errors(first: &CardHealth, now: &CardHealth, evidence: &Evidence) -> Option<Finding> {
    let counts = |link: &NvLink| Some((link.number, *link.errors.value()?));
    let recoveries = |card: &CardHealth| {
        let links = card.nvlinks.value().into_iter().flatten().filter_map(counts);
        links.map(|(_, errors)| errors.recoveries).fold(0, u64::saturating_add)
    };
    let allowed = evidence
        .driver_age()
        .map_or(u64::MAX, |age| MANY_ERRORS_PER_S.saturating_mul(age.as_secs().max(60)));
    let is_bad =
        |(_, errors): &(u32, LinkErrors)| errors.recoveries > 0 || errors.corrected > allowed;
    let bad: Vec<_> = now.nvlinks.value()?.iter().filter_map(counts).filter(is_bad).collect();
    let corrected = bad.iter().map(|(_, errors)| errors.corrected).reduce(u64::saturating_add)?;
    let new = recoveries(now).saturating_sub(recoveries(first));
    let summary = format!(
        "has NVLink errors on link {}: {corrected} corrected, and {} recoveries, {new} of them in this check",
        ranges(bad.iter().map(|(number, _)| *number as usize)),
        recoveries(now)
    );
    let fix = "Reset the card to clear the counts. If they come back, reseat the bridge or have the board checked.";
    Some(Finding::note(Code::NvlinkErrors, summary, fix).with_severity(if new > 0 {
        Severity::Error
    } else {
        Severity::Warning
    }))
}
