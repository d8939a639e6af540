//! Measures a device's pinned copies, and judges them and its PCIe path under that load.

use starpu_machine::bus::{CloseDevices, Measure, Measured, Memory, Transfer};
use starpu_machine::finding::{Check, Code, Finding, Fix, Obstacle, Severity};
use starpu_machine::helper::{Fault, Helper};
use starpu_machine::inventory::{Helpers, View};
use starpu_machine::sampling::{DeviceRecord, Record};
use starpu_machine::settings::Settings;
use starpu_machine::shell;
use starpu_machine::topology::Sysroot;
use starpu_machine::topology::pci::{self, Hop, Pcie};
use starpu_machine::units::rate;

use super::device::{Condition, LinkFigures, Tester, Trial};
use super::occupancy::launches_wait;

/// A link must carry this share of its capacity on paper. Healthy ones carry 65 to 90 %.
const MIN_SHARE_OF_CAPACITY: f64 = 0.5;
/// A device must reach this share of its calibrated rate. Shared hosts vary by a tenth between
/// runs.
const MIN_SHARE_OF_CALIBRATION: f64 = 0.75;
/// A card must reach this share of its siblings' rate. A slot with half the lanes gives a half.
const MIN_SHARE_OF_SIBLINGS: f64 = 0.45;
/// Below this share, not even a slot with a quarter of the lanes explains it.
const FAILING_SHARE_OF_SIBLINGS: f64 = 0.2;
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

/// One measurement of a link.
struct Reading {
    up: Transfer,
    down: Transfer,
    /// It is empty if the copies do not cross PCIe.
    path: Vec<Hop>,
    /// A link that sysfs shows, and that is too slow to have carried the copies.
    placeholder: Option<Pcie>,
    /// The rate of the like cards of this node, once that is known.
    siblings_mb_s: Option<f64>,
}

impl Reading {
    /// The error holds the notes of a measurement that could pin no memory.
    fn of(
        Measured { transfers, mut path, notes, .. }: Measured,
        siblings_mb_s: Option<f64>,
    ) -> Result<Self, Vec<String>> {
        let [up, down] = <[Transfer; 2]>::try_from(transfers).map_err(|_| notes)?;
        let faster_mb_s = up.bandwidth_mb_s().max(down.bandwidth_mb_s());
        let narrowest = pci::narrowest(&path).map(|hop| hop.current);
        let placeholder =
            narrowest.filter(|pcie| faster_mb_s > PLACEHOLDER_FACTOR * pcie.capacity_mb_s());
        if placeholder.is_some() {
            path.clear();
        }
        Ok(Self { up, down, path, placeholder, siblings_mb_s })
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
    pub tester: &'a Tester<'a>,
    pub idle_hops: &'a [Hop],
    pub record: Option<&'a Record>,
    /// The rate that the user asks of every device.
    pub min_mb_s: Option<f64>,
}

impl LinkCheck<'_> {
    /// Adds to the trials of the devices that work. They take turns, because they may share a link.
    pub fn run(&self, trials: &mut [Trial], helpers: &mut Helpers) {
        for index in 0..trials.len() {
            let (earlier, [trial, ..]) = trials.split_at_mut(index) else { continue };
            // The partitions of a card share its link.
            let is_known = earlier
                .iter()
                .any(|other| other.link.is_some() && other.view.is_partition_beside(trial.view));
            // A device in the host's memory has no link to check, so it is measured only on
            // request.
            let is_wanted = !trial.view.info.shares_host_memory || self.min_mb_s.is_some();
            if trial.condition == Condition::Works && is_wanted && !is_known {
                self.measure(trial, None, helpers.of(trial.view));
            }
        }
        let usual: Vec<_> = trials.iter().map(|trial| rate_of_siblings(trial, trials)).collect();
        for (trial, usual) in trials.iter_mut().zip(usual) {
            let lags = |(own, usual): (f64, f64)| own < MIN_SHARE_OF_SIBLINGS * usual;
            if trial.condition == Condition::Works
                && undisturbed_mb_s(trial).zip(usual).is_some_and(lags)
            {
                trial.findings.retain(|finding| {
                    finding.check != Check::Link && finding.code != Code::CalibrationTooLow
                });
                self.measure(trial, usual, helpers.of(trial.view));
            }
        }
    }

