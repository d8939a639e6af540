//! Chooses how to compare a fleet's hosts, and gathers the outliers.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::change::{Change, Differences, Pair};
use super::fleet::Fleet;
use super::group::{self, Group};
use super::grouping::similar_hosts;
use super::host::Host;
use super::read::host_name;
use super::reason::{Reason, ReasonKind};
use super::trend::Trend;
use super::{burn_in, host_list, standing};

/// What the user asks of a fleet.
pub struct Criteria {
    /// The least slowdown to report, as a share.
    pub threshold: Option<f64>,
    pub expected_hosts: Vec<String>,
    pub max_age: Option<Duration>,
    pub expected_devices: Option<usize>,
}

#[derive(Default)]
pub struct Comparison {
    pub groups: Vec<Group>,
    pub outliers: Vec<Outlier>,
    /// The hosts that are no outliers, and whose speeds were not compared, or not all of them.
    pub unchecked: Vec<Unchecked>,
    /// The hosts that have no GPU while others with their CPU do.
    pub without_gpu: Vec<String>,
    /// It is `None` if the hosts were compared with each other.
    pub history: Option<History>,
    pub notes: Vec<String>,
}

/// How the hosts have changed since a baseline.
#[derive(Default)]
pub struct History {
    /// How many hosts were set against it.
    pub host_count: usize,
    pub changes: Vec<Change>,
    pub trends: Vec<Trend>,
    /// The hosts whose figures are still those of the baseline.
    pub not_measured: Vec<String>,
    pub not_in_baseline: Vec<String>,
    pub only_in_baseline: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Unchecked {
    pub host: String,
    pub reason: Gap,
}

/// Why a host's speeds were not compared.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Gap {
    NoPeer,
    NotCalibrated,
    NotMeasured,
    NotInBaseline,
    NothingInCommon,
    BesideOtherWork,
}

impl Gap {
    /// The rest of a sentence about one host or several.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::NoPeer => "no other host is alike",
            Self::NotCalibrated => "never calibrated, and too few cards had a like burn-in",
            Self::NotMeasured => "not measured since the baseline",
            Self::NotInBaseline => "not in the baseline",
            Self::NothingInCommon => "no figure in common with the baseline",
            Self::BesideOtherWork => "a card was calibrated while another program used it",
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Outlier {
    pub host: String,
    /// Its index in `hosts`. Only a host that is absent has none.
    pub index: Option<usize>,
    /// Why it is an outlier. The text is meant for people, and may change.
    pub reason: String,
    pub kinds: Vec<ReasonKind>,
    /// The families of figures at which it is slower.
    #[serde(skip)]
    pub families: Vec<&'static str>,
}

/// Compares each host with its baseline if there is one, and otherwise with similar hosts.
///
/// The first of two paths serves as the baseline if they hold one host each, or have a host in
/// common.
pub fn compare(fleet: &Fleet, baseline: Option<&[Host]>, criteria: &Criteria) -> Comparison {
    let hosts = &fleet.hosts;
    let threshold = criteria.threshold;
    let mut comparison = Comparison::default();
    // For each host, this holds the reasons that make it an outlier.
    let mut reasons: Vec<_> = hosts
        .iter()
        .map(|host| standing::reasons(host, criteria.max_age, criteria.expected_devices))
        .collect();
    let mut present = &hosts[..];
    match (baseline, fleet.hosts_of_two_paths()) {
        (Some(baseline), _) => comparison.add_pairs(baseline, hosts, threshold, &mut reasons),
        (None, Some((before, after))) if have_a_host_in_common(before, after) => {
            // The earlier figures are only a baseline, so they are never outliers.
            let (reasons_before, reasons_after) = reasons.split_at_mut(before.len());
            reasons_before.fill(Vec::new());
            comparison.add_pairs(before, after, threshold, reasons_after);
            present = after;
        }
        (None, Some((before @ [first], after @ [second]))) if second.has_figures() => {
            // Of two different hosts either may be the odd one, so they are compared both ways.
            comparison.add_pairs(before, after, threshold, &mut reasons[1..]);
            let backwards =
                Differences::within(&[Pair { before: second, after: first }], threshold);
            reasons[0].extend(backwards.reasons.into_iter().flatten());
        }
        _ => comparison.add_groups(hosts, threshold, &mut reasons),
    }
    let was_compared =
        burn_in::judge(present, threshold, &mut reasons[hosts.len() - present.len()..]);
    let bare = present
        .iter()
        .zip(was_compared)
        .filter(|(host, was_compared)| !host.has_figures() && !was_compared);
    comparison.add_unchecked(bare.map(|(host, _)| &host.host), Gap::NotCalibrated);
    for (index, (host, reasons)) in hosts.iter().zip(reasons).enumerate() {
        if !reasons.is_empty() {
            comparison.outliers.push(Outlier::new(&host.host, Some(index), reasons));
        }
    }
    comparison.add_absent(present, &criteria.expected_hosts);
    comparison.without_gpu = hosts_without_gpu(present);
    let busy =
        present.iter().filter(|host| host.devices.iter().any(|device| device.beside_other_work));
    comparison.add_unchecked(busy.map(|host| &host.host), Gap::BesideOtherWork);
    let mut seen: HashSet<_> =
        comparison.outliers.iter().map(|outlier| outlier.host.clone()).collect();
    comparison.unchecked.retain(|unchecked| seen.insert(unchecked.host.clone()));
    comparison
}

fn hosts_without_gpu(hosts: &[Host]) -> Vec<String> {
    let with_gpu = hosts.iter().filter(|host| !host.devices.is_empty());
    let cpus_with_gpu: HashSet<_> = with_gpu.map(|host| &host.cpu_model).collect();
    let lacks_one = |host: &&Host| {
        host.has_figures() && host.devices.is_empty() && cpus_with_gpu.contains(&host.cpu_model)
    };
    hosts.iter().filter(lacks_one).map(|host| host.host.clone()).collect()
}

fn have_a_host_in_common(before: &[Host], after: &[Host]) -> bool {
    let names: HashSet<_> = before.iter().map(|host| &host.host).collect();
    after.iter().any(|host| names.contains(&host.host))
}

impl Outlier {
    fn new(host: &str, index: Option<usize>, mut reasons: Vec<Reason>) -> Self {
        reasons.sort_by_key(|reason| reason.kind);
        let mut kinds: Vec<_> = reasons.iter().map(|reason| reason.kind).collect();
        kinds.dedup();
        let families = reasons.iter().filter_map(|reason| reason.family).collect();
        let texts: Vec<_> = reasons.into_iter().map(|reason| reason.text).collect();
        Self { host: host.into(), index, reason: texts.join("; "), kinds, families }
    }
}

impl Comparison {
    fn add_unchecked<'a>(&mut self, hosts: impl IntoIterator<Item = &'a String>, reason: Gap) {
        self.unchecked
            .extend(hosts.into_iter().map(|host| Unchecked { host: host.clone(), reason }));
    }

