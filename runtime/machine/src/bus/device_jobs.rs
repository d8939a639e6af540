//! The jobs that measure one device in its helper.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::clock::heartbeat;
use super::device_link::{DeviceLink, HostEnd, RoundTrip};
use super::error::MeasureError;
use super::estimate::Estimate;
use super::figures::{Direction, Extras, Transfer};
use super::open_links::Workbench;
use super::placement::Placement;
use super::plan::{Effort, MIB};
use crate::api::{Api, DeviceAddress, DeviceError, Memory};
use crate::helper::{Job, State};
use crate::inventory::{Machine, View};
use crate::os;
use crate::settings::Settings;
use crate::threads::side_by_side;
use crate::topology::Sysroot;
use crate::topology::pci::{self, Hop};

/// The job that measures the link between one NUMA node and one device.
#[derive(Serialize, Deserialize)]
pub struct Measure {
    device: DeviceAddress,
    placement: Placement,
    effort: Effort,
    scope: Scope,
    wants_extras: bool,
    /// The device's folder in sysfs, if its PCIe path is to be read.
    pci_folder: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
enum Scope {
    /// All that the effort asks for, with these kinds of memory.
    Sweep(Vec<Memory>),
    /// The same in less time, since a like link has been measured.
    Repeat(Vec<Memory>),
    /// The latency and one size, for each of these kinds of memory.
    SpotCheck(Vec<(Memory, usize)>),
}

/// What a [`Measure`] job found.
#[derive(Default, Serialize, Deserialize)]
pub struct Measured {
    /// The upload and then the download, for each kind of memory that could be measured.
    pub transfers: Vec<Transfer>,
    pub extras: Option<Extras>,
    /// The PCIe links on the way, read while data was moving.
    pub path: Vec<Hop>,
    /// What could not be measured, although nothing is broken.
    pub notes: Vec<String>,
}

/// The kinds of host memory that a calibration measures through an API.
pub(super) fn memories(api: Api, effort: Effort) -> Vec<Memory> {
    match effort {
        Effort::Quick => vec![api.starpu_memory()],
        Effort::Normal | Effort::Thorough => vec![Memory::Pageable, Memory::Pinned],
    }
}

/// The logical index of the NUMA node that a card is attached to, or else of the host's first.
pub(super) fn nearest_numa_node(view: &View, machine: &Machine) -> usize {
    let first_of_the_host =
        || machine.topology.numa_nodes.iter().position(|node| !node.is_gpu_memory);
    machine.card(view.card).numa_node.or_else(first_of_the_host).unwrap_or(0)
}

impl Measure {
    /// The measurement that a calibration makes from the NUMA node with this logical index. What
    /// does not depend on the node is measured only from the card's nearest.
    pub(super) fn from_node(
        numa_node: usize,
        view: &View,
        effort: Effort,
        machine: &Machine,
        settings: &Settings,
    ) -> Self {
        let is_nearest = numa_node == nearest_numa_node(view, machine);
        let pci_address = machine.bus_address(view).filter(|_| is_nearest);
        Self {
            device: view.address(),
            placement: Placement::on(&machine.topology, numa_node),
            effort,
            scope: Scope::Sweep(memories(view.api, effort)),
            wants_extras: is_nearest && effort > Effort::Quick,
            pci_folder: pci_address.map(|address| address.folder(&Sysroot::new(settings))),
        }
    }

    /// Limits the job to the latency and one size for each kind of memory.
    pub(super) fn only_at(self, sizes: Vec<(Memory, usize)>) -> Self {
        Self { scope: Scope::SpotCheck(sizes), ..self }
    }

    /// Makes a sweep briefer, for a link that is like one that has been measured.
    pub(super) fn into_repeat(self) -> Self {
        match self.scope {
            Scope::Sweep(memories) if self.effort == Effort::Normal => {
                Self { scope: Scope::Repeat(memories), ..self }
            }
            _ => self,
        }
    }

    /// A quick measurement of pinned copies from the card's nearest NUMA node.
    pub fn pinned_only(view: &View, machine: &Machine, settings: &Settings) -> Self {
        let numa_node = nearest_numa_node(view, machine);
        let quick = Self::from_node(numa_node, view, Effort::Quick, machine, settings);
        Self { scope: Scope::Sweep(vec![Memory::Pinned]), ..quick }
    }