    /// Adds what it finds to the trial, and leaves the device closed.
    fn measure(&self, trial: &mut Trial, siblings_mb_s: Option<f64>, helper: &mut Helper) {
        let view = trial.view;
        helper.take_output();
        let result = self.best_reading(view, siblings_mb_s, helper).and_then(|reading| {
            let findings = match reading {
                Ok(reading) => {
                    let (figures, findings) = self.judge(view, &reading, helper);
                    trial.link = Some(figures);
                    findings
                }
                Err(notes) => {
                    let summary = format!("{}: {}", view.label(), notes.join("; "));
                    let finding =
                        Finding::unchecked(Code::LinkUnpinned, Obstacle::QueryFailed, summary)
                            .covering([Code::LinkSlow, Code::LinkDegraded])
                            .with_fix("Raise the limit on locked memory.");
                    vec![finding.with_severity(Severity::Warning)]
                }
            };
            trial
                .findings
                .extend(findings.into_iter().map(|finding| finding.about(view.card_name())));
            helper.call(&CloseDevices, self.tester.settings.timeout())
        });
        if let Err(fault) = result {
            trial.condition = self.tester.condition_after(&fault, None, view, helper);
        }
    }

    fn best_reading(
        &self,
        view: &View,
        siblings_mb_s: Option<f64>,
        helper: &mut Helper,
    ) -> Result<Result<Reading, Vec<String>>, Fault> {
        let Tester { machine, settings, .. } = self.tester;
        self.tester.start_driver(view, helper)?;
        let job = Measure::pinned_only(view, machine, settings);
        let mut measure =
            || Ok(Reading::of(helper.call_timing(&job, settings.timeout())?, siblings_mb_s));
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
            && (self.tester.occupancy.has_other_user(view, self.tester.machine)
                || launches_wait(view, latency_us, helper, self.tester.settings.timeout()));
        if is_disturbed {
            let summary = format!(
                "{label} is in use by another program, so its speed is unchecked: {}",
                reading.describe()
            );
            findings.push(
                Finding::unchecked(Code::LinkSlow, Obstacle::InUse, summary)
                    .covering([Code::BelowMinBandwidth]),
            );
        } else if findings.is_empty() {
            findings.push(self.slowness(view, reading).unwrap_or_else(|| {
                let path = self.describe_path(view, reading);
                Finding::ok(Code::LinkSound, format!("{label}: {path}{}", reading.describe()))
            }));
        }
        findings.extend(self.above_calibration(view, reading));
        let figures = LinkFigures {
            up_mb_s: reading.up.bandwidth_mb_s(),
            down_mb_s: reading.down.bandwidth_mb_s(),
            pcie: reading.pcie(),
            is_disturbed,
        };
        (figures, findings)
    }

    fn stored(&self, view: &View) -> Option<&DeviceRecord> {
        self.record?.same_card(view, self.tester.machine)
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
        if let Some(finding) = below_siblings(view, reading) {
            return Some(finding);
        }
        let summary =
            self.below_calibration(view, reading).or_else(|| below_capacity(view, reading))?;
        Some(Finding::warning(Code::LinkSlow, summary, SLOW_LINK_FIX))
    }

