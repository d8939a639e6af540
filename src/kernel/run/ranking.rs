//! Ranks the variants of a sweep by their times.

use starpu_machine::bus::Estimate;

use crate::kernel::check::{CaseResult, Verdict};

/// Variants are timed one after another, and a device's speed drifts by about this share meanwhile.
const DRIFT: f64 = 0.02;

/// Ranks those that passed. A variant that cannot be told from the fastest one of a rank is level
/// with it, and shares that rank. Returns the index of the fastest.
pub fn rank(variants: &mut [&mut CaseResult]) -> Option<usize> {
    let time_of = |index: usize| {
        let result = &variants[index];
        Some((index, result.kernel_us.filter(|_| result.verdict == Verdict::Pass)?))
    };
    let mut timed: Vec<_> = (0..variants.len()).filter_map(time_of).collect();
    timed.sort_by(|first, second| first.1.median.total_cmp(&second.1.median));
    let times: Vec<_> = timed.iter().map(|&(_, time_us)| time_us).collect();
    variants.iter_mut().for_each(|variant| variant.rank = None);
    for (&(index, _), rank) in timed.iter().zip(ranks(&times)) {
        variants[index].rank = Some(rank);
    }
    let winner = timed.first()?.0;
    for variant in variants {
        variant.is_excused = matches!(variant.verdict, Verdict::BuildError | Verdict::LaunchError);
    }
    Some(winner)
}

/// `times` must be in the order of their medians.
fn ranks(times: &[Estimate]) -> impl Iterator<Item = usize> {
    times.iter().enumerate().scan(0, |leader, (place, time)| {
        if time.low > times[*leader].high * (1.0 + DRIFT) {
            *leader = place;
        }
        Some(*leader + 1)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_those_that_reach_a_ranks_fastest_are_level_with_it() {
        let times = [(100.0, 0.0), (101.0, 0.0), (103.0, 0.0), (110.0, 6.0), (111.0, 1.0)].map(
            |(median, margin)| Estimate { median, low: median - margin, high: median + margin },
        );
        assert_eq!(Vec::from_iter(ranks(&times)), [1, 1, 3, 3, 5]);
    }
}
