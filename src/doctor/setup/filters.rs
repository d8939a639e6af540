//! Names the settings, variables and CPU masks that keep hardware from being used.

use starpu_machine::api::Exclusion;
use starpu_machine::finding::{Code, Finding};
use starpu_machine::inventory::{Card, Machine};
use starpu_machine::settings::Settings;
use starpu_machine::units::{count, ranges};

pub(super) fn check(machine: &Machine, settings: &Settings) -> Vec<Finding> {
    let mut findings: Vec<_> = machine.cards.iter().filter_map(unused_card).collect();
    if machine.findings.iter().all(|finding| finding.code != Code::CardHidden) {
        let note = |variable| {
            Finding::ok(Code::CardHidden, format!("{variable} limits what a driver shows"))
        };
        findings.extend(settings.environment.device_filters().into_iter().map(note));
    }
    findings.extend(narrow_cpu_set(machine));
    findings
}

/// An unused device is a warning only if that is unusual and the user can change it.
fn unused_card(card: &Card) -> Option<Finding> {
    let (view, label) = (card.main_view(), card.label());
    if let Some(reason) = card.exclusion_by_starpu() {
        let summary = format!("{label} gets no worker in StarPU: {reason}");
        return Some(Finding::ok(Code::CardUnused, summary).about(view.card_name()));
    }
    let reason = card.exclusion()?;
    let is_usual = matches!(reason, Exclusion::CpuIsOptIn | Exclusion::SecondDriver { .. });
    let finding = match reason.fix() {
        Some(fix) if !is_usual => Finding::warning(
            Code::CardUnused,
            format!("{label} is unused: {}", reason.cause()),
            format!("To use it: {fix}."),
        ),
        _ => Finding::ok(Code::CardUnused, format!("{label} is unused: {reason}")),
    };
    Some(finding.about(view.card_name()))
}

/// Batch jobs are often given part of a host. That is a warning only if the part is a single CPU,
/// or if driving the devices would take all of it.
fn narrow_cpu_set(machine: &Machine) -> Option<Finding> {
    let topology = &machine.topology;
    let granted = topology.granted_pus().count();
    let is_narrowed = granted < topology.pus.len() || topology.cores < topology.hardware.cores;
    if !is_narrowed {
        return None;
    }
    let cpus = ranges(topology.granted_pus().map(|pu| topology.pus[pu].os_index));
    let cores = count(topology.hardware.cores, "core");
    let summary = format!("This process may use only CPU {cpus} of a host with {cores}");
    let is_counted = |card: &&Card| card.views().iter().any(|view| view.node.is_some());
    Some(if granted <= machine.cards.iter().filter(is_counted).count().max(1) {
        let fix = "Ask the launcher for more: `srun --cpus-per-task`, or `mpirun --bind-to none`.";
        Finding::warning(Code::FewCpus, summary, fix)
    } else {
        Finding::ok(Code::FewCpus, summary)
    })
}
