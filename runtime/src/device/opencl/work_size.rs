//! The size of a kernel's launch.

use std::fmt;

use starpu_machine::api::opencl;

/// The work-items of a launch, in one, two or three dimensions.
#[derive(Clone, PartialEq)]
pub struct WorkSize(pub(crate) opencl::WorkSize);

impl WorkSize {
    /// Asks for this many work-items in each dimension, grouped as the driver likes.
    pub fn new(global: impl Into<Vec<usize>>) -> Self {
        Self(opencl::WorkSize::new(global))
    }

    /// Asks for the same work-items, in work-groups of this size.
    #[must_use]
    pub fn in_groups_of(self, local: impl Into<Vec<usize>>) -> Self {
        Self(self.0.in_groups_of(local))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.global.contains(&0)
    }
}

impl fmt::Debug for WorkSize {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
