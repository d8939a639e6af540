//! Takes a card's memory, and writes and checks patterns in it.

use std::time::Duration;

use fastrand::Rng;

use super::compute::Work;
use super::kind::Kind;
use super::launch::{Grid, Launcher, Report};
use super::results::{Ending, WrongMemory};
use crate::api::{DeviceBuffer, DeviceInfo, DeviceKind, Module};

const MIB: u64 = 1 << 20;
/// What is left for the context and the kernels: this much, or a 50th of a large card, or a quarter
/// of a small one.
const RESERVED_BYTES: u64 = 768 * MIB;
/// A device in the host's memory takes a 16th of it, up to this.
const MAX_HOST_BYTES: u64 = 1024 * MIB;
/// Memory is taken in at least this many buffers, so that some can rest during the soak.
const MIN_BUFFERS: u64 = 8;
/// The first buffer shows how fast the memory is.
const MAX_FIRST_BYTES: u64 = 256 * MIB;
/// A launch on one buffer should not take longer than this.
const LAUNCH_TIME_S: f64 = 0.02;

// These are as in `plain.cl`.
const READS: u64 = 1;
const WRITES: u64 = 2;
const DESCENDS: u64 = 4;
const BATCH: u64 = 4;
const VECTOR_BYTES: u64 = 16;

#[derive(Clone, Copy)]
pub(super) struct Pattern {
    name: &'static str,
    multiplier: u64,
    mask: u64,
}

impl Pattern {
    const OWN_ADDRESS: Self = Self { name: "own address", multiplier: 1, mask: 0 };

    fn constant(mask: u64) -> Self {
        Self { name: "moving inversions", multiplier: 0, mask }
    }

    pub fn random(rng: &mut Rng) -> Self {
        Self { name: "random", multiplier: rng.u64(..) | 1, mask: rng.u64(..) }
    }

    fn inverted(self) -> Self {
        Self { mask: !self.mask, ..self }
    }

    /// What follows the own address, with which every buffer starts. Each is written as the one
    /// before it is checked.
    pub fn series(rng: &mut Rng) -> [Self; 8] {
        let (zeros, stripes, noise) =
            (Self::constant(0), Self::constant(u64::MAX / 3), Self::random(rng));
        [
            Self::OWN_ADDRESS.inverted(),
            zeros,
            zeros.inverted(),
            stripes,
            stripes.inverted(),
            noise,
            noise.inverted(),
            Self::random(rng),
        ]
    }
}

/// One buffer, with the pattern that it should hold.
pub(super) struct Region<'a> {
    module: &'a Module,
    buffer: DeviceBuffer,
    /// The bytes of all the regions before it.
    base: u64,
    pub bytes: u64,
    holds: Pattern,
}

fn wanted_bytes(info: &DeviceInfo) -> u64 {
    let total = info.memory_bytes;
    if info.shares_host_memory {
        (total / 16).min(MAX_HOST_BYTES)
    } else {
        total - (total / 50).max(RESERVED_BYTES).min(total / 4)
    }
}

/// Takes as much memory as can be had and can be passed over once in `pass_time`.
pub(super) fn take<'a>(
    module: &'a Module,
    launcher: &mut Launcher,
    pass_time: Duration,
) -> Result<Vec<Region<'a>>, Ending> {
    let card = launcher.card;
    let mut wanted = wanted_bytes(card.info);
    let largest = (wanted / MIN_BUFFERS).min(card.info.max_allocation_bytes);
    let mut size =
        largest.min(if card.info.kind == DeviceKind::Cpu { 16 * MIB } else { MAX_FIRST_BYTES });
    let (mut regions, mut base) = (Vec::new(), 0);
    loop {
        let bytes = size.min(wanted.saturating_sub(base)) / VECTOR_BYTES * VECTOR_BYTES;
        if bytes < MIB.min(largest / 2).max(VECTOR_BYTES) {
            return Ok(regions);
        }
        // Some drivers find the memory only when it is first used.
        let buffer = card.shared.call(|| {
            let buffer = card.device.allocate(bytes as usize);
            Ok(buffer.and_then(|buffer| card.device.upload(&[0; 8], &buffer).map(|()| buffer)).ok())
        })?;
        let Some(buffer) = buffer else {
            size = bytes / 2;
            continue;
        };
        let region =
            regions.push_mut(Region { module, buffer, base, bytes, holds: Pattern::OWN_ADDRESS });
        if base == 0 {
            let grid = card.full_grid();
            region.fill(launcher, grid)?;
            let mut rates = [0.0; 3];
            for rate in &mut rates {
                *rate = bytes as f64
                    / region
                        .check(Some(Pattern::OWN_ADDRESS), false, launcher, grid)?
                        .took
                        .as_secs_f64();
            }
            let bytes_per_s = rates.into_iter().fold(0.0, f64::max);
            wanted = wanted.min((bytes_per_s * pass_time.as_secs_f64()) as u64).max(2 * bytes);
            size = largest.min((bytes_per_s * LAUNCH_TIME_S) as u64).max(bytes);
        }
        base += bytes;
    }
}

