//! Has the model search for inputs that suit a kernel, from the first guesses on, and puts them
//! into the arguments.

use starpu_machine::api::opencl::Signature;

use super::argument::{Argument, Role};
use super::fields;
use super::guess::{GUESSED_FLOAT, LOOP_SIZE, ROOMY_BYTES};
use super::launch_size::{self, LaunchSize};
use super::study::{Forecast, Freedom, Input, Purpose, Situation, Study, is_runnable, names};
use crate::kernel::data::{Element, Fill, Number};
use crate::kernel::interpret::ROW_LENGTH;
use crate::kernel::source::Type;
use crate::kernel::spec::Case;

pub struct OpenInputs<'a> {
    pub study: &'a Study<'a>,
    pub signature: &'a Signature,
    /// It has an entry for each parameter.
    pub case: &'a Case,
    /// For each parameter, the most that the device lets a guessed buffer take.
    pub max_bytes: Vec<u64>,
    pub sub_group: usize,
}

impl OpenInputs<'_> {
    /// Changes only what the case leaves open. Returns `None` if the model cannot run the launch.
    pub fn apply(&self, arguments: &mut [Argument], size: &mut LaunchSize) -> Option<Forecast> {
        for (index, argument) in arguments.iter_mut().enumerate() {
            self.give_meaning(index, argument);
        }
        let first = self.situation(arguments, size)?;
        let forecast = self.study.forecast(first.clone(), &self.freedom(arguments, size));
        let best = &forecast.situation;
        for (index, argument) in arguments.iter_mut().enumerate() {
            if self.is_open(index, argument)
                && let Some(fill) =
                    fields::fill_of_inputs(self.study, index, argument.element, &best.values)
            {
                let words = || fields::describe(self.study, index, &best.values);
                argument.guessed_fields = argument.element.is_struct.then(words);
                argument.fill = fill;
            }
            let is_random_integers = argument.fill == Fill::Random(None)
                && !argument.element.is_struct
                && !argument.element.scalar.is_float();
            if forecast.needs_bits && is_random_integers && self.has_open_contents(index, argument)
            {
                argument.fill = Fill::Random(Some((0.0, 1.0)));
                refill(argument);
            }
        }
        let dimensions = size.work.global.len();
        if best.group != first.group {
            size.work.local = Some(best.group[..dimensions].to_vec());
        }
        if best.items() != first.items() {
            size.work.global = best.items()[..dimensions].to_vec();
            size.problem = size.work.global.clone();
        }
        Some(forecast)
    }

    /// What an output holds beforehand stays as it is, since a blessed manifest depends on that
    /// without stating it.
    fn may_change_values(&self, index: usize, argument: &Argument) -> bool {
        let spec = &self.case.arguments[index];
        argument.guessed_values && spec.element.is_none() && !spec.is_output()
    }

    /// Whether an argument's data is yet to be made, and may be other than was guessed.
    fn is_open(&self, index: usize, argument: &Argument) -> bool {
        argument.guessed_count && self.may_change_values(index, argument)
    }

    fn has_open_contents(&self, index: usize, argument: &Argument) -> bool {
        argument.is_buffer() && self.may_change_values(index, argument)
    }

    /// Replaces a buffer's guessed contents, if the model knows what kind it should have.
    fn give_meaning(&self, index: usize, argument: &mut Argument) {
        if !self.has_open_contents(index, argument) {
            return;
        }
        let is_struct =
            argument.element.is_struct && self.study.parameters[index].element_bytes().is_some();
        // A stated count of `void` is in the elements that are assumed without the model.
        let accessed = self.study.accessed_types.get(&index).filter(|_| argument.guessed_count);
        if let Some(&Type::Number(scalar, lanes)) = accessed {
            (argument.element, argument.guessed_type) = (Element::of(scalar.stored(), lanes), true);
            return;
        } else if self.study.row_starts.contains(&index) && argument.guessed_count {
            argument.fill =
                Fill::Range { start: Number::Integer(0), step: Number::Integer(ROW_LENGTH.into()) };
        } else if self.study.counters.contains(&index) {
            argument.fill = Fill::Repeat(vec![Number::Integer(0)]);
        } else if is_struct
            && let Some(fill) =
                fields::random_structs(self.study, index, argument.element, argument.seed)
        {
            (argument.fill, argument.guessed_fields) = (fill, Some("random fields".into()));
        } else {
            return;
        }
        refill(argument);
    }

    fn situation(&self, arguments: &[Argument], size: &LaunchSize) -> Option<Situation> {
        let global = &size.work.global;
        // Where the driver picks the group, it makes no difference to the kernel.
        let any_group = || launch_size::group(global, self.signature.max_group, false);
        let local = size.work.local.clone().unwrap_or_else(any_group);
        let side = |sides: &[usize], axis: usize| sides.get(axis).copied().unwrap_or(1);
        let group = [0, 1, 2].map(|axis| side(&local, axis));
        let groups = [0, 1, 2].map(|axis| side(global, axis).div_ceil(group[axis]));
        let mut image_sides = image_extent(arguments).into_iter();
        let value_of = |input: &Input| match input.parameter {
            Some(index) => self.value(input, index, &arguments[index], size),
            None => image_sides.next().unwrap_or(1) as f64,
        };
        let values = self.study.inputs.iter().map(value_of).collect();
        is_runnable(group).then_some(Situation { values, group, groups, sub_group: self.sub_group })
    }

    fn value(&self, input: &Input, index: usize, argument: &Argument, size: &LaunchSize) -> f64 {
        if let Some(stated) = argument.stated_field(input.offset) {
            return stated;
        } else if !argument.guessed_count {
            return fields::read(input, &argument.data).unwrap_or(0.0);
        } else if argument.element.lanes == 1 || !self.is_open(index, argument) {
            let data =
                argument.fill.generate(argument.element, Some(1), argument.seed, &mut Vec::new());
            return data.ok().and_then(|data| fields::read(input, &data)).unwrap_or(0.0);
        }
        input.fitted(match input.purpose {
            Purpose::Size if self.study.limits_only_loops(input) => LOOP_SIZE.into(),
            Purpose::Size | Purpose::Stride => {
                size.problem[input.axis.unwrap_or(0).min(size.problem.len() - 1)] as f64
            }
            Purpose::Offset => 0.0,
            Purpose::Small | Purpose::Switch => 1.0,
            Purpose::Real => GUESSED_FLOAT,
        })
    }

    fn freedom(&self, arguments: &[Argument], size: &LaunchSize) -> Freedom {
        // Expected values were worked out for the guesses as they stand.
        let is_expected = self.case.arguments.iter().any(|spec| {
            spec.expect.is_some() || spec.fields.iter().any(|field| field.expect.is_some())
        });
        // Sizes that follow from stated lengths are as good as stated.
        let has_lengths =
            arguments.iter().any(|argument| argument.has_contents() && !argument.guessed_count);
        let has_sizes = has_lengths
            || arguments.iter().any(|argument| {
                (argument.is_size && !argument.guessed_values)
                    || (argument.is_value() && !argument.fields.is_empty())
            });
        let is_free = |input: &Input| {
            let is_size = matches!(input.purpose, Purpose::Size | Purpose::Stride);
            let is_open = input.parameter.is_some_and(|index| {
                self.is_open(index, &arguments[index])
                    && arguments[index].stated_field(input.offset).is_none()
            });
            let is_inner = input.purpose == Purpose::Size
                && input.axis.is_none()
                && !names::is_problem_size(&input.name);
            // An inner size must still fit the buffers that it indexes.
            is_open && if has_lengths && is_size { is_inner } else { !is_expected }
        };
        let max_bytes = |(argument, &allowed): (&Argument, &u64)| {
            if argument.guessed_count {
                allowed.min(ROOMY_BYTES as u64)
            } else {
                argument.data.len() as u64
            }
        };
        let has_all_axes = size.work.global.len() == self.study.dimensions;
        Freedom {
            values: self.study.inputs.iter().map(is_free).collect(),
            max_group: if self.case.local.is_none() && has_all_axes {
                self.signature.max_group
            } else {
                0
            },
            items: self.case.global.is_none() && has_all_axes && !is_expected && !has_sizes,
            max_bytes: arguments.iter().zip(&self.max_bytes).map(max_bytes).collect(),
        }
    }
}

/// The data of a buffer whose length is stated has already been made, from another fill.
fn refill(argument: &mut Argument) {
    let Argument { fill, element, count, seed, .. } = &*argument;
    if !argument.guessed_count
        && let Ok(data) = fill.generate(*element, Some(*count), *seed, &mut Vec::new())
    {
        argument.data = data.into();
    }
}

fn image_extent(arguments: &[Argument]) -> [usize; 3] {
    let extent_of = |argument: &Argument| match argument.role {
        Role::Image { shape, .. } => Some(shape.extent()),
        _ => None,
    };
    arguments.iter().find_map(extent_of).unwrap_or([1; 3])
}
