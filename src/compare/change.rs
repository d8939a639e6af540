//! Compares hosts with their earlier figures, or with one other host.
//!
//! The hosts that went through the same change, such as one upgrade of one kind of card, form a
//! cohort. What they have in common is a trend, and how they scatter around it is the noise.

use std::collections::{BTreeMap, BTreeSet};

use super::attributes::{
    fewer_ports, less_device_memory, less_memory, lesser_card, missing_devices_and_cores,
    narrower_link, other_firmware,
};
use super::host::{Host, HostDevice};
use super::norm::Norm;
use super::pairing::{Peer, Placed};
use super::quantity::{Quantity, Role, Tolerance, Values};
use super::reason::{self, Reason, Slowdown};
use super::trend::{Cohort, MIN_HOSTS_FOR_NOISE, Ratio, Trend, host_count};

/// One quantity of a host, before and after.
pub struct Change {
    pub host: String,
    pub measure: String,
    pub quantity: Quantity,
    pub is_main: bool,
    pub before: f64,
    pub after: f64,
    /// The least slowdown that is reported, as a share of the speed.
    pub threshold: f64,
}

/// A host and its baseline.
#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub before: &'a Host,
    pub after: &'a Host,
}

/// How some hosts differ from their baselines.
#[derive(Default)]
pub(super) struct Differences {
    pub changes: Vec<Change>,
    pub trends: Vec<Trend>,
    /// For each pair, the differences that make its host an outlier.
    pub reasons: Vec<Vec<Reason>>,
    /// The hosts whose figures are still those of the baseline.
    pub not_measured: Vec<String>,
    /// The hosts that have no figure in common with their baselines.
    pub not_comparable: Vec<String>,
    pub notes: Vec<String>,
}

/// One value that both hosts of a pair have.
struct Sample<'a> {
    pair: usize,
    cohort: Cohort<'a>,
    card: Option<&'a HostDevice>,
    peer: Option<Peer<'a>>,
    quantity: Quantity,
    role: Role,
    before: f64,
    after: f64,
}

impl Sample<'_> {
    fn ratio(&self) -> Ratio {
        let share = self.quantity.speed(self.after) / self.quantity.speed(self.before);
        Ratio { host: self.pair, quantity: self.quantity, role: self.role, share }
    }
}

impl Differences {
    pub fn within(pairs: &[Pair], threshold: Option<f64>) -> Self {
        let mut differences = Self::default();
        let mut samples = Vec::new();
        for (index, &pair) in pairs.iter().enumerate() {
            // A host that failed is an outlier for that, and its figures are not of the present.
            if pair.after.failure.is_some() {
                differences.reasons.push(Vec::new());
                continue;
            }
            let placed = Placed::new(pair.before, pair.after);
            differences.reasons.push(hardware_differences(pair, &placed.devices));
            differences.notes.extend(pair.changed_cards(&placed.devices));
            if pair.is_one_measurement() {
                differences.not_measured.push(pair.after.host.clone());
            } else {
                samples.extend(differences.samples_of(index, pair, &placed));
            }
        }
        let mut ratios: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for sample in &samples {
            ratios.entry(sample.cohort).or_default().push(sample.ratio());
        }
        differences.trends =
            ratios.iter().filter_map(|(cohort, ratios)| Trend::of(cohort, ratios)).collect();
        differences.judge(&samples, &ratios, pairs, threshold);
        differences
    }

    fn samples_of<'a>(
        &mut self,
        index: usize,
        pair: Pair<'a>,
        placed: &Placed<'a>,
    ) -> Vec<Sample<'a>> {
        let Pair { before, after } = pair;
        let mut samples = Vec::new();
        let mut add = |cohort, place: Option<usize>, earlier: &Values, later: &Values| {
            let both_have =
                |quantity| earlier.contains_key(&quantity) && later.contains_key(&quantity);
            for (&quantity, &before) in earlier {
                let Some(&value) = later.get(&quantity) else { continue };
                let role = quantity.role(both_have, !after.devices.is_empty());
                samples.push(Sample {
                    pair: index,
                    cohort,
                    card: place.and_then(|place| placed.devices[place]),
                    peer: place.and_then(|place| placed.peer(place, quantity)),
                    quantity,
                    role,
                    before,
                    after: value,
                });
            }
        };
        let earlier_values = Placed::new(before, before).values;
        for (place, earlier) in before.devices.iter().enumerate() {
            let Some(later) = placed.devices[place] else { continue };
            if pair.has_skipped(earlier, later) {
                let card = later.label();
                self.notes
                    .push(format!("{}: {card} was not measured since the baseline.", after.host));
            } else {
                add(
                    Cohort::of(earlier, later),
                    Some(place),
                    &earlier_values[place],
                    &placed.values[place],
                );
            }
        }
        add(Cohort::Hosts, None, &before.values, &after.values);
        if samples.is_empty() {
            self.not_comparable.push(after.host.clone());
        }
        samples
    }

    fn judge(
        &mut self,
        samples: &[Sample],
        ratios: &BTreeMap<Cohort, Vec<Ratio>>,
        pairs: &[Pair],
        threshold: Option<f64>,
    ) {
        let mut norms = BTreeMap::new();
        for of_one_host in samples.chunk_by(|first, second| first.pair == second.pair) {
            let pair = of_one_host[0].pair;
            let mut slowdowns = Vec::new();
            for sample in of_one_host {
                let &Sample { cohort, card, peer, quantity, role, before, after, .. } = sample;
                let (norm, hosts) = norms.entry((cohort, quantity)).or_insert_with(|| {
                    let alike: Vec<_> =
                        ratios[&cohort].iter().filter(|ratio| ratio.quantity == quantity).collect();
                    let shares: Vec<_> = alike.iter().map(|ratio| ratio.share).collect();
                    (Norm::of(&shares), host_count(alike))
                });
                let least = least_share(norm, *hosts, &quantity.tolerance(role, *hosts, threshold));
                if sample.ratio().share < least {
                    slowdowns.push(Slowdown {
                        card,
                        peer,
                        quantity,
                        role,
                        value: after,
                        reference: before,
                    });
                }
                self.changes.push(Change {
                    host: pairs[pair].after.host.clone(),
                    measure: quantity.name(card.map(|card| card.node)),
                    quantity,
                    is_main: role == Role::Main,
                    before,
                    after,
                    threshold: ((1.0 - least) * 1e6).round() / 1e6,
                });
            }
            self.reasons[pair].extend(reason::of_slowdowns(&slowdowns));
        }
    }
}

