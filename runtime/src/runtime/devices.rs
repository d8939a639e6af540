//! The memory nodes that a machine's workers drive, and why an API has none.

use std::collections::BTreeMap;
use std::sync::Arc;

use starpu_machine::api::Api;
use starpu_machine::bus::{Link, Memory};
use starpu_machine::inventory::{DeviceNode, Machine, Node, View};
use starpu_machine::settings::Settings;
use starpu_machine::threads::side_by_side;

use crate::dataflow::{Card, DeviceWorker, MAX_DEVICES, MemoryNode};
use crate::device;
use crate::error::Error;
use crate::scheduler::{Links, Route};
use crate::settings::SettingError;
use crate::worker::WorkerKind;

pub(super) struct Devices<'a> {
    /// The view behind each of `nodes`.
    views: Vec<DeviceNode<'a>>,
    nodes: Vec<Arc<MemoryNode>>,
    pub workers: Arc<[DeviceWorker]>,
}

impl<'a> Devices<'a> {
    pub fn open(machine: &'a Machine, settings: &Settings) -> Result<Self, Error> {
        let driven =
            Vec::from_iter(machine.workers.iter().filter_map(|worker| machine.driven_by(worker)));
        if driven.len() > MAX_DEVICES {
            let problem = format!("no more than {MAX_DEVICES} workers can drive devices; lower it");
            return Err(SettingError::new("STARPU_NOPENCL or STARPU_NCUDA", problem).into());
        }
        let mut views = driven.clone();
        views.dedup_by_key(|device| device.node);
        let own_count = views.len();
        for device in machine.device_nodes().into_iter().filter(|device| device.view.is_in_use()) {
            let of_api = views.iter().filter(|other| other.view.api == device.view.api).count();
            if views.iter().all(|other| other.node != device.node)
                && views.iter().any(|other| other.card.id == device.card.id)
                && allowed_count(device.view.api, settings).is_none_or(|allowed| of_api < allowed)
            {
                views.push(device);
            }
        }

        let mut cards = BTreeMap::new();
        let node_of = |(index, device): (usize, &DeviceNode)| {
            let same_card = views.iter().filter(|other| other.card.id == device.card.id);
            let budget = same_card.map(|other| other.view.budget_bytes).min().unwrap_or(0);
            let card = cards.entry(device.card.id).or_insert_with(|| Arc::new(Card::new(budget)));
            Arc::new(MemoryNode::new(
                index,
                device::describe(device.view, machine, settings),
                card.clone(),
            ))
        };
        let nodes = Vec::from_iter(views.iter().enumerate().map(node_of));
        let at_once = nodes.iter().filter(|node| !node.description.opens_on_demand);
        side_by_side(at_once, |node| node.open().map(drop).map_err(Error::clone))
            .into_iter()
            .collect::<Result<(), _>>()?;

        let worker_of = |(device, rank): (&DeviceNode, usize)| {
            let is_served = |&(index, view): &(usize, &DeviceNode)| {
                view.node == device.node
                    || (index >= own_count && rank == 0 && view.card.id == device.card.id)
            };
            let served = views.iter().enumerate().filter(is_served);
            DeviceWorker { nodes: served.map(|(index, _)| nodes[index].clone()).collect(), rank }
        };
        let ranks = machine.workers.iter().map(|worker| worker.rank.unwrap_or(0));
        let workers = driven.iter().zip(ranks).map(worker_of).collect();
        Ok(Self { views, nodes, workers })
    }

    /// Returns the route to each memory node, and the names of the classes of worker, the CPUs'
    /// first.
    pub fn routes(&self, machine: &Machine, stored: &[Link]) -> (Vec<Route>, Vec<String>) {
        let mut classes =
            vec![format!("{} {}", WorkerKind::Cpu, machine.topology.hardware.cpu_model)];
        let route = |(device, node): (&DeviceNode, &Arc<MemoryNode>)| {
            let name = format!("{} {}", node.description.kind, node.description.name);
            let class = classes.iter().position(|other| *other == name).unwrap_or(classes.len());
            if class == classes.len() {
                classes.push(name);
            }
            let host = Node::Numa(device.card.numa_node.unwrap_or(0));
            let links = |memory| Links {
                up: Link::find(stored, host, device.node, memory).cloned(),
                down: Link::find(stored, device.node, host, memory).cloned(),
            };
            let is_zero_copy = node.description.zero_copy;
            Route {
                class,
                is_zero_copy,
                pageable: links(Memory::Pageable),
                pinned: links(Memory::Pinned),
            }
        };
        (self.views.iter().zip(&self.nodes).map(route).collect(), classes)
    }
}

fn allowed_count(api: Api, settings: &Settings) -> Option<usize> {
    match api {
        Api::OpenCl => settings.opencl_workers,
        Api::Cuda => settings.cuda.device_count,
    }
}

/// Returns what to tell a user whose task needs a kind of device, if there is none.
pub(super) fn why_none(machine: &Machine, settings: &Settings) -> Vec<(WorkerKind, String)> {
    let reason = |api, variable| {
        let excluded =
            |view: &View| Some(format!("{}: {}", view.info.name, view.exclusion.as_ref()?));
        if allowed_count(api, settings) == Some(0) {
            format!("{variable} is 0")
        } else if let Some(reason) = machine.views_through(api).find_map(excluded) {
            reason
        } else if let Some(view) = machine.views().find(|view| view.info.kind.is_card()) {
            format!(
                "the {} has only its {} driver here; `starpu doctor` says why",
                view.info.name, view.api
            )
        } else {
            "`starpu doctor` says why".into()
        }
    };
    vec![
        (WorkerKind::OpenCl, reason(Api::OpenCl, "STARPU_NOPENCL")),
        (WorkerKind::Cuda, reason(Api::Cuda, "STARPU_NCUDA")),
    ]
}
