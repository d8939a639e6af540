//! Makes the awkward situations in which a kernel is reviewed.

use std::rc::Rc;

use super::{Input, Purpose, RunSettings, Situation, Study, Terms, Trial};
use crate::kernel::interpret::Sampling;

/// An awkward trial takes up to a fifth of a second.
const AWKWARD_EFFORT: usize = 3_000_000;
/// A kernel with large tiles needs more even for the least sizes, and gets this many times as much.
const PATIENCE: usize = 6;
/// The largest launch that is made to reach a kernel's limits, on one axis.
const MAX_ITEMS: usize = 1 << 20;
/// A limit is placed by what the first and the last of this many groups compare with it.
pub(super) const MEASURING_GROUPS: usize = 9;
const MEASURING: RunSettings = RunSettings::new(Sampling::Corners, 100_000);
/// Sizes that limit the work-items begin here, well above any radius.
const LEAST_LARGE_SIZE: usize = 19;
const LEAST_SMALL_SIZE: usize = 5;
const MINIMAL_SIZE: f64 = 3.0;
/// Sizes lie this far apart, so that a stencil's end a little short of one is not like another.
const SIZE_GAP: usize = 6;
/// Strides and offsets are multiples of this, and so aligned even if they count bytes.
const ALIGNMENT: i64 = 4;
/// A size that follows a stated launch leaves this many work-items over.
const SHORTFALL: usize = 3;
/// A size that is divided by this or more is counted in blocks.
const LEAST_BLOCK: i64 = 8;
/// An ample size is this many times the launch.
const AMPLE_TIMES: usize = 16;

/// The choices that a situation is made from. Its sizes, strides and launch follow from them.
#[derive(Clone, PartialEq)]
pub struct Recipe {
    /// The group, and the values of the inputs that are neither sizes nor strides.
    pub base: Situation,
    pub sizing: Sizing,
    /// The places of the sizes that must be very small to fit a fixed array.
    pub minimal_sizes: Vec<usize>,
    pub is_patient: bool,
    pub terms: Rc<Terms>,
}

impl Recipe {
    pub(super) fn new(base: Situation, sizing: Sizing, terms: Rc<Terms>) -> Self {
        Self { base, sizing, minimal_sizes: Vec::new(), is_patient: false, terms }
    }

    pub fn settings(&self) -> RunSettings {
        RunSettings::new(
            Sampling::Groups,
            AWKWARD_EFFORT * if self.is_patient { PATIENCE } else { 1 },
        )
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sizing {
    /// The sizes and the launch of the base stand too.
    Given,
    /// Several work-groups' worth.
    Ordinary,
    /// Only a few elements, for a kernel that is slow or keeps them in an array of fixed length.
    Tiny,
    /// Far larger than the launch, for a kernel whose work-items each take many elements.
    Ample,
    /// Sizes that fit the launch, for a kernel of one group that must cover them.
    Even,
    /// A launch of one group, for a kernel with no guard whose macros fix its sizes.
    Narrow,
    /// The sizes that limit loops are the larger ones.
    Reversed,
}

/// The second round has larger sizes, to tell a pattern from an accident of the numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Round {
    First,
    Second,
}

/// Primes from `least` on that are no power of two's neighbour, so that a size, one more than it,
/// and it rounded up to a work-group are all unlike each other and the other sizes.
fn awkward_numbers(least: usize) -> impl Iterator<Item = usize> {
    primes_from(least).filter(|number| matches!(number % 8, 3 | 5))
}

pub(super) fn primes_from(least: usize) -> impl Iterator<Item = usize> + Clone {
    (least..).filter(|number| (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor)))
}

/// About twice the least stride. A few more steps, which differ from input to input, tell it from
/// a size and from the other strides.
fn padded(place: usize, least: i64) -> i64 {
    const STEPS: [i64; 4] = [4, 5, 6, 7];
    (2 * least / ALIGNMENT + STEPS[place % STEPS.len()]) * ALIGNMENT
}