impl Region<'_> {
    /// Writes its pattern, without a look at what was there.
    pub fn fill(&mut self, launcher: &mut Launcher, grid: Grid) -> Result<Work, Ending> {
        self.sweep(WRITES, self.holds, launcher, grid)
    }

    /// Checks every word, and replaces it with the `next` pattern's if there is one.
    pub fn check(
        &mut self,
        next: Option<Pattern>,
        descends: bool,
        launcher: &mut Launcher,
        grid: Grid,
    ) -> Result<Work, Ending> {
        let mode = READS | next.map_or(0, |_| WRITES) | if descends { DESCENDS } else { 0 };
        self.sweep(mode, next.unwrap_or(self.holds), launcher, grid)
    }

    fn sweep(
        &mut self,
        mode: u64,
        next: Pattern,
        launcher: &mut Launcher,
        grid: Grid,
    ) -> Result<Work, Ending> {
        let card = launcher.card;
        let count = self.bytes / VECTOR_BYTES;
        let items = u64::from(grid.groups * grid.group_size);
        let visits = count.div_ceil(items).next_multiple_of(BATCH);
        // A CPU runs one item after another, and a GPU runs neighbours together.
        let [stride, spacing] =
            if card.info.kind == DeviceKind::Cpu { [1, visits] } else { [items, 1] };
        let old = std::mem::replace(&mut self.holds, next);
        let numbers = [
            count,
            self.base,
            visits,
            stride,
            spacing,
            mode,
            old.multiplier,
            old.mask,
            next.multiplier,
            next.mask,
        ];
        // SAFETY: `sweep` takes these numbers, and touches only the first `count` vectors.
        let (took, reports) =
            unsafe { launcher.run((self.module, "sweep"), grid, &self.buffer, &numbers) }?;
        for (group, report) in (0..).zip(&reports) {
            if report.tally != visited_by(group, grid, count, visits, stride) {
                card.shared.add_wrong_result(Kind::Memory, report.unit);
            } else if report.errors > 0 {
                card.shared
                    .update(|results| self.add_errors(report, old, &mut results.memory.errors));
            }
        }
        let passes = (mode & (READS | WRITES)).count_ones();
        Ok(Work { amount: self.bytes as f64 * f64::from(passes), took })
    }

    fn add_errors(&self, report: &Report, pattern: Pattern, all: &mut Vec<WrongMemory>) {
        // The unit that reports may be the broken part, so its addresses are not taken on trust.
        let within = |address: u64| address.clamp(self.base, self.base + self.bytes - 1);
        let (first_address, last_address) = (within(report.first), within(report.last));
        let known = all.iter().position(|wrong| within(wrong.first_address) == wrong.first_address);
        let wrong = match known {
            Some(index) => &mut all[index],
            None => all.push_mut(WrongMemory {
                first_address,
                last_address,
                bits: Vec::new(),
                words: 0,
                patterns: Vec::new(),
            }),
        };
        wrong.first_address = wrong.first_address.min(first_address);
        wrong.last_address = wrong.last_address.max(last_address);
        wrong.words = wrong.words.saturating_add(report.errors);
        wrong.bits = (0..u64::BITS)
            .filter(|bit| report.bits >> bit & 1 == 1 || wrong.bits.contains(bit))
            .collect();
        if !wrong.patterns.iter().any(|known| known == pattern.name) {
            wrong.patterns.push(pattern.name.into());
        }
    }
}

/// How many of the `count` vectors fall to a group.
fn visited_by(group: u64, grid: Grid, count: u64, visits: u64, stride: u64) -> u64 {
    let size = u64::from(grid.group_size);
    if stride == 1 {
        count.saturating_sub(group * size * visits).min(size * visits)
    } else {
        count / stride * size + (count % stride).saturating_sub(group * size).min(size)
    }
}
