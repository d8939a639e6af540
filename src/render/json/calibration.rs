//! The JSON of `calibrate-bus`.

use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::api::{Api, DeviceInfo};
use starpu_machine::bus::{Effort, Estimate, Extras, Failure, Link};
use starpu_machine::finding::Finding;
use starpu_machine::inventory::{self, Card, Machine, Node};
use starpu_machine::sampling::{Calibration, DeviceRecord, Layout, Record, StoreOutcome};
use starpu_machine::topology::pci::Pcie;

#[derive(Serialize, JsonSchema)]
pub struct CalibrateBus<'a> {
    host: &'a str,
    directory: String,
    /// Whether this process measured anything.
    measured: bool,
    /// When the oldest figure was measured, in seconds since 1970.
    measured_at: Option<u64>,
    stored: &'a StoreOutcome,
    /// The StarPU that the files are for.
    starpu_build: Option<StarpuBuild>,
    devices: Vec<Device<'a>>,
    links: &'a [Link],
    /// One thread's copy rate within each NUMA node.
    host_copies: Vec<HostCopy>,
    failures: &'a [Failure],
    notes: &'a [String],
    /// What keeps devices or workers from being used.
    findings: &'a [Finding],
}

#[derive(Serialize, JsonSchema)]
struct HostCopy {
    node: Node,
    bandwidth_mb_s: Estimate,
}

#[derive(Serialize, JsonSchema)]
struct StarpuBuild {
    /// The list that `--starpu-build` would take for it.
    list: String,
    /// Why it is this one.
    reason: String,
}

impl StarpuBuild {
    fn new(layout: &Layout) -> Self {
        Self { list: layout.target.list(), reason: layout.target.reason() }
    }
}

/// A card. What depends on the API is as OpenCL sees it, or as CUDA does if only that reaches it.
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
    apis: Vec<Api>,
    views: Vec<View<'a>>,
}

/// A card as one API sees it.
#[derive(Serialize, JsonSchema)]
struct View<'a> {
    api: Api,
    node: Option<Node>,
    version: &'a str,
    driver_version: &'a str,
    /// Why StarPU would give it no worker.
    reason: Option<String>,
    budget_bytes: u64,
    figures: Option<Figures<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Figures<'a> {
    effort: Effort,
    measured_at: u64,
    pcie: Option<Pcie>,
    pcie_capacity_mb_s: Option<f64>,
    /// The faster pinned rate divided by the link's capacity. Above 1, copies take another path.
    pcie_share: Option<f64>,
    launch_us: Option<Estimate>,
    together_mb_s: Option<Estimate>,
    shares_a_link: Option<bool>,
    zero_copy_map: Option<bool>,
    #[serde(flatten)]
    extras: Option<Extras>,
    notes: &'a [String],
}

impl<'a> CalibrateBus<'a> {
    pub fn new(machine: &'a Machine, calibration: &'a Calibration) -> Self {
        let record = calibration.record.as_ref();
        Self {
            host: &calibration.location.host,
            directory: calibration.location.folder.display().to_string(),
            measured: calibration.measured,
            measured_at: calibration.measured_at,
            stored: &calibration.stored,
            starpu_build: calibration.layout.as_ref().map(StarpuBuild::new),
            devices: machine.cards.iter().map(|card| Device::new(card, machine, record)).collect(),
            links: &calibration.links,
            host_copies: record.map(|record| host_copies(machine, record)).unwrap_or_default(),
            failures: &calibration.failures,
            notes: &calibration.notes,
            findings: &machine.findings,
        }
    }
}

fn host_copies(machine: &Machine, record: &Record) -> Vec<HostCopy> {
    let mut copies = Vec::new();
    for (index, node) in machine.topology.numa_nodes.iter().enumerate() {
        if let Some(copy) = record.host_copy(node.os_index, node.os_index) {
            let bandwidth_mb_s = copy.curve.bandwidth_mb_s();
            copies.push(HostCopy { node: Node::Numa(index), bandwidth_mb_s });
        }
    }
    copies
}

impl<'a> Device<'a> {
    fn new(card: &'a Card, machine: &Machine, record: Option<&'a Record>) -> Self {
        let view = card.main_view();
        let figures_of = |view| Some(Figures::new(record?.device(view, machine)?));
        let describe = |view: &'a inventory::View| View {
            api: view.api,
            node: view.node,
            version: &view.info.version,
            driver_version: &view.info.driver_version,
            reason: view.exclusion.as_ref().map(ToString::to_string),
            budget_bytes: view.budget_bytes,
            figures: figures_of(view),
        };
        Self {
            index: card.id.index(),
            node: view.node,
            info: &view.info,
            platform: &view.platform.name,
            used: card.exclusion().is_none(),
            reason: card.exclusion().map(ToString::to_string),
            numa_node: card.numa_node,
            budget_bytes: view.budget_bytes,
            figures: figures_of(view),
            apis: card.views().iter().map(|view| view.api).collect(),
            views: card.views().iter().map(describe).collect(),
        }
    }
}

impl<'a> Figures<'a> {
    fn new(DeviceRecord { figures, api, .. }: &'a DeviceRecord) -> Self {
        let with_mapping = figures.extras.filter(|_| api.has_mapping());
        Self {
            effort: figures.effort,
            measured_at: figures.measured_at,
            pcie: figures.pcie,
            pcie_capacity_mb_s: figures.pcie.map(Pcie::capacity_mb_s),
            pcie_share: figures.pcie_share(),
            shares_a_link: figures.shares_a_link(),
            launch_us: figures.launch_us,
            together_mb_s: figures.together_mb_s,
            zero_copy_map: with_mapping.map(|extras| extras.map_mb_s.is_none()),
            extras: figures.extras,
            notes: &figures.notes,
        }
    }
}
