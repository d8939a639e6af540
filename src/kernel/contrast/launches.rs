//! Finds a launch of a kernel, and one of its reference, that do the same work for given sizes.
//!
//! Where the code holds an axis to a limit, the launch covers that. Where it does not, the axis
//! must follow some size exactly, and the rule is the one under which both kernels end at the same
//! place.

use std::collections::BTreeMap;

use crate::kernel::plan::study::{
    Cover, Footprint, Input, Purpose, SMALL_GROUPS, Situation, Study, names,
};

/// How many elements a work-item may take on one axis.
const SHARES: [usize; 5] = [1, 2, 4, 8, 16];
/// Rules are learnt with sizes that are these multiples of a tile.
const MULTIPLES: [usize; 8] = [2, 3, 5, 7, 4, 6, 8, 9];
/// With a work-item for each element, these sizes are small enough to run whole.
const SMALL_SIZES: [usize; 8] = [5, 7, 11, 3, 4, 6, 2, 8];
/// No further rule is tried after this much effort.
const SEARCH_EFFORT: usize = 10_000_000;

/// The kernels' inputs, by name.
pub type Values = BTreeMap<String, f64>;

/// How the launch on one axis follows from the sizes.
#[derive(Clone, PartialEq)]
enum Rule {
    /// It reaches the limit that the code holds it to.
    Covered,
    /// It has this many work-items whatever the sizes are.
    Fixed(usize),
    /// It has a work-item for each `share` of the product of these sizes.
    Items { sizes: Vec<String>, share: usize },
    /// It has a group for each.
    Groups { size: String },
}

/// One of the two kernels.
#[derive(Clone)]
pub struct Side<'a> {
    pub study: &'a Study<'a>,
    /// Its first launch.
    pub first: Situation,
    /// Whether its group is the first launch's, and not free.
    keeps_group: bool,
    /// Whether it gets spare work-items although it holds none to a limit.
    is_rounded_up: bool,
    rules: Vec<Rule>,
}

impl<'a> Side<'a> {
    pub fn new(study: &'a Study<'a>, first: Situation, keeps_group: bool) -> Self {
        let rule = |axis| match study.cover(&first, axis) {
            Cover::Groups(_) | Cover::Unknown => Rule::Covered,
            Cover::Any => Rule::Fixed(first.items()[axis]),
            Cover::Unlimited => Rule::Items { sizes: Vec::new(), share: 1 },
        };
        let rules = (0..study.dimensions).map(rule).collect();
        Self { study, first, keeps_group, is_rounded_up: false, rules }
    }

    /// A side whose launch stays as it is, for sizes that do.
    pub fn fixed(study: &'a Study<'a>, first: Situation, keeps_group: bool) -> Self {
        let rules =
            first.items()[..study.dimensions].iter().map(|&items| Rule::Fixed(items)).collect();
        Self { study, first, keeps_group, is_rounded_up: false, rules }
    }

