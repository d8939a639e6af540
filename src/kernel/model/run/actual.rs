//! Runs the launch that a device is about to get: all of it if that is affordable, or its edges.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::memory::Space;
use super::trace::Trace;
use super::value::Provenance;
use super::{Coverage, Entry, Interpreter, Item, Result, Run, Stop, grid};

/// A run may be this share of its effort ahead of where it must be to finish in time.
const SLACK_SHARE: usize = 6;

/// Where the work-items of a launch lie, and how much of that the user stated.
#[derive(Clone, Debug, Hash)]
pub struct Extent {
    pub dimensions: usize,
    pub global: [usize; 3],
    pub offset: [usize; 3],
    /// It need not divide the launch.
    pub group: [usize; 3],
    pub is_global_guessed: bool,
    pub is_group_guessed: bool,
    /// The work-items before this place exist in any launch that suits what was stated.
    pub certain: [usize; 3],
}

impl Extent {
    pub fn groups(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.global[axis].div_ceil(self.group[axis]))
    }
}

pub struct Outcome {
    pub trace: Trace,
    /// How many work-items were run to their end.
    pub items_run: usize,
    /// The rounding error of each float that was written, by parameter and then by address.
    pub errors: BTreeMap<usize, FxHashMap<i64, f32>>,
}

impl Run<'_> {
    /// `notable` are groups that are run first, with those at the corners and at the code's limits.
    pub fn actual_outcome(&self, notable: &[[usize; 3]]) -> Outcome {
        let (mut interpreter, mut items_run) = (Interpreter::new(self), 0);
        let launch = || interpreter.launch_actual(notable, &mut items_run);
        interpreter.trace.stop = self.program.names.scoped(launch).err();
        let errors = interpreter.regions.iter().filter_map(|region| {
            let Space::Argument(parameter) = region.space else { return None };
            let floats = region.written_floats();
            let errors =
                floats.filter_map(|(address, value)| Some((address, value.known_error()?)));
            Some((parameter, errors.collect()))
        });
        Outcome { errors: errors.collect(), trace: interpreter.trace, items_run }
    }
}

impl<'a> Interpreter<'a> {
    /// It ends with [`Stop::TooLong`] only if an edge could not be finished.
    fn launch_actual(&mut self, notable: &[[usize; 3]], items_run: &mut usize) -> Result<()> {
        let (run, entry) = (self.run, self.entry()?);
        let (budget, all_items) = (run.effort_limit, run.items());
        let total = run.groups.iter().product::<usize>();
        let mut edges = run.corner_groups();
        let corners = edges.len();
        let mut done = 0;
        while let Some(&group) = edges.get(done) {
            done += 1;
            // The edges of a sample each get their share, since any of them may be cut short.
            self.effort_limit = match run.coverage {
                Coverage::Groups => budget / SLACK_SHARE + budget / total * done,
                Coverage::Sample | Coverage::Last => {
                    self.trace.effort + budget / (corners + notable.len())
                }
            };
            match self.run_actual_group(&entry, group, &all_items) {
                Err(Stop::TooLong) if run.coverage == Coverage::Sample => {}
                outcome => *items_run += outcome?,
            }
            if done == corners {
                for group in self.groups_at_limits().into_iter().chain(notable.iter().copied()) {
                    if !edges.contains(&group) {
                        edges.push(group);
                    }
                }
            }
        }
        if run.coverage == Coverage::Sample
            || (self.trace.effort / done).saturating_mul(total) > budget
        {
            return Ok(());
        }
        self.effort_limit = budget + budget / SLACK_SHARE;
        let all = grid(run.groups.map(|count| (0..count).collect()));
        for group in all.filter(|group| !edges.contains(group)) {
            match self.run_actual_group(&entry, group, &all_items) {
                Err(Stop::TooLong) => break,
                outcome => *items_run += outcome?,
            }
        }
        Ok(())
    }

    /// The groups on either side of where the code holds its work-items to a limit.
    fn groups_at_limits(&self) -> Vec<[usize; 3]> {
        let groups = self.run.groups;
        let mut places = groups.map(|_| BTreeSet::from([0]));
        for guard in self.trace.guards.values() {
            if let Some(needed) =
                guard.groups_to_cover().filter(|&needed| needed <= groups[guard.axis])
            {
                places[guard.axis].extend([needed.saturating_sub(2), needed - 1]);
            }
        }
        for (places, count) in places.iter_mut().zip(groups) {
            if places.len() == 1 {
                places.insert(count - 1);
            }
        }
        grid(places).collect()
    }

    /// Returns how many work-items it ran.
    fn run_actual_group(
        &mut self,
        entry: &Entry<'a>,
        group: [usize; 3],
        all_items: &[Item],
    ) -> Result<usize> {
        let extent = self.run.actual.expect("the launch is an actual one");
        self.group = group;
        let is_before = |item: Item, end: [usize; 3]| {
            self.position(item).into_iter().zip(end).all(|(place, end)| place < end)
        };
        let items: Vec<_> =
            all_items.iter().copied().filter(|&item| is_before(item, extent.global)).collect();
        let doubt = |item| Provenance::guessed_if(!is_before(item as Item, extent.certain));
        self.doubts = (0..self.group_size()).map(doubt).collect();
        self.barrier_doubt = Provenance::empty();
        self.run_group(entry, group, &items).map(|()| items.len())
    }

    /// Why a device's work-groups may share and wait otherwise than the model's.
    pub(super) fn group_doubt(&self) -> Provenance {
        Provenance::guessed_if(self.run.actual.is_some_and(|extent| extent.is_group_guessed))
    }

    /// Why local memory may hold something else on a device.
    pub(super) fn local_doubt(&self) -> Provenance {
        match self.run.coverage {
            Coverage::Sample if self.run.actual.is_some() => Provenance::INEXACT,
            _ => self.group_doubt(),
        }
    }
}
