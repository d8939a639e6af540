//! Checks the devices against what the user says that a healthy node has.

use starpu_machine::finding::{Check, Finding};
use starpu_machine::inventory::Machine;
use starpu_machine::units::{count, rate};

use super::report::TriedDevice;

const GENERAL_FIX: &str = "Mend any finding above, or take the node out of service.";
const CPU_DEVICE_FIX: &str = "A CPU device counts only with --opencl-on-cpus. If a GPU should be \
                              here, mend the findings above.";

/// What a healthy node must have.
pub struct Expectations {
    /// The values of `--device`, which limit the checks to some devices.
    pub selection: Vec<String>,
    pub min_devices: Option<usize>,
    /// The rate that each device's pinned copies must reach in both directions.
    pub min_pinned_mb_s: Option<f64>,
}

impl Expectations {
    pub(super) fn check(&self, devices: &[TriedDevice], machine: &Machine) -> Vec<Finding> {
        let card = |device: &TriedDevice| &machine.cards[device.index];
        // A CPU device is tried when no other device is in use. It must not pass for a missing GPU,
        // so it counts only if `--device` names it.
        let is_fallback = |device: &TriedDevice| card(device).main_view().node.is_none();
        let counted: Vec<_> = devices
            .iter()
            .filter(|device| device.working && (!is_fallback(device) || !self.selection.is_empty()))
            .collect();
        let fix = if devices.iter().any(is_fallback) { CPU_DEVICE_FIX } else { GENERAL_FIX };

        let mut findings = Vec::new();
        if let Some(expected) = self.min_devices {
            findings.push(check_count(counted.len(), expected, fix));
        }
        if let Some(least_mb_s) = self.min_pinned_mb_s {
            if counted.is_empty() {
                let summary = format!("No device is in use that could reach {}", rate(least_mb_s));
                findings.push(Finding::error(Check::Expectation, summary, fix));
            }
            for device in counted {
                findings.push(check_rate(device, &card(device).label(), least_mb_s, fix));
            }
        }
        findings
    }
}

fn check_count(working: usize, expected: usize, fix: &str) -> Finding {
    let summary = format!("{} expected, and {working} in working order", count(expected, "device"));
    if working < expected {
        Finding::error(Check::Expectation, summary, fix)
    } else {
        Finding::ok(Check::Expectation, summary)
    }
}

fn check_rate(device: &TriedDevice, label: &str, least_mb_s: f64, fix: &str) -> Finding {
    let least = rate(least_mb_s);
    let (Some(up), Some(down)) = (device.pinned_up_mb_s, device.pinned_down_mb_s) else {
        let summary = format!("{label} could not be held to {least}");
        return Finding::error(Check::Expectation, summary, fix);
    };
    let slower = up.min(down);
    if slower >= least_mb_s {
        Finding::ok(Check::Expectation, format!("{label} reaches {least} both ways"))
    } else {
        let summary = format!("{label} moves {}, below the {least} asked for", rate(slower));
        Finding::error(Check::Expectation, summary, fix)
    }
}
