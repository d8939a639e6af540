//! Makes a kernel's strides long enough that its rows do not overlap.

use super::recipe::primes_from;
use super::{Input, Purpose, RunSettings, Situation, Study};
use crate::kernel::checkers::FAR_BYTES;
use crate::kernel::interpret::{Provenance, Sampling};
use crate::kernel::trace::{Accesses, FIRST_MARK};

/// A row that seems longer than this is what is left of a product of marks that overflowed.
const MAX_ROW_BYTES: i64 = 1 << 18;
const MEASURING: RunSettings = RunSettings::new(Sampling::Corners, 300_000);
/// A kernel that has not come to its first write by then gets this much effort.
const LONGER: RunSettings = RunSettings::new(Sampling::Corners, 2_000_000);

impl Study<'_> {
    /// Sets each stride in turn. `choose` gets its place and the least value with which its rows
    /// do not overlap, and returns the value to use.
    pub fn set_strides(&self, situation: &mut Situation, choose: impl Fn(usize, i64) -> i64) {
        let marks = primes_from(FIRST_MARK as usize).map(|mark| mark as i64);
        let mut strides: Vec<_> = self.with_purpose(Purpose::Stride).zip(marks).collect();
        let marks = Vec::from_iter(strides.iter().map(|(_, mark)| *mark));
        if strides.is_empty() {
            return;
        }
        let mut marked = situation.clone();
        for &((place, input), mark) in &strides {
            marked.values[place] = (mark * input.scale) as f64;
        }
        let mut trace = self.trace(&marked, MEASURING);
        if trace.stop.is_some() && !trace.changed_output {
            trace = self.trace(&marked, LONGER);
        }
        // The work-items of a sample may all lie short of the limit that ends a row.
        let width = trace
            .guards_on(0)
            .filter(|guard| guard.inputs != 0)
            .map(|guard| guard.limit)
            .min()
            .unwrap_or(0);
        // In `(z * height + y) * width`, `height` steps over rows of `width`, and so comes after
        // it.
        let steps = || trace.accesses.values().flat_map(|accesses| accesses.rows.keys());
        let marks_in = |bytes: &i64| marks.iter().filter(|&mark| bytes % mark == 0).count();
        strides.sort_by_key(|(_, mark)| {
            steps().filter(|&bytes| bytes % mark == 0).map(marks_in).min()
        });
        let mut settled: Vec<Stride> = Vec::new();
        for ((place, input), mark) in strides {
            let mut stride = Stride { input, mark, marks: &marks, value: 1 };
            let needs = trace
                .accesses
                .values()
                .filter_map(|accesses| stride.needed_by(accesses, &settled, width));
            let least = input.aligned((needs.max().unwrap_or(1) * input.scale) as f64);
            let chosen = choose(place, least as i64);
            (situation.values[place], stride.value) = (chosen as f64, chosen / input.scale);
            settled.push(stride);
        }
    }
}

struct Stride<'a> {
    input: &'a Input,
    mark: i64,
    /// Those of all the strides.
    marks: &'a [i64],
    /// What stands in the code where its mark did.
    value: i64,
}

impl Stride<'_> {
    /// A stride spans the columns, and the rows of every stride that was settled before it.
    fn needed_by(&self, accesses: &Accesses, settled: &[Stride], width: i64) -> Option<i64> {
        if !self.input.is_in(accesses.inputs)
            || accesses.columns.is_empty()
            || accesses.columns.most.max(-accesses.columns.least) > MAX_ROW_BYTES
        {
            return None;
        }
        // What a number of bytes will be once the settled marks in it are replaced.
        let real_of_known = |bytes: i64| {
            let known = settled.iter().filter(|stride| bytes % stride.mark == 0);
            known.fold(bytes, |bytes, stride| (bytes / stride.mark).saturating_mul(stride.value))
        };
        let is_settled = |bytes: i64| {
            self.marks
                .iter()
                .all(|&mark| bytes % mark != 0 || settled.iter().any(|own| own.mark == mark))
        };
        let own =
            real_of_known(accesses.rows.keys().find(|&bytes| bytes % self.mark == 0)? / self.mark);
        let unit = self
            .marks
            .iter()
            .fold(own, |bytes, mark| if bytes % mark == 0 { bytes / mark } else { bytes })
            .max(1);
        let Accesses { columns, offsets, .. } = accesses;
        let row = columns.most.saturating_add(1).saturating_sub(columns.least.min(0));
        // Columns that data scatters over the marked stride would fit any other as well.
        let is_scattered = accesses.origin.contains(Provenance::DATA) && row / unit > self.mark / 2;
        let row = if is_scattered { 1 } else { row };
        let has_columns = columns.most - columns.least >= accesses.number_bytes as i64
            && accesses.origin.contains(Provenance::position(0));
        let row = if has_columns && width < FIRST_MARK {
            row.max(width * accesses.number_bytes as i64)
        } else {
            row
        };
        let mut span = row.saturating_add(offsets.most - offsets.least);
        for (&bytes, steps) in accesses.rows.iter().filter(|(bytes, _)| is_settled(**bytes)) {
            span = span.saturating_add(real_of_known(bytes).saturating_mul(steps.most.max(0)));
        }
        (span < FAR_BYTES / 4).then(|| (span.max(1) as u64).div_ceil(unit as u64) as i64)
    }
}
