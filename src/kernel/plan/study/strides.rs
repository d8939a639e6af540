//! Makes a kernel's strides long enough that its rows do not overlap.

use super::{Input, Purpose, RunSettings, Situation, Study};
use crate::kernel::interpret::Sampling;
use crate::kernel::trace::Accesses;

/// While they are measured, strides have these values. Each is a prime that no size has, so the
/// stride that a row comes from can be told by division.
const MARKS: [i64; 12] = [1009, 1013, 1019, 1021, 1031, 1033, 1039, 1049, 1051, 1063, 1069, 1087];
const MEASURING: RunSettings = RunSettings::new(Sampling::Corners, 300_000);

impl Study<'_> {
    /// Sets each stride in turn. `choose` gets its place and the least value with which its rows
    /// do not overlap, and returns the value to use.
    pub fn set_strides(&self, situation: &mut Situation, choose: impl Fn(usize, i64) -> i64) {
        let mut strides: Vec<_> = self.with_purpose(Purpose::Stride).zip(MARKS).collect();
        if strides.is_empty() {
            return;
        }
        let mut marked = situation.clone();
        for &((place, _), mark) in &strides {
            marked.values[place] = mark as f64;
        }
        let trace = self.trace(&marked, MEASURING);
        // In `(z * height + y) * width`, `height` steps over rows of `width`, and so comes after
        // it.
        let steps = || trace.accesses.values().flat_map(|accesses| accesses.rows.keys());
        let marks_in = |bytes: &i64| MARKS.iter().filter(|&mark| bytes % mark == 0).count();
        strides.sort_by_key(|(_, mark)| {
            steps().filter(|&bytes| bytes % mark == 0).map(marks_in).min()
        });
        let mut settled: Vec<Stride> = Vec::new();
        for ((place, input), mark) in strides {
            let mut stride = Stride { input, mark, value: 1 };
            let needs =
                trace.accesses.values().filter_map(|accesses| stride.needed_by(accesses, &settled));
            stride.value = choose(place, needs.max().unwrap_or(1));
            situation.values[place] = stride.value as f64;
            settled.push(stride);
        }
    }
}

struct Stride<'a> {
    input: &'a Input,
    mark: i64,
    value: i64,
}

impl Stride<'_> {
    /// A stride spans the columns, and the rows of every stride that was settled before it.
    fn needed_by(&self, accesses: &Accesses, settled: &[Stride]) -> Option<i64> {
        if !self.input.is_in(accesses.inputs) || accesses.columns.is_empty() {
            return None;
        }
        // What a number of bytes will be once the marks in it are replaced. It is 0 if one is not
        // settled.
        let real = |bytes: i64| {
            let known = settled.iter().filter(|stride| bytes % stride.mark == 0);
            let unmarked = known.clone().fold(bytes, |bytes, stride| bytes / stride.mark);
            let is_settled = MARKS.iter().all(|mark| unmarked % mark != 0);
            known.fold(unmarked * i64::from(is_settled), |bytes, stride| {
                bytes.saturating_mul(stride.value)
            })
        };
        let unit =
            real(accesses.rows.keys().find(|&bytes| bytes % self.mark == 0)? / self.mark).max(1);
        let Accesses { columns, offsets, .. } = accesses;
        let row = columns.most.saturating_add(1).saturating_sub(columns.least.min(0));
        let mut span = row.saturating_add(offsets.most - offsets.least);
        for (&bytes, steps) in accesses.rows.iter().filter(|(bytes, _)| *bytes % self.mark != 0) {
            span = span.saturating_add(real(bytes).saturating_mul(steps.most.max(0)));
        }
        // A stride in bytes must also keep each row aligned.
        let alignment = (accesses.number_bytes as u64).div_ceil(unit as u64);
        let needed = (span.clamp(1, i32::MAX.into()) as u64).div_ceil(unit as u64);
        Some(needed.next_multiple_of(alignment) as i64)
    }
}
