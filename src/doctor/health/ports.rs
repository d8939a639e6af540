//! Judges the InfiniBand ports. Many nodes have some that were never cabled, so a port is held to
//! what the record has of it, or else to its siblings.

use starpu_machine::finding::{Code, Finding, Obstacle, Severity};
use starpu_machine::health::{Port, PortState};
use starpu_machine::units::count;

use super::evidence::Evidence;

pub(super) fn judge(evidence: &Evidence) -> Vec<Finding> {
    let ports = &evidence.ports;
    let recorded = evidence.record.map_or(&[][..], |record| &record.ports);
    let mut findings: Vec<Finding> = Vec::new();
    for port in ports {
        let siblings: Vec<_> = ports
            .iter()
            .filter(|other| other.kind == port.kind && other.name != port.name)
            .collect();
        let before = recorded.iter().find(|before| before.name == port.name && is_active(before));
        let Some(finding) = down(port, &siblings, before)
            .or_else(|| narrow(port, &siblings, before))
            .or_else(|| degraded(port))
        else {
            continue;
        };
        match findings
            .iter_mut()
            .find(|earlier| (earlier.code, earlier.severity) == (finding.code, finding.severity))
        {
            Some(earlier) => earlier.summary += &format!(". {}", finding.summary),
            None => findings.push(finding),
        }
    }
    let active = ports.iter().filter(|port| is_active(port)).count();
    if active > 0 && !findings.iter().any(Finding::is_problem) {
        findings.push(Finding::ok(
            Code::PortsSound,
            format!("The node has {} up", count(active, "InfiniBand or RDMA port")),
        ));
    }
    findings
}

fn is_active(port: &Port) -> bool {
    port.state == PortState::Active
}

fn down(port: &Port, siblings: &[&Port], before: Option<&Port>) -> Option<Finding> {
    let subject = format!("The InfiniBand port {}", port.name);
    let (what, fix) = match port.state {
        PortState::Active => return None,
        PortState::Unreadable => {
            return Some(Finding::unchecked(
                Code::PortDown,
                Obstacle::QueryFailed,
                format!("{subject} gives no state"),
            ));
        }
        PortState::Unmanaged => (
            "has a link, and no subnet manager has set it up",
            "Check the subnet manager (`sminfo`).",
        ),
        PortState::Down => {
            ("is down", "Check its cable and the switch's port (`ibstat`, `mlxlink`).")
        }
    };
    let up = siblings.iter().filter(|other| is_active(other)).count();
    let (severity, reference) = if before.is_some() {
        (Severity::Error, ", and was up when the node was calibrated".into())
    } else if up > 0 {
        // Where half of the ports are down, they may be the half that is not cabled.
        let severity =
            if 2 * up > siblings.len() + 1 { Severity::Error } else { Severity::Warning };
        (severity, format!(", while {up} of its siblings are up"))
    } else if port.state == PortState::Unmanaged {
        (Severity::Warning, String::new())
    } else {
        let summary = format!("{subject} is down, and nothing tells whether it is cabled");
        return Some(Finding::unchecked(Code::PortDown, Obstacle::NothingTells, summary));
    };
    Some(
        Finding::note(Code::PortDown, format!("{subject} {what}{reference}"), fix)
            .with_severity(severity),
    )
}

/// Adapters of one model may serve two networks of different speeds, so a slow port is odd only if
/// it is the only one with its rate, or if it was faster.
fn narrow(port: &Port, siblings: &[&Port], before: Option<&Port>) -> Option<Finding> {
    let own = port.gigabits_per_s?;
    let rates: Vec<_> = siblings
        .iter()
        .filter(|other| is_active(other))
        .filter_map(|other| other.gigabits_per_s)
        .collect();
    let (severity, reference) =
        match before.and_then(|before| before.gigabits_per_s).filter(|&rate| rate > own) {
            Some(rate) => (Severity::Error, format!("it had {rate} when the node was calibrated")),
            None => {
                let slowest = rates.iter().copied().reduce(f64::min).filter(|&rate| rate > own)?;
                (
                    if rates.len() > 1 { Severity::Error } else { Severity::Warning },
                    format!("its siblings have {slowest}"),
                )
            }
        };
    let summary = format!(
        "The InfiniBand port {} is narrow or slow: {own} Gb/s, where {reference}",
        port.name
    );
    Some(
        Finding::note(
            Code::PortNarrow,
            summary,
            "Reseat or replace its cable, and check the switch's port.",
        )
        .with_severity(severity),
    )
}

/// Unlike a GPU, an adapter keeps its links at their full speed while it is idle.
fn degraded(port: &Port) -> Option<Finding> {
    let (hop, best) = port.path.iter().find_map(|hop| {
        Some((
            hop,
            hop.shared_maximum.filter(|best| hop.current.capacity_mb_s() < best.capacity_mb_s())?,
        ))
    })?;
    let summary = format!(
        "The InfiniBand port {} is behind a degraded link at {}: {}, where both ends can do {best}",
        port.name, hop.address, hop.current
    );
    Some(Finding::error(
        Code::PortNarrow,
        summary,
        "Reseat the adapter and its riser, and check the slot's speed in the firmware.",
    ))
}
