//! Measures a device's pinned copies, and judges them and its PCIe path under that load.

use starpu_machine::bus::{CloseDevices, Measure, Measured, Memory, Transfer};
use starpu_machine::finding::{Check, Finding, Fix};
use starpu_machine::helper::{Fault, Helper};
use starpu_machine::inventory::{Machine, View};
use starpu_machine::sampling::{DeviceRecord, Record};
use starpu_machine::settings::Settings;
use starpu_machine::shell;
use starpu_machine::topology::Sysroot;
use starpu_machine::topology::pci::{self, Hop, Pcie};
use starpu_machine::units::rate;

use super::device::{Condition, Trial};
use super::occupancy::{Occupancy, launches_wait};

/// A link must carry this share of its capacity on paper. Healthy ones carry 65 to 90 %.
const MIN_SHARE_OF_CAPACITY: f64 = 0.5;
/// A device must reach this share of its calibrated rate. Shared hosts vary by a tenth between
/// runs.
const MIN_SHARE_OF_CALIBRATION: f64 = 0.75;
/// Copies that are this many times faster than a link can carry do not cross it.
const PLACEHOLDER_FACTOR: f64 = 2.0;
/// A link that seems slow is measured up to this many times. A burst of other work can slow one
/// measurement, while nothing can speed one up.
const MAX_MEASUREMENTS: usize = 3;

const SLOW_LINK_FIX: &str = "Check that no other job uses the device or the host's memory, and \
                             that the IOMMU is in passthrough mode (iommu=pt).";

/// Reads the state of every link on the way to a GPU. Call it before any driver is loaded.
pub(super) fn idle_hops(settings: &Settings) -> Vec<Hop> {
    let root = Sysroot::new(settings);
    pci::gpus(&root).iter().flat_map(|gpu| pci::path(&gpu.address.folder(&root))).collect()
}

/// The rates of a device's pinned copies.
pub(super) struct LinkFigures {
    pub up_mb_s: f64,
    pub down_mb_s: f64,
    /// The narrowest link that they crossed.
    pub pcie: Option<Pcie>,
    /// Whether they were slow while another program used the device, and so prove nothing.
    pub is_disturbed: bool,
}

/// One measurement of a link.
struct Reading {
    up: Transfer,
    down: Transfer,
    /// It is empty if the copies do not cross PCIe.
    path: Vec<Hop>,
    /// A link that sysfs shows, and that is too slow to have carried the copies.
    placeholder: Option<Pcie>,
}

impl Reading {
    /// The error holds the notes of a measurement that could pin no memory.
    fn of(Measured { transfers, mut path, notes, .. }: Measured) -> Result<Self, Vec<String>> {
        let [up, down] = <[Transfer; 2]>::try_from(transfers).map_err(|_| notes)?;
        let faster_mb_s = up.bandwidth_mb_s().max(down.bandwidth_mb_s());
        let narrowest = pci::narrowest(&path).map(|hop| hop.current);
        let placeholder =
            narrowest.filter(|pcie| faster_mb_s > PLACEHOLDER_FACTOR * pcie.capacity_mb_s());
        if placeholder.is_some() {
            path.clear();
        }
        Ok(Self { up, down, path, placeholder })
    }

    fn slower_mb_s(&self) -> f64 {
        self.up.bandwidth_mb_s().min(self.down.bandwidth_mb_s())
    }

    fn pcie(&self) -> Option<Pcie> {
        pci::narrowest(&self.path).map(|hop| hop.current)
    }

    fn describe(&self) -> String {
        let [up, down] = [&self.up, &self.down].map(|transfer| rate(transfer.bandwidth_mb_s()));
        format!("pinned copies move {up} up and {down} down")
    }
}

/// What every device's link is compared with.
pub(super) struct LinkCheck<'a> {
    pub machine: &'a Machine,
    pub settings: &'a Settings,
    pub idle_hops: Vec<Hop>,
    pub occupancy: Occupancy,
    pub record: Option<Record>,
    /// The rate that the user asks of every device.
    pub min_mb_s: Option<f64>,
}

