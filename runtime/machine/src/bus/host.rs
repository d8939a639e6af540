//! The host's end of a copy: placed, touched buffers, the data they hold, and copies between them.

use std::time::Instant;

use memmap2::MmapMut;
use serde::{Deserialize, Serialize};

use super::curve::Curve;
use super::sweep::{Channel, Effort, Plan, sweep};
use crate::helper::{Job, State};
use crate::os;
use crate::topology::{Origin, Topology};

/// Where a measurement's thread and buffer belong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    /// The OS index of the NUMA node.
    pub node: usize,
    /// Its granted CPUs, or all granted CPUs if it has none.
    cpus: Vec<usize>,
    /// Whether there is a choice of node, on a machine that is not simulated.
    binds: bool,
    /// Why the binding cannot be what it should.
    obstacle: Option<String>,
}

impl Placement {
    pub fn on(topology: &Topology, index: usize) -> Self {
        let (node, mut cpus) = (&topology.numa_nodes[index], topology.granted_cpus_near(index));
        let (has_choice, is_real) =
            (topology.hardware.numa_nodes > 1, topology.origin == Origin::ThisMachine);
        let obstacle = if !node.has_cpus {
            Some("the node has no CPU, so the thread ran on another")
        } else if !is_real {
            Some("the topology is simulated, so nothing was bound")
        } else {
            cpus.is_empty()
                .then_some("none of the node's CPUs was granted, so the thread ran on another")
        };
        if cpus.is_empty() {
            cpus = topology.granted_pus().map(|pu| topology.pus[pu].os_index).collect();
        }
        let obstacle = obstacle.filter(|_| has_choice).map(Into::into);
        Self { node: node.os_index, cpus, binds: has_choice && is_real, obstacle }
    }

    /// Moves this thread and its future pages to the node. Returns why that did not take.
    pub fn enter(&self) -> Option<String> {
        if !self.binds {
            return self.obstacle.clone();
        }
        os::prefer_node(self.node);
        let bound = os::bind_thread(&self.cpus);
        self.obstacle
            .clone()
            .or((!bound).then(|| "the thread could not be bound to the node".into()))
    }

    /// Why a touched buffer is not where it belongs.
    pub fn misplaced(&self, buffer: &[u8]) -> Option<String> {
        let pages = [buffer.first(), buffer.last()].into_iter().flatten().filter(|_| self.binds);
        let stray = pages.filter_map(os::node_of).find(|&node| node != self.node)?;
        Some(format!("a buffer meant for the node with OS index {} landed on {stray}", self.node))
    }
}

/// Page-aligned pageable memory, every page of it present.
pub(super) fn allocate(bytes: usize) -> Result<MmapMut, String> {
    let buffer = memmap2::MmapOptions::new().len(bytes).populate().map_anon();
    buffer.map_err(|error| format!("cannot allocate {bytes} bytes of host memory: {error}"))
}

/// Varied data that can be checked without a second copy of it.
#[derive(Clone, Copy)]
pub(super) struct Pattern(u64);

impl Pattern {
    /// Unlike any earlier one, so that stale data never passes.
    pub fn fresh() -> Self {
        Self(fastrand::u64(..))
    }

    fn word(self, index: usize) -> [u8; 8] {
        self.0.wrapping_add((index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)).to_ne_bytes()
    }

    fn byte(self, index: usize) -> u8 {
        self.word(index / 8)[index % 8]
    }

    pub fn fill(self, buffer: &mut [u8]) {
        buffer
            .as_chunks_mut()
            .0
            .iter_mut()
            .enumerate()
            .for_each(|(index, word)| *word = self.word(index));
    }

    /// Spoils a byte at each end and in each `stride`, so that a copy that does nothing is seen.
    pub fn spoil(self, buffer: &mut [u8], stride: usize) {
        (0..buffer.len())
            .step_by(stride)
            .chain([buffer.len() - 1])
            .for_each(|index| buffer[index] = !self.byte(index));
    }

    pub fn check_ends(self, buffer: &[u8]) -> Result<(), String> {
        let wrong =
            [0, buffer.len() - 1].into_iter().find(|&index| buffer[index] != self.byte(index));
        wrong.map_or(Ok(()), |index| Err(wrong_bytes(index, buffer.len())))
    }

