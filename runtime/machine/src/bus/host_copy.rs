//! The jobs that measure copies within the host's memory.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Instant;

use memmap2::MmapMut;
use serde::{Deserialize, Serialize};

use super::clock::heartbeat;
use super::error::MeasureError;
use super::estimate::least_spread;
use super::figures::HostCopy;
use super::host_buffer::allocate;
use super::pattern::Pattern;
use super::placement::Placement;
use super::plan::{Effort, MIB, Plan};
use super::sweep::{Channel, sweep};
use crate::api::Memory;
use crate::helper::{Job, State};

/// The buffers of all the NUMA nodes together take this much, unless there are very many nodes.
const ALL_BUFFERS_BYTES: usize = 256 * MIB;
const SMALLEST_BUFFER_BYTES: usize = 4 * MIB;

/// The size of the buffer that each of so many NUMA nodes keeps, and so of their spot checks.
pub(super) fn bytes_per_node(node_count: usize) -> usize {
    let share = 1 << (ALL_BUFFERS_BYTES / node_count).ilog2();
    usize::clamp(share, SMALLEST_BUFFER_BYTES, Plan::new(Effort::Normal).largest_bytes)
}

/// A buffer for each NUMA node, by its OS index, so that its pages are touched only once.
#[derive(Default)]
struct NodeBuffers {
    kept: BTreeMap<usize, MmapMut>,
    /// The last job's source node and size, with the data that it left there.
    filled: Option<((usize, usize), Pattern)>,
}

impl NodeBuffers {
    fn take(&mut self, placement: &Placement, bytes: usize) -> Result<MmapMut, MeasureError> {
        let kept = self.kept.remove(&placement.node).filter(|memory| memory.len() >= bytes);
        kept.map_or_else(
            || {
                placement.enter();
                allocate(bytes)
            },
            Ok,
        )
    }
}

/// Allocates the buffer of the first [`CopyOnHost`] ahead of time, while the devices are opened.
#[derive(Serialize, Deserialize)]
pub(super) struct PrepareHostBuffer(pub CopyOnHost);

impl Job for PrepareHostBuffer {
    type Error = Infallible;
    type Event = ();
    type Output = ();

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<(), Infallible> {
        let buffers = state.get::<NodeBuffers>();
        if let Ok(memory) = buffers.take(&self.0.from, self.0.source_bytes()) {
            buffers.kept.insert(self.0.from.node, memory);
        }
        Ok(())
    }
}

/// Measures copies from one NUMA node to another, or within one. The thread runs at the source.
#[derive(Serialize, Deserialize)]
pub(super) struct CopyOnHost {
    pub from: Placement,
    pub to: Placement,
    pub effort: Effort,
    /// Whether one size will do, because another pair of nodes has shown the curve's shape.
    pub is_spot_check: bool,
    /// The size of a spot check. No larger buffer is kept for later jobs.
    pub bytes_per_node: usize,
}

impl CopyOnHost {
    /// The rate within one node is only something to compare the links with, so it needs no curve.
    fn plan(&self) -> Plan {
        let is_thorough = self.effort == Effort::Thorough;
        if self.from == self.to {
            let plan = Plan::new(if is_thorough { Effort::Thorough } else { Effort::Quick });
            Plan { largest_bytes: plan.largest_bytes / 2, time_us: 0.0, ..plan }
        } else if self.is_spot_check {
            Plan { largest_bytes: self.bytes_per_node, ..Plan::new(self.effort) }
                .brief()
                .spot_check()
        } else {
            Plan { time_us: 0.0, ..Plan::new(self.effort) }
        }
    }

    /// Within one node, the copy goes from one half of a buffer to the other.
    fn source_bytes(&self) -> usize {
        self.plan().largest_bytes * if self.from == self.to { 2 } else { 1 }
    }
}

impl Job for CopyOnHost {
    type Error = MeasureError;
    type Event = ();
    type Output = HostCopy;

    fn run(self, state: &mut State, emit: &mut dyn FnMut(())) -> Result<HostCopy, MeasureError> {
        let plan = self.plan();
        let bytes = plan.largest_bytes;
        let buffers = state.get::<NodeBuffers>();
        let mut far = (self.from != self.to).then(|| buffers.take(&self.to, bytes)).transpose()?;
        let is_as_left = |&(place, _): &_| {
            place == (self.from.node, bytes)
                && buffers.kept.contains_key(&self.from.node)
                && far.is_some()
        };
        let left = buffers.filled.take().filter(is_as_left);
        let mut near = buffers.take(&self.from, self.source_bytes())?;
        let thread_unbound = self.from.enter();
        let (source, rest) = near.split_at_mut(bytes);
        let target = &mut far.as_deref_mut().unwrap_or(rest)[..bytes];

        let pattern = left.map_or_else(|| Pattern::written_to(source), |(_, pattern)| pattern);
        pattern.spoil_pages(target);
        buffers.filled = Some(((self.from.node, bytes), pattern));
        let mut channel = Memcpy { source, target };
        let curve =
            sweep(vec![&mut channel], &Instant::now(), plan, &mut heartbeat(emit))?.remove(0);
        pattern.check(&target[..curve.largest().bytes as usize])?;

        let unbound = thread_unbound
            .or_else(|| self.from.check_buffer(source))
            .or_else(|| self.to.check_buffer(target))
            .map(|reason| reason.to_string());
        for (node, memory) in [(self.from.node, Some(near)), (self.to.node, far)] {
            let small = memory.filter(|memory| memory.len() <= self.bytes_per_node);
            buffers.kept.extend(small.map(|memory| (node, memory)));
        }
        Ok(HostCopy { from: self.from.node, to: self.to.node, unbound, curve })
    }
}

struct Memcpy<'a> {
    source: &'a [u8],
    target: &'a mut [u8],
}

impl Channel for Memcpy<'_> {
    fn copy(&mut self, bytes: usize) -> Result<(), MeasureError> {
        // The compiler must not see that each copy repeats the one before it.
        self.target[..bytes].copy_from_slice(std::hint::black_box(&self.source[..bytes]));
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.source.len()
    }

    fn least_spread(&self) -> f64 {
        least_spread(Memory::Pageable)
    }
}