impl LinkCheck<'_> {
    /// Adds what it finds to the trial, and leaves the device closed.
    pub fn run(&self, trial: &mut Trial, helper: &mut Helper) -> Option<LinkFigures> {
        let view = trial.view;
        let timeout = self.settings.timeout();
        let has_other_user = self.occupancy.has_other_user(view, self.machine);
        helper.take_output();
        let (figures, findings) = match self.best_reading(view, helper) {
            Ok(Ok(reading)) => {
                let (figures, findings) = self.judge(view, &reading, helper);
                (Some(figures), findings)
            }
            Ok(Err(notes)) => {
                let summary = format!("{}: {}", view.label(), notes.join("; "));
                let fix = "Raise the limit on locked memory.";
                (None, vec![Finding::warning(Check::Link, summary, fix)])
            }
            Err(fault) => {
                trial.condition =
                    Condition::after(&fault, None, view, has_other_user, helper, timeout);
                return None;
            }
        };
        trial.findings.extend(findings.into_iter().map(|finding| finding.about(view.card_name())));
        if let Err(fault) = helper.call(&CloseDevices, timeout) {
            trial.condition = Condition::after(&fault, None, view, has_other_user, helper, timeout);
        }
        figures
    }

    fn best_reading(
        &self,
        view: &View,
        helper: &mut Helper,
    ) -> Result<Result<Reading, Vec<String>>, Fault> {
        let job = Measure::pinned_only(view, self.machine, self.settings);
        let mut measure = || helper.call_timing(&job, self.settings.timeout()).map(Reading::of);
        let mut best = match measure()? {
            Ok(reading) => reading,
            not_pinned => return Ok(not_pinned),
        };
        for _ in 1..MAX_MEASUREMENTS {
            if !self.is_slow(view, &best) && self.link_faults(view, &best).is_empty() {
                break;
            }
            if let Ok(next) = measure()?
                && next.slower_mb_s() > best.slower_mb_s()
            {
                best = next;
            }
        }
        Ok(Ok(best))
    }

    fn is_slow(&self, view: &View, reading: &Reading) -> bool {
        self.slowness(view, reading).is_some()
            || self.min_mb_s.is_some_and(|least| reading.slower_mb_s() < least)
    }

    fn judge(
        &self,
        view: &View,
        reading: &Reading,
        helper: &mut Helper,
    ) -> (LinkFigures, Vec<Finding>) {
        let label = view.label();
        let latency_us = reading.up.curve.latency_us().median;
        let mut findings = self.link_faults(view, reading);
        let is_disturbed = findings.is_empty()
            && self.is_slow(view, reading)
            && (self.occupancy.has_other_user(view, self.machine)
                || launches_wait(view, latency_us, helper, self.settings.timeout()));
        if is_disturbed {
            let summary = format!(
                "{label} is in use by another program, so its speed is unchecked: {}",
                reading.describe()
            );
            findings.push(Finding::ok(Check::Link, summary));
        } else if findings.is_empty() {
            findings.push(self.slowness(view, reading).unwrap_or_else(|| {
                let path = self.describe_path(view, reading);
                Finding::ok(Check::Link, format!("{label}: {path}{}", reading.describe()))
            }));
        }
        let figures = LinkFigures {
            up_mb_s: reading.up.bandwidth_mb_s(),
            down_mb_s: reading.down.bandwidth_mb_s(),
            pcie: reading.pcie(),
            is_disturbed,
        };
        (figures, findings)
    }

    fn stored(&self, view: &View) -> Option<&DeviceRecord> {
        self.record.as_ref()?.same_card(view, self.machine)
    }

    /// The errors for links that run below what they can do, or have done. Such a link is the cause
    /// of any slowness, which then needs no finding of its own.
    fn link_faults(&self, view: &View, reading: &Reading) -> Vec<Finding> {
        let label = view.card_label();
        let degraded = reading.path.iter().filter_map(|hop| {
            let best = hop.shared_maximum?;
            narrow_link(&label, hop, best, format!("where both ends can do {best}"))
        });
        let mut findings: Vec<_> = degraded.collect();
        if findings.is_empty()
            && let Some(before) = self.stored(view).and_then(|device| device.figures.pcie_in_use())
            && let Some(hop) = pci::narrowest(&reading.path)
        {
            let reference = format!("where it had {before} when it was calibrated");
            findings.extend(narrow_link(&label, hop, before, reference));
        }
        findings
    }

    fn slowness(&self, view: &View, reading: &Reading) -> Option<Finding> {
        let summary =
            self.below_calibration(view, reading).or_else(|| below_capacity(view, reading))?;
        Some(Finding::warning(Check::Link, summary, SLOW_LINK_FIX))
    }

    /// Compares with the stored figure for the same NUMA node, since another may be much faster.
    fn below_calibration(&self, view: &View, reading: &Reading) -> Option<String> {
        let stored = &self.stored(view)?.figures;
        [&reading.up, &reading.down].into_iter().find_map(|now| {
            let before = stored.transfer(now.numa_node, now.direction, Memory::Pinned)?;
            // A job that has none of the node's cores measures from further away.
            let is_comparable = now.unbound.is_none() || now.unbound == before.unbound;
            let is_slower =
                now.bandwidth_mb_s() < MIN_SHARE_OF_CALIBRATION * before.bandwidth_mb_s();
            (is_comparable && is_slower).then(|| {
                format!(
                    "{} is slower than when it was calibrated: {}, down from {}",
                    view.label(),
                    rate(now.bandwidth_mb_s()),
                    rate(before.bandwidth_mb_s())
                )
            })
        })
    }

    /// Describes a healthy path, and explains what other tools might make look like a fault. The
    /// text is empty for a device that is not on PCIe.
    fn describe_path(&self, view: &View, reading: &Reading) -> String {
        if let Some(name) = self.machine.gpu_of(view).and_then(pci::Gpu::other_interconnect) {
            return format!(
                "its data moves over {name}, and its PCIe link is only a placeholder; "
            );
        }
        if let Some(pcie) = reading.placeholder {
            return format!("its {pcie} is too slow to be the path that its data takes; ");
        }
        let Some(narrowest) = pci::narrowest(&reading.path) else { return String::new() };
        let mut text = format!("{} under load", narrowest.current);
        let slows_while_idle =
            |idle: &&Hop| idle.address == narrowest.address && idle.current != narrowest.current;
        if let Some(idle) = self.idle_hops.iter().find(slows_while_idle) {
            text += &format!(" (it slows to {} while idle, to save power)", idle.current);
        }
        // A path starts at the card.
        let card_maximum = reading.path[0].maximum;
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

/// The error for a link that, under load, runs below `best`. `reference` says where that comes
/// from.
fn narrow_link(label: &str, hop: &Hop, best: Pcie, reference: String) -> Option<Finding> {
    let Hop { address, current, .. } = hop;
    (current.capacity_mb_s() < best.capacity_mb_s()).then(|| {
        let summary =
            format!("{label} has a degraded link at {address}: {current} under load, {reference}");
        let fix = Fix::with_command(
            "Reseat the card and its riser, and check the slot's speed in the firmware. This shows \
             the link's state:",
            format!("sudo lspci -vv -s {}", shell::quote(address.to_string())),
        );
        Finding::error(Check::Link, summary, fix)
    })
}

fn below_capacity(view: &View, reading: &Reading) -> Option<String> {
    let is_underused =
        |pcie: &Pcie| reading.slower_mb_s() < MIN_SHARE_OF_CAPACITY * pcie.capacity_mb_s();
    let pcie = reading.pcie().filter(is_underused)?;
    Some(format!("{}: {}, less than half of what {pcie} carries", view.label(), reading.describe()))
}