    pub fn input(&self, name: &str) -> Option<&'a Input> {
        self.study.inputs.iter().find(|input| input.name == name)
    }

    /// Its first launch, but with these values.
    pub fn with_values(&self, values: &Values) -> Situation {
        let mut situation = self.first.clone();
        for (value, input) in situation.values.iter_mut().zip(&self.study.inputs) {
            *value = values.get(&input.name).map_or(*value, |&value| input.fitted(value));
        }
        situation
    }

    /// `None` if the code's limits cannot be found for these values.
    pub fn launch(&self, values: &Values) -> Option<Situation> {
        let mut situation = self.with_values(values);
        for (axis, rule) in self.rules.iter().enumerate().filter(|_| !self.keeps_group) {
            let has_spares = *rule == Rule::Covered || self.is_rounded_up;
            situation.group[axis] =
                if has_spares { SMALL_GROUPS[self.rules.len() - 1][axis] } else { 1 };
        }
        let size = |name: &String| values.get(name).map(|&value| value as usize);
        for (axis, rule) in self.rules.iter().enumerate() {
            let side = situation.group[axis];
            situation.groups[axis] = match rule {
                Rule::Covered => match self.study.cover(&situation, axis) {
                    Cover::Groups(groups) => groups,
                    Cover::Any => 1,
                    Cover::Unlimited | Cover::Unknown => return None,
                },
                Rule::Fixed(items) => items.div_ceil(side),
                Rule::Items { sizes, share } => {
                    let product =
                        sizes.iter().try_fold(1usize, |all, name| all.checked_mul(size(name)?))?;
                    product.div_ceil(side * share)
                }
                Rule::Groups { size: name } => size(name)?,
            }
            .max(1);
        }
        Some(situation)
    }

    /// Whether spare work-items do no harm.
    pub fn takes_larger_launch(&self) -> bool {
        self.rules.iter().all(|rule| *rule == Rule::Covered)
    }

    /// Whether it sets its work-items no limit at all, and they work in groups or on several
    /// elements.
    fn needs_whole_tiles(&self) -> bool {
        let is_tiled = |rule: &Rule| matches!(rule, Rule::Items { share, .. } if *share > 1 || self.keeps_group);
        !self.is_rounded_up
            && !self.rules.contains(&Rule::Covered)
            && self.rules.iter().any(is_tiled)
    }

    fn is_settled(&self) -> bool {
        !self.rules.iter().any(is_open)
    }

    /// Every way of settling its open axes, the likeliest first.
    fn settlements(&self, sizes: &[String]) -> Vec<Self> {
        let mut all = vec![(0, self.clone())];
        for axis in (0..self.rules.len()).filter(|&axis| is_open(&self.rules[axis])) {
            let options = self.options(axis, sizes);
            let with_rule = |(rank, side): &(usize, Self), (own_rank, rule): (usize, &Rule)| {
                let mut side = side.clone();
                side.rules[axis] = rule.clone();
                (rank + own_rank, side)
            };
            let with_each =
                |known| options.iter().enumerate().map(move |option| with_rule(known, option));
            all = all.iter().flat_map(with_each).collect();
        }
        all.sort_by_key(|(rank, _)| *rank);
        all.into_iter().map(|(_, side)| side).collect()
    }

    fn options(&self, axis: usize, sizes: &[String]) -> Vec<Rule> {
        let mut sizes = sizes.to_vec();
        let (dimensions, items) = (self.rules.len(), self.first.items()[axis]);
        let first_place = axis.min(sizes.len());
        sizes.rotate_left(first_place);
        sizes.sort_by_key(|name| {
            let input = self.input(name);
            let is_only_for_loops = input.is_some_and(|input| self.study.limits_only_loops(input));
            let named = names::axis(name).filter(|_| dimensions > 1);
            (named.map_or(1, |named| if named == axis { 0 } else { 2 }), is_only_for_loops)
        });
        let mut products: Vec<_> = sizes.iter().map(|name| vec![name.clone()]).collect();
        if dimensions == 1 && sizes.len() > 1 {
            products.push(sizes.clone());
        }
        let shared =
            |share| products.iter().map(move |sizes| Rule::Items { sizes: sizes.clone(), share });
        let mut options: Vec<_> = shared(1).collect();
        if self.keeps_group {
            options.extend(sizes.iter().map(|name| Rule::Groups { size: name.clone() }));
        }
        // A size that only ends a loop says nothing of the launch.
        let follows_none = sizes
            .iter()
            .all(|name| self.input(name).is_some_and(|input| self.study.limits_only_loops(input)));
        options.insert(if follows_none { 0 } else { options.len() }, Rule::Fixed(items));
        for share in SHARES.into_iter().skip(1) {
            options.extend(shared(share));
            options.extend(items.is_multiple_of(share).then_some(Rule::Fixed(items / share)));
        }
        options
    }

    fn footprint(&self, values: &Values) -> Option<Footprint> {
        Some(self.study.footprint(&self.launch(values)?))
    }

    /// Settles its open axes so that it ends where `other` does, as nearly as can be.
    fn fitted_to(&self, other: &Self, sizes: &[String], values: &Values) -> Self {
        let (target, start) =
            (other.footprint(values).unwrap_or_default(), self.study.effort.get());
        let mut best: Option<((usize, usize), Self)> = None;
        for side in self.settlements(sizes) {
            let distance =
                side.footprint(values).map_or((usize::MAX, 0), |own| own.distance(&target));
            if best.as_ref().is_none_or(|(least, _)| distance < *least) {
                best = Some((distance, side));
            }
            if distance == (0, 0) || self.study.effort.get() - start > SEARCH_EFFORT {
                break;
            }
        }
        best.expect("there is always a settlement").1
    }
}

