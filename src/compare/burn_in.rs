//! Finds the cards that have failed a burn-in, and those that passed one slower or hotter than the
//! others of their model in the fleet.

use std::collections::BTreeMap;

use starpu_machine::burn_in::Peak;
use starpu_machine::bus::Estimate;
use starpu_machine::sampling::{BurnInRun, CardBurnIn};
use starpu_machine::units::age;

use super::host::Host;
use super::norm::{MIN_SPEEDS_FOR_MEDIAN, Norm};
use super::quantity::Tolerance;
use super::reason::{Reason, ReasonKind};

/// Sound cards of one model differ by a few percent at their power limit.
const DEFAULT_THRESHOLD: f64 = 0.1;
const FLOOR: f64 = 0.6;
/// The places in one chassis differ by up to about 10 C.
const HOTTER_C: f64 = 15.0;

/// Adds to each host's `reasons`, and returns whether each had a card that could be compared.
pub(super) fn judge(
    hosts: &[Host],
    threshold: Option<f64>,
    reasons: &mut [Vec<Reason>],
) -> Vec<bool> {
    // A card settles further, and gets hotter, in a longer run.
    let mut likes: BTreeMap<_, Vec<(usize, &CardBurnIn, &BurnInRun)>> = BTreeMap::new();
    for (index, card) in hosts
        .iter()
        .enumerate()
        .flat_map(|(index, host)| host.burn_ins.iter().map(move |card| (index, card)))
    {
        if let Some(run) = &card.failed {
            let text = format!(
                "failed a burn-in {}: {}",
                age(run.ended_at),
                run.problem.as_deref().unwrap_or_default()
            );
            reasons[index].push(Reason::new(ReasonKind::FailedBurnIn, text));
        } else if let Some(run) = &card.passed {
            likes
                .entry((&card.name, run.api, run.duration_s.max(1).ilog2()))
                .or_default()
                .push((index, card, run));
        }
    }
    let threshold = threshold.unwrap_or(DEFAULT_THRESHOLD);
    let tolerance = Tolerance { threshold, floor: FLOOR.min(1.0 - threshold) };
    let mut was_compared = vec![false; hosts.len()];
    for likes in likes.values().filter(|likes| likes.len() >= MIN_SPEEDS_FOR_MEDIAN) {
        let mut rates: BTreeMap<_, Vec<f64>> = BTreeMap::new();
        for peak in likes
            .iter()
            .flat_map(|(.., run)| &run.peaks)
            .filter(|peak| peak.settled_per_s.is_normal())
        {
            rates.entry(peak.kind).or_default().push(peak.settled_per_s);
        }
        let norms: BTreeMap<_, _> =
            rates.iter().map(|(&kind, rates)| (kind, Norm::of(rates))).collect();
        let temperatures: Vec<_> =
            likes.iter().filter_map(|(.., run)| run.highest_temperature_c.map(f64::from)).collect();
        let usual_c = (!temperatures.is_empty()).then(|| Estimate::of(&temperatures).median);
        for &(index, card, run) in likes {
            was_compared[index] = true;
            let slow = run.peaks.iter().filter_map(|peak| {
                Some((
                    peak,
                    norms.get(&peak.kind)?.missed_reference(peak.settled_per_s, &tolerance)?,
                ))
            });
            let share = |&(peak, usual): &(&Peak, f64)| peak.settled_per_s / usual;
            if let Some((peak, usual)) =
                slow.min_by(|first, second| share(first).total_cmp(&share(second)))
            {
                let [own, usual] = [peak.settled_per_s, usual].map(|rate| peak.kind.write(rate));
                let text = format!(
                    "has a slow card in its burn-in, {}: {own} in {}, against {usual}",
                    card.label(),
                    peak.kind.name()
                );
                reasons[index].push(Reason::new(ReasonKind::Slower, text));
            }
            if let Some((own, usual)) = run
                .highest_temperature_c
                .zip(usual_c)
                .filter(|&(own, usual)| f64::from(own) >= usual + HOTTER_C)
            {
                let text = format!(
                    "has a hot card in its burn-in, {}: {own} C against {usual:.0} C",
                    card.label()
                );
                reasons[index].push(Reason::new(ReasonKind::Hotter, text));
            }
        }
    }
    was_compared
}