/// The least share of its earlier speed that a host must keep. Where the whole cohort has slowed a
/// little, noise takes some hosts past the threshold, and those are not singled out.
fn least_share(norm: &Norm, hosts: usize, tolerance: &Tolerance) -> f64 {
    let tolerated = 1.0 - tolerance.threshold;
    if hosts < MIN_HOSTS_FOR_NOISE || norm.median < tolerated {
        return tolerated;
    }
    (norm.median * norm.share_within_noise()).clamp(tolerance.floor, tolerated)
}

fn hardware_differences(
    Pair { before, after }: Pair,
    devices: &[Option<&HostDevice>],
) -> Vec<Reason> {
    let mut reasons = Vec::new();
    // StarPU's files do not name their devices, so beside a record all would seem to be missing.
    if before.is_from_record() == after.is_from_record() {
        reasons.extend(missing_devices_and_cores(after, before, devices));
    }
    reasons.extend(before.ports_up.and_then(|up| fewer_ports(after, up)));
    reasons.extend(before.memory_bytes.and_then(|bytes| less_memory(after, bytes)));
    for (earlier, later) in before.devices.iter().zip(devices) {
        let Some(later) = later else { continue };
        let less_memory = earlier.memory_bytes.and_then(|bytes| less_device_memory(later, bytes));
        let lesser = earlier.card.iter().flat_map(|facts| lesser_card(later, facts));
        for reason in less_memory.into_iter().chain(narrower_link(later, earlier)).chain(lesser) {
            // Two APIs' views of a card give the same reason.
            if !reasons.contains(&reason) {
                reasons.push(reason);
            }
        }
    }
    reasons
}

impl Pair<'_> {
    /// A note for each card that was replaced or has other firmware, neither of which is a fault.
    fn changed_cards(self, devices: &[Option<&HostDevice>]) -> BTreeSet<String> {
        let host = &self.after.host;
        let note = |(earlier, later): (&HostDevice, &Option<&HostDevice>)| {
            let later = (*later)?;
            if *host == self.before.host && later.has_replaced(earlier) {
                let name = |device: &HostDevice| {
                    device
                        .card
                        .as_ref()
                        .and_then(|card| card.serial.clone())
                        .or(device.uuid.clone())
                };
                return Some(format!(
                    "{host}: {} was replaced: it is {}, and was {}.",
                    later.label(),
                    name(later)?,
                    name(earlier)?
                ));
            }
            Some(format!("{host} {}.", other_firmware(later, earlier.card.as_ref()?)?.text))
        };
        self.before.devices.iter().zip(devices).filter_map(note).collect()
    }

    /// Whether the host's file still holds the measurement that the baseline has. A copy of
    /// StarPU's files may have another date.
    fn is_one_measurement(self) -> bool {
        let Self { before, after } = self;
        let values = |host: &'_ Host| {
            host.devices.iter().map(|device| device.values.clone()).collect::<Vec<_>>()
        };
        before.host == after.host
            && before.run == after.run
            && (!after.is_from_record() || before.measured_at == after.measured_at)
            && before.values == after.values
            && values(before) == values(after)
    }

    /// Whether a later measurement of the host left one card's figures as they were.
    fn has_skipped(self, earlier: &HostDevice, later: &HostDevice) -> bool {
        self.before.host == self.after.host
            && self.before.measured_at != self.after.measured_at
            && earlier.measured_at.is_some()
            && earlier.measured_at == later.measured_at
            && earlier.values == later.values
    }
}
