//! The size of a CUDA kernel's launch.

use starpu_machine::api::cuda::LaunchSize;

/// The blocks of a launch and the threads of each, as in `<<<blocks, threads, shared_bytes>>>`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid(pub(super) LaunchSize);

impl Grid {
    /// Asks for this many blocks of this many threads, in one, two or three dimensions.
    pub fn new<const N: usize>(blocks: [usize; N], threads: [usize; N]) -> Self {
        const { assert!(1 <= N && N <= 3, "a grid has one, two or three dimensions") };
        // The driver refuses the largest size, as it would any that does not fit.
        let on_all_axes = |sizes: [usize; N]| {
            [0, 1, 2]
                .map(|axis| sizes.get(axis).map_or(1, |&size| size.try_into().unwrap_or(u32::MAX)))
        };
        Self(LaunchSize {
            blocks: on_all_axes(blocks),
            threads: on_all_axes(threads),
            shared_bytes: 0,
        })
    }

    /// Asks for enough blocks of this many threads to give each of `items` a thread. The last block
    /// may have spare ones.
    pub fn covering<const N: usize>(items: [usize; N], threads: [usize; N]) -> Self {
        Self::new(std::array::from_fn(|axis| items[axis].div_ceil(threads[axis].max(1))), threads)
    }

    /// Gives each block this much `extern __shared__` memory.
    #[must_use]
    pub fn with_shared_bytes(self, bytes: usize) -> Self {
        Self(LaunchSize { shared_bytes: bytes.try_into().unwrap_or(u32::MAX), ..self.0 })
    }
}
