//! Picks the work-groups of a launch that are worth running. Its edges come first, since that is
//! where faults lie.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::{Trace, Uses};
use crate::kernel::checkers;
use crate::kernel::interpret::{Event, Extent, Interpreter, Launch, Moment, Sampling, Space, Stop};

/// Once a made-up launch has taken this much effort, only the groups at its corners are begun.
const INNER_GROUPS_EFFORT: usize = 150_000;
/// A made-up launch has no more inner groups run than this on each axis.
const MAX_INNER_GROUPS: usize = 64;
/// An actual launch may be one part in this many of its effort ahead of where it must be.
const SLACK_SHARE: usize = 6;

/// What an actual launch gave.
pub struct Outcome {
    pub trace: Trace,
    /// How many work-items were run to their end.
    pub items_run: usize,
    /// The rounding error of each float that was written, by parameter and then by address.
    pub errors: BTreeMap<usize, FxHashMap<i64, f32>>,
}

/// `schedule` runs the groups, and may look at the notes so far.
fn traced(
    launch: &Launch,
    uses: Uses,
    schedule: impl FnOnce(&mut Interpreter, &RefCell<Trace>) -> Result<(), Stop>,
) -> Trace {
    let (trace, checkers) = (RefCell::<Trace>::default(), RefCell::new(checkers::start_all()));
    trace.borrow_mut().uses = uses;
    let listener = |event: &Event, at: &Moment| {
        let trace = &mut *trace.borrow_mut();
        trace.hear(event, at);
        checkers.borrow_mut().iter_mut().for_each(|own| own.hear(event, at, &mut trace.findings));
    };
    let mut interpreter = Interpreter::new(launch, &listener);
    let stop = launch.program.names.scoped(|| schedule(&mut interpreter, &trace)).err();
    let mut trace = trace.take();
    (trace.stop, trace.effort) = (stop, interpreter.effort());
    trace
}

fn corner_groups(launch: &Launch) -> Vec<[usize; 3]> {
    let groups = launch.extent.groups();
    if launch.sampling == Sampling::Last {
        return vec![groups.map(|count| count - 1)];
    }
    let mut corners = Vec::from_iter(Extent::grid(groups.map(|count| [0, count - 1].into())));
    corners.rotate_right(1);
    // The last group may lie wholly beyond the count.
    let last_but_one = groups.map(|count| count.saturating_sub(2));
    if launch.sampling == Sampling::Groups && !corners.contains(&last_but_one) {
        corners.push(last_but_one);
    }
    corners
}

/// The uses that it sees are added to `uses`.
pub fn run_made_up(launch: &Launch, effort_limit: usize, uses: Uses) -> Trace {
    let corners = corner_groups(launch);
    let inner = Extent::grid(
        launch.extent.groups().map(|count| (0..count.min(MAX_INNER_GROUPS)).collect()),
    );
    let mut inner = inner.filter(|group| !corners.contains(group));
    traced(launch, uses, |interpreter, _| {
        corners
            .iter()
            .try_for_each(|&group| interpreter.run_group(group, effort_limit).map(drop))?;
        while launch.sampling == Sampling::Groups
            && interpreter.effort() <= INNER_GROUPS_EFFORT
            && let Some(group) = inner.next()
        {
            interpreter.run_group(group, effort_limit)?;
        }
        Ok(())
    })
}

/// Runs all of a launch if that is affordable, or else its edges, to which the `notable` groups
/// count. The trace has [`Stop::TooLong`] only if an edge could not be finished.
pub fn run_actual(launch: &Launch, budget: usize, notable: &[[usize; 3]]) -> Outcome {
    let (mut items_run, mut errors) = (0, BTreeMap::new());
    let trace = traced(launch, Uses::default(), |interpreter, trace| {
        let ending = run_edges_first(launch, budget, notable, interpreter, trace, &mut items_run);
        for region in interpreter.regions().iter().filter(|region| region.space == Space::Global) {
            let known = region
                .written_floats()
                .filter_map(|(address, value)| Some((address, value.known_error()?)));
            errors.extend(region.parameter.map(|parameter| (parameter, known.collect())));
        }
        ending
    });
    Outcome { trace, items_run, errors }
}

fn run_edges_first(
    launch: &Launch,
    budget: usize,
    notable: &[[usize; 3]],
    interpreter: &mut Interpreter,
    trace: &RefCell<Trace>,
    items_run: &mut usize,
) -> Result<(), Stop> {
    let (groups, mut edges) = (launch.extent.groups(), corner_groups(launch));
    let (total, corners) = (groups.iter().product::<usize>(), edges.len());
    let (is_sample, mut done) = (launch.sampling != Sampling::Groups, 0);
    while let Some(&group) = edges.get(done) {
        done += 1;
        // The edges of a sample each get their share, since any of them may be cut short.
        let limit = match is_sample {
            true => interpreter.effort() + budget / (corners + notable.len()),
            false => budget / SLACK_SHARE + budget / total * done,
        };
        match interpreter.run_group(group, limit) {
            Err(Stop::TooLong) if is_sample => {}
            outcome => *items_run += outcome?,
        }
        if done == corners {
            for group in groups_at_limits(groups, &trace.borrow()).chain(notable.iter().copied()) {
                edges.extend((!edges.contains(&group)).then_some(group));
            }
        }
    }
    if is_sample || (interpreter.effort() / done).saturating_mul(total) > budget {
        return Ok(());
    }
    for group in
        Extent::grid(groups.map(|count| (0..count).collect())).filter(|own| !edges.contains(own))
    {
        match interpreter.run_group(group, budget + budget / SLACK_SHARE) {
            Err(Stop::TooLong) => break,
            outcome => *items_run += outcome?,
        }
    }
    Ok(())
}

/// The groups on either side of where the code holds its work-items to a limit.
fn groups_at_limits(groups: [usize; 3], trace: &Trace) -> impl Iterator<Item = [usize; 3]> + use<> {
    let mut places = groups.map(|_| BTreeSet::from([0]));
    for guard in trace.limits.guards.values() {
        if let Some(needed) = guard.groups_to_cover().filter(|&needed| needed <= groups[guard.axis])
        {
            places[guard.axis].extend([needed.saturating_sub(2), needed - 1]);
        }
    }
    for (places, count) in places.iter_mut().zip(groups).filter(|(places, _)| places.len() == 1) {
        places.insert(count - 1);
    }
    Extent::grid(places)
}
