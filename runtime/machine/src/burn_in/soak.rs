//! Runs tensor work, plain arithmetic, memory traffic and host copies side by side, each in a lane
//! with a thread and a queue of its own. While one lane is between two launches the others go on,
//! so the card's power stays level.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

use super::catalogue::Form;
use super::compute::{Compute, Work};
use super::copies::Copies;
use super::kind::Kind;
use super::launch::{Card, Grid, Launcher};
use super::memory::{Pattern, Region};
use super::results::{Ending, Sample};
use crate::threads::side_by_side_with;

/// The load rises from nothing, and falls to nothing, over this time.
pub(super) const RAMP: Duration = Duration::from_millis(400);
/// However long the soak is, it has no more samples than this.
const MAX_SAMPLES: u32 = 240;
const MIN_SAMPLE_TIME: Duration = Duration::from_millis(250);
const SAMPLER_REST: Duration = Duration::from_millis(10);

type Lane<'a> = Box<dyn FnOnce() -> Result<(), Ending> + Send + 'a>;

pub(super) struct Soak<'a> {
    card: &'a Card<'a>,
    /// When the load has to have fallen.
    end: Duration,
    /// What has been done since the last sample.
    done: Mutex<BTreeMap<Kind, f64>>,
}

impl<'a> Soak<'a> {
    pub fn new(card: &'a Card<'a>, end: Duration) -> Self {
        Self { card, end, done: Mutex::default() }
    }

    pub fn run(
        &self,
        computes: Vec<Compute>,
        regions: Vec<Region>,
        mut copies: Copies,
        launchers: [Launcher; 3],
    ) -> Result<(), Ending> {
        let (plain, tensor): (Vec<_>, Vec<_>) =
            computes.into_iter().partition(|compute| compute.recipe.form == Form::Fma);
        // A group for the tensor cores takes most of a unit's registers, and leaves room for two
        // groups of half its size.
        let full = self.card.full_grid();
        let one_each = Grid { groups: self.card.units(), ..full };
        let beside = if tensor.is_empty() {
            full
        } else {
            Grid { group_size: full.group_size / 2, ..one_each }
        };
        let [first, second, third] = launchers;
        let lanes: [Lane; 4] = [
            Box::new(|| self.compute(tensor, first, one_each)),
            Box::new(|| self.compute(plain, second, beside)),
            Box::new(|| self.move_memory(regions, third, beside)),
            Box::new(|| {
                while self.card.shared.now() + RAMP < self.end {
                    copies.run(self.card)?;
                }
                Ok(())
            }),
        ];
        // One lane's failure ends the others.
        let run_lane =
            |lane: Lane| lane().inspect_err(|ending| self.card.shared.end(ending.clone()));
        let (results, ()) = side_by_side_with(lanes, run_lane, || self.take_samples());
        results.into_iter().collect()
    }

    /// The part of `grid` to launch now. There is none once the time is over.
    fn grid_now(&self, grid: Grid) -> Option<Grid> {
        let left = self.end.checked_sub(self.card.shared.now())?;
        Some(self.card.share_of(grid, left.div_duration_f64(RAMP)))
    }

    fn count(&self, kind: Kind, work: Work) {
        *self.done.lock().entry(kind).or_default() += work.amount;
    }

    fn compute(
        &self,
        mut computes: Vec<Compute>,
        mut launcher: Launcher,
        grid: Grid,
    ) -> Result<(), Ending> {
        // A card holds its power below its limit when formats keep changing, and BF16 draws most.
        let hottest = computes.iter().position(|compute| compute.recipe.kind == Kind::Bf16);
        let turns = (0..computes.len()).flat_map(|turn| [Some(turn), hottest, hottest]).flatten();
        for turn in turns.cycle() {
            let Some(grid) = self.grid_now(grid) else { break };
            self.count(computes[turn].recipe.kind, computes[turn].run(&mut launcher, grid)?);
        }
        Ok(())
    }

    /// Keeps rewriting one half of the memory. The other half rests, so that a cell which loses its
    /// charge has time to, and is read only at the end.
    fn move_memory(
        &self,
        mut regions: Vec<Region>,
        mut launcher: Launcher,
        grid: Grid,
    ) -> Result<(), Ending> {
        let Some(largest) = regions.iter().map(|region| region.bytes).max() else { return Ok(()) };
        let (total, busy) =
            (regions.iter().map(|region| region.bytes).sum::<u64>(), regions.len().div_ceil(2));
        let mut rng = Rng::new();
        // Reading all of it once takes half as long as rewriting it would.
        let mut time_to_read = Duration::ZERO;
        for turn in (0..busy).cycle() {
            if self.card.shared.now() + time_to_read + RAMP >= self.end {
                break;
            }
            let work =
                regions[turn].check(Some(Pattern::random(&mut rng)), false, &mut launcher, grid)?;
            if regions[turn].bytes == largest {
                time_to_read = work.took.mul_f64(total as f64 / work.amount).min(self.end / 20);
            }
            self.count(Kind::Memory, work);
        }
        for (index, region) in regions.iter_mut().enumerate() {
            self.count(Kind::Memory, region.check(None, false, &mut launcher, grid)?);
            if index >= busy {
                self.card.shared.update(|results| results.memory.read_late_bytes += region.bytes);
            }
        }
        Ok(())
    }

    fn take_samples(&self) {
        let shared = self.card.shared;
        let mut last = (shared.now(), waits_for_a_cpu());
        let every = (self.end.saturating_sub(last.0) / MAX_SAMPLES).max(MIN_SAMPLE_TIME);
        while last.0 + every + RAMP < self.end && shared.update(|results| results.ending.is_none())
        {
            std::thread::sleep(SAMPLER_REST);
            let now = shared.now();
            if now >= last.0 + every {
                let waits = waits_for_a_cpu();
                let added = waits.iter().map(|(thread, ns)| {
                    ns.saturating_sub(last.1.get(thread).copied().unwrap_or(0))
                });
                let sample = Sample {
                    at_s: now.as_secs_f64(),
                    seconds: (now - last.0).as_secs_f64(),
                    starved_s: Duration::from_nanos(added.max().unwrap_or(0)).as_secs_f64(),
                    work: std::mem::take(&mut *self.done.lock()).into_iter().collect(),
                };
                shared.update(|results| results.samples.push(sample));
                last = (now, waits);
            }
        }
    }
}

/// For how many nanoseconds each thread of this process has been ready to run, and has had no CPU.
fn waits_for_a_cpu() -> BTreeMap<OsString, u64> {
    let read = |thread: std::fs::DirEntry| {
        let times = std::fs::read_to_string(thread.path().join("schedstat")).ok()?;
        Some((thread.file_name(), times.split(' ').nth(1)?.parse().ok()?))
    };
    std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter_map(read).collect()
}