fn is_open(rule: &Rule) -> bool {
    matches!(rule, Rule::Items { sizes, .. } if sizes.is_empty())
}

/// A kernel and its reference, with the rules of their launches.
#[derive(Clone)]
pub struct Pair<'a> {
    pub own: Side<'a>,
    pub reference: Side<'a>,
    /// The sizes that both have, in the reference's order.
    pub sizes: Vec<String>,
}

impl<'a> Pair<'a> {
    pub fn new(own: Side<'a>, reference: Side<'a>) -> Self {
        let is_size = |input: &&Input| {
            let Some(other) = own.input(&input.name).filter(|_| input.parameter.is_some()) else {
                return false;
            };
            // Without a guard, a width shows only as the distance between rows.
            let is_width = input.purpose == Purpose::Stride
                && !reference.takes_larger_launch()
                && !names::is_stride(&input.name);
            input.purpose == Purpose::Size
                || is_width
                || (other.purpose == Purpose::Size && !names::is_stride(&input.name))
        };
        let sizes =
            reference.study.inputs.iter().filter(is_size).map(|input| input.name.clone()).collect();
        let mut pair = Self { own, reference, sizes };
        pair.settle_rules();
        pair
    }

    fn settle_rules(&mut self) {
        let Self { own, reference, sizes } = &*self;
        if own.is_settled() && reference.is_settled() {
            return;
        }
        let sides = own.first.group.into_iter().chain(reference.first.group);
        let tile =
            sides.max().unwrap_or(1).max(SHARES[4]) * if sizes.len() == 1 { SHARES[4] } else { 1 };
        let tiles = self.values(MULTIPLES.map(|times| times * tile));
        let reference = match own.is_settled() {
            _ if reference.is_settled() => reference.clone(),
            true => reference.fitted_to(own, sizes, &tiles),
            false => {
                let small =
                    if reference.keeps_group { tiles.clone() } else { self.values(SMALL_SIZES) };
                let is_sound = |side: &&Side| {
                    side.launch(&small).is_some_and(|own| !side.study.is_faulty(&own))
                };
                let all = reference.settlements(sizes);
                all.iter().take(2 * SMALL_SIZES.len()).find(is_sound).unwrap_or(&all[0]).clone()
            }
        };
        let mut own =
            if own.is_settled() { own.clone() } else { own.fitted_to(&reference, sizes, &tiles) };
        // A kernel that ignores a count which its reference heeds has lost a guard. It was not
        // written for an exact launch.
        let is_ignored = |name: &String| {
            own.input(name).is_some_and(|input| !own.study.outline.mentions(input.identifier()))
        };
        let has_lost_guard = |rule: &Rule| {
            matches!(rule, Rule::Items { sizes: own_sizes, share: 1 } if own_sizes.iter().all(is_ignored))
                && (sizes.iter().all(is_ignored) || own.rules.contains(&Rule::Covered))
        };
        own.is_rounded_up = reference.takes_larger_launch() && own.rules.iter().any(has_lost_guard);
        (self.own, self.reference) = (own, reference);
    }

    /// The sizes take these numbers in turn, and the strides suit them.
    fn values(&self, numbers: [usize; 8]) -> Values {
        let numbers = numbers.into_iter().cycle().map(|number| number as f64);
        let mut values = self.sizes.iter().cloned().zip(numbers).collect();
        self.set_strides(&mut values, |_| true, |_, least| least);
        values
    }

