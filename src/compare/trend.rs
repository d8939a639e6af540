//! Sums up what has changed for many hosts alike.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::api::Api;
use starpu_machine::bus::Estimate;

use super::host::HostDevice;
use super::norm::Norm;
use super::quantity::{Quantity, Role};

/// The scatter of fewer hosts than this is not taken for the noise.
pub(super) const MIN_HOSTS_FOR_NOISE: usize = 5;
/// A change of speed below this share is not worth a word.
const MIN_CHANGE: f64 = 0.03;
/// A median must lie this many of its standard errors from no change.
const MIN_STANDARD_ERRORS: f64 = 4.0;
/// If at least this share of the hosts have changed, the rest are taken for noise.
const NEARLY_ALL: f64 = 0.85;

/// The figures that have been through the same change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cohort<'a> {
    Cards {
        model: &'a str,
        api: Option<Api>,
        drivers: [Option<&'a str>; 2],
    },
    /// The hosts' own figures.
    Hosts,
}

impl<'a> Cohort<'a> {
    pub fn of(earlier: &'a HostDevice, later: &'a HostDevice) -> Self {
        let drivers = earlier.drivers_with(later);
        Self::Cards { model: &later.model, api: later.node.api(), drivers }
    }
}

/// One speed of one host, as a share of what it was.
pub(super) struct Ratio {
    pub host: usize,
    pub quantity: Quantity,
    pub role: Role,
    pub share: f64,
}

pub(super) fn host_count<'a>(ratios: impl IntoIterator<Item = &'a Ratio>) -> usize {
    ratios.into_iter().map(|ratio| ratio.host).collect::<BTreeSet<_>>().len()
}

/// What the hosts with one kind of card and one change of driver have in common.
#[derive(Serialize, JsonSchema)]
pub struct Trend {
    /// The kind of card, or `null` for the hosts' own figures.
    pub model: Option<String>,
    #[schemars(with = "Option<String>")]
    pub api: Option<Api>,
    pub driver_before: Option<String>,
    pub driver_after: Option<String>,
    pub hosts: usize,
    /// The figures that have changed by more than noise explains.
    pub shifts: Vec<Shift>,
}

#[derive(Serialize, JsonSchema)]
pub struct Shift {
    /// A family of figures, such as `pinned` or `latency`. It is meant for people, and may change.
    pub figures: &'static str,
    /// The median change of speed, as a share. It is negative for a slowdown.
    pub change: f64,
    /// How many hosts have changed so.
    pub hosts: usize,
}

impl Trend {
    /// The hosts' own figures have a trend only if they have shifted.
    pub(super) fn of(cohort: &Cohort, ratios: &[Ratio]) -> Option<Self> {
        let mut families: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for ratio in ratios {
            families
                .entry((ratio.role != Role::Main, ratio.quantity.family()))
                .or_default()
                .push(ratio);
        }
        let shifts: Vec<_> = families.values().filter_map(|ratios| Shift::of(ratios)).collect();
        let (model, api, [before, after]) = match *cohort {
            Cohort::Cards { model, api, drivers } => (Some(model), api, drivers),
            Cohort::Hosts if shifts.is_empty() => return None,
            Cohort::Hosts => (None, None, [None; 2]),
        };
        Some(Self {
            model: model.map(Into::into),
            api,
            driver_before: before.map(Into::into),
            driver_after: after.map(Into::into),
            hosts: host_count(ratios),
            shifts,
        })
    }
}

impl Shift {
    /// `ratios` are of one family, and in the order of their hosts.
    fn of(ratios: &[&Ratio]) -> Option<Self> {
        let median_of = |ratios: &[&Ratio]| {
            Estimate::of(&ratios.iter().map(|ratio| ratio.share).collect::<Vec<_>>()).median
        };
        let by_host: Vec<_> =
            ratios.chunk_by(|first, second| first.host == second.host).map(median_of).collect();
        let norm = Norm::of(&by_host);
        let change = norm.median - 1.0;
        let Ratio { quantity, role, .. } = *ratios[0];
        let least = if by_host.len() < MIN_HOSTS_FOR_NOISE {
            quantity.tolerance(role, by_host.len(), None).threshold
        } else {
            MIN_CHANGE.max(MIN_STANDARD_ERRORS * norm.noise / (by_host.len() as f64).sqrt())
        };
        let changed = by_host.iter().filter(|&&share| (share - 1.0) / change > 0.5).count();
        let is_nearly_all = changed as f64 >= NEARLY_ALL * by_host.len() as f64;
        let hosts = if is_nearly_all { by_host.len() } else { changed };
        (change.abs() >= least).then(|| Self { figures: quantity.family(), change, hosts })
    }
}
