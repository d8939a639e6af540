//! Sets of memory nodes. The host's memory is one node, and each device's memory is another.

/// A set has a bit for the host and a bit for each device.
pub(crate) const MAX_DEVICES: usize = u64::BITS as usize - 1;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct MemoryNodes(u64);

impl MemoryNodes {
    /// The set of only the host.
    pub const HOST: Self = Self(1);

    /// Returns the set of only the runtime's device with this index.
    pub fn device(index: usize) -> Self {
        Self(1 << (index + 1))
    }

    pub fn contains(self, node: Self) -> bool {
        self.0 & node.0 != 0
    }

    pub fn insert(&mut self, node: Self) {
        self.0 |= node.0;
    }

    pub fn remove(&mut self, node: Self) {
        self.0 &= !node.0;
    }
}
