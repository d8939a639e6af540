//! The jobs that open devices in a helper and measure one of them at a time.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::convert::Infallible;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::clock::heartbeat;
use super::device_link::{DeviceLink, RoundTrip};
use super::error::MeasureError;
use super::estimate::Estimate;
use super::figures::{Direction, Extras, Transfer};
use super::host_buffer::SpareBuffers;
use super::placement::{Placement, Unbound};
use super::plan::{Effort, MIB, Plan};
use crate::api::{DeviceAddress, DeviceError, Memory};
use crate::helper::{Job, State};
use crate::inventory::{Machine, View};
use crate::settings::Settings;
use crate::threads::side_by_side_with;
use crate::topology::Sysroot;
use crate::topology::pci::{self, Hop};

/// The devices that a helper has opened, which stay open for its later jobs.
#[derive(Default)]
pub(super) struct OpenLinks(HashMap<DeviceAddress, DeviceLink>);

impl OpenLinks {
    pub fn get(&self, device: DeviceAddress) -> Option<&DeviceLink> {
        self.0.get(&device)
    }

    fn get_or_open(
        &mut self,
        device: DeviceAddress,
        effort: Effort,
    ) -> Result<&DeviceLink, DeviceError> {
        match self.0.entry(device) {
            Entry::Occupied(entry) => Ok(entry.into_mut()),
            Entry::Vacant(entry) => Ok(entry.insert(DeviceLink::open(device, effort)?)),
        }
    }
}

/// The size of the buffers with which a device is measured.
fn buffer_bytes(device: DeviceAddress, effort: Effort) -> Result<usize, DeviceError> {
    Ok(Plan::for_device(effort, device.info()?).largest_bytes)
}

/// Opens devices side by side, and allocates a host buffer meanwhile. This only saves time: what
/// fails here fails again, and is reported, when its device is measured.
#[derive(Serialize, Deserialize)]
pub(super) struct OpenDevices {
    pub devices: Vec<DeviceAddress>,
    pub effort: Effort,
    /// Where the first measurement will want its host buffer.
    pub placement: Placement,
}

impl Job for OpenDevices {
    type Error = Infallible;
    type Event = ();
    type Output = ();

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<(), Infallible> {
        let sizes =
            self.devices.iter().filter_map(|&device| buffer_bytes(device, self.effort).ok());
        let Some(bytes) = sizes.max() else { return Ok(()) };
        let open = |&device: &DeviceAddress| {
            let link = DeviceLink::open(device, self.effort).ok()?;
            if self.effort > Effort::Quick {
                _ = link.prepare_launch();
            }
            Some((device, link))
        };
        let allocate = || state.get::<SpareBuffers>().prepare(&self.placement, bytes);
        let (links, ()) = side_by_side_with(&self.devices, open, allocate);
        state.get::<OpenLinks>().0.extend(links.into_iter().flatten());
        Ok(())
    }
}

/// The job that measures the link between one NUMA node and one device.
#[derive(Serialize, Deserialize)]
pub struct Measure {
    device: DeviceAddress,
    placement: Placement,
    effort: Effort,
    memories: Vec<Memory>,
    wants_extras: bool,
    /// The device's folder in sysfs, if its PCIe path is to be read.
    pci_folder: Option<PathBuf>,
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
            memories: match effort {
                Effort::Quick => vec![view.api.starpu_memory()],
                Effort::Normal | Effort::Thorough => vec![Memory::Pageable, Memory::Pinned],
            },
            wants_extras: is_nearest && effort > Effort::Quick,
            pci_folder: pci_address.map(|address| address.folder(&Sysroot::new(settings))),
        }
    }

    /// A quick measurement of pinned copies from the card's nearest NUMA node.
    pub fn pinned_only(view: &View, machine: &Machine, settings: &Settings) -> Self {
        let numa_node = nearest_numa_node(view, machine);
        let quick = Self::from_node(numa_node, view, Effort::Quick, machine, settings);
        Self { memories: vec![Memory::Pinned], ..quick }
    }
}

fn nearest_numa_node(view: &View, machine: &Machine) -> usize {
    let first_of_the_host =
        || machine.topology.numa_nodes.iter().position(|node| !node.is_gpu_memory);
    machine.card(view.card).numa_node.or_else(first_of_the_host).unwrap_or(0)
}

impl Job for Measure {
    type Error = MeasureError;
    type Event = ();
    type Output = Measured;

    fn run(self, state: &mut State, emit: &mut dyn FnMut(())) -> Result<Measured, MeasureError> {
        let thread_unbound = self.placement.enter();
        let bytes = buffer_bytes(self.device, self.effort)?;
        let mut pageable = state.get::<SpareBuffers>().take(&self.placement, bytes)?;
        let mut run = MeasureRun {
            job: &self,
            link: state.get::<OpenLinks>().get_or_open(self.device, self.effort)?,
            thread_unbound,
            on_batch: &mut heartbeat(emit),
            measured: Measured::default(),
        };
        for memory in &self.memories {
            match memory {
                Memory::Pageable => run.measure(Memory::Pageable, &mut pageable[..bytes])?,
                Memory::Pinned => run.pin_and_measure(bytes)?,
            }
        }
        let measured = run.measured;
        state.get::<SpareBuffers>().keep(&self.placement, pageable);
        Ok(measured)
    }
}

/// A [`Measure`] job in progress.
struct MeasureRun<'a> {
    job: &'a Measure,
    link: &'a DeviceLink,
    thread_unbound: Option<Unbound>,
    on_batch: &'a mut dyn FnMut(),
    measured: Measured,
}

impl MeasureRun<'_> {
    /// A limit on locked memory is no fault of the device, so a failure to pin is only noted.
    fn pin_and_measure(&mut self, bytes: usize) -> Result<(), MeasureError> {
        let link = self.link;
        match link.with_pinned(bytes, |host| self.measure(Memory::Pinned, host)) {
            Ok(result) => result,
            Err(error) => {
                let note = format!("pinned memory was not measured: {error}; check `ulimit -l`");
                self.measured.notes.push(note);
                Ok(())
            }
        }
    }

    /// Measures everything that the job wants for `host`, which is of the kind `memory`.
    fn measure(&mut self, memory: Memory, host: &mut [u8]) -> Result<(), MeasureError> {
        let RoundTrip { up, down } = self.link.round_trip(host, self.on_batch)?;
        if let Some(folder) = &self.job.pci_folder {
            let copied = &host[..down.largest().bytes as usize];
            self.measured.path = path_under_load(self.link, copied, folder)?;
        }
        if memory == Memory::Pinned && self.job.wants_extras {
            self.measured.extras = Some(self.link.extras(host, down.largest())?);
        }
        let placement = &self.job.placement;
        let unbound = self.thread_unbound.or_else(|| placement.check_buffer(host));
        for (direction, curve) in [(Direction::Up, up), (Direction::Down, down)] {
            self.measured.transfers.push(Transfer {
                numa_node: placement.node,
                direction,
                memory,
                unbound: unbound.map(|reason| reason.to_string()),
                curve,
            });
        }
        Ok(())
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
        state.get::<OpenLinks>().get_or_open(self.device, self.effort)?.time_launch()
    }
}

/// Closes the devices that earlier jobs have opened, so that other programs can have them.
#[derive(Serialize, Deserialize)]
pub struct CloseDevices;

impl Job for CloseDevices {
    type Error = Infallible;
    type Event = ();
    type Output = ();

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<(), Infallible> {
        state.get::<OpenLinks>().0.clear();
        Ok(())
    }
}