    pub fn check(self, buffer: &[u8]) -> Result<(), String> {
        let wrong = buffer
            .as_chunks()
            .0
            .iter()
            .enumerate()
            .position(|(index, word)| *word != self.word(index));
        wrong.map_or(Ok(()), |word| Err(wrong_bytes(word * 8, buffer.len())))
    }
}

fn wrong_bytes(offset: usize, length: usize) -> String {
    format!("returned wrong bytes, at offset {offset} of a {length}-byte copy")
}

/// Measures copies from one NUMA node to another, or within one.
#[derive(Serialize, Deserialize)]
pub struct CopyOnHost {
    pub from: Placement,
    pub to: Placement,
    pub effort: Effort,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostCopy {
    /// The OS indexes of the NUMA nodes.
    pub from: usize,
    pub to: usize,
    /// Why the thread or a buffer was not where it belonged.
    pub unbound: Option<String>,
    pub curve: Curve,
}

struct Memcpy<'a>(&'a [u8], &'a mut [u8]);

impl Channel for Memcpy<'_> {
    fn copy(&mut self, bytes: usize) -> Result<(), String> {
        self.1[..bytes].copy_from_slice(std::hint::black_box(&self.0[..bytes]));
        Ok(())
    }
}

/// A host buffer left by an earlier job, with its node: first touching the pages takes longer
/// than measuring.
#[derive(Default)]
pub(super) struct Spare(pub Vec<(usize, MmapMut)>);

impl Spare {
    /// The thread must have entered the placement.
    pub fn take(&mut self, placement: &Placement, bytes: usize) -> Result<MmapMut, String> {
        let fit = self
            .0
            .iter()
            .position(|(node, buffer)| *node == placement.node && buffer.len() >= bytes);
        fit.map_or_else(|| allocate(bytes), |index| Ok(self.0.remove(index).1))
    }

    pub fn keep(&mut self, placement: &Placement, buffer: MmapMut) {
        self.0.insert(0, (placement.node, buffer));
        self.0.truncate(2);
    }
}

impl CopyOnHost {
    /// The copy within one node is a figure to set a link against, and needs no curve.
    pub(super) fn plan(effort: Effort, within_node: bool) -> Plan {
        if within_node && effort < Effort::Thorough {
            Plan::within_host(Effort::Quick, u64::MAX)
        } else {
            Plan::new(effort, u64::MAX)
        }
    }
}

impl Job for CopyOnHost {
    type Error = String;
    type Event = ();
    type Output = HostCopy;

    fn run(self, state: &mut State, emit: &mut dyn FnMut(())) -> Result<HostCopy, String> {
        let plan = Self::plan(self.effort, self.from == self.to);
        let (spare, pattern) = (state.get::<Spare>(), Pattern::fresh());
        self.to.enter();
        let mut to = spare.take(&self.to, plan.largest)?;
        let unbound = self.from.enter();
        let mut from = spare.take(&self.from, plan.largest)?;
        pattern.fill(&mut from[..plan.largest]);
        let curve =
            sweep(&mut Memcpy(&from, &mut to), &Instant::now(), plan, &mut super::heartbeat(emit))?;
        pattern.check(&to[..curve.largest().bytes as usize])?;
        let unbound = unbound.or(self.from.misplaced(&from)).or(self.to.misplaced(&to));
        spare.keep(&self.to, to);
        spare.keep(&self.from, from);
        Ok(HostCopy { from: self.from.node, to: self.to.node, unbound, curve })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;
    use crate::topology::{NumaNode, Pu};

    #[test]
    fn a_node_outside_the_granted_set_is_measured_from_granted_cpus_and_says_so() {
        let mut topology = Topology::load(&Settings::default()).unwrap();
        let pu = |index| Pu {
            os_index: 10 + index,
            core: index,
            package: None,
            numa_node: index,
            granted: index == 0,
        };
        topology.pus = vec![pu(0), pu(1)];
        topology.numa_nodes = (0..2)
            .map(|index| NumaNode {
                os_index: index,
                memory_bytes: 1 << 30,
                pus: vec![index],
                has_cpus: true,
            })
            .collect();
        topology.hardware.numa_nodes = 2;
        let [inside, outside] = [0, 1].map(|node| Placement::on(&topology, node));
        assert_eq!((inside.cpus, inside.obstacle), (vec![10], None));
        assert_eq!((outside.node, outside.cpus), (1, vec![10]));
        assert!(outside.obstacle.unwrap().contains("was granted"));
    }
}
