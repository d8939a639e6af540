//! Measures a device's pinned copies, and judges them and its PCIe path under that load.

use starpu_machine::bus::{Direction, Measure, Measured, Memory};
use starpu_machine::finding::{Check, Finding, Fix};
use starpu_machine::helper::Helper;
use starpu_machine::inventory::{Machine, View};
use starpu_machine::sampling::{Location, Record};
use starpu_machine::settings::Settings;
use starpu_machine::shell;
use starpu_machine::topology::Sysroot;
use starpu_machine::topology::pci::{self, Hop, Pcie};
use starpu_machine::units::rate;

/// A link must carry this share of its capacity on paper. Healthy ones carry 65 to 90 %.
const MIN_SHARE_OF_CAPACITY: f64 = 0.5;
/// A device must reach this share of its calibrated rate. Shared hosts vary by a tenth between
/// runs.
const MIN_SHARE_OF_CALIBRATION: f64 = 0.75;

const SLOW_LINK_FIX: &str = "Check that no other job uses the device or the host's memory, and \
                             that the IOMMU is in passthrough mode (iommu=pt).";

/// Reads the state of every link on the way to a GPU. Call it before any driver is loaded.
pub(super) fn idle_hops(settings: &Settings) -> Vec<Hop> {
    let root = Sysroot::new(settings);
    pci::gpus(&root).iter().flat_map(|gpu| pci::path(&gpu.address.folder(&root))).collect()
}

/// What the check of one link gave.
pub(super) struct LinkReport {
    pub outcome: LinkOutcome,
    pub findings: Vec<Finding>,
}

pub(super) enum LinkOutcome {
    Measured(LinkFigures),
    /// No memory could be pinned, which is no fault of the device.
    NotPinned,
    DeviceFailed,
}

impl LinkOutcome {
    pub fn figures(&self) -> Option<&LinkFigures> {
        match self {
            Self::Measured(figures) => Some(figures),
            Self::NotPinned | Self::DeviceFailed => None,
        }
    }
}

/// The rates of a device's pinned copies.
pub(super) struct LinkFigures {
    pub up_mb_s: f64,
    pub down_mb_s: f64,
    /// The narrowest link on the way while they ran.
    pub pcie: Option<Pcie>,
}

impl LinkFigures {
    fn describe(&self) -> String {
        format!("pinned copies move {} up and {} down", rate(self.up_mb_s), rate(self.down_mb_s))
    }
}

/// What every device's link is compared with.
pub(super) struct LinkCheck<'a> {
    machine: &'a Machine,
    settings: &'a Settings,
    idle_hops: Vec<Hop>,
    record: Option<Record>,
}

impl<'a> LinkCheck<'a> {
    pub fn new(machine: &'a Machine, settings: &'a Settings, idle_hops: Vec<Hop>) -> Self {
        // A record that cannot be read is reported by the check of the sampling files.
        let record = Record::load(&Location::find(settings).record_file()).ok().flatten();
        Self { machine, settings, idle_hops, record }
    }

    pub fn run(&self, view: &View, helper: &mut Helper) -> LinkReport {
        let job = Measure::pinned_only(view, self.machine, self.settings);
        match helper.call_timing(&job, self.settings.timeout()) {
            Ok(measured) => self.judge(view, &measured),
            Err(fault) => {
                let summary = format!("{} failed under load: {fault}", view.label());
                let fix = "Look in dmesg for PCIe or device errors.";
                let findings = vec![Finding::error(Check::Link, summary, fix)];
                LinkReport { outcome: LinkOutcome::DeviceFailed, findings }
            }
        }
    }