    /// Compares each host with the baseline's host of the same name. A baseline that has only one
    /// host serves for every host.
    fn add_pairs(
        &mut self,
        baseline: &[Host],
        hosts: &[Host],
        threshold: Option<f64>,
        reasons: &mut [Vec<Reason>],
    ) {
        let only_host = if let [only] = baseline { Some(only) } else { None };
        let mut unpaired: HashMap<_, _> = baseline.iter().map(|host| (&host.host, host)).collect();
        let mut history = History { host_count: hosts.len(), ..History::default() };
        let mut pairs = Vec::new();
        let mut reasons_of_pairs = Vec::new();
        for (after, reasons) in hosts.iter().zip(reasons) {
            match unpaired.remove(&after.host).or(only_host).filter(|before| before.has_figures()) {
                Some(before) => {
                    pairs.push(Pair { before, after });
                    reasons_of_pairs.push(reasons);
                }
                None if after.has_figures() => history.not_in_baseline.push(after.host.clone()),
                None => {}
            }
        }
        if only_host.is_none() {
            let left = baseline.iter().filter(|host| unpaired.contains_key(&host.host));
            history.only_in_baseline = left.map(|host| host.host.clone()).collect();
        }
        let differences = Differences::within(&pairs, threshold);
        for (reasons, more) in reasons_of_pairs.into_iter().zip(differences.reasons) {
            reasons.extend(more);
        }
        self.notes.extend(differences.notes);
        self.add_unchecked(&differences.not_measured, Gap::NotMeasured);
        self.add_unchecked(&history.not_in_baseline, Gap::NotInBaseline);
        self.add_unchecked(&differences.not_comparable, Gap::NothingInCommon);
        self.history = Some(History {
            changes: differences.changes,
            trends: differences.trends,
            not_measured: differences.not_measured,
            ..history
        });
    }

    fn add_groups(&mut self, hosts: &[Host], threshold: Option<f64>, reasons: &mut [Vec<Reason>]) {
        for members in similar_hosts(hosts) {
            if let [only] = members[..] {
                self.add_unchecked([&hosts[only].host], Gap::NoPeer);
            }
            self.groups.push(group::judge(hosts, members, threshold, reasons));
        }
        if hosts.len() == 1 {
            let note = "One host has nothing to be set against; name other hosts' files, or give \
                        --baseline.";
            self.notes.push(note.into());
        }
    }

    /// A host is there if a record or a file bears its name, with or without a domain.
    fn add_absent(&mut self, present: &[Host], expected: &[String]) {
        let short = |name: &str| name.split('.').next().unwrap_or_default().to_owned();
        let names_of = |host: &Host| [short(&host.host), short(&host_name(host.path.as_ref()))];
        let mut known: HashSet<_> = present.iter().flat_map(names_of).collect();
        for name in expected.iter().filter(|name| known.insert(short(name))) {
            let reason = Reason::new(
                ReasonKind::Absent,
                "is missing: it has no readable calibration".into(),
            );
            self.outliers.push(Outlier::new(name, None, vec![reason]));
        }
    }
}

impl History {
    /// A sentence for each set of hosts whose speeds could not be set against the baseline.
    pub fn gaps(&self) -> Vec<String> {
        let sets = [
            (&self.not_measured, ["was", "were"], "not measured since the baseline"),
            (&self.not_in_baseline, ["is", "are"], "not in the baseline"),
            (&self.only_in_baseline, ["is", "are"], "only in the baseline"),
        ];
        let sentence = |(hosts, [one, several], what): (&Vec<String>, [&str; 2], &str)| {
            let verb = if hosts.len() == 1 { one } else { several };
            format!("{} {verb} {what}.", host_list::fold(hosts.iter().map(String::as_str)))
        };
        sets.into_iter().filter(|(hosts, ..)| !hosts.is_empty()).map(sentence).collect()
    }
}
