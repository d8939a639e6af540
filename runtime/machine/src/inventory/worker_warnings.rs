//! Warns of settings that do not fit the machine's cores and devices.

use std::collections::BTreeSet;

use super::machine::Machine;
use crate::api::Backend;
use crate::finding::{Code, Finding};
use crate::settings::Settings;
use crate::units::{count, ranges};

/// Warnings about settings that ask for more workers than the machine has room for, or for none.
pub(super) fn find(machine: &Machine, backends: &[&Backend], settings: &Settings) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut count_variables = vec!["STARPU_NCPU"];
    for backend in backends {
        let limits = backend.discovery.worker_limits(settings);
        let usable = machine.views_through(backend.api).filter(|view| view.node.is_some()).count();
        if usable > 0 {
            count_variables.push(limits.count_variable);
        }
        if let Some(asked) = limits.count
            && asked > usable
        {
            let asked = count(asked, "device");
            let summary =
                format!("{} asks for {asked}, and {usable} can be used", limits.count_variable);
            findings.push(Finding::warning(Code::WorkerCount, summary, "Lower or unset it."));
        }
    }
    let shared = shared_pus(machine);
    if !shared.is_empty() {
        findings.push(Finding::warning(
            Code::WorkersShareCores,
            format!("Several workers share PU {}, which slows them", ranges(shared)),
            format!("Lower {}, or grant this process more cores.", count_variables.join(" or ")),
        ));
    }
    if machine.workers.is_empty() {
        findings.push(Finding::warning(
            Code::WorkerCount,
            "The settings leave no worker",
            "Unset STARPU_NCPU or STARPU_RESERVE_NCPU.",
        ));
    }
    findings
}

/// The hardware threads that more than one worker is bound to.
fn shared_pus(machine: &Machine) -> BTreeSet<usize> {
    let mut taken = BTreeSet::new();
    let mut shared = BTreeSet::new();
    for worker in machine.workers.iter().filter(|worker| !worker.shares_a_thread) {
        if !taken.insert(worker.pu) {
            shared.insert(worker.pu);
        }
    }
    shared
}
