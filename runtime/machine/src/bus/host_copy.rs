//! The jobs that measure copies within the host's memory.

use std::convert::Infallible;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::clock::heartbeat;
use super::error::MeasureError;
use super::figures::HostCopy;
use super::host_buffer::SpareBuffers;
use super::pattern::Pattern;
use super::placement::Placement;
use super::plan::{Effort, Plan};
use super::sweep::{Channel, sweep};
use crate::helper::{Job, State};

/// Allocates the two buffers of a [`CopyOnHost`] ahead of time, while the devices are being opened.
#[derive(Serialize, Deserialize)]
pub(super) struct PrepareHostBuffers {
    pub placement: Placement,
    pub bytes: usize,
}

impl Job for PrepareHostBuffers {
    type Error = Infallible;
    type Event = ();
    type Output = ();

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<(), Infallible> {
        let spare = state.get::<SpareBuffers>();
        spare.prepare(&self.placement, self.bytes);
        spare.prepare(&self.placement, self.bytes);
        Ok(())
    }
}

/// Measures copies from one NUMA node to another, or within one. The thread runs at the source.
#[derive(Serialize, Deserialize)]
pub(super) struct CopyOnHost {
    pub from: Placement,
    pub to: Placement,
    pub effort: Effort,
}

impl CopyOnHost {
    /// The rate within one node is only something to compare the links with, so it needs no curve.
    pub fn plan(&self) -> Plan {
        if self.from == self.to && self.effort < Effort::Thorough {
            Plan::without_bus(Effort::Quick)
        } else {
            Plan::new(self.effort)
        }
    }
}

impl Job for CopyOnHost {
    type Error = MeasureError;
    type Event = ();
    type Output = HostCopy;

    fn run(self, state: &mut State, emit: &mut dyn FnMut(())) -> Result<HostCopy, MeasureError> {
        let plan = self.plan();
        let spare = state.get::<SpareBuffers>();
        self.to.enter();
        let mut target = spare.take(&self.to, plan.largest_bytes)?;
        let thread_unbound = self.from.enter();
        let mut source = spare.take(&self.from, plan.largest_bytes)?;

        let pattern = Pattern::random();
        pattern.fill(&mut source[..plan.largest_bytes]);
        let mut channel = Memcpy { source: &source, target: &mut target };
        let curve = sweep(&mut channel, &Instant::now(), plan, &mut heartbeat(emit))?;
        pattern.check(&target[..curve.largest().bytes as usize])?;

        let unbound = thread_unbound
            .or_else(|| self.from.check_buffer(&source))
            .or_else(|| self.to.check_buffer(&target))
            .map(|reason| reason.to_string());
        spare.keep(&self.to, target);
        spare.keep(&self.from, source);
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
}