    /// The rate of each direction, with the stored one for the same NUMA node, since another node
    /// may be much faster.
    fn against_record(&self, view: &View, reading: &Reading) -> Vec<(f64, f64)> {
        let both = [&reading.up, &reading.down].into_iter().filter_map(|now| {
            let before = self.stored(view)?.figures.transfer(
                now.numa_node,
                now.direction,
                Memory::Pinned,
            )?;
            // A job that has none of the node's cores measures from further away.
            let is_comparable = now.unbound.is_none() || now.unbound == before.unbound;
            is_comparable.then(|| (now.bandwidth_mb_s(), before.bandwidth_mb_s()))
        });
        both.collect()
    }

    fn below_calibration(&self, view: &View, reading: &Reading) -> Option<String> {
        let mut rates = self.against_record(view, reading).into_iter();
        let (now, before) = rates.find(|(now, before)| *now < MIN_SHARE_OF_CALIBRATION * before)?;
        let (label, now, before) = (view.label(), rate(now), rate(before));
        Some(format!("{label} is slower than when it was calibrated: {now}, down from {before}"))
    }

    fn above_calibration(&self, view: &View, reading: &Reading) -> Option<Finding> {
        let mut rates = self.against_record(view, reading).into_iter();
        let (now, before) = rates.find(|(now, before)| *before < MIN_SHARE_OF_CALIBRATION * now)?;
        let (label, now, before) = (view.label(), rate(now), rate(before));
        let summary =
            format!("The stored figures of {label} are far too low: {before}, against {now} now");
        let fix = "Run `starpu calibrate-bus` while the card is idle.";
        Some(Finding::warning(Code::CalibrationTooLow, summary, fix))
    }

    /// Describes a healthy path, and explains what other tools might make look like a fault. The
    /// text is empty for a device that is not on PCIe.
    fn describe_path(&self, view: &View, reading: &Reading) -> String {
        if let Some(name) = self.tester.machine.gpu_of(view).and_then(pci::Gpu::other_interconnect)
        {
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
        Finding::error(Code::LinkDegraded, summary, fix)
    })
}

fn undisturbed_mb_s(trial: &Trial) -> Option<f64> {
    trial.link.filter(|link| !link.is_disturbed).map(|link| link.up_mb_s.min(link.down_mb_s))
}

/// The upper median of the rates of the other cards of its model, through the same API.
fn rate_of_siblings(trial: &Trial, all: &[Trial]) -> Option<f64> {
    let is_sibling = |Trial { view, .. }: &&Trial| {
        view.card != trial.view.card
            && view.api == trial.view.api
            && view.info.name == trial.view.info.name
    };
    let mut rates: Vec<_> = all.iter().filter(is_sibling).filter_map(undisturbed_mb_s).collect();
    rates.sort_by(f64::total_cmp);
    rates.get(rates.len() / 2).copied()
}

/// A card that gets all that its narrower slot carries is slower by design.
fn below_siblings(view: &View, reading: &Reading) -> Option<Finding> {
    let usual = reading.siblings_mb_s?;
    let share = reading.slower_mb_s() / usual;
    let is_by_design = reading.pcie().is_some() && below_capacity(view, reading).is_none();
    (share < MIN_SHARE_OF_SIBLINGS && !is_by_design).then(|| {
        let summary = format!(
            "{} has a slow link to the host: {}, where its siblings move {}",
            view.label(),
            reading.describe(),
            rate(usual)
        );
        let fix = "Compare its link with theirs (`nvidia-smi -q`, `lspci -vv`), and reseat the card and its riser.";
        let severity = if share < FAILING_SHARE_OF_SIBLINGS { Severity::Error } else { Severity::Warning };
        Finding::note(Code::LinkSlow, summary, fix).with_severity(severity)
    })
}

fn below_capacity(view: &View, reading: &Reading) -> Option<String> {
    let is_underused =
        |pcie: &Pcie| reading.slower_mb_s() < MIN_SHARE_OF_CAPACITY * pcie.capacity_mb_s();
    let pcie = reading.pcie().filter(is_underused)?;
    Some(format!("{}: {}, less than half of what {pcie} carries", view.label(), reading.describe()))
}
