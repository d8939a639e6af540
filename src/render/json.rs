//! The JSON of every command. Scripts depend on these fields: add to them, never change them.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Serialize;

use starpu_machine::api::{Api, DeviceInfo};
use starpu_machine::bus::{Estimate, Link};
use starpu_machine::inventory::{Machine, Node};
use starpu_machine::sampling::Calibration;

#[derive(Serialize, JsonSchema)]
struct Versioned<T> {
    schema_version: u32,
    #[serde(flatten)]
    report: T,
}

pub fn text(report: impl Serialize) -> String {
    let text = serde_json::to_string_pretty(&Versioned { schema_version: 1, report })
        .expect("reports are plain data");
    // JSON lets these control characters stand, but a terminal obeys them.
    let escape = |c: char| {
        if ('\u{7f}'..='\u{9f}').contains(&c) {
            format!("\\u{:04x}", u32::from(c))
        } else {
            c.into()
        }
    };
    if text.is_ascii() && !text.contains('\u{7f}') {
        text + "\n"
    } else {
        text.chars().map(escape).collect::<String>() + "\n"
    }
}

/// The word that stands for an enum's value in JSON, and so in every format.
pub fn word(value: impl Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|value| value.as_str().map(Into::into))
        .unwrap_or_default()
}

/// The commands that print JSON.
#[derive(Clone, Copy, ValueEnum)]
pub enum Report {
    MachineDisplay,
    CalibrateBus,
    Predict,
    RunKernel,
    Doctor,
    Compare,
}

impl Report {
    pub fn schema(self) -> String {
        fn of<T: JsonSchema>() -> schemars::Schema {
            schemars::generate::SchemaSettings::draft07()
                .for_serialize()
                .into_generator()
                .into_root_schema_for::<Versioned<T>>()
        }
        let mut schema = match self {
            Self::MachineDisplay => of::<MachineDisplay>(),
            Self::CalibrateBus => of::<CalibrateBus>(),
            Self::Predict => of::<Predict>(),
            Self::RunKernel => of::<RunKernel>(),
            Self::Doctor => of::<crate::doctor::Diagnosis>(),
            Self::Compare => of::<Compare>(),
        };
        let command = self.to_possible_value().expect("no command is hidden");
        schema
            .insert("title".into(), format!("starpu {} --format json", command.get_name()).into());
        format!("{:#}\n", schema.as_value())
    }
}

#[derive(Serialize, JsonSchema)]
pub struct MachineDisplay<'a> {
    topology: Topology<'a>,
    loader: Option<&'a str>,
    drivers: &'a [starpu_machine::api::Driver],
    unregistered_drivers: &'a [starpu_machine::api::Unregistered],
    pci_gpus: &'a [starpu_machine::topology::pci::Gpu],
    workers: Vec<Worker<'a>>,
    #[serde(flatten)]
    bus: CalibrateBus<'a>,
}

#[derive(Serialize, JsonSchema)]
struct Topology<'a> {
    origin: starpu_machine::topology::Origin,
    cpu_model: &'a str,
    packages: usize,
    numa_nodes: usize,
    cores: usize,
    pus: usize,
    memory_bytes: u64,
    caches: &'a [starpu_machine::topology::Cache],
    core_kinds: &'a [starpu_machine::topology::CoreKind],
    numa_node_list: &'a [starpu_machine::topology::NumaNode],
    pu_list: &'a [starpu_machine::topology::Pu],
}

#[derive(Serialize, JsonSchema)]
struct Worker<'a> {
    id: usize,
    /// `cpu` or `opencl`.
    kind: String,
    name: &'a str,
    /// The index of the device that it drives.
    device: Option<usize>,
    /// hwloc's logical indexes of where it is bound.
    core: usize,
    pu: usize,
}

