//! Judges what NVML says of NVIDIA's cards, before and after they were put under load.

use std::time::Duration;

use starpu_machine::api::nvml::{CardHealth, Health, ReadHealth, Slowdown};
use starpu_machine::finding::{CardName, Check, Finding, Fix, Severity};
use starpu_machine::helper::Helper;
use starpu_machine::inventory::{Identity, Machine, Standing, View};
use starpu_machine::settings::Settings;
use starpu_machine::topology::pci::PciAddress;
use starpu_machine::units::{count, ranges};

/// A sound link replays a packet now and then, and a few more when it changes its speed.
const MANY_REPLAYS: u32 = 500;
const MANY_REPLAYS_UNDER_LOAD: u32 = 20;
/// If this many cards of a model all leave the same number of NVLinks down, the board does so.
const CARDS_TO_SHOW_A_DESIGN: usize = 4;
/// A PCIe card with at least this many NVLinks has them in three connectors, each for one bridge.
const LINKS_OF_A_CARD_WITH_BRIDGES: usize = 12;

const RESET_FIX: &str = "Drain the node and reset the card (`nvidia-smi --gpu-reset`), or reboot.";

/// NVML in a helper of its own, with its first answer.
pub(super) struct Monitor {
    job: ReadHealth,
    helper: Helper,
    timeout: Duration,
    /// The error is the finding for a library that gave no cards.
    before: Result<Vec<CardHealth>, Finding>,
}

impl Monitor {
    /// Call this before any device is opened, so that the processes on the cards are all others'.
    /// There is no monitor if the library is not installed.
    pub fn start(settings: &Settings) -> Option<Self> {
        let (job, timeout) = (ReadHealth::new(settings)?, settings.timeout());
        let mut helper = Helper::child(Vec::new());
        let before = read(&job, &mut helper, timeout);
        Some(Self { job, helper, timeout, before })
    }

    /// The addresses of the cards that had other processes.
    pub fn occupied(&self) -> impl Iterator<Item = &PciAddress> {
        let cards = self.before.iter().flatten().filter(|card| !card.process_ids.is_empty());
        cards.filter_map(|card| card.pci_address.as_ref())
    }

    /// Whether no process may open this view's card.
    pub fn prohibits(&self, view: &View) -> bool {
        self.before.iter().flatten().any(|card| card.is_prohibited && is_of(card, view))
    }

    /// Judges the cards of the `wanted` views, and those that are missing through a fault. NVML
    /// also shows the cards of other jobs, which are not this one's concern.
    pub fn finish(mut self, wanted: &[&View], machine: &Machine) -> Vec<Finding> {
        let before = match self.before {
            Ok(cards) => cards,
            Err(finding) => {
                // If no driver works either, the inventory has the cause.
                let has_working_card = wanted.iter().any(|view| view.info.vendor_id == 0x10de);
                return Vec::from_iter(has_working_card.then_some(finding));
            }
        };
        let after = read(&self.job, &mut self.helper, self.timeout).unwrap_or_default();
        let mut findings = Vec::new();
        for first in &before {
            let Some((label, name)) = identify(first, wanted, machine) else { continue };
            let last = after.iter().find(|card| card.uuid == first.uuid).unwrap_or(first);
            let mut problems = memory(last);
            problems.extend(slowdowns(first, last));
            problems.extend(replays(first, last));
            problems.extend(nvlinks(last, &before));
            problems.extend(modes(first, name.index.is_some()));
            if problems.iter().all(|finding| !finding.is_problem()) {
                problems.push(Finding::ok(Check::Hardware, "has no fault that NVML knows of"));
            }
            findings.extend(problems.into_iter().map(|finding| {
                let summary = format!("{label} {}", finding.summary);
                Finding { summary, ..finding }.about(name.clone())
            }));
        }
        findings
    }
}

fn read(
    job: &ReadHealth,
    helper: &mut Helper,
    timeout: Duration,
) -> Result<Vec<CardHealth>, Finding> {
    let unchecked =
        |cause| format!("The cards' error counters are unchecked, because NVML {cause}");
    match helper.call(job, timeout) {
        Ok(Health::Cards(cards)) => Ok(cards),
        Ok(Health::Unavailable(cause)) => {
            Err(Finding::ok(Check::Driver, unchecked(format!("did not start: {cause}"))))
        }
        Ok(Health::Mismatch) => Err(Finding::warning(
            Check::Driver,
            unchecked("is of another release than the kernel module".into()),
            "Reboot to finish the upgrade, or install libnvidia-ml in the module's release.",
        )),
        Err(fault) => Err(Finding::warning(
            Check::Driver,
            unchecked(fault.to_string()),
            "If `nvidia-smi` does the same, a card is stuck: reset it, or reboot.",
        )),
    }
}

/// A partition has a UUID of its own, and its card's address.
fn is_of(card: &CardHealth, view: &View) -> bool {
    let uuid = card.uuid.clone().filter(|_| !card.is_partitioned);
    let shown =
        Identity { uuid: view.info.uuid.clone(), pci_address: view.info.pci_address.clone() };
    Identity { uuid, pci_address: card.pci_address.clone() }.matches(&shown)
}

fn identify(card: &CardHealth, wanted: &[&View], machine: &Machine) -> Option<(String, CardName)> {
    if let Some(view) = wanted.iter().find(|view| is_of(card, view)) {
        return Some((view.card_label(), view.card_name()));
    }
    let address = card.pci_address.as_ref()?;
    let mut unreached = machine.unreached.iter();
    unreached.find(|gpu| gpu.address == *address && gpu.standing == Standing::Faulty)?;
    let name =
        CardName { index: None, name: card.name.clone(), pci_address: Some(address.clone()) };
    Some((format!("The {} at {address}", card.name), name))
}