    /// `choose` gets a stride's number and its least value, and returns the one to use.
    pub fn set_strides(
        &self,
        values: &mut Values,
        is_free: impl Fn(&str) -> bool,
        choose: impl Fn(usize, i64) -> i64,
    ) {
        let (study, before) = (self.reference.study, self.reference.with_values(values));
        let is_stride = |input: &Input| {
            input.purpose == Purpose::Stride
                && !self.sizes.contains(&input.name)
                && is_free(&input.name)
        };
        let mut after = before.clone();
        study.set_strides(&mut after, |place, least| match is_stride(&study.inputs[place]) {
            true => {
                choose(study.inputs[..place].iter().filter(|input| is_stride(input)).count(), least)
            }
            false => before.values[place] as i64,
        });
        let strides = study.inputs.iter().zip(after.values).filter(|(input, _)| is_stride(input));
        values.extend(strides.map(|(input, value)| (input.name.clone(), value)));
    }

    /// Whether groups matter, and each kernel that has them asks for their size.
    pub fn takes_other_groups(&self) -> bool {
        let sides = [&self.own, &self.reference];
        let is_flexible = |side: &&Side| {
            !side.keeps_group
                || (side.study.outline.calls_any(&["get_local_size"])
                    && !side.study.is_for_one_group())
        };
        sides.iter().any(|side| side.keeps_group) && sides.iter().all(is_flexible)
    }

    pub fn with_small_groups(&self) -> Self {
        let mut pair = self.clone();
        for side in [&mut pair.own, &mut pair.reference] {
            let share = if side.rules.len() == 1 { 4 } else { 2 };
            let smaller =
                |items: usize| if items.is_multiple_of(share) { items / share } else { items };
            side.first.group = side.first.group.map(smaller);
        }
        pair
    }

    pub fn needs_whole_tiles(&self) -> bool {
        self.own.needs_whole_tiles() || self.reference.needs_whole_tiles()
    }

    /// The largest size that makes sense, if one kernel keeps all its data within a single group.
    pub fn largest_size(&self) -> Option<usize> {
        let single = match [&self.own, &self.reference].map(|side| side.study.is_for_one_group()) {
            [true, false] => &self.own,
            [false, true] => &self.reference,
            _ => return None,
        };
        let group = single.first.group.into_iter().max()?;
        let [some, more] = [4, 8].map(|times| single.footprint(&self.values([times * group; 8])));
        (some == more).then_some(group)
    }

    /// The launches of the kernel and of its reference. With `is_sparse`, one whose work-items
    /// stride through the data gets only two groups.
    pub fn launches(&self, values: &Values, is_sparse: bool) -> Option<[Situation; 2]> {
        let mut launches = [self.own.launch(values)?, self.reference.launch(values)?];
        let strides =
            [&self.own, &self.reference].map(|side| is_sparse && self.strides_through(side));
        let has_partial_results =
            self.reference.study.outline.uses_groups() && strides[0] != strides[1];
        for (launch, _) in
            launches.iter_mut().zip(strides).filter(|(_, strides)| *strides && !has_partial_results)
        {
            launch.groups[0] = launch.groups[0].min(2);
        }
        Some(launches)
    }

    /// Whether two groups get further with larger sizes, though those are far beyond them.
    fn strides_through(&self, side: &Side) -> bool {
        let footprint = |times: usize| {
            let values = self.values([times * side.first.group[0]; 8]);
            side.study.footprint(&Situation { groups: [2, 1, 1], ..side.with_values(&values) })
        };
        side.study.outline.knows_its_launch()
            && side.rules == [Rule::Covered]
            && self.sizes.len() == 1
            && footprint(16) != footprint(32)
    }

    /// The launch for the values of the first, if that one leaves work undone or does too much.
    pub fn corrected(side: &Side, values: &Values) -> Option<Situation> {
        let fitted = Side { is_rounded_up: false, ..side.clone() }.launch(values)?;
        let is_wrong = |(axis, rule): (usize, &Rule)| {
            let (planned, needed) = (side.first.items()[axis], fitted.items()[axis]);
            match rule {
                Rule::Covered => planned + fitted.group[axis] <= needed,
                _ => planned != needed,
            }
        };
        side.rules.iter().enumerate().any(is_wrong).then_some(fitted)
    }
}