impl Study<'_> {
    pub(super) fn first_recipe(&self, terms: Rc<Terms>) -> Recipe {
        let (mut offsets, mut floats, mut axes) = (0.0, 0.0, -1.0);
        let picking = self
            .with_purpose(Purpose::Switch)
            .filter(|(_, own)| own.is_in(self.uses.array_index))
            .count();
        let value_of = |input: &Input| match input.purpose {
            Purpose::Offset => {
                offsets += ALIGNMENT as f64;
                offsets
            }
            Purpose::Real => {
                floats += 0.125;
                0.375 + floats
            }
            Purpose::Small => 2.0,
            // Several indexes into short arrays are likely to be an order of the axes.
            Purpose::Switch if picking > 1 && input.is_in(self.uses.array_index) => {
                axes += 1.0;
                axes
            }
            Purpose::Size | Purpose::Stride | Purpose::Switch => 1.0,
        };
        let values = self.inputs.iter().map(value_of).collect();
        let base = Situation {
            values,
            group: self.groups[0],
            groups: [1; 3],
            sub_group: self.usual_sub_group(),
        };
        Recipe::new(base, Sizing::Ordinary, terms)
    }

    /// The recipe with one value for every input of a purpose. `None` if that changes nothing.
    pub fn with_all(&self, recipe: &Recipe, purpose: Purpose, value: f64) -> Option<Recipe> {
        let mut changed = recipe.clone();
        self.with_purpose(purpose).for_each(|(place, _)| changed.base.values[place] = value);
        (changed != *recipe).then_some(changed)
    }

    pub fn attempt(&self, recipe: &Recipe) -> Trial {
        self.try_out(self.situation(recipe, Round::First), recipe.settings())
    }

    pub fn situation(&self, recipe: &Recipe, round: Round) -> Situation {
        let has_side = |axis| self.outline.uses_groups() || self.outline.has_axis(axis);
        let group = [0, 1, 2].map(|axis| if has_side(axis) { recipe.base.group[axis] } else { 1 });
        let groups = [0, 1, 2].map(|axis| if self.tells_groups_apart(axis) { 2 } else { 1 });
        let values =
            self.inputs.iter().zip(&recipe.base.values).map(|(input, &value)| input.aligned(value));
        let (terms, mut situation) =
            (&*recipe.terms, Situation { values: values.collect(), group, groups, ..recipe.base });
        self.keep_to(terms, &mut situation, false);
        if self.takes_any_size() && recipe.sizing != Sizing::Even {
            // Where each work-item takes several elements, it takes more to fill several groups.
            for per_item in [1, 4, 16] {
                self.set_awkward_sizes(&mut situation, recipe.sizing, round, per_item);
                self.follow_launch(terms, &mut situation, SHORTFALL);
                let needed = self.cover_limits(&mut situation);
                if recipe.sizing != Sizing::Ordinary || self.dimensions > 1 || needed != Some(1) {
                    break;
                }
            }
        } else {
            self.set_even_sizes(&mut situation, recipe.sizing, round);
            self.follow_launch(terms, &mut situation, 0);
            self.cover_limits(&mut situation);
        }
        for &place in &recipe.minimal_sizes {
            situation.values[place] = MINIMAL_SIZE;
        }
        for (place, axis) in self.launch_sizes().filter(|_| terms.launch.is_none()) {
            situation.groups[axis] = if situation.group[axis] == 1 { 2 } else { 1 };
            situation.values[place] = situation.items()[axis] as f64;
        }
        self.settle_sizes(terms, &mut situation);
        self.set_strides(&mut situation, |place, least| {
            let input = &self.inputs[place];
            terms
                .stated
                .get(&input.name)
                .copied()
                .unwrap_or(input.aligned(padded(place, least) as f64)) as i64
        });
        self.keep_to(terms, &mut situation, false);
        for (value, input) in situation.values.iter_mut().zip(&self.inputs) {
            *value = input.fitted(*value);
        }
        situation
    }

    /// Where the launch is stated and a size is not, the size is `shortfall` less than its axis.
    fn follow_launch(&self, terms: &Terms, situation: &mut Situation, shortfall: usize) {
        for (place, size) in self.with_purpose(Purpose::Size).filter(|_| terms.launch.is_some()) {
            self.state(terms, situation);
            let items = size.axis.map(|axis| situation.items()[axis]).or(situation
                .items()
                .into_iter()
                .max()
                .filter(|_| !size.is_in(self.uses.limit)));
            if let Some(items) = items.filter(|&items| items > shortfall) {
                situation.values[place] = (items - shortfall) as f64;
            }
        }
        self.state(terms, situation);
    }

    /// Moves the sizes to keep the contract, and then the launch to cover them.
    fn settle_sizes(&self, terms: &Terms, situation: &mut Situation) {
        self.keep_to(terms, situation, false);
        if !terms.conditions.is_empty() {
            self.cover_limits(situation);
            self.keep_to(terms, situation, true);
        }
    }

    /// Each size is a little less. Unless they are multiplied, the launch stays the same.
    pub fn nudged(&self, terms: &Terms, situation: &Situation) -> Situation {
        let mut nudged = situation.clone();
        for (place, _) in
            self.with_purpose(Purpose::Size).filter(|(_, size)| !size.is_in(self.uses.bitwise))
        {
            // A contract may have made it even, and it must not lose its last, partial vector.
            if situation.values[place] % 4.0 != 2.0 {
                nudged.values[place] -= 2.0;
            }
        }
        self.launch_sizes().for_each(|(place, _)| nudged.values[place] = situation.values[place]);
        self.state(terms, &mut nudged);
        if self.launch_sizes().next().is_none() {
            self.cover_limits(&mut nudged);
        }
        if (0..3).all(|axis| nudged.groups[axis].abs_diff(situation.groups[axis]) <= 1) {
            nudged.groups = situation.groups;
        }
        self.keep_to(terms, &mut nudged, false);
        nudged
    }

    fn set_awkward_sizes(
        &self,
        situation: &mut Situation,
        sizing: Sizing,
        round: Round,
        per_item: usize,
    ) {
        let side = situation.group.into_iter().max().unwrap_or(1) * per_item;
        let is_large = |size: &Input| {
            (size.is_in(self.uses.item_limit) && !size.is_in(self.uses.bitwise))
                || size.axis.is_some()
        };
        let mut sizes: Vec<_> = self.with_purpose(Purpose::Size).collect();
        sizes.sort_by_key(|(_, size)| is_large(size));
        // A border on each side must leave something between them.
        let borders = self.with_purpose(Purpose::Small).map(|(place, _)| situation.values[place]);
        let widest_border = borders.fold(0.0, f64::max) as usize;
        let (mut least, mut values) = (LEAST_SMALL_SIZE, Vec::new());
        for (_, size) in &sizes {
            if is_large(size) && sizing != Sizing::Tiny {
                let beyond_groups = if round == Round::First { side } else { 2 * side };
                least = least
                    .max(beyond_groups + 2)
                    .max(LEAST_LARGE_SIZE.max(3 * widest_border) + beyond_groups - side);
            }
            let skipped = usize::from(round == Round::Second && values.is_empty());
            let value = awkward_numbers(least).nth(skipped).unwrap_or(least);
            values.push(value);
            least = value + SIZE_GAP;
        }
        if sizing == Sizing::Reversed {
            values.reverse();
        }
        for ((place, size), value) in sizes.into_iter().zip(values) {
            // A count of blocks must not come to 0.
            let value = if size.scale >= LEAST_BLOCK && value < size.scale as usize {
                value + 2 * size.scale as usize
            } else {
                value
            };
            let value =
                if size.is_in(self.uses.bitwise) { value.next_power_of_two() } else { value };
            situation.values[place] = value as f64;
        }
    }

    fn set_even_sizes(&self, situation: &mut Situation, sizing: Sizing, round: Round) {
        let side = situation.group.into_iter().max().unwrap_or(1).max(4);
        let extent = side * if round == Round::First { 2 } else { 4 };
        let items = if sizing == Sizing::Narrow { side } else { extent };
        for axis in (0..3).filter(|&axis| self.tells_groups_apart(axis)) {
            let least = if sizing == Sizing::Narrow { 1 } else { 2 };
            situation.groups[axis] = (items / situation.group[axis]).max(least);
        }
        // Where the launch is a kernel's only size, a square one would hide a mix-up of the axes.
        if self.outline.knows_its_launch()
            && self.with_purpose(Purpose::Size).next().is_none()
            && sizing != Sizing::Narrow
        {
            situation.groups[1] +=
                usize::from(self.tells_groups_apart(1) && !self.outline.uses_groups());
        }
        for (place, size) in self.with_purpose(Purpose::Size) {
            situation.values[place] = match sizing {
                Sizing::Tiny => extent / side * 2,
                Sizing::Ample if self.limits_only_loops(size) && !size.is_in(self.uses.factor) => {
                    extent
                }
                Sizing::Ample => extent * AMPLE_TIMES,
                Sizing::Even => 2 * side,
                Sizing::Given | Sizing::Narrow | Sizing::Ordinary | Sizing::Reversed => {
                    extent.next_multiple_of(size.scale as usize)
                }
            } as f64;
        }
    }

    /// Makes the launch just large enough to meet the limits that the code holds its work-items to.
    /// Returns the most groups that a limit needs.
    fn cover_limits(&self, situation: &mut Situation) -> Option<usize> {
        let groups =
            [0, 1, 2].map(|axis| if self.tells_groups_apart(axis) { MEASURING_GROUPS } else { 1 });
        let mut most = None;
        let trace = self.trace(&Situation { groups, ..situation.clone() }, MEASURING);
        for axis in 0..self.dimensions {
            let guards = trace.guards_on(axis);
            let is_by_size =
                |inputs| self.with_purpose(Purpose::Size).any(|(_, size)| size.is_in(inputs));
            let is_long_constant =
                |limit: i64| limit > situation.items()[axis] as i64 && !self.takes_any_size();
            let limits = guards.filter(|guard| {
                is_by_size(guard.inputs) || (guard.inputs == 0 && is_long_constant(guard.limit))
            });
            let needed = limits
                .filter_map(|guard| guard.groups_to_cover())
                .filter(|&groups| groups <= MAX_ITEMS / situation.group[axis]);
            if let Some(groups) = needed.max() {
                situation.groups[axis] = groups;
                most = most.max(Some(groups));
            }
        }
        most
    }
}
