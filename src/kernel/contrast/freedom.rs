//! What a case leaves open, and how each round would change it.

use std::collections::BTreeMap;

use super::launches::{Pair, Side, Values};
use super::rounds::{FreeSize, Round};
use crate::kernel::data::{Fill, Number};
use crate::kernel::plan::study::{Input, Purpose};
use crate::kernel::plan::{Argument, Plan};
use crate::kernel::source::Scalar;
use crate::kernel::trace::{Inspection, Usage};

/// Kernels whose first launch takes less effort than this can be given a very large size.
const CHEAP_EFFORT: usize = 300_000;
/// The integers of a guessed buffer lie below this.
const USUAL_INDEXES: usize = 8;

/// What is other than in the first launch.
#[derive(Clone, Default, PartialEq)]
pub struct Inputs {
    pub values: Values,
    /// The number of the round whose strides are used.
    pub padding: Option<usize>,
    pub has_small_groups: bool,
    /// By the argument's name. These are the scalars too, if the model cannot follow the kernels.
    pub fills: BTreeMap<String, Fill>,
}

#[derive(Clone)]
pub enum Change {
    Sizes(Values),
    Scalar(String, f64),
    Padding(usize),
    SmallGroups,
    /// The first of these fills that suits.
    Fills(String, Vec<Fill>),
}

impl Change {
    /// The inputs with this change, for each way of making it.
    pub fn applied_to(&self, inputs: &Inputs) -> Vec<Inputs> {
        let with = |change: &dyn Fn(&mut Inputs)| {
            let mut changed = inputs.clone();
            change(&mut changed);
            changed
        };
        match self {
            Self::Sizes(sizes) => {
                let all = with(&|inputs| inputs.values.extend(sizes.clone()));
                let each = sizes.iter().map(|(name, &value)| {
                    with(&|inputs| _ = inputs.values.insert(name.clone(), value))
                });
                [all].into_iter().chain(each.filter(|_| sizes.len() > 1)).collect()
            }
            Self::Scalar(name, value) => {
                vec![with(&|inputs| _ = inputs.values.insert(name.clone(), *value))]
            }
            Self::Padding(round) => vec![with(&|inputs| inputs.padding = Some(*round))],
            Self::SmallGroups => vec![with(&|inputs| inputs.has_small_groups = true)],
            Self::Fills(name, fills) => fills
                .iter()
                .map(|fill| with(&|inputs| _ = inputs.fills.insert(name.clone(), fill.clone())))
                .collect(),
        }
    }
}

pub struct Freedom<'a> {
    /// The first launches of the kernel and of its reference, and what the model made of them.
    pub plans: &'a [Plan; 2],
    pub inspections: [Option<&'a Inspection>; 2],
    pub pair: Option<&'a Pair<'a>>,
}

