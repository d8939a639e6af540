//! Judges whether a card keeps up its pace, and keeps up with its siblings.
//!
//! Nothing can make a card seem faster than it is, while much can make it seem slower for a moment.
//! So a card is held to its best figure in a stretch, and set against others' medians.

use starpu_machine::burn_in::{Kind, Sample};
use starpu_machine::bus::Estimate;
use starpu_machine::finding::{Code, Finding, Obstacle};

use super::card::LoadedCard;

/// A card must keep this share of its settled pace.
const MIN_SHARE_OF_SETTLED: f64 = 0.8;
/// A device in the host's memory shares its cores and its power with the rest of the host.
const MIN_SHARE_ON_THE_HOST: f64 = 0.5;
const MIN_SHARE_OF_SIBLINGS: f64 = 0.85;
/// A sound card loses up to this share of its first pace as it settles.
const SETTLING: f64 = 0.15;
/// The soak of a sound card gets through at least this share of what its peaks promise.
const MIN_SHARE_OF_PEAKS: f64 = 0.75;
/// A stretch is a fifth of the soak, and at least this many samples.
const MIN_STRETCH: usize = 4;
/// A helper that the host has starved is credited with at most this share of its time.
const MAX_STARVED_SHARE: f64 = 0.9;

const SLOW_FIX: &str = "Look at its temperature, power and clock over time (--format html). Check its cooling and its power supply.";

/// The cards of one model that were loaded through one API.
pub(super) struct Likes<'a>(Vec<&'a LoadedCard<'a>>);

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let values: Vec<_> = values.collect();
    (!values.is_empty()).then(|| Estimate::of(&values).median)
}

fn settled(card: &LoadedCard, kind: Kind) -> Option<f64> {
    card.results.peaks.iter().find(|peak| peak.kind == kind).map(|peak| peak.settled_per_s)
}

/// A sample's work in each second, where each kind counts in seconds at its `peak`.
fn pace_by(sample: &Sample, peak: impl Fn(Kind) -> Option<f64>) -> f64 {
    sample.work.iter().filter_map(|&(kind, amount)| Some(amount / peak(kind)?)).sum::<f64>()
        / sample.seconds
}

/// The best pace among the samples, had the host not kept the helper waiting.
fn best_pace(samples: &[Sample], pace: impl Fn(&Sample) -> f64) -> f64 {
    let unhindered = |sample: &Sample| {
        pace(sample) / (1.0 - (sample.starved_s / sample.seconds).min(MAX_STARVED_SHARE))
    };
    samples.iter().map(unhindered).fold(0.0, f64::max)
}

fn second_half<'a>(card: &'a LoadedCard) -> &'a [Sample] {
    &card.results.samples[card.results.samples.len() / 2..]
}

/// The finding is the rest of a sentence about the card.
pub(super) fn sag(card: &LoadedCard) -> Option<Finding> {
    let samples = &card.results.samples;
    let pace = |sample: &Sample| pace_by(sample, |kind| settled(card, kind));
    let stretch = (samples.len() / 5).max(MIN_STRETCH);
    if samples.len() < stretch {
        return Some(Finding::unchecked(
            Code::RateSags,
            Obstacle::OutOfTime,
            "had too short a soak to show whether its pace sags",
        ));
    }
    let quarter = |which| median(samples.chunks(samples.len() / 4).nth(which)?.iter().map(pace));
    let expected = ((1.0 - SETTLING) * quarter(0)?).max(quarter(1)?).max(MIN_SHARE_OF_PEAKS);
    let stretches = samples
        .windows(stretch)
        .map(|stretch| (best_pace(stretch, pace) / expected, stretch[0].at_s));
    let (share, at_s) = stretches.min_by(|first, second| first.0.total_cmp(&second.0))?;
    let least = if card.view.info.shares_host_memory {
        MIN_SHARE_ON_THE_HOST
    } else {
        MIN_SHARE_OF_SETTLED
    };
    let summary = format!(
        "slows under load: after {:.0} s it has {:.0} % of its settled pace, and must keep {:.0} %",
        card.started_s + at_s,
        100.0 * share,
        100.0 * least
    );
    (share < least).then(|| Finding::error(Code::RateSags, summary, SLOW_FIX))
}

impl<'a> Likes<'a> {
    pub fn of(card: &LoadedCard, all: &'a [LoadedCard<'a>]) -> Self {
        let is_like = |other: &&LoadedCard| {
            other.view.api == card.view.api && other.view.info.name == card.view.info.name
        };
        Self(all.iter().filter(is_like).collect())
    }

    /// A sample's pace by the peaks that are usual for the model, so that cards can be compared.
    pub fn pace(&self, sample: &Sample) -> f64 {
        pace_by(sample, |kind| median(self.0.iter().filter_map(|card| settled(card, kind))))
    }

    /// The finding is the rest of a sentence about the card.
    pub fn lag(&self, card: &LoadedCard) -> Option<Finding> {
        let siblings = || self.0.iter().filter(|other| other.view.card != card.view.card);
        let mut shares = Vec::new();
        for peak in &card.results.peaks {
            let usual = median(siblings().filter_map(|other| settled(other, peak.kind)));
            shares.extend(usual.map(|usual| (peak.best_per_s / usual, peak.kind.name())));
        }
        let usual =
            median(siblings().filter_map(|other| {
                median(second_half(other).iter().map(|sample| self.pace(sample)))
            }));
        // Siblings that hang do no work, and so set no pace.
        let usual = usual.filter(|&usual| usual > 0.0 && second_half(card).len() >= MIN_STRETCH);
        if let Some(usual) = usual {
            shares.push((
                best_pace(second_half(card), |sample| self.pace(sample)) / usual,
                "the soak",
            ));
        }
        let least = if card.view.info.shares_host_memory {
            MIN_SHARE_ON_THE_HOST
        } else {
            MIN_SHARE_OF_SIBLINGS
        };
        shares.retain(|&(share, _)| share < least);
        let lags: Vec<_> = shares
            .iter()
            .map(|(share, what)| format!("{:.0} % in {what}", 100.0 * share))
            .collect();
        let summary = format!(
            "lags its siblings: it must reach {:.0} % of their rate, and has {}",
            100.0 * least,
            lags.join(", ")
        );
        (!lags.is_empty()).then(|| Finding::error(Code::RateLags, summary, SLOW_FIX))
    }
}
