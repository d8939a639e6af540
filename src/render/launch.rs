//! The lines that place jobs: those of Slurm's `gres.conf`, and commands for `numactl`.

use std::collections::BTreeMap;
use std::fmt::Write;

use starpu_machine::health::Snapshot;
use starpu_machine::shell;
use starpu_machine::units::ranges;

use super::page::printable;
use crate::placement::Placement;
use crate::placement::bindings::Binding;
use crate::placement::gres::Gres;

/// Each line is a whole command, to which a script adds its program.
pub fn numactl(bindings: &[Binding]) -> String {
    let mut text = String::new();
    for Binding { cpus, memory_nodes, variables } in bindings {
        let [cpus, nodes] = [cpus, memory_nodes].map(|numbers| ranges(numbers.iter().copied()));
        _ = write!(text, "numactl --physcpubind={cpus} --membind={nodes} env");
        for (name, value) in variables {
            _ = write!(text, " {name}={}", shell::quote(value));
        }
        text.push('\n');
    }
    text
}

pub fn gres(placement: &Placement, nvml: &Snapshot) -> String {
    let gres = Gres::new(placement, nvml);
    let mut text = String::new();
    for remark in remarks(&gres) {
        _ = writeln!(text, "# {}", printable(&remark));
    }
    // Slurm's detection drops a GPU whose cores or links differ from those that it finds.
    let needs_detection = !gres.partitioned.is_empty();
    if needs_detection || !gres.resources.is_empty() {
        _ = writeln!(text, "AutoDetect={}", if needs_detection { "nvml" } else { "off" });
    }
    for own in &gres.resources {
        let file = printable(&own.file.to_string_lossy());
        _ = write!(text, "Name=gpu Type={} File={file}", own.type_name);
        if !own.socket_cores.is_empty() && !needs_detection {
            _ = write!(text, " Cores={}", ranges(own.socket_cores.iter().copied()));
        }
        if let Some(links) = gres.links(own, placement).filter(|_| !needs_detection) {
            let counts: Vec<_> = links.iter().map(ToString::to_string).collect();
            _ = write!(text, " Links={}", counts.join(","));
        }
        if gres.is_all_amd() {
            text += " Flags=amd_gpu_env";
        }
        text.push('\n');
    }
    text
}

fn remarks(gres: &Gres) -> Vec<String> {
    let mut counts: BTreeMap<_, usize> = BTreeMap::new();
    gres.resources.iter().for_each(|own| *counts.entry(&own.type_name).or_default() += 1);
    let counts: Vec<_> = counts.iter().map(|(name, count)| format!("gpu:{name}:{count}")).collect();
    let mut remarks = Vec::new();
    if !counts.is_empty() {
        remarks.push(format!(
            "Cores are logical. In slurm.conf, this node has Gres={}",
            counts.join(",")
        ));
    } else if gres.partitioned.is_empty() {
        remarks.push("This node has no GPU for jobs.".into());
    }
    for entry in &gres.partitioned {
        remarks.push(format!(
            "{} at {} is in MIG mode, so it has no line.",
            entry.name(),
            entry.pci.address
        ));
    }
    if !gres.partitioned.is_empty() {
        remarks.push(
            "Slurm finds MIG partitions only if it was built with NVML. `slurmd -G` lists".into(),
        );
        remarks.push("their types, such as 1g.10gb: add those to Gres= in slurm.conf.".into());
    }
    if gres.resources.iter().any(|own| own.is_file_guessed) {
        remarks
            .push("No driver told the files, so they follow the PCI addresses: check them.".into());
    }
    let narrower: Vec<_> = gres
        .resources
        .iter()
        .filter(|own| own.node_cores != own.socket_cores && gres.partitioned.is_empty())
        .collect();
    if !narrower.is_empty() {
        remarks.push(
            "Recent versions of Slurm drain a node whose cores are not whole sockets.".into(),
        );
        remarks.push("With numa_node_as_socket, these nearer ones can be used instead:".into());
    }
    for own in narrower {
        remarks.push(format!(
            "  {}: cores {}",
            own.file.display(),
            ranges(own.node_cores.iter().copied())
        ));
    }
    for (entry, reason) in &gres.left_out {
        remarks.push(format!("{} at {} is left out: {reason}.", entry.name(), entry.pci.address));
    }
    remarks
}
