//! Finds rows that lie the wrong size apart, as in `y * height + x`.

use super::measure::{Dimension, Length, Measure, dimensions};
use crate::kernel::checkers::Kind;
use crate::kernel::probe::review::Suspicion;
use crate::kernel::trace::AccessKey;

impl Measure<'_> {
    /// The lengths that the dimension's extent and its room are, if they differ.
    fn mismatched_stride(&self, dimension: &Dimension) -> Vec<(usize, usize)> {
        let Some(room) = dimension.room else { return Vec::new() };
        let is_size = |length: &Length| length.factors.len() == 1;
        let mut pairs = Vec::new();
        for (row, value, interleaved) in
            self.candidates().filter(|(row, ..)| is_size(&self.lengths[*row]))
        {
            // A stencil stops a little short of the edge.
            let is_extent =
                (0..=2 * interleaved).contains(&(value * interleaved - dimension.extent()));
            let strides = self.lengths.iter().enumerate().filter(|(stride, length)| {
                *stride != row && is_size(length) && length.value * interleaved == room
            });
            pairs.extend(strides.filter(|_| is_extent).map(|(stride, _)| (row, stride)));
        }
        pairs
    }
}

/// Rows that are as long as one size and lie another size apart, whichever of the two is larger.
pub fn wrong_stride(key: &AccessKey, depth: usize, measures: [&Measure; 3]) -> Option<Suspicion> {
    let pairs_in = |measure: &Measure| {
        measure
            .dimension(key, depth)
            .map_or(Vec::new(), |dimension| measure.mismatched_stride(&dimension))
    };
    let [first, second, reversed] = measures.map(pairs_in);
    let (row, stride) =
        first.into_iter().find(|pair| second.contains(pair) && reversed.contains(pair))?;
    // Where the stride is the longer, the kernel leaves a buffer that has just room for its rows.
    let measure = measures
        .into_iter()
        .find(|measure| measure.lengths[stride].value > measure.lengths[row].value)?;
    let (row, stride) = (&measure.lengths[row], &measure.lengths[stride]);
    if !measure.study.inputs[stride.factors[0]].is_in(measure.study.uses.limit) {
        return None;
    }
    let accesses = &measure.trial.trace.accesses[key];
    let outermost = dimensions(accesses).pop()?;
    let bytes = (outermost.step_bytes / stride.value)
        .saturating_mul(row.value)
        .saturating_mul(outermost.extent())
        .saturating_add(accesses.offsets.most);
    let buffer = &measure.study.parameters[key.target.parameter].name;
    let message = format!(
        "the rows of {buffer} are {}={} long but lie {}={} apart, \
         which is right only if the two are equal",
        row.name, row.value, stride.name, stride.value
    );
    let overrun = Some((key.target.parameter, bytes.max(1) as u64));
    let (kind, statement) = (Kind::WRONG_STRIDE, accesses.statement);
    Some(Suspicion {
        overrun,
        ..Suspicion::new(measure.study, measure.trial, kind, statement, message)
    })
}
