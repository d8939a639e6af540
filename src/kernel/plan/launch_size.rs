//! Infers a launch's size from what a case states.

use starpu_machine::api::opencl::{Signature, WorkSize};

use super::argument::{Argument, Role};
use super::error::SizeError;
use super::fields;
use super::limits::DeviceLimits;
use super::meaning::Models;
use crate::kernel::plan::study::names;
use crate::kernel::spec::Case;

/// The work-items on each axis of a guessed launch, in one, two and three dimensions.
const GUESSED_SIDES: [usize; 3] = [256, 16, 8];
const MAX_WORK_ITEMS: usize = 1 << 32;
const MAX_GUESSED_GROUP: usize = 256;

pub struct LaunchSize {
    pub work: WorkSize,
    /// The problem's size on each axis, which the launch may round up or stride through.
    pub problem: Vec<usize>,
    /// For each argument, the axis that it is the size of.
    pub axes: Vec<Option<usize>>,
}

/// Multiplies sizes. An overflow gives a number that every limit refuses.
pub fn product(sizes: &[usize]) -> usize {
    sizes.iter().copied().fold(1, usize::saturating_mul)
}

impl LaunchSize {
    pub fn infer(
        signature: &Signature,
        case: &Case,
        models: &Models,
        arguments: &[Argument],
        limits: DeviceLimits,
    ) -> Result<Self, SizeError> {
        let required = signature.required_group;
        let least = required.and_then(|sizes| sizes.iter().rposition(|&size| size > 1));
        let inferred = models.dimensions().max(least.unwrap_or(0) + 1);
        let mut local = case.local.clone();
        let dimensions = match (&case.global, &mut local) {
            (Some(global), _) => global.len(),
            (None, Some(local)) => {
                local.resize(local.len().max(inferred), 1);
                local.len()
            }
            (None, None) => inferred,
        };
        let mut given = case.global.iter().chain(&local);
        if !(1..=3).contains(&dimensions)
            || given.any(|sizes| sizes.len() != dimensions || sizes.contains(&0))
        {
            return Err(SizeError::BadDimensions);
        }
        let mut local = local.or(required.map(|sizes| sizes[..dimensions].to_vec()));
        if let Some((global, local)) = case.global.as_ref().zip(local.as_ref())
            && !limits.allows_uneven_groups
            && global.iter().zip(local).any(|(all, group)| !all.is_multiple_of(*group))
        {
            return Err(SizeError::UnevenGroups { global: global.clone(), local: local.clone() });
        }

        let axes = axes(arguments, models, dimensions);
        let problem_on = |axis: usize| {
            let on_axis = arguments.iter().zip(&axes).filter(|(_, tied)| **tied == Some(axis));
            let mut sizes = on_axis.map(|(argument, _)| argument);
            let bound = sizes
                .clone()
                .find(|argument| models.outline.bounded_axis(&argument.name, true).is_some());
            let group = local.as_ref().map_or(1, |local| local[axis].min(MAX_WORK_ITEMS));
            // Only a size that the code holds the index to is surer than a stated launch.
            bound
                .and_then(Argument::size)
                .or(case.global.as_ref().map(|global| global[axis]))
                .or_else(|| size_in_field(arguments, models, axis))
                .or_else(|| sizes.find_map(Argument::size).filter(|_| bound.is_none()))
                .or_else(|| implied(arguments, dimensions, axis))
                .unwrap_or(GUESSED_SIDES[dimensions - 1].next_multiple_of(group))
        };
        let problem: Vec<_> = (0..dimensions).map(problem_on).collect();
        let mut global = case.global.clone().unwrap_or(problem.clone());
        if let Some(large) =
            local.iter().chain([&global]).find(|sizes| product(sizes) > MAX_WORK_ITEMS)
        {
            return Err(SizeError::TooManyItems { asked: large.clone(), limit: MAX_WORK_ITEMS });
        }

        // A kernel that has a size to check can be given spare work-items.
        let may_round = case.global.is_none()
            && (local.is_some() || arguments.iter().any(|argument| argument.is_size));
        if local.is_none() && case.global_offset.is_none() && models.outline.uses_groups() {
            local = Some(group(&global, signature.max_group, may_round));
        }
        for (size, group) in global.iter_mut().zip(local.iter().flatten()).filter(|_| may_round) {
            *size = size.next_multiple_of(*group);
        }
        Ok(Self {
            work: WorkSize { global, local, offset: case.global_offset.clone() },
            problem,
            axes,
        })
    }