// Each summary below is the rest of a sentence about the card.

fn memory(card: &CardHealth) -> Vec<Finding> {
    let mut facts = Vec::new();
    if let Some(errors) = card.uncorrected_errors.filter(|&errors| errors > 0) {
        facts
            .push(count(errors as usize, "uncorrected ECC error") + " since its driver was loaded");
    }
    if card.has_pending_repair {
        facts.push("a row remapping or page retirement pending".into());
    }
    if card.has_failed_repair {
        facts.push("a row remapping that failed".into());
    }
    let fix = if card.has_failed_repair {
        "It can no longer work around its bad memory. Take it out of service, and have it replaced."
    } else {
        RESET_FIX
    };
    let summary = format!("has {}", facts.join(", and "));
    Vec::from_iter((!facts.is_empty()).then(|| Finding::error(Check::Hardware, summary, fix)))
}

fn slowdowns(before: &CardHealth, after: &CardHealth) -> Vec<Finding> {
    let cooling = "Check its fans, the airflow and the inlet temperature.";
    let power = "Check its power cables and the node's power supplies.";
    let finding = |slowdown: &Slowdown| match slowdown {
        Slowdown::HardwareThermal => {
            Finding::error(Check::Hardware, "is in hardware thermal slowdown", cooling)
        }
        Slowdown::PowerBrake => {
            Finding::error(Check::Hardware, "is in hardware slowdown, by the power brake", power)
        }
        Slowdown::Hardware => {
            Finding::error(Check::Hardware, "is in hardware slowdown", format!("{cooling} {power}"))
        }
        Slowdown::SoftwareThermal => {
            Finding::warning(Check::Hardware, "is in thermal slowdown by its driver", cooling)
        }
    };
    // A card may show the plain hardware slowdown for a moment while it changes its clocks.
    let is_lasting = |slowdown: &&Slowdown| {
        **slowdown != Slowdown::Hardware || before.slowdowns.contains(slowdown)
    };
    after.slowdowns.iter().filter(is_lasting).map(finding).collect()
}

fn replays(before: &CardHealth, after: &CardHealth) -> Option<Finding> {
    let total = after.pcie_replays?;
    let new = total.saturating_sub(before.pcie_replays?);
    (total >= MANY_REPLAYS || new >= MANY_REPLAYS_UNDER_LOAD).then(|| {
        let summary = format!(
            "has had {total} PCIe replays since its driver was loaded, {new} of them in this check"
        );
        Finding::warning(
            Check::Link,
            summary,
            "Its link garbles packets. Reseat the card and its riser.",
        )
    })
}

/// Links are down on healthy cards too: those that have no bridge, and those in MIG mode.
fn nvlinks(card: &CardHealth, all: &[CardHealth]) -> Option<Finding> {
    let (up, down) = (card.nvlinks_up, card.nvlinks_down.len());
    if down == 0 || card.is_partitioned {
        return None;
    }
    let likes = || all.iter().filter(|other| other.name == card.name && !other.is_partitioned);
    let better = likes().filter(|other| other.nvlinks_up > up).count();
    let total = up + down;
    let lacks_whole_bridges = up == 0
        || (total >= LINKS_OF_A_CARD_WITH_BRIDGES && total % 3 == 0 && down % (total / 3) == 0);
    let severity = match (better > 0, lacks_whole_bridges) {
        (true, false) => Severity::Error,
        (true, true) if 2 * better >= likes().count() => Severity::Warning,
        (false, false) if likes().count() < CARDS_TO_SHOW_A_DESIGN => Severity::Warning,
        _ => return None,
    };
    let numbers = ranges(card.nvlinks_down.iter().map(|&link| link as usize));
    let summary = format!("has {down} of its {total} NVLinks down: link {numbers}");
    let fix =
        format!("{RESET_FIX} If they stay down, reseat the bridge or have the board checked.");
    Some(Finding { severity, ..Finding::error(Check::Link, summary, fix) })
}

fn modes(card: &CardHealth, has_device: bool) -> Vec<Finding> {
    let mut findings = Vec::new();
    if card.is_prohibited {
        let fix =
            Fix::with_command("Let programs use it:", "sudo nvidia-smi --compute-mode=DEFAULT");
        findings.push(Finding::error(
            Check::Hardware,
            "is in the compute mode \"prohibited\"",
            fix,
        ));
    }
    if card.is_exclusive {
        let summary = "is in exclusive compute mode, so it takes one process at a time";
        findings.push(Finding::ok(Check::Hardware, summary));
    }
    if card.has_pending_mig_change {
        findings.push(Finding::warning(
            Check::Hardware,
            "has a change of MIG mode pending",
            RESET_FIX,
        ));
    } else if card.is_partitioned && has_device {
        findings
            .push(Finding::ok(Check::Hardware, "is in MIG mode, so its figures are a partition's"));
    } else if card.is_partitioned {
        findings.push(Finding::error(
            Check::Hardware,
            "is in MIG mode, and no partition of it is shown",
            "Create its partitions (`nvidia-smi mig -cgi PROFILE -C`), or switch MIG off.",
        ));
    }
    if !card.process_ids.is_empty() {
        let ids: Vec<_> = card.process_ids.iter().map(ToString::to_string).collect();
        let summary = format!("is in use by other processes: PID {}", ids.join(", "));
        findings.push(Finding::ok(Check::Device, summary));
    }
    findings
}
