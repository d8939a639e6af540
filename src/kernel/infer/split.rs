//! Turns a launch into one pass for each piece of its buffers.

use std::borrow::Cow;
use std::sync::Arc;

use crate::kernel::data::element::Number;
use crate::kernel::data::fill::BUFFER_LIMIT;
use crate::kernel::execute::launch::Pass;
use crate::kernel::infer::argument::{Planned, Role};
use crate::kernel::infer::plan::Plan;
use crate::kernel::spec::case::{Split, names};
use starpu_machine::units::size;

const PIECE_LIMIT: usize = 4096;

pub struct Pieces {
    /// With room for each piece's own result.
    pub plan: Plan,
    pub passes: Vec<Pass>,
}

impl Split {
    pub fn pieces(&self, whole: &Plan) -> Result<Pieces, String> {
        let find = |name: &str, is_buffer: bool| {
            let fits = |own: &Planned| {
                if is_buffer {
                    matches!(own.role, Role::Buffer { .. })
                } else {
                    matches!(own.role, Role::Value)
                }
            };
            let found = whole
                .arguments
                .iter()
                .enumerate()
                .position(|(index, own)| names(name, index, &own.name) && fits(own));
            found.ok_or_else(|| {
                format!(
                    "split: {} has no {} named {name:?}",
                    whole.kernel,
                    if is_buffer { "buffer" } else { "scalar" }
                )
            })
        };
        let buffers = self
            .buffers
            .iter()
            .map(|(name, how)| Ok((find(name, true)?, find(&how.offset, false)?, how)));
        let buffers: Vec<_> = buffers.collect::<Result<_, String>>()?;
        let length = self.length.as_ref().map(|name| find(name, false)).transpose()?;
        let cut = buffers
            .iter()
            .filter(|(.., how)| !how.sum)
            .map(|&(buffer, ..)| &whole.arguments[buffer]);
        let total = cut
            .clone()
            .map(Planned::count)
            .min()
            .filter(|_| cut.clone().all(|own| !own.guessed_count));
        let total =
            total.ok_or("split: name at least one buffer to cut, and give each its count")?;
        if !(1..=total.min(PIECE_LIMIT)).contains(&self.pieces) || whole.size.global.len() > 1 {
            return Err(format!(
                "split: a launch in one dimension can be cut into 1 to {} pieces",
                total.min(PIECE_LIMIT)
            ));
        }

        let mut plan = whole.clone();
        for &(buffer, ..) in buffers.iter().filter(|(.., how)| how.sum) {
            let Planned { name, data, .. } = &mut plan.arguments[buffer];
            if (data.len() * self.pieces) as u64 > BUFFER_LIMIT {
                return Err(format!(
                    "split: a copy of {name} for each piece is more than the limit of {}; use fewer pieces",
                    size(BUFFER_LIMIT)
                ));
            }
            // Only the first piece starts from the buffer's values, or they would be counted again.
            let length = data.len() * self.pieces;
            Arc::make_mut(data).resize(length, 0);
        }
        let start = |piece: usize| piece * total / self.pieces;
        let pass = |piece: usize| {
            let (mut size, count) = (whole.size.clone(), start(piece + 1) - start(piece));
            let mut scalars = Vec::new();
            for &(buffer, offset, how) in &buffers {
                let own = &whole.arguments[buffer];
                let elements = if how.sum {
                    piece * own.count()
                } else {
                    start(piece) * (own.count() / total)
                };
                scalars.push((
                    offset,
                    whole.arguments[offset]
                        .encode(elements * if how.bytes { own.element.bytes() } else { 1 })?,
                ));
            }
            match (length, &size.local) {
                (Some(length), _) => scalars.push((length, whole.arguments[length].encode(count)?)),
                (None, Some(local)) if !count.is_multiple_of(local[0]) => {
                    return Err(
                        "split: pieces that are not whole work-groups need a `length` argument"
                            .into(),
                    );
                }
                _ => {}
            }
            size.global[0] = count
                .next_multiple_of(size.local.as_ref().map_or(1, |local| local[0]))
                .min(size.global[0]);
            Ok(Pass { size, scalars })
        };
        Ok(Pieces { plan, passes: (0..self.pieces).map(pass).collect::<Result<_, String>>()? })
    }
}

/// Adds up the pieces' own results, where `after` holds several of them.
pub fn combine<'a>(whole: &Planned, after: &'a [u8]) -> Result<Cow<'a, [u8]>, String> {
    let (element, size) = (whole.element, whole.data.len());
    if after.len() == size {
        return Ok(after.into());
    }
    let mut sums = vec![Number::Integer(0); whole.count() * element.lanes];
    for piece in after.chunks_exact(size) {
        sums.iter_mut()
            .zip(element.values(piece))
            .for_each(|(sum, value)| *sum = sum.plus(element.scalar.decode(value), 1));
    }
    element.build(whole.count(), |index| element.scalar.wrap(sums[index])).map(Cow::Owned)
}