    /// Counts the work-groups, if the launch names their size.
    pub fn groups(&self) -> Option<usize> {
        let pairs = self.work.global.iter().zip(self.work.local.as_ref()?);
        Some(pairs.map(|(all, group)| all.div_ceil(*group)).product())
    }
}

/// A size goes to the axis that the code or, among several axes, its name ties it to.
/// The other axes take the remaining sizes in order.
fn axes(arguments: &[Argument], models: &Models, dimensions: usize) -> Vec<Option<usize>> {
    let tied = |argument: &Argument| {
        models
            .axis(&argument.name, dimensions)
            .filter(|&axis| argument.is_size && axis < dimensions)
    };
    let mut axes: Vec<_> = arguments.iter().map(tied).collect();
    for axis in 0..dimensions {
        let is_free = |(argument, axis): (&Argument, &Option<usize>)| {
            argument.is_size && axis.is_none() && !names::is_stride(&argument.name)
        };
        if !axes.contains(&Some(axis))
            && let Some(free) = arguments.iter().zip(&axes).position(is_free)
        {
            axes[free] = Some(axis);
        }
    }
    axes
}

/// A stated lane of a vector, or field of a struct, that the code holds an axis to.
fn size_in_field(arguments: &[Argument], models: &Models, axis: usize) -> Option<usize> {
    let mut on_axis = models.study()?.inputs.iter().filter(|input| input.axis == Some(axis));
    on_axis.find_map(|input| {
        let argument = &arguments[input.parameter?];
        let stated = argument.stated_field(input.offset).or(fields::read(input, &argument.data));
        let size = stated.filter(|_| argument.element.lanes > 1)?;
        (size >= 1.0).then_some(size as usize)
    })
}

/// What the stated images and buffers suggest for an axis; a written image comes first.
fn implied(arguments: &[Argument], dimensions: usize, axis: usize) -> Option<usize> {
    let images = arguments.iter().filter_map(|argument| match argument.role {
        Role::Image { shape, writable, .. }
            if !argument.guessed_count && shape.dimensions() == dimensions =>
        {
            Some((writable, shape.extent()))
        }
        _ => None,
    });
    if let Some((_, extent)) = images.max_by_key(|(writable, _)| *writable) {
        return Some(extent[axis]);
    }
    let buffers = arguments.iter().filter(|argument| argument.is_buffer());
    // A lone element beside buffers that were left open is a result, not the launch's size.
    let all_stated = buffers.clone().all(|argument| !argument.guessed_count);
    let longest =
        buffers.map(|buffer| buffer.count).max().filter(|&count| count > 1 || all_stated)?;
    let side = (longest as f64).powf(1.0 / dimensions as f64).round() as usize;
    (side.pow(dimensions as u32) == longest).then_some(side)
}

/// The largest work-group that suits the launch, up to the guessed extent.
pub fn group(global: &[usize], max_group: usize, may_round: bool) -> Vec<usize> {
    let mut room = max_group.clamp(1, MAX_GUESSED_GROUP);
    let side = |&extent: &usize| {
        let most = room.min(GUESSED_SIDES[global.len() - 1]);
        let side = if may_round {
            extent.next_power_of_two().min(1 << most.ilog2())
        } else {
            (1..=most).rfind(|&side| extent.is_multiple_of(side)).unwrap_or(1)
        };
        room /= side;
        side
    };
    global.iter().map(side).collect()
}
