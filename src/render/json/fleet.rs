//! The JSON of `compare`. Rates and times are in lists of their own, so that each field has a unit.

use schemars::JsonSchema;
use serde::Serialize;

use crate::compare::{self, Comparison, Host, Outlier, Trend, Unchecked};

#[derive(Serialize, JsonSchema)]
pub struct Compare<'a> {
    hosts: &'a [Host],
    groups: Vec<Group<'a>>,
    outliers: &'a [Outlier],
    /// The hosts that are no outliers, and whose speeds were not compared, or not all of them.
    unchecked: &'a [Unchecked],
    /// The hosts that have no GPU while others with their CPU do.
    without_gpu: &'a [String],
    /// Each rate before and after, when there is a baseline.
    changes: Vec<Change<'a>>,
    /// Each time before and after, when there is a baseline.
    time_changes: Vec<TimeChange<'a>>,
    /// What has changed since the baseline for many hosts alike.
    trends: &'a [Trend],
    /// The hosts whose figures are still those of the baseline. They have no changes.
    not_measured: &'a [String],
    notes: Vec<String>,
    unreadable: &'a [String],
}

#[derive(Serialize, JsonSchema)]
struct Group<'a> {
    description: &'a str,
    /// Indexes into `hosts`.
    members: &'a [usize],
    measures: Vec<Measure<'a>>,
    times: Vec<TimeMeasure<'a>>,
}

/// One rate across a group.
#[derive(Serialize, JsonSchema)]
struct Measure<'a> {
    /// It is meant for people, and may change.
    name: &'a str,
    median_mb_s: f64,
    /// The robust standard deviation, as a share of the median.
    noise: f64,
    /// Each member's rate, in the order of `members`.
    values_mb_s: &'a [Option<f64>],
}

/// One time across a group, with the fields of a rate.
#[derive(Serialize, JsonSchema)]
struct TimeMeasure<'a> {
    name: &'a str,
    median_us: f64,
    noise: f64,
    values_us: &'a [Option<f64>],
}

/// One rate of a host, before and after.
#[derive(Serialize, JsonSchema)]
struct Change<'a> {
    host: &'a str,
    /// The name of the rate. It is meant for people, and may change.
    measure: &'a str,
    before_mb_s: f64,
    after_mb_s: f64,
    /// The least slowdown that is reported, as a share.
    threshold: f64,
}

/// One time of a host, before and after.
#[derive(Serialize, JsonSchema)]
struct TimeChange<'a> {
    host: &'a str,
    measure: &'a str,
    before_us: f64,
    after_us: f64,
    /// A longer time than this is reported.
    limit_us: f64,
}

impl<'a> Compare<'a> {
    pub fn new(hosts: &'a [Host], comparison: &'a Comparison, unreadable: &'a [String]) -> Self {
        let history = comparison.history.as_ref();
        let mut changes = Vec::new();
        let mut time_changes = Vec::new();
        for change in history.iter().flat_map(|history| &history.changes) {
            let &compare::Change { ref host, ref measure, before, after, threshold, .. } = change;
            if change.quantity.is_time() {
                let limit_us = before / (1.0 - threshold);
                time_changes.push(TimeChange {
                    host,
                    measure,
                    before_us: before,
                    after_us: after,
                    limit_us,
                });
            } else {
                changes.push(Change {
                    host,
                    measure,
                    before_mb_s: before,
                    after_mb_s: after,
                    threshold,
                });
            }
        }
        let gaps = history.map(compare::History::gaps).unwrap_or_default();
        Self {
            hosts,
            groups: comparison.groups.iter().map(Group::new).collect(),
            outliers: &comparison.outliers,
            unchecked: &comparison.unchecked,
            without_gpu: &comparison.without_gpu,
            changes,
            time_changes,
            trends: history.map_or(&[], |history| &history.trends),
            not_measured: history.map_or(&[], |history| &history.not_measured),
            notes: [gaps, comparison.notes.clone()].concat(),
            unreadable,
        }
    }
}

impl<'a> Group<'a> {
    fn new(group: &'a compare::Group) -> Self {
        let mut measures = Vec::new();
        let mut times = Vec::new();
        for &compare::Measure { ref name, quantity, median, noise, ref values, .. } in
            &group.measures
        {
            if quantity.is_time() {
                times.push(TimeMeasure { name, median_us: median, noise, values_us: values });
            } else {
                measures.push(Measure { name, median_mb_s: median, noise, values_mb_s: values });
            }
        }
        Self { description: &group.description, members: &group.members, measures, times }
    }
}