impl<'a> MachineDisplay<'a> {
    pub fn new(machine: &'a Machine, calibration: &'a Calibration) -> Self {
        let worker = |own: &'a starpu_machine::inventory::Worker| Worker {
            id: own.id.index(),
            kind: own.kind.to_string(),
            name: &own.name,
            device: own.device,
            core: own.core,
            pu: own.pu,
        };
        let own = &machine.topology;
        let topology = Topology {
            origin: own.origin,
            cpu_model: &own.hardware.cpu_model,
            packages: own.packages,
            numa_nodes: own.numa_nodes.len(),
            cores: own.cores,
            pus: own.pus.len(),
            memory_bytes: own.memory_bytes(),
            caches: &own.caches,
            core_kinds: &own.core_kinds,
            numa_node_list: &own.numa_nodes,
            pu_list: &own.pus,
        };
        Self {
            topology,
            loader: machine.loader(Api::OpenCl),
            drivers: &machine.drivers,
            unregistered_drivers: &machine.unregistered,
            pci_gpus: &machine.pci_gpus,
            workers: machine.workers.iter().map(worker).collect(),
            bus: CalibrateBus::new(machine, calibration),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct CalibrateBus<'a> {
    host: &'a str,
    directory: String,
    /// Whether this process measured anything.
    measured: bool,
    /// Of the oldest figure, in seconds since 1970.
    measured_at: Option<u64>,
    stored: &'a starpu_machine::sampling::StoreOutcome,
    devices: Vec<Device<'a>>,
    links: &'a [Link],
    /// One thread's copy rate within each NUMA node.
    host_copies: Vec<HostCopy>,
    failures: &'a [starpu_machine::bus::Failure],
    notes: &'a [String],
    /// What keeps devices or workers from being used.
    findings: &'a [starpu_machine::finding::Finding],
}

#[derive(Serialize, JsonSchema)]
struct HostCopy {
    node: Node,
    bandwidth_mb_s: Estimate,
}

#[derive(Serialize, JsonSchema)]
struct Device<'a> {
    index: usize,
    node: Option<Node>,
    #[serde(flatten)]
    info: &'a DeviceInfo,
    platform: &'a str,
    used: bool,
    /// Why it is unused, and the switch that changes that.
    reason: Option<String>,
    numa_node: Option<usize>,
    budget_bytes: u64,
    figures: Option<Figures<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Figures<'a> {
    effort: starpu_machine::bus::Effort,
    measured_at: u64,
    pcie: Option<starpu_machine::topology::pci::Pcie>,
    pcie_capacity_mb_s: Option<f64>,
    /// The faster pinned rate over that capacity. Above 1, copies take another path.
    pcie_share: Option<f64>,
    launch_us: Option<Estimate>,
    together_mb_s: Option<Estimate>,
    shares_a_link: Option<bool>,
    zero_copy_map: Option<bool>,
    #[serde(flatten)]
    extras: Option<starpu_machine::bus::Extras>,
    notes: &'a [String],
}

impl<'a> CalibrateBus<'a> {
    pub fn new(machine: &'a Machine, calibration: &'a Calibration) -> Self {
        let record = calibration.record.as_ref();
        let figures = |own: &'a starpu_machine::bus::Figures| Figures {
            effort: own.effort,
            measured_at: own.measured_at,
            pcie: own.pcie,
            pcie_capacity_mb_s: own.pcie.map(starpu_machine::topology::pci::Pcie::capacity_mb_s),
            pcie_share: own.pcie_share(),
            shares_a_link: own.shares_a_link(),
            launch_us: own.launch_us,
            together_mb_s: own.together_mb_s,
            zero_copy_map: own.extras.map(|extras| extras.map_mb_s.is_none()),
            extras: own.extras,
            notes: &own.notes,
        };
        let device = |card: &'a starpu_machine::inventory::Card| {
            let own = card.main_view();
            Device {
                index: card.id.index(),
                node: own.node,
                info: &own.info,
                platform: &own.platform.name,
                used: own.exclusion.is_none(),
                reason: own.exclusion.as_ref().map(ToString::to_string),
                numa_node: card.numa_node,
                budget_bytes: own.budget_bytes,
                figures: record
                    .and_then(|record| record.device(own, machine))
                    .map(|stored| figures(&stored.figures)),
            }
        };
        let within = machine.topology.numa_nodes.iter().enumerate().filter_map(|(index, node)| {
            let copy = record?.host_copy(node.os_index, node.os_index)?;
            Some(HostCopy { node: Node::Numa(index), bandwidth_mb_s: copy.curve.bandwidth_mb_s() })
        });
        Self {
            host: &calibration.location.host,
            directory: calibration.location.folder.display().to_string(),
            measured: calibration.measured,
            measured_at: calibration.measured_at,
            stored: &calibration.stored,
            devices: machine.cards.iter().map(device).collect(),
            links: &calibration.links,
            host_copies: within.collect(),
            failures: &calibration.failures,
            notes: &calibration.notes,
            findings: &machine.findings,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Predict<'a> {
    pub bytes: u64,
    pub transfers: &'a [starpu_machine::bus::Prediction],
}

#[derive(Serialize, JsonSchema)]
pub struct RunKernel<'a> {
    pub results: &'a [crate::kernel::CaseResult],
    /// Files and cases that could not be run as they are written.
    pub errors: &'a [String],
    /// What keeps devices from being used.
    pub warnings: &'a [String],
    pub notes: &'a [String],
}

#[derive(Serialize, JsonSchema)]
pub struct Compare<'a> {
    pub hosts: &'a [crate::compare::Host],
    #[serde(flatten)]
    pub comparison: &'a crate::compare::Comparison,
    pub unreadable: &'a [String],
}