impl Freedom<'_> {
    /// Whether the case leaves an input open that both kernels have.
    pub fn is_open(&self, name: &str) -> bool {
        let Some(pair) = self.pair.filter(|pair| pair.reference.input(name).is_some()) else {
            return false;
        };
        pair.own.input(name).is_some_and(|input| is_guess(input, &self.plans[0]))
    }

    /// A count that only one kernel has would have to follow the others in a way that is not known.
    pub fn has_unshared_size(&self) -> bool {
        self.pair.is_some_and(|pair| {
            let lacks = |[own, other]: [&Side; 2]| {
                let mut inputs = own.study.inputs.iter().filter(|input| input.parameter.is_some());
                inputs.any(|input| {
                    matches!(input.purpose, Purpose::Size | Purpose::Stride)
                        && other.input(&input.name).is_none()
                })
            };
            lacks([&pair.own, &pair.reference]) || lacks([&pair.reference, &pair.own])
        })
    }

    pub fn sizes(&self) -> Vec<FreeSize> {
        let Some(pair) = self.pair.filter(|_| !self.has_unshared_size()) else { return Vec::new() };
        let inputs = pair.reference.study.inputs.iter().zip(&pair.reference.first.values);
        let free = inputs
            .filter(|(input, _)| pair.sizes.contains(&input.name) && self.is_open(&input.name));
        let size = |(input, &first): (&Input, &f64)| FreeSize {
            name: input.name.clone(),
            first: first as usize,
            limits_items: input.axis.is_some(),
            is_mask: input.is_in(pair.reference.study.uses.bitwise),
        };
        free.map(size).collect()
    }

    /// A buffer of vectors cannot hold the tail of one of scalars.
    pub fn needs_whole_tiles(&self) -> bool {
        let [own, reference] = self.plans.each_ref().map(|plan| &plan.arguments);
        let has_other_lanes = |own: &Argument| {
            reference
                .iter()
                .any(|other| other.name == own.name && other.element.lanes != own.element.lanes)
        };
        self.pair.is_some_and(Pair::needs_whole_tiles) || own.iter().any(has_other_lanes)
    }

    /// How the reference uses an argument. Either kernel may make an index or a loop of it.
    pub fn usage(&self, name: &str) -> Option<Usage> {
        let [own, reference] = [0, 1].map(|side| {
            let place = self.plans[side].arguments.iter().position(|own| own.name == name)?;
            Some(self.inspections[side]?.usage[place])
        });
        let (own, reference) = (own.unwrap_or_default(), reference?);
        Some(Usage { ends_loop: own.ends_loop || reference.ends_loop, ..reference })
    }

    /// The buffers and images of plain numbers that both kernels have, and whose contents are open.
    pub fn buffers(&self) -> impl Iterator<Item = &Argument> {
        self.plans[0].arguments.iter().filter(|own| {
            let is_shared = self.plans[1].arguments.iter().any(|other| other.name == own.name);
            // An output that held zeros would hide a kernel that fails to write them.
            let is_input = self
                .usage(&own.name)
                .is_none_or(|usage| !usage.is_written || (usage.is_read && !usage.is_accumulator));
            let is_open = own.has_contents() && own.guessed_values && !own.element.is_struct;
            is_open && is_shared && is_input
        })
    }

    /// The changes that a round cannot do without, and then those that it would like.
    pub fn changes(&self, round: &Round) -> [Vec<Change>; 2] {
        let (mut needed, mut wanted) = (Vec::new(), Vec::new());
        let free = self.sizes();
        let is_cheap =
            self.inspections.iter().all(|own| own.is_some_and(|own| own.effort < CHEAP_EFFORT));
        let largest = self.pair.and_then(Pair::largest_size).unwrap_or(usize::MAX);
        let sizes = free.iter().zip(round.sizes(&free, self.needs_whole_tiles(), is_cheap));
        let allowed = |size: &FreeSize, value| if value > largest { size.first } else { value };
        let sizes: Values =
            sizes.map(|(size, value)| (size.name.clone(), allowed(size, value) as f64)).collect();
        let all_sizes = self.plans[0].arguments.iter().filter_map(Argument::size);
        let least_size = all_sizes.chain(sizes.values().map(|&size| size as usize)).min();
        let most_rows = sizes.values().map(|&size| size as usize).max().unwrap_or(usize::MAX / 2);
        wanted.extend((!sizes.is_empty()).then_some(Change::Sizes(sizes)));
        wanted.extend(self.scalars(round));
        let is_open = |plan: &Plan| plan.extent.is_group_guessed && plan.extent.is_global_guessed;
        let is_group_open = self.plans.iter().all(is_open);
        if round.has_small_groups()
            && is_group_open
            && self.pair.is_some_and(Pair::takes_other_groups)
        {
            wanted.push(Change::SmallGroups);
        }
        for (place, buffer) in self.buffers().enumerate() {
            let (name, scalar) = (buffer.name.clone(), buffer.element.scalar);
            let Some(usage) = self.usage(&name) else {
                let fills = || round.fills(place, scalar, Usage::default());
                wanted.extend(scalar.is_float().then(|| Change::Fills(name, fills())));
                continue;
            };
            let is_table_of_bytes =
                scalar.bytes() == 1 && self.pair.is_some_and(|pair| pair.sizes.len() <= 1);
            if let Fill::Range { .. } = buffer.fill {
                wanted.push(Change::Fills(name, round.row_starts(most_rows)));
            } else if usage.is_index
                && !scalar.is_float()
                && !usage.is_compared
                && !is_table_of_bytes
            {
                // Indexes stay below every size. Where they scatter, they must all be different.
                let last = least_size.unwrap_or(USUAL_INDEXES).min(i8::MAX as usize) - 1;
                let each_once = Fill::Range { start: Number::Integer(0), step: Number::Integer(1) };
                let at_random = Fill::Random(Some((0.0, last as f64)));
                needed.push(Change::Fills(name, vec![at_random, each_once]));
            } else {
                wanted.push(Change::Fills(name, round.fills(place, scalar, usage)));
            }
        }
        [needed, wanted]
    }

    fn scalars(&self, round: &Round) -> Vec<Change> {
        let Some(pair) = self.pair else {
            let is_open = |own: &&Argument| {
                own.is_value() && own.has_guessed_bytes() && own.element.scalar.is_float()
            };
            let floats: Vec<_> = self.plans[0].arguments.iter().filter(is_open).collect();
            let change = |(place, own): (usize, &&Argument)| {
                let real = Number::Real(round.real(place, floats.len(), true));
                Change::Fills(own.name.clone(), vec![Fill::single(real)])
            };
            return floats.iter().enumerate().map(change).collect();
        };
        let study = pair.reference.study;
        let is_open =
            |input: &&Input| self.is_open(&input.name) && !pair.sizes.contains(&input.name);
        let open = || study.inputs.iter().filter(is_open);
        let change = |input: &Input| {
            let kin: Vec<_> = open().filter(|other| other.purpose == input.purpose).collect();
            let place = kin.iter().position(|other| other.name == input.name)?;
            let usage = self.usage(&self.plans[1].arguments[input.parameter?].name);
            let value = match input.purpose {
                Purpose::Size | Purpose::Stride => {
                    return (place == 0).then_some(Change::Padding(round.number));
                }
                Purpose::Real => {
                    round.real(place, kin.len(), usage.is_none_or(|own| own.is_compared))
                }
                Purpose::Offset => round.offset(place),
                _ if let Some(modes) = study.outline.modes(input.identifier()) => {
                    round.mode(place, &modes)
                }
                Purpose::Small => round.small(place, input.is_in(study.uses.bitwise)),
                Purpose::Switch => {
                    let is_signed = matches!(input.scalar, Scalar::Signed(_));
                    let is_count = usage?.ends_loop || input.is_in(study.uses.divisor);
                    round.plain_integer(place, is_signed && !is_count)
                }
            };
            Some(Change::Scalar(input.name.clone(), value))
        };
        open().filter_map(change).collect()
    }
}

fn is_guess(input: &Input, plan: &Plan) -> bool {
    input.parameter.is_some_and(|parameter| {
        let bytes = &plan.arguments[parameter].guessed_bytes;
        bytes[input.offset % bytes.len()]
    })
}
