//! Judges the errors on a card's way to the host, and those that sysfs counts for AMD's cards.

use std::time::Duration;

use starpu_machine::finding::{Code, Finding, Obstacle, Severity};
use starpu_machine::health::{AerCounts, QueryError, Reading, uncorrected_amd_errors};
use starpu_machine::topology::pci::{self, Pcie, Vendor};
use starpu_machine::units::count;

use super::evidence::Evidence;
use super::subject::Subject;

/// The standard allows a link this many wrong bits in each that it carries.
const ALLOWED_BIT_ERROR_RATE: f64 = 1e-12;
/// A link that has this many times the allowed errors is failing.
const FAILING_FACTOR: f64 = 100.0;
/// A link has a few errors each time that it changes its speed, however slow it is.
const LEAST_ALLOWED_PER_MINUTE: f64 = 20.0;
const USUAL_LINK: Pcie = Pcie { generation: 5, lanes: 16 };

const RESEAT_FIX: &str = "Its link garbles packets. Reseat the card and its riser.";

/// That is 31 errors for PCIe 5 x16.
fn allowed_per_minute(subject: &Subject, evidence: &Evidence) -> f64 {
    let path =
        subject.name.pci_address.as_ref().map(|address| pci::path(&address.folder(&evidence.root)));
    let link = path.and_then(|path| Some(path.first()?.maximum)).unwrap_or(USUAL_LINK);
    let bits_per_minute = link.capacity_mb_s() * 8e6 * 60.0;
    (bits_per_minute * ALLOWED_BIT_ERROR_RATE).ceil().max(LEAST_ALLOWED_PER_MINUTE)
}

/// The finding for `errors` that were counted over `time`, if they are more than a sound link has.
fn by_rate(
    code: Code,
    what: &str,
    errors: u64,
    time: Option<Duration>,
    allowed: f64,
) -> Option<Finding> {
    if errors as f64 <= allowed {
        return None;
    }
    let Some(minutes) = time.map(|time| (time.as_secs_f64() / 60.0).max(1.0)) else {
        let summary = format!("has had {errors} {what}, in a time that is unknown");
        return Some(Finding::unchecked(code, Obstacle::NothingTells, summary));
    };
    let rate = errors as f64 / minutes;
    let summary = format!(
        "has had {errors} {what}: {rate:.0} a minute, where a sound link has up to {allowed}"
    );
    let severity =
        if rate > FAILING_FACTOR * allowed { Severity::Error } else { Severity::Warning };
    (rate.floor() > allowed)
        .then(|| Finding::note(code, summary, RESEAT_FIX).with_severity(severity))
}

pub(super) fn judge_replays(subject: &Subject, evidence: &Evidence) -> Option<Finding> {
    let total = u64::from(*subject.now?.pcie_replays.value()?);
    let new = subject
        .first?
        .pcie_replays
        .value()
        .map_or(0, |&before| total.saturating_sub(before.into()));
    let allowed = allowed_per_minute(subject, evidence);
    let in_this_check = by_rate(
        Code::PcieReplays,
        "PCIe replays in this check",
        new,
        Some(Duration::ZERO),
        allowed,
    );
    let what = "PCIe replays since its driver was loaded";
    let in_all = by_rate(Code::PcieReplays, what, total, evidence.driver_age(), allowed);
    in_all.into_iter().chain(in_this_check).max_by_key(|finding| finding.severity)
}

pub(super) fn judge_counters(subject: &Subject, evidence: &Evidence) -> Vec<Finding> {
    let on_bus = subject.name.pci_address.as_ref().map(|address| address.with_function(0));
    let Some(address) = on_bus.filter(|address| address.folder(&evidence.root).exists()) else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    match AerCounts::on_the_way_to(&address, &evidence.root) {
        Reading::Value(ends) => {
            let allowed = allowed_per_minute(subject, evidence);
            let found =
                ends.iter().filter_map(|counts| judge_aer(counts, evidence.uptime, allowed));
            findings.extend(found.max_by_key(|finding| finding.severity));
        }
        Reading::NotSupported => {
            findings.push(Finding::unchecked(
                Code::PcieErrors,
                Obstacle::NotSupported,
                "has no counts of PCIe errors (AER) in sysfs",
            ));
        }
        Reading::Failed(error) => findings.push(unreadable(Code::PcieErrors, &error)),
    }
    if subject.vendor == Vendor::Amd {
        findings.extend(match uncorrected_amd_errors(&address, &evidence.root) {
            Reading::Value(0) => None,
            Reading::Value(errors) => Some(Finding::error(
                Code::EccUncorrected,
                format!(
                    "has {} in its RAS counts",
                    count(errors as usize, "uncorrected ECC error")
                ),
                "Drain the node and reboot it. If they come back, have the card replaced.",
            )),
            Reading::NotSupported => Some(Finding::unchecked(
                Code::EccUncorrected,
                Obstacle::NotSupported,
                "has no counts of ECC errors in sysfs",
            )),
            Reading::Failed(error) => Some(unreadable(Code::EccUncorrected, &error)),
        });
    }
    findings
}

fn unreadable(code: Code, error: &QueryError) -> Finding {
    Finding::unchecked(
        code,
        Obstacle::QueryFailed,
        format!("has counts of errors that cannot be read: {error}"),
    )
}

fn judge_aer(counts: &AerCounts, uptime: Option<Duration>, allowed: f64) -> Option<Finding> {
    let AerCounts { address, corrected, non_fatal, fatal } = counts;
    let summary = |errors: u64, kind| {
        format!("has had {} (AER) at {address} since the boot", count(errors as usize, kind))
    };
    if *fatal > 0 {
        return Some(Finding::error(
            Code::PcieErrors,
            summary(*fatal, "fatal PCIe error"),
            RESEAT_FIX,
        ));
    }
    let corrected = by_rate(
        Code::PcieErrors,
        &format!("corrected PCIe errors (AER) at {address}"),
        *corrected,
        uptime,
        allowed,
    );
    let uncorrected = (*non_fatal > 0).then(|| {
        Finding::warning(
            Code::PcieErrors,
            summary(*non_fatal, "uncorrected PCIe error"),
            RESEAT_FIX,
        )
    });
    corrected.into_iter().chain(uncorrected).max_by_key(|finding| finding.severity)
}