    fn judge(&self, view: &View, measured: &Measured) -> LinkReport {
        let label = view.label();
        let [up, down] = &measured.transfers[..] else {
            let summary = format!("{label}: {}", measured.notes.join("; "));
            let fix = "Raise the limit on locked memory.";
            let findings = vec![Finding::warning(Check::Link, summary, fix)];
            return LinkReport { outcome: LinkOutcome::NotPinned, findings };
        };
        let figures = LinkFigures {
            up_mb_s: up.curve.bandwidth_mb_s().median,
            down_mb_s: down.curve.bandwidth_mb_s().median,
            pcie: pci::narrowest(&measured.path).map(|hop| hop.current),
        };
        let mut findings: Vec<_> =
            measured.path.iter().filter_map(|hop| degraded_hop(&label, hop)).collect();
        findings.extend(below_capacity(&label, &figures));
        findings.extend(self.below_calibration(view, &figures));
        if findings.is_empty() {
            let path = self.describe_path(&measured.path);
            let summary = format!("{label}: {path}{}", figures.describe());
            findings.push(Finding::ok(Check::Link, summary));
        }
        LinkReport { outcome: LinkOutcome::Measured(figures), findings }
    }

    fn below_calibration(&self, view: &View, figures: &LinkFigures) -> Option<Finding> {
        let stored = &self.record.as_ref()?.device(view, self.machine)?.figures;
        let check = |direction, now_mb_s: f64| {
            let before_mb_s = stored.best_mb_s(direction, Memory::Pinned)?;
            (now_mb_s < MIN_SHARE_OF_CALIBRATION * before_mb_s).then(|| {
                let summary = format!(
                    "{} is slower than when it was calibrated: {}, down from {}",
                    view.label(),
                    rate(now_mb_s),
                    rate(before_mb_s)
                );
                Finding::warning(Check::Link, summary, SLOW_LINK_FIX)
            })
        };
        check(Direction::Up, figures.up_mb_s).or_else(|| check(Direction::Down, figures.down_mb_s))
    }

    /// Describes a healthy path, and explains what other tools might make look like a fault. The
    /// text is empty for a device that is not on PCIe.
    fn describe_path(&self, path: &[Hop]) -> String {
        let Some(narrowest) = pci::narrowest(path) else { return String::new() };
        let mut text = format!("{} under load", narrowest.current);
        let slows_while_idle =
            |idle: &&Hop| idle.address == narrowest.address && idle.current != narrowest.current;
        if let Some(idle) = self.idle_hops.iter().find(slows_while_idle) {
            text += &format!(" (it slows to {} while idle, to save power)", idle.current);
        }
        // A path starts at the card.
        let card_maximum = path[0].maximum;
        if narrowest.current != card_maximum {
            text += &match narrowest.shared_maximum {
                Some(_) => format!(
                    ", narrow by design: the slot or a bridge offers less than the card's \
                     {card_maximum}"
                ),
                None => format!(
                    ", below the card's {card_maximum}; the slot is hidden here, so that may be \
                     by design"
                ),
            };
        }
        text + "; "
    }
}

/// A link is degraded if, under load, it runs below what both its ends can do.
fn degraded_hop(label: &str, hop: &Hop) -> Option<Finding> {
    let Hop { address, current, .. } = hop;
    let best = hop.shared_maximum.filter(|best| current.capacity_mb_s() < best.capacity_mb_s())?;
    let summary = format!(
        "{label} has a degraded link at {address}: {current} under load, where both ends can do \
         {best}"
    );
    let fix = Fix::with_command(
        "Reseat the card and its riser, and check the slot's speed in the firmware. This shows \
         the link's state:",
        format!("sudo lspci -vv -s {}", shell::quote(address.to_string())),
    );
    Some(Finding::error(Check::Link, summary, fix))
}

fn below_capacity(label: &str, figures: &LinkFigures) -> Option<Finding> {
    let slower_mb_s = figures.up_mb_s.min(figures.down_mb_s);
    let pcie =
        figures.pcie.filter(|pcie| slower_mb_s < MIN_SHARE_OF_CAPACITY * pcie.capacity_mb_s())?;
    let summary = format!("{label}: {}, less than half of what {pcie} carries", figures.describe());
    Some(Finding::warning(Check::Link, summary, SLOW_LINK_FIX))
}
