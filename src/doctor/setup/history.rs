//! Compares the machine with what its record remembers.

use starpu_machine::api::Api;
use starpu_machine::finding::{CardName, Code, Finding, Fix, Severity};
use starpu_machine::inventory::{Machine, Standing, Whereabouts};
use starpu_machine::sampling::{CardBurnIn, DeviceRecord, Record};
use starpu_machine::settings::Settings;
use starpu_machine::shell;
use starpu_machine::topology::has_less_memory;
use starpu_machine::units::{age, size};

pub(super) fn check(record: &Record, machine: &Machine, settings: &Settings) -> Vec<Finding> {
    let mut missing = record.missing_cards(machine, settings);
    // A card has an entry for each API that reaches it.
    missing.sort_by_key(|card| card.handle());
    missing.dedup_by_key(|card| card.handle());
    let mut findings: Vec<_> = missing.into_iter().filter_map(|card| gone(card, machine)).collect();
    findings.extend(failed_burn_ins(record, machine));
    findings.extend(lost_host_memory(record, machine));
    findings.extend(lost_device_memory(record, machine));
    findings
}

/// The error for a card that the record has and no driver shows. One that is still on the bus has
/// its error from the inventory already, unless it was taken there for spare hardware.
fn gone(card: &DeviceRecord, machine: &Machine) -> Option<Finding> {
    let mut cause = String::new();
    let (what, advice) = match card.whereabouts(machine) {
        Whereabouts::Unreached(Standing::Faulty) => return None,
        Whereabouts::Unknown
            if machine.findings.iter().any(|finding| finding.severity == Severity::Error) =>
        {
            return None;
        }
        Whereabouts::OffTheBus => (
            "is gone from the PCI bus",
            "Power the node off and on, and check the card's seating and power.",
        ),
        Whereabouts::Unreached(_) => {
            let is_about_it = |note: &&Finding| {
                note.cards.iter().any(|named| named.pci_address == card.pci_address)
            };
            let note = machine.findings.iter().find(is_about_it)?;
            cause = format!(". {}", note.summary);
            ("is now out of use", "Undo that.")
        }
        Whereabouts::Reached | Whereabouts::Unknown => (
            "no driver shows it now",
            "Check that its driver is still registered, or give the --icd that it was measured with.",
        ),
    };
    let summary = format!(
        "{} was calibrated here {}, and {what}{cause}",
        card.label(),
        age(card.figures.measured_at)
    );
    let fix = Fix::with_command(
        format!("{advice} If it was moved or taken out of use on purpose, say so:"),
        format!("starpu calibrate-bus --forget {}", shell::quote(card.handle())),
    );
    let name = CardName { index: None, name: card.model(), pci_address: card.pci_address.clone() };
    Some(Finding::error(Code::CardGone, summary, fix).about(name))
}

/// A card that has been replaced takes its failure with it.
fn failed_burn_ins(record: &Record, machine: &Machine) -> Vec<Finding> {
    let finding = |card: &CardBurnIn| {
        let (run, view) =
            card.failed.as_ref().zip(machine.views().find(|view| card.is_of(view)))?;
        let summary = format!(
            "{} failed a burn-in {}: {}",
            view.card_label(),
            age(run.ended_at),
            run.problem.as_ref()?
        );
        let command =
            format!("starpu burn-in --device {} --duration {}s", view.card, run.duration_s);
        let fix =
            Fix::with_command("Have it mended, and let it pass a run that is as long:", command);
        Some(Finding::error(Code::BurnInFailed, summary, fix).about(view.card_name()))
    };
    record.burn_ins.iter().filter_map(finding).collect()
}

fn lost_host_memory(record: &Record, machine: &Machine) -> Option<Finding> {
    let hardware = &machine.topology.hardware;
    let before = record.hardware.memory_bytes;
    (record.is_for(hardware) && has_less_memory(hardware.memory_bytes, before)).then(|| {
        let summary = format!(
            "The host has {} of memory, and had {} when it was calibrated",
            size(hardware.memory_bytes),
            size(before)
        );
        let fix = "Look for a failed module in the firmware's log. If the change is meant, run \
                   `starpu calibrate-bus`.";
        Finding::warning(Code::HostMemoryLost, summary, fix)
    })
}

fn lost_device_memory(record: &Record, machine: &Machine) -> Vec<Finding> {
    let mut findings = Vec::new();
    for card in &machine.cards {
        let view = card.main_view();
        let now = view.info.memory_bytes;
        if !view.info.shares_host_memory
            && let Some(before) = record.same_card(view, machine).map(|stored| stored.memory_bytes)
            && has_less_memory(now, before)
        {
            let summary = format!(
                "{} has {} of memory, and had {} when it was calibrated",
                card.label(),
                size(now),
                size(before)
            );
            let fix = "Check whether it was partitioned, or its ECC mode changed. If the change is \
                       meant, run `starpu calibrate-bus`.";
            findings
                .push(Finding::warning(Code::CardMemoryLost, summary, fix).about(view.card_name()));
        }
    }
    findings
}

/// Makes an error of the note that OpenCL is absent, if the record shows that it worked there.
pub(super) fn miss_opencl(note: &mut Finding, record: &Record) {
    let is_meant = |device: &&DeviceRecord| {
        device.api == Api::OpenCl
            && device.kind.is_card()
            && (note.cards.is_empty()
                || note.cards.iter().any(|card| card.pci_address == device.pci_address))
    };
    let Some(device) = record.devices.iter().find(is_meant) else { return };
    note.summary = format!(
        "{} worked through OpenCL when it was calibrated {}. {}",
        device.label(),
        age(device.figures.measured_at),
        note.summary
    );
    let fix = note.fix.get_or_insert_with(|| "".into());
    fix.advice.insert_str(0, "If nobody needs OpenCL any more, give --api cuda. ");
    note.set_severity(Severity::Error);
}

/// Only a node that seems sound now needs this, since any error is likely the same fault.
pub fn failed_attempt(record: &Record) -> Option<Finding> {
    let attempt = record.failed_attempt()?;
    let summary = format!(
        "The last calibration failed {}: {}",
        age(attempt.ended_at),
        attempt.describe_failures()
    );
    let fix =
        "Run `starpu calibrate-bus` again, so that `compare` no longer counts this host as failed.";
    Some(Finding::warning(Code::CalibrationFailed, summary, fix))
}
