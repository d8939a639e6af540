//! Runs one kernel that computes, again and again, and checks what each compute unit got.

use std::time::Duration;

use fastrand::Rng;

use super::catalogue::{Form, Recipe};
use super::inputs::{self, Answer};
use super::launch::{Card, Grid, Launcher, Report};
use super::results::Ending;
use crate::api::{DeviceBuffer, Module};

/// A launch is long enough that the gap after it costs next to nothing, and short enough for a
/// screen, and for a load that must end at once.
const LAUNCH_TIME: Duration = Duration::from_millis(20);
/// The length of a launch follows the last one's time, but only by steps, and never without bound.
const MAX_GROWTH: u64 = 8;
const MAX_ROUNDS: u64 = 1 << 16;
/// A fault may show only on some data.
const RANDOM_INPUTS: usize = 6;

/// One kind of work, ready to be launched.
pub(super) struct Compute<'a> {
    pub recipe: Recipe,
    module: &'a Module,
    random: Vec<Prepared>,
    /// Tensor cores get these too, since the host cannot check their random inputs.
    exact: Vec<Prepared>,
    launches: usize,
    rounds: u64,
}

struct Prepared {
    buffer: DeviceBuffer,
    steps: u64,
    answer: Answer,
}

/// How many operations or bytes a launch got through, and in how long.
#[derive(Clone, Copy)]
pub(super) struct Work {
    pub amount: f64,
    pub took: Duration,
}

impl<'a> Compute<'a> {
    pub fn prepare(
        recipe: Recipe,
        module: &'a Module,
        card: &Card,
        rng: &mut Rng,
    ) -> Result<Self, Ending> {
        let mut prepare =
            |make: fn(Recipe, &mut Rng) -> inputs::Input, count| -> Result<Vec<_>, Ending> {
                let prepare_one = |_| {
                    let inputs::Input { bytes, steps, answer } = make(recipe, rng);
                    card.shared.call(|| {
                        let buffer = card.device.allocate(bytes.len())?;
                        card.device.upload(&bytes, &buffer)?;
                        Ok(Prepared { buffer, steps, answer })
                    })
                };
                (0..count).map(prepare_one).collect()
            };
        let random = prepare(inputs::random, RANDOM_INPUTS)?;
        let exact =
            prepare(inputs::exact, if recipe.form == Form::Fma { 0 } else { RANDOM_INPUTS })?;
        Ok(Self { recipe, module, random, exact, launches: 0, rounds: 1 })
    }

    /// Launches it on its next random input, for about [`LAUNCH_TIME`], and briefly on an exact
    /// one.
    pub fn run(&mut self, launcher: &mut Launcher, grid: Grid) -> Result<Work, Ending> {
        let turn = self.launches % RANDOM_INPUTS;
        self.launches += 1;
        if let Some(exact) = self.exact.get(turn) {
            self.launch(exact, 1, launcher, grid)?;
        }
        let (input, rounds) = (&self.random[turn], self.rounds);
        let took = self.launch(input, rounds, launcher, grid)?;
        let steps = f64::from(grid.groups * grid.group_size) * (rounds * input.steps) as f64;
        let fitting = (rounds as f64 * LAUNCH_TIME.div_duration_f64(took)) as u64;
        self.rounds = fitting.clamp(1, (rounds * MAX_GROWTH).min(MAX_ROUNDS));
        Ok(Work { amount: steps * inputs::operations_per_step(self.recipe), took })
    }

    /// Starts again from short launches, before a grid that may take far longer for each round.
    pub fn shorten(&mut self) {
        self.rounds = (self.rounds / MAX_GROWTH).max(1);
    }

    fn launch(
        &self,
        input: &Prepared,
        rounds: u64,
        launcher: &mut Launcher,
        grid: Grid,
    ) -> Result<Duration, Ending> {
        let kernel = (self.module, self.recipe.kernel);
        // SAFETY: every kernel that computes takes these numbers, and `inputs` has made the input
        // in the size that the recipe's form reads.
        let (took, reports) =
            unsafe { launcher.run(kernel, grid, &input.buffer, &[rounds, input.steps, 0]) }?;
        let known =
            input.answer.for_group_of(grid.group_size).map(|tally| tally.wrapping_mul(rounds));
        let expected = known.unwrap_or_else(|| commonest_tally(&reports));
        for report in reports.iter().filter(|report| report.tally != expected) {
            launcher.card.shared.add_wrong_result(self.recipe.kind, report.unit);
        }
        Ok(took)
    }
}

fn commonest_tally(reports: &[Report]) -> u64 {
    let mut tallies: Vec<_> = reports.iter().map(|report| report.tally).collect();
    tallies.sort_unstable();
    tallies.chunk_by(u64::eq).max_by_key(|alike| alike.len()).map_or(0, |alike| alike[0])
}
