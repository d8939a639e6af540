//! Checks the devices against what the user says that a healthy node has.

use std::time::Duration;

use starpu_machine::finding::{CardName, Code, Finding, Obstacle, Outcome, Severity};
use starpu_machine::inventory::{Machine, Standing};
use starpu_machine::units::{count, rate};

use super::report::TriedDevice;

const GENERAL_FIX: &str =
    "Take the node out of service until that is mended. Any other error has the cause.";
const CPU_DEVICE_FIX: &str = "A CPU device counts only with --opencl-on-cpus. If a GPU should be \
                              here, mend the findings above.";
const PART_OF_NODE_FIX: &str = "This process sees only a part of the node. To count all its GPUs, \
                                give --whole-node, outside any job or container.";

/// These say how the task runtime could do better, and nothing about the node.
const ADVICE: [Code; 3] = [Code::WorkersShareCores, Code::WorkerCount, Code::FewCpus];

/// What a healthy node must have.
#[derive(Default)]
pub struct Expectations {
    /// The values of `--device`, which limit the checks to some devices.
    pub selection: Vec<String>,
    pub min_devices: Option<usize>,
    /// The rate that each device's pinned copies must reach in both directions.
    pub min_pinned_mb_s: Option<f64>,
    /// Whether the verdict is on the node, and not on the part of it that this process was given.
    pub whole_node: bool,
    /// Whether no device may be opened.
    pub is_passive: bool,
    pub deadline: Option<Duration>,
    /// The findings that the site has waived.
    pub ignored: Vec<Code>,
    /// The checks that must end sound.
    pub required: Vec<Code>,
}

impl Expectations {
    /// Gives each finding the severity that it has for this site. Ignoring a code outranks
    /// requiring it.
    pub fn weigh(&self, findings: &mut [Finding]) {
        for finding in findings {
            let code = finding.code;
            let is_unchecked = finding.outcome == Outcome::Unchecked;
            let is_required = |required: &Code| {
                let is_covered = |other: &Code| other.family() == required.family();
                (is_unchecked && finding.covers.iter().chain([&code]).any(is_covered))
                    || (finding.is_problem() && required.includes(code))
                    // A site may take an Xid for a fault that is none by default.
                    || (*required == code && code.family() != code)
            };
            if self.ignored.iter().any(|ignored| ignored.includes(code)) {
                finding.ignored = finding.is_problem();
                finding.severity = Severity::Ok;
            } else if let Some(required) = self.required.iter().copied().find(is_required) {
                finding.set_severity(Severity::Error);
                finding.fix.get_or_insert_with(|| {
                    format!("Mend that, or stop requiring {required}.").into()
                });
            } else if ADVICE.contains(&code) {
                finding.set_severity(Severity::Ok);
            }
        }
    }

    /// Adds the findings about what was expected. `unseen` cards are there and sound as far as is
    /// known, although no API shows them.
    pub fn check(
        &self,
        findings: &mut Vec<Finding>,
        devices: &[TriedDevice],
        unseen: usize,
        machine: &Machine,
    ) {
        let card = |device: &TriedDevice| &machine.cards[device.index];
        // A CPU device is tried when no other device is in use. It must not pass for a missing GPU,
        // so it counts only if `--device` names it.
        let is_fallback =
            |device: &TriedDevice| card(device).views().iter().all(|view| view.node.is_none());
        let counts = |device: &&TriedDevice| {
            !device.is_broken() && (!is_fallback(device) || !self.selection.is_empty())
        };
        let counted: Vec<_> = devices.iter().filter(counts).collect();
        let fix = if machine.is_partly_withheld() {
            PART_OF_NODE_FIX
        } else if devices.iter().any(is_fallback) {
            CPU_DEVICE_FIX
        } else {
            GENERAL_FIX
        };

        if let Some(expected) = self.min_devices {
            // The partitions of a card count as one.
            let mut cards = counted.clone();
            cards.dedup_by(|first, second| {
                card(first).main_view().is_partition_beside(card(second).main_view())
            });
            if cards.len() + unseen >= expected {
                excuse_idle_hardware(findings, machine);
            }
            findings.push(check_count(&cards, unseen, expected, fix));
        }
        if let Some(least_mb_s) = self.min_pinned_mb_s {
            if counted.is_empty() {
                let summary = format!("No device is in use that could reach {}", rate(least_mb_s));
                findings.push(Finding::error(Code::BelowMinBandwidth, summary, fix));
            }
            // A device that another program has was reported as unchecked.
            for device in counted.iter().filter(|device| !device.in_use) {
                let view = card(device).main_view();
                if view.is_partition() && device.pinned_up_mb_s.is_none() {
                    continue;
                }
                findings.push(
                    check_rate(device, &view.card_label(), least_mb_s).about(view.card_name()),
                );
            }
        }
        if self.whole_node && machine.is_partly_withheld() {
            findings.push(Finding::error(
                Code::NotWholeNode,
                "The whole node cannot be examined from here, because this process was granted only \
                 a part of it",
                "Run the check outside any job or container, as a prolog or a timer does.",
            ));
        }
    }
}

/// Once the node has all the devices that it should, hardware that seems idle surely is.
fn excuse_idle_hardware(findings: &mut [Finding], machine: &Machine) {
    let is_idle = |card: &CardName| {
        let mut unreached = machine.unreached.iter();
        unreached.any(|gpu| {
            gpu.standing == Standing::Idle && Some(&gpu.address) == card.pci_address.as_ref()
        })
    };
    for finding in findings {
        if finding.severity == Severity::Warning && finding.cards.first().is_some_and(is_idle) {
            finding.set_severity(Severity::Ok);
        }
    }
}

fn check_count(counted: &[&TriedDevice], unseen: usize, expected: usize, fix: &str) -> Finding {
    let working = counted.iter().filter(|device| device.working).count();
    let untried = unseen + counted.iter().filter(|device| !device.tried).count();
    let present = counted.len() + unseen;
    let mut summary = format!("{} expected, and ", count(expected, "device"));
    if untried == present && present > 0 {
        summary += &format!("{present} present");
    } else {
        summary += &format!("{working} in working order");
        for (number, how) in
            [(present - working - untried, "in use by others"), (untried, "not tried")]
        {
            if number > 0 {
                summary += &format!(", with {number} more {how}");
            }
        }
    }
    if present < expected {
        Finding::error(Code::TooFewDevices, summary, fix)
    } else {
        Finding::ok(Code::ExpectationMet, summary)
    }
}

fn check_rate(device: &TriedDevice, label: &str, least_mb_s: f64) -> Finding {
    let least = rate(least_mb_s);
    let (Some(up), Some(down)) = (device.pinned_up_mb_s, device.pinned_down_mb_s) else {
        let summary = format!("{label} could not be held to {least}");
        let reason = if device.tried { Obstacle::QueryFailed } else { Obstacle::OutOfTime };
        let finding =
            Finding::unchecked(Code::BelowMinBandwidth, reason, summary).with_fix(GENERAL_FIX);
        return finding.with_severity(Severity::Error);
    };
    let slower = up.min(down);
    if slower >= least_mb_s {
        Finding::ok(Code::ExpectationMet, format!("{label} reaches {least} both ways"))
    } else {
        let summary = format!("{label} moves {}, below the {least} asked for", rate(slower));
        Finding::error(Code::BelowMinBandwidth, summary, GENERAL_FIX)
    }
}
