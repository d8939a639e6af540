//! What a link's earlier runs say of its next one. A run cannot see noise that outlasts it, but a
//! few runs side by side can.

use super::estimate::Estimate;

/// A record keeps the figures of this many runs before the latest.
const MAX_EARLIER_RUNS: usize = 7;
/// It takes this many runs to know a link well enough to say that it has changed.
const RUNS_BEFORE_A_CHANGE: usize = 4;
/// The next of `n` runs falls outside their range about twice in `n + 1` times. The range is
/// extended at each end by this many mean gaps between the runs, which makes that about once in
/// twenty.
const GAPS_OF_MARGIN: f64 = 2.0;

/// One headline figure in earlier runs, the oldest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct History(pub Vec<f64>);

/// What the runs of one figure have shown.
pub(super) struct Outlook {
    /// The latest figure, with the range in which to expect the next.
    pub next: Estimate,
    /// The figure that it used to have, if it has since moved for good.
    pub former: Option<f64>,
}

impl History {
    /// This history, once `latest` has become an earlier run too.
    pub fn followed_by(&self, latest: f64) -> Self {
        let kept = &self.0[self.0.len().saturating_sub(MAX_EARLIER_RUNS - 1)..];
        Self([kept, &[latest]].concat())
    }

    /// A move of more than `noisy_share` beyond all that earlier runs let one expect is a change.
    /// It does not widen the range, and nor do runs that all lie within the `latest` one's own.
    pub fn outlook(&self, latest: Estimate, noisy_share: f64) -> Outlook {
        let mut runs = [&self.0[..], &[latest.median]].concat();
        let has_changed_at = |&index: &usize| {
            let (before, since) = runs.split_at(index);
            let Estimate { low, high, .. } = range_for_next(before);
            since.iter().all(|&run| run * (1.0 + noisy_share) < low)
                || since.iter().all(|&run| run > high * (1.0 + noisy_share))
        };
        let mut former = None;
        if let Some(index) = (RUNS_BEFORE_A_CHANGE..runs.len()).find(has_changed_at) {
            let (before, since) = runs.split_at_mut(index);
            let [old, new] = [&*before, &*since].map(|runs| Estimate::of(runs).median);
            before.iter_mut().for_each(|run| *run *= new / old);
            former = Some(old);
        }
        if runs.iter().all(|run| (latest.low..=latest.high).contains(run)) {
            return Outlook { next: latest, former };
        }
        let Estimate { low, high, .. } = range_for_next(&runs);
        Outlook {
            next: Estimate { low: low.min(latest.low), high: high.max(latest.high), ..latest },
            former,
        }
    }
}

/// It needs two runs or more. The margin is a factor, and at most as wide as the runs' own range.
fn range_for_next(runs: &[f64]) -> Estimate {
    let low = runs.iter().copied().fold(f64::MAX, f64::min);
    let high = runs.iter().copied().fold(0.0, f64::max);
    let margin = (high / low).powf((GAPS_OF_MARGIN / (runs.len() - 1) as f64).min(1.0));
    Estimate { low: low / margin, high: high * margin, ..Estimate::of(runs) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outlook(earlier: &[f64], latest: f64) -> Outlook {
        let own = Estimate { median: latest, low: latest * 0.99, high: latest * 1.01 };
        History(earlier.to_vec()).outlook(own, 0.15)
    }

    #[test]
    fn five_runs_that_move_by_a_fifth_hold_the_sixth_nine_times_of_ten() {
        let mut chance = fastrand::Rng::with_seed(1);
        let (mut held, mut changes) = (0, 0);
        for _ in 0..1000 {
            let runs: [f64; 6] = std::array::from_fn(|_| 80.0 + 40.0 * chance.f64());
            let Outlook { next, former } = outlook(&runs[..4], runs[4]);
            held += usize::from((next.low..=next.high).contains(&runs[5]));
            changes += usize::from(former.is_some());
        }
        assert!(held >= 900 && changes < 30, "{held} {changes}");
    }

    #[test]
    fn a_lasting_change_is_told_and_widens_nothing() {
        for earlier in [&[50.0, 50.2, 49.8, 50.0][..], &[50.0, 50.2, 49.8, 50.0, 25.0, 25.1]] {
            let Outlook { next, former } = outlook(earlier, 25.0);
            assert_eq!((former, next.low, next.high), (Some(50.0), 24.75, 25.25));
        }
        let after_a_dip = outlook(&[50.0, 50.2, 49.8, 50.0, 25.0], 50.0);
        assert!(after_a_dip.former.is_none() && after_a_dip.next.low < 25.0);
    }
}
