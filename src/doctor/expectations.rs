//! Checks the devices against what the user says that a healthy node has.

use starpu_machine::finding::{CardName, Check, Finding, Severity};
use starpu_machine::inventory::{Machine, Standing};
use starpu_machine::units::{count, rate};

use super::report::TriedDevice;

const GENERAL_FIX: &str =
    "Take the node out of service until that is mended. Any other error has the cause.";
const CPU_DEVICE_FIX: &str = "A CPU device counts only with --opencl-on-cpus. If a GPU should be \
                              here, mend the findings above.";
const PART_OF_NODE_FIX: &str = "This process sees only a part of the node. To count all its GPUs, \
                                give --whole-node, outside any job or container.";

/// What a healthy node must have.
pub struct Expectations {
    /// The values of `--device`, which limit the checks to some devices.
    pub selection: Vec<String>,
    pub min_devices: Option<usize>,
    /// The rate that each device's pinned copies must reach in both directions.
    pub min_pinned_mb_s: Option<f64>,
    /// Whether the verdict is on the node, and not on the part of it that this process was given.
    pub whole_node: bool,
}

impl Expectations {
    /// Adds the findings about what was expected, and weighs the others in that light.
    pub(super) fn apply(
        &self,
        findings: &mut Vec<Finding>,
        devices: &[TriedDevice],
        machine: &Machine,
    ) {
        let card = |device: &TriedDevice| &machine.cards[device.index];
        // A CPU device is tried when no other device is in use. It must not pass for a missing GPU,
        // so it counts only if `--device` names it.
        let is_fallback =
            |device: &TriedDevice| card(device).views().iter().all(|view| view.node.is_none());
        let counts = |device: &&TriedDevice| {
            (device.working || device.in_use)
                && (!is_fallback(device) || !self.selection.is_empty())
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
            if counted.len() >= expected {
                excuse_idle_hardware(findings, machine);
            }
            findings.push(check_count(&counted, expected, fix));
        }
        if let Some(least_mb_s) = self.min_pinned_mb_s {
            if counted.is_empty() {
                let summary = format!("No device is in use that could reach {}", rate(least_mb_s));
                findings.push(Finding::error(Check::Expectation, summary, fix));
            }
            // A device that another program has was reported as unchecked.
            for device in counted.iter().filter(|device| !device.in_use) {
                let view = card(device).main_view();
                findings.push(
                    check_rate(device, &view.card_label(), least_mb_s).about(view.card_name()),
                );
            }
        }
        if self.whole_node && machine.is_partly_withheld() {
            findings.push(Finding::error(
                Check::Expectation,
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
            finding.severity = Severity::Ok;
        }
    }
}

fn check_count(counted: &[&TriedDevice], expected: usize, fix: &str) -> Finding {
    let working = counted.iter().filter(|device| device.working).count();
    let mut summary =
        format!("{} expected, and {working} in working order", count(expected, "device"));
    if working < counted.len() {
        summary += &format!(", with {} more in use by others", counted.len() - working);
    }
    if counted.len() < expected {
        Finding::error(Check::Expectation, summary, fix)
    } else {
        Finding::ok(Check::Expectation, summary)
    }
}

fn check_rate(device: &TriedDevice, label: &str, least_mb_s: f64) -> Finding {
    let least = rate(least_mb_s);
    let (Some(up), Some(down)) = (device.pinned_up_mb_s, device.pinned_down_mb_s) else {
        let summary = format!("{label} could not be held to {least}");
        return Finding::error(Check::Expectation, summary, GENERAL_FIX);
    };
    let slower = up.min(down);
    if slower >= least_mb_s {
        Finding::ok(Check::Expectation, format!("{label} reaches {least} both ways"))
    } else {
        let summary = format!("{label} moves {}, below the {least} asked for", rate(slower));
        Finding::error(Check::Expectation, summary, GENERAL_FIX)
    }
}
