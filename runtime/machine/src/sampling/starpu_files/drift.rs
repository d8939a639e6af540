//! Tells whether the figures that StarPU would load are those of the record.

use std::fmt;

use super::derive::{link_in_matrix, rank_devices};
use super::layout::Layout;
use super::set::StarpuSet;
use crate::bus::Link;
use crate::inventory::{Machine, Node};
use crate::units::{rate, time};

/// The files keep seven digits, so figures that differ by less than this factor are the same.
const ROUNDING: f64 = 1.0001;
/// Two sound calibrations of one pageable link differ by up to this factor.
const NOISE: f64 = 1.6;

/// The figure in which a set differs most from the record.
#[derive(Debug)]
pub struct Drift {
    from: Node,
    to: Node,
    in_set: String,
    in_record: String,
    factor: f64,
    /// If this is false, the set was derived from the record and one of them has changed since.
    is_written_by_starpu: bool,
}

impl Drift {
    /// Compares a set that is valid for `machine` with the record's `links` on that machine.
    pub(in crate::sampling) fn find(
        set: &StarpuSet,
        links: &[Link],
        machine: &Machine,
        layout: &Layout,
    ) -> Option<Self> {
        let devices = rank_devices(machine, links, layout)?;
        let mut drifts = Vec::new();
        for stored in &set.links {
            let Link { from, to, .. } = *stored;
            let Some(recorded) = link_in_matrix(from, to, links, &devices, set.counts.numa_nodes)
            else {
                continue;
            };
            let drift = |in_set: f64, in_record: f64, write: fn(f64) -> String| Self {
                from,
                to,
                in_set: write(in_set),
                in_record: write(in_record),
                factor: (in_set / in_record).max(in_record / in_set),
                is_written_by_starpu: !set.is_derived_from_record,
            };
            drifts.push(drift(stored.bandwidth_mb_s, recorded.bandwidth_mb_s, rate));
            // StarPU times one byte within the host in another way, to little purpose.
            if from.is_device() || to.is_device() {
                drifts.push(drift(stored.latency_us, recorded.latency_us, time));
            }
        }
        let widest =
            drifts.into_iter().max_by(|first, second| first.factor.total_cmp(&second.factor));
        widest.filter(|drift| drift.factor > ROUNDING)
    }

    /// Whether StarPU has merely measured again, and found much the same.
    pub fn is_only_noise(&self) -> bool {
        self.is_written_by_starpu && self.factor < NOISE
    }
}

/// A sentence without its full stop.
impl fmt::Display for Drift {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { from, to, in_set, in_record, .. } = self;
        let how = if self.is_written_by_starpu {
            "StarPU has rewritten"
        } else {
            "something has changed"
        };
        write!(
            formatter,
            "StarPU's files differ from the record, because {how} them: from {from} to {to} StarPU \
             would load {in_set}, where the record has {in_record}"
        )
    }
}
