//! The stages of one card's burn-in, in order. Each follows the last with no idle moment, so that
//! the card's power never pulses.

use std::time::Duration;

use fastrand::Rng;

use super::catalogue::{self, Source};
use super::compute::{Compute, Work};
use super::copies::Copies;
use super::kind::Kind;
use super::launch::{Card, Launcher};
use super::memory::{self, Pattern, Region};
use super::results::{Ending, Peak, Stage};
use super::shared::Shared;
use super::soak::{RAMP, Soak};
use crate::api::{DeviceAddress, DeviceError, Module};
use crate::bus::Estimate;

/// The peaks take this share of a run, each kind within these limits.
const PEAKS_SHARE: f64 = 0.3;
const PEAK_TIME: [Duration; 2] = [Duration::from_millis(150), Duration::from_secs(3)];
/// A rate needs this many launches, however slow they are.
const MIN_LAUNCHES: usize = 6;
/// One pass over the memory may take this share of a run. There are about a dozen.
const PASS_SHARE: f64 = 0.03;
const MIN_SOAK: Duration = Duration::from_millis(2500);

/// The error says why the load ended early.
pub(super) fn run(
    address: DeviceAddress,
    duration: Duration,
    shared: &Shared,
) -> Result<(), Ending> {
    let opened = shared
        .call(|| Ok(address.open_for_kernels().and_then(|device| Ok((device, address.info()?)))))?;
    let (device, info) = opened.map_err(|error| match error {
        DeviceError::Taken(_) | DeviceError::NoMemory(_) | DeviceError::Prohibited => {
            Ending::Refused(error.to_string())
        }
        _ => Ending::Failed(error.to_string()),
    })?;
    // Releasing a card is left to the end of the process, since a broken one can hang on it.
    let card = &*std::mem::ManuallyDrop::new(Card { device, info, shared });
    shared.update(|results| results.memory.total_bytes = info.memory_bytes);

    let modules = load_modules(card)?;
    let mut rng = Rng::new();
    let recipes = modules
        .iter()
        .flat_map(|(module, source)| source.recipes.iter().map(move |&recipe| (recipe, module)));
    let mut computes: Vec<_> = recipes
        .map(|(recipe, module)| Compute::prepare(recipe, module, card, &mut rng))
        .collect::<Result<_, _>>()?;
    let mut launchers = [Launcher::new(card)?, Launcher::new(card)?, Launcher::new(card)?];
    let copies = Copies::prepare(card)?;
    let launcher = &mut launchers[0];
    // A driver may finish compiling a kernel only at its first launch.
    for compute in &mut computes {
        compute.run(launcher, card.share_of(card.full_grid(), 0.0))?;
    }
    let mut regions = memory::take(&modules[0].0, launcher, duration.mul_f64(PASS_SHARE))?;

    shared.update(|results| results.stage = Stage::Peaks);
    ramp_up(&mut computes[0], launcher)?;
    let each = duration
        .mul_f64(PEAKS_SHARE / (computes.len() + 1) as f64)
        .clamp(PEAK_TIME[0], PEAK_TIME[1]);
    for compute in &mut computes {
        let kind = compute.recipe.kind;
        compute.shorten();
        measure_peak(kind, each, card, || compute.run(launcher, card.full_grid()))?;
    }

    shared.update(|results| results.stage = Stage::Memory);
    test_memory(&mut regions, each, launcher, &mut rng)?;

    shared.update(|results| results.stage = Stage::Soak);
    let end = duration.max(shared.now() + MIN_SOAK);
    Soak::new(card, end).run(computes, regions, copies, launchers)
}

/// The first module has the plain kernels, without which nothing can be tested.
fn load_modules(card: &Card) -> Result<Vec<(Module, Source)>, Ending> {
    let chip = card.device.chip();
    let load = |source: Source| {
        Ok(card.shared.call(|| Ok(card.device.load(source.text)))?.map(|module| (module, source)))
    };
    let unchecked = |text: String| card.shared.update(|results| results.unchecked.push(text));
    let plain = load(catalogue::plain(&chip, card.info))?;
    let mut modules = vec![plain.map_err(|error| Ending::NoCompiler(error.to_string()))?];
    for source in catalogue::tensor(&chip) {
        let kinds: Vec<_> = source.recipes.iter().map(|recipe| recipe.kind.name()).collect();
        match load(source)? {
            Ok(module) => modules.push(module),
            Err(error) => {
                unchecked(format!("has its {} tensor cores unchecked: {error}", kinds.join(", ")))
            }
        }
    }
    if catalogue::tensor(&chip).is_empty() && card.info.kind.is_card() {
        unchecked(
            "has its matrix units unchecked, if it has any: it gets only the plain kernels".into(),
        );
    }
    Ok(modules)
}

fn ramp_up(compute: &mut Compute, launcher: &mut Launcher) -> Result<(), Ending> {
    let card = launcher.card;
    let start = card.shared.now();
    loop {
        let share = (card.shared.now() - start).div_duration_f64(RAMP);
        if share >= 1.0 {
            return Ok(());
        }
        compute.run(launcher, card.share_of(card.full_grid(), share))?;
    }
}

fn measure_peak(
    kind: Kind,
    time: Duration,
    card: &Card,
    mut launch: impl FnMut() -> Result<Work, Ending>,
) -> Result<(), Ending> {
    let end = card.shared.now() + time;
    let mut rates = Vec::new();
    while card.shared.now() < end || rates.len() < MIN_LAUNCHES {
        let work = launch()?;
        rates.push(work.amount / work.took.as_secs_f64());
    }
    let peak = Peak {
        kind,
        best_per_s: rates.iter().copied().fold(0.0, f64::max),
        settled_per_s: Estimate::of(&rates[rates.len() / 2..]).median,
        on_paper_per_s: catalogue::on_paper(kind, &card.device.chip(), card.units().into()),
    };
    card.shared.update(|results| {
        results.peaks.push(peak);
        results.peaks.sort_by_key(|peak| peak.kind);
    });
    Ok(())
}

/// Takes all the memory through every pattern, upwards and downwards by turns, and then times how
/// fast the last is read and verified.
fn test_memory(
    regions: &mut [Region],
    peak_time: Duration,
    launcher: &mut Launcher,
    rng: &mut Rng,
) -> Result<(), Ending> {
    let card = launcher.card;
    let grid = card.full_grid();
    for region in regions.iter_mut() {
        region.fill(launcher, grid)?;
    }
    let next_patterns = Pattern::series(rng).map(Some).into_iter().chain([None]);
    for (pass, next) in next_patterns.enumerate() {
        let descends = pass % 2 == 1;
        for place in 0..regions.len() {
            let index = if descends { regions.len() - 1 - place } else { place };
            regions[index].check(next, descends, launcher, grid)?;
        }
    }
    card.shared.update(|results| {
        results.memory.tested_bytes = regions.iter().map(|region| region.bytes).sum()
    });

    // A small buffer would measure the cache, or the launch.
    let Some(largest) = regions.iter().map(|region| region.bytes).max() else { return Ok(()) };
    let mut turns = (0..regions.len())
        .filter(|&index| regions[index].bytes == largest)
        .collect::<Vec<_>>()
        .into_iter()
        .cycle();
    measure_peak(Kind::Memory, peak_time, card, || {
        regions[turns.next().unwrap_or(0)].check(None, false, launcher, grid)
    })
}
