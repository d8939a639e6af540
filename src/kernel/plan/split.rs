//! Turns a launch into one pass for each piece of its buffers.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::argument::Argument;
use super::error::{PlanError, SplitError};
use super::ready::Plan;
use crate::kernel::data::{FillError, MAX_BUFFER_BYTES, Number};
use crate::kernel::execute::{Executor, Launch, Pass, ScalarOverride};
use crate::kernel::spec::{Split, SplitBuffer, refers_to};

const MAX_PIECES: usize = 4096;

pub struct Pieces {
    /// In this plan, a buffer that is summed has room for each piece's own result.
    pub plan: Plan,
    pub passes: Vec<Pass>,
}

impl Pieces {
    pub fn new(split: &Split, whole: &Plan) -> Result<Self, PlanError> {
        let cutter = Cutter::new(split, whole)?;
        let plan = cutter.plan_with_room_for_sums()?;
        let passes = (0..split.pieces).map(|piece| cutter.pass(piece)).collect::<Result<_, _>>()?;
        Ok(Self { plan, passes })
    }

    pub fn launch_for(&self, executor: &Executor) -> Launch<'_> {
        let mut launch = self.plan.launch_for(executor);
        launch.setup.passes = self.passes.clone();
        launch
    }

    /// Adds up the pieces' results if `after` holds one for each, so that they can be compared
    /// with the `whole` launch's.
    pub fn combine<'a>(whole: &Argument, after: &'a [u8]) -> Result<Cow<'a, [u8]>, PlanError> {
        if after.len() == whole.data.len() {
            return Ok(after.into());
        }
        let element = whole.element;
        let mut sums = vec![Number::Integer(0); whole.count * element.lanes];
        for piece in after.chunks_exact(whole.data.len()) {
            for (sum, value) in sums.iter_mut().zip(element.values(piece)) {
                *sum = sum.add_times(element.scalar.decode(value), 1);
            }
        }
        let data = element.build(whole.count, |index| element.scalar.wrap(sums[index]));
        data.map(Cow::Owned).map_err(PlanError::Sum)
    }
}

/// A [`Split`] whose names have been looked up in a plan.
struct Cutter<'a> {
    whole: &'a Plan,
    pieces: usize,
    buffers: Vec<NamedBuffer<'a>>,
    /// The index of the argument that takes a piece's length.
    length_argument: Option<usize>,
    /// The length of the shortest buffer that is cut, which is what the pieces share out.
    total: usize,
}

struct NamedBuffer<'a> {
    index: usize,
    /// The index of the argument that takes a piece's offset in this buffer.
    offset_argument: usize,
    spec: &'a SplitBuffer,
}

impl<'a> Cutter<'a> {
    fn new(split: &'a Split, whole: &'a Plan) -> Result<Self, SplitError> {
        let mut buffers = Vec::new();
        for (name, spec) in &split.buffers {
            let index = find_buffer(whole, name)?;
            buffers.push(NamedBuffer {
                index,
                offset_argument: find_scalar(whole, &spec.offset)?,
                spec,
            });
        }
        let length_argument =
            split.length.as_ref().map(|name| find_scalar(whole, name)).transpose()?;

        let cut = buffers.iter().filter(|buffer| !buffer.spec.sum);
        let cut = cut.map(|buffer| &whole.arguments[buffer.index]);
        if cut.clone().any(|argument| argument.guessed_count) {
            return Err(SplitError::NothingToCut);
        }
        let total = cut.map(|argument| argument.count).min().ok_or(SplitError::NothingToCut)?;
        let most = total.min(MAX_PIECES);
        if !(1..=most).contains(&split.pieces) || whole.size.global.len() > 1 {
            return Err(SplitError::BadPieceCount { most });
        }
        Ok(Self { whole, pieces: split.pieces, buffers, length_argument, total })
    }

    fn plan_with_room_for_sums(&self) -> Result<Plan, SplitError> {
        let mut plan = self.whole.clone();
        for buffer in self.buffers.iter().filter(|buffer| buffer.spec.sum) {
            let Argument { name, data, .. } = &mut plan.arguments[buffer.index];
            let bytes = data.len() * self.pieces;
            if bytes as u64 > MAX_BUFFER_BYTES {
                return Err(SplitError::CopiesTooLarge { name: name.clone() });
            }
            // Only the first piece starts from the buffer's values, or they would be counted again.
            Arc::make_mut(data).resize(bytes, 0);
        }
        Ok(plan)
    }

    fn items_of(&self, piece: usize) -> Range<usize> {
        piece * self.total / self.pieces..(piece + 1) * self.total / self.pieces
    }

    fn pass(&self, piece: usize) -> Result<Pass, PlanError> {
        let mut overrides = Vec::new();
        for buffer in &self.buffers {
            overrides.push(self.scalar(buffer.offset_argument, self.offset(buffer, piece))?);
        }
        let mut size = self.whole.size.clone();
        let group = size.local.as_ref().map_or(1, |local| local[0]);
        let length = self.items_of(piece).len();
        if let Some(argument) = self.length_argument {
            overrides.push(self.scalar(argument, length)?);
        } else if !length.is_multiple_of(group) {
            return Err(SplitError::NeedsLength.into());
        }
        size.global[0] = length.next_multiple_of(group).min(size.global[0]);
        Ok(Pass { size, overrides })
    }

    fn offset(&self, buffer: &NamedBuffer, piece: usize) -> usize {
        let argument = &self.whole.arguments[buffer.index];
        let elements = if buffer.spec.sum {
            piece * argument.count
        } else {
            self.items_of(piece).start * (argument.count / self.total)
        };
        if buffer.spec.bytes { elements * argument.element.bytes() } else { elements }
    }

    fn scalar(&self, argument: usize, value: usize) -> Result<ScalarOverride, PlanError> {
        let Argument { name, element, .. } = &self.whole.arguments[argument];
        match element.build(1, |_| Number::Integer(value as i128)) {
            Ok(bytes) => Ok(ScalarOverride { argument, bytes }),
            Err(cause) => Err(PlanError::argument(name, FillError::from(cause))),
        }
    }
}

fn find(plan: &Plan, name: &str, has_role: fn(&Argument) -> bool) -> Option<usize> {
    let mut arguments = plan.arguments.iter().enumerate();
    arguments
        .position(|(index, argument)| refers_to(name, index, &argument.name) && has_role(argument))
}

fn find_buffer(plan: &Plan, name: &str) -> Result<usize, SplitError> {
    find(plan, name, Argument::is_buffer)
        .ok_or_else(|| SplitError::NoSuchBuffer { kernel: plan.kernel.clone(), name: name.into() })
}

fn find_scalar(plan: &Plan, name: &str) -> Result<usize, SplitError> {
    find(plan, name, Argument::is_value)
        .ok_or_else(|| SplitError::NoSuchScalar { kernel: plan.kernel.clone(), name: name.into() })
}