    /// The size of the largest copy from this kind of memory, if that is to be measured.
    fn largest_bytes(&self, memory: Memory, link: &DeviceLink) -> Option<usize> {
        match &self.scope {
            Scope::Sweep(memories) | Scope::Repeat(memories) => {
                memories.contains(&memory).then_some(link.plan.largest_bytes)
            }
            Scope::SpotCheck(sizes) => Some(sizes.iter().find(|(kind, _)| *kind == memory)?.1),
        }
    }
}

impl Job for Measure {
    type Error = MeasureError;
    type Event = ();
    type Output = Measured;

    fn run(self, state: &mut State, emit: &mut dyn FnMut(())) -> Result<Measured, MeasureError> {
        let thread_unbound = self.placement.enter();
        let Workbench { host, links } = state.get::<Workbench>();
        let link = links.get_or_open(self.device, self.effort)?;
        let mut measured = Measured::default();

        let mut buffers = Vec::new();
        if let Some(bytes) = self.largest_bytes(Memory::Pageable, link) {
            buffers.push((Memory::Pageable, host.pageable.get(&self.placement, 2 * bytes)?));
        }
        if let Some(bytes) = self.largest_bytes(Memory::Pinned, link) {
            match host.pinned.get(&self.placement, 2 * bytes, self.device, &*link.device) {
                Ok(buffer) => buffers.push((Memory::Pinned, buffer)),
                // A limit on locked memory is no fault of the device, so it is only noted.
                Err(error) => measured
                    .notes
                    .push(format!("pinned memory was not measured: {error}; check `ulimit -l`")),
            }
        }
        let mut ends = side_by_side(buffers, |(memory, buffer)| HostEnd::new(memory, buffer));
        let plan = match self.scope {
            Scope::Sweep(_) => link.plan,
            Scope::Repeat(_) => link.plan.repeat(),
            Scope::SpotCheck(_) => link.plan.spot_check(),
        };
        let trips = link.round_trips(&mut ends, plan, &mut heartbeat(emit))?;

        if let (Some(end), Some(trip)) = (ends.last_mut(), trips.last()) {
            if let Some(folder) = &self.pci_folder {
                let copied = &end.up[..trip.up.largest().bytes as usize];
                measured.path = path_under_load(link, copied, folder)?;
            }
            if self.wants_extras && end.memory == Memory::Pinned {
                measured.extras = Some(link.extras(end, trip)?);
                if os::allowed_cpu_count() == 1 {
                    let note = "with only one CPU, the two directions may have taken turns, which \
                                makes the rates both ways too high";
                    measured.notes.push(note.into());
                }
            }
        }
        for (end, RoundTrip { up, down }) in ends.iter().zip(trips) {
            let unbound = thread_unbound.or_else(|| self.placement.check_buffer(end.up));
            for (direction, curve) in [(Direction::Up, up), (Direction::Down, down)] {
                measured.transfers.push(Transfer {
                    numa_node: self.placement.node,
                    direction,
                    memory: end.memory,
                    unbound: unbound.map(|reason| reason.to_string()),
                    curve,
                });
            }
        }
        Ok(measured)
    }
}

/// Reads the PCIe path while uploads keep it busy, since an idle GPU slows its link to save power.
fn path_under_load(link: &DeviceLink, host: &[u8], folder: &Path) -> Result<Vec<Hop>, DeviceError> {
    // Short uploads let the loop end soon after the path has been read.
    let load = &host[..host.len().min(MIB)];
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| pci::path(folder));
        while !reader.is_finished() {
            link.upload(load)?;
        }
        Ok(reader.join().unwrap_or_default())
    })
}

/// Times the launch of a kernel that does nothing.
#[derive(Serialize, Deserialize)]
pub struct TimeLaunch {
    pub device: DeviceAddress,
    pub effort: Effort,
}

impl Job for TimeLaunch {
    type Error = DeviceError;
    type Event = ();
    type Output = Estimate;

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<Estimate, DeviceError> {
        state.get::<Workbench>().links.get_or_open(self.device, self.effort)?.time_launch()
    }
}
