//! The job that measures and checks the copies from one device to another.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::clock::heartbeat;
use super::curve::Curve;
use super::device_jobs::nearest_numa_node;
use super::device_link::{DeviceLink, HostEnd};
use super::error::MeasureError;
use super::estimate::least_spread;
use super::open_links::Workbench;
use super::placement::Placement;
use super::plan::{Effort, Plan};
use super::sweep::{Channel, sweep};
use crate::api::{Backend, DeviceAddress, Memory, PeerPath};
use crate::helper::{Job, State};
use crate::inventory::{Machine, View};

#[derive(Serialize, Deserialize)]
pub struct MeasurePair {
    from: DeviceAddress,
    to: DeviceAddress,
    effort: Effort,
    /// The source's nearest NUMA node, where the driver stages a copy that it cannot make directly.
    placement: Placement,
}

/// The copies in one direction between two devices.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PairFigures {
    pub path: PeerPath,
    pub curve: Curve,
}

impl MeasurePair {
    /// Whether a driver can copy from one of these devices to the other by itself. Partitions
    /// have no access to each other.
    pub fn is_possible(from: &View, to: &View) -> bool {
        from.card != to.card
            && !from.is_partition()
            && !to.is_partition()
            && from.driver == to.driver
            && Backend::of(from.api).copies_between_devices
    }

    pub fn new(from: &View, to: &View, effort: Effort, machine: &Machine) -> Self {
        let placement = Placement::on(&machine.topology, nearest_numa_node(from, machine));
        Self { from: from.address(), to: to.address(), effort, placement }
    }
}

impl Job for MeasurePair {
    type Error = MeasureError;
    type Event = ();
    type Output = PairFigures;

    fn run(self, state: &mut State, emit: &mut dyn FnMut(())) -> Result<PairFigures, MeasureError> {
        self.placement.enter();
        let Workbench { host, links } = state.get::<Workbench>();
        for device in [self.from, self.to] {
            links.get_or_open(device, self.effort)?;
            emit(());
        }
        let (from, to) =
            links.get(self.from).zip(links.get(self.to)).ok_or(MeasureError::Closed)?;
        let path = from.device.connect_to_peer(&*to.device)?;
        let mut channel = PeerCopy { from, to };
        let plan = Plan::between_devices(self.effort, channel.capacity());
        let curve =
            sweep(vec![&mut channel], &Instant::now(), plan, &mut heartbeat(emit))?.remove(0);

        // Only now is it known how much can be copied in a bearable time, and so checked.
        let bytes = curve.largest().bytes as usize;
        let mut end = match host.pinned.get(&self.placement, 2 * bytes, self.from, &*from.device) {
            Ok(buffer) => HostEnd::new(Memory::Pinned, buffer),
            Err(_) => {
                HostEnd::new(Memory::Pageable, host.pageable.get(&self.placement, 2 * bytes)?)
            }
        };
        channel.check_data(&mut end)?;
        Ok(PairFigures { path, curve })
    }
}

struct PeerCopy<'a> {
    from: &'a DeviceLink,
    to: &'a DeviceLink,
}

impl PeerCopy<'_> {
    /// Sends new data from the host through both devices and back.
    fn check_data(&mut self, end: &mut HostEnd) -> Result<(), MeasureError> {
        self.from.device.upload(end.up, &self.from.buffers[0])?;
        self.copy(end.up.len())?;
        self.to.device.download(&self.to.buffers[0], end.down)?;
        end.pattern.check(end.down)
    }
}

impl Channel for PeerCopy<'_> {
    fn copy(&mut self, bytes: usize) -> Result<(), MeasureError> {
        let Self { from, to } = self;
        Ok(from.device.copy_to_peer(&from.buffers[0], &*to.device, &to.buffers[0], bytes)?)
    }

    fn capacity(&self) -> usize {
        self.from.plan.largest_bytes.min(self.to.plan.largest_bytes)
    }

    fn least_spread(&self) -> f64 {
        least_spread(Memory::Pinned)
    }
}
