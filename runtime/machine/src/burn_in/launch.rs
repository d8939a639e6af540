//! Launches a kernel of the burn-in, and reads what each of its groups reports.

use std::time::Duration;

use super::results::Ending;
use super::shared::Shared;
use crate::api::{DeviceBuffer, DeviceInfo, KernelQueue, Kernels, Launch, Module};

/// This is `MAX_ITEMS` in `common.h`.
const MAX_GROUP_SIZE: u64 = 256;
/// This many groups keep a compute unit busy while some of them wait.
const GROUPS_PER_UNIT: u32 = 4;
/// Fewer groups than this have no majority.
const MIN_GROUPS: u32 = 3;
/// No real device has more, and the buffer of reports must stay small.
const MAX_UNITS: u64 = 4096;
const WORDS_IN_A_REPORT: usize = 8;

/// An open card, with what is needed to size a launch for it.
pub(super) struct Card<'a> {
    pub device: Box<dyn Kernels>,
    pub info: &'a DeviceInfo,
    pub shared: &'a Shared,
}

#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub groups: u32,
    pub group_size: u32,
}

impl Card<'_> {
    pub fn units(&self) -> u32 {
        self.info.compute_units.clamp(1, MAX_UNITS) as u32
    }

    /// The grid that fills the card by itself.
    pub fn full_grid(&self) -> Grid {
        let group_size = 1 << self.info.max_work_group.clamp(1, MAX_GROUP_SIZE).ilog2();
        Grid { groups: GROUPS_PER_UNIT * self.units(), group_size }
    }

    /// Cuts a grid down so that it uses only a `share` of the compute units, which is how the load
    /// rises and falls without pulses.
    pub fn share_of(&self, grid: Grid, share: f64) -> Grid {
        let groups =
            if share < 1.0 { (share * f64::from(self.units())) as u32 } else { grid.groups };
        Grid { groups: groups.max(MIN_GROUPS), ..grid }
    }
}

/// What one group wrote. `Report` in `common.h` has the same fields.
pub(super) struct Report {
    pub unit: u64,
    pub tally: u64,
    pub errors: u64,
    pub bits: u64,
    pub first: u64,
    pub last: u64,
}

/// A queue, with the buffer that its kernels report in.
pub(super) struct Launcher<'a> {
    pub card: &'a Card<'a>,
    queue: Box<dyn KernelQueue>,
    reports: DeviceBuffer,
}

impl<'a> Launcher<'a> {
    pub fn new(card: &'a Card<'a>) -> Result<Self, Ending> {
        let bytes = card.full_grid().groups as usize * WORDS_IN_A_REPORT * size_of::<u64>();
        card.shared.call(|| {
            let reports = card.device.allocate(bytes)?;
            // A driver may find the memory only at its first use, when the tests have taken it all.
            card.device.upload(&vec![0; bytes], &reports)?;
            Ok(Self { card, queue: card.device.queue()?, reports })
        })
    }

    /// The kernel gets `data`, the reports, a new nonce, and then the `numbers`.
    ///
    /// # Safety
    /// The kernel must take these, and stay within `data` with them.
    pub unsafe fn run(
        &mut self,
        (module, kernel): (&Module, &'static str),
        Grid { groups, group_size }: Grid,
        data: &DeviceBuffer,
        numbers: &[u64],
    ) -> Result<(Duration, Vec<Report>), Ending> {
        assert!(groups <= self.card.full_grid().groups, "each group needs room for its report");
        let nonce = fastrand::u64(1..);
        let numbers = &[&[nonce], numbers].concat();
        let launch =
            Launch { module, kernel, groups, group_size, buffers: &[data, &self.reports], numbers };
        let mut words = vec![[0u64; WORDS_IN_A_REPORT]; groups as usize];
        let took = self.card.shared.call(|| {
            // SAFETY: the caller vouches for `data`, and the reports have room for every group.
            let took = unsafe { self.queue.run(&launch) }?;
            self.queue.download(&self.reports, bytemuck::cast_slice_mut(&mut words))?;
            Ok(took)
        })?;
        if words.iter().all(|report| report[0] != nonce) {
            return Err(Ending::DidNothing(kernel.into()));
        }
        // A group with another nonce has not run, or was garbled, so its tally is made wrong too.
        let report =
            |[own_nonce, unit, tally, errors, bits, first, last, _]: [u64; WORDS_IN_A_REPORT]| {
                Report { unit, tally: tally ^ own_nonce ^ nonce, errors, bits, first, last }
            };
        Ok((took.max(Duration::from_nanos(1)), words.into_iter().map(report).collect()))
    }
}
