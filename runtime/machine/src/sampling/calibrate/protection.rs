//! Decides whether StarPU's files may be replaced.
//!
//! They are StarPU's as much as ours. If two programs each rewrite what the other has written,
//! StarPU calibrates again at every start, so a set is left alone wherever there is doubt.

use super::request::Request;
use crate::api::Api;
use crate::inventory::Machine;
use crate::sampling::starpu_files::{Basis, Counts, Layout, SetStatus, StarpuSet};
use crate::settings::Settings;

/// Why StarPU's files must not be replaced.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum SetProtection {
    #[error("a broken driver's devices cannot be counted")]
    BrokenDriver,
    #[error(
        "they hold figures for CUDA or other devices that would be lost. \
         `starpu calibrate-bus --overwrite` replaces them"
    )]
    WouldLoseDevices,
    #[error("they must count {0} devices too, which --api leaves out")]
    ApiLeftOut(Api),
    #[error("StarPU wrote them. `starpu calibrate-bus` replaces them")]
    WrittenByStarpu,
    #[error(
        "they are for more of this node than is seen from here. `starpu calibrate-bus` replaces them"
    )]
    ForMoreOfTheNode,
    #[error("they were written for another build of StarPU. `starpu calibrate-bus` replaces them")]
    ForAnotherBuild,
}

/// What the decision rests on.
pub(super) struct Situation<'a> {
    pub machine: &'a Machine,
    pub settings: &'a Settings,
    pub request: &'a Request,
    pub layout: &'a Layout,
}

impl Situation<'_> {
    /// `counts` are the stored set's, which can be known even if the rest of it is damaged.
    pub fn protection(&self, counts: Option<&Counts>, status: &SetStatus) -> Option<SetProtection> {
        let mut apis = self.layout.target.build.devices.keys();
        if apis.any(|&api| self.machine.has_broken_driver_of(api)) {
            return Some(SetProtection::BrokenDriver);
        }
        let only_looks = self.request.only_looks(self.settings);
        let against_loss =
            counts.filter(|_| !self.request.overwrite).and_then(|counts| self.against_loss(counts));
        against_loss.or_else(|| match status {
            SetStatus::Valid(set) | SetStatus::Mismatched(set, _) if only_looks => {
                self.against_looking(set, matches!(status, SetStatus::Valid(_)))
            }
            _ => None,
        })
    }

    fn against_loss(&self, counts: &Counts) -> Option<SetProtection> {
        let Self { machine, layout, .. } = self;
        let is_left_out = |&api: &Api| {
            !machine.apis.contains(&api) && layout.target.build.has(api) && counts.devices(api) > 0
        };
        if let Some(api) = Api::ALL.into_iter().find(is_left_out) {
            return Some(SetProtection::ApiLeftOut(api));
        }
        // What was derived from the record can be derived again, and so can what is being measured.
        let is_in_record = counts.written_for.is_some()
            || (matches!(layout.target.basis, Basis::Named(_))
                && machine.views_through(Api::Cuda).next().is_some());
        let drops_cuda =
            counts.devices(Api::Cuda) > 0 && layout.device_count(Api::Cuda, machine) == 0;
        (counts.has_other_devices() || (drops_cuda && !is_in_record))
            .then_some(SetProtection::WouldLoseDevices)
    }

    /// What keeps a command that was not told to calibrate from replacing a sound set.
    fn against_looking(&self, set: &StarpuSet, is_valid: bool) -> Option<SetProtection> {
        let is_chosen_here = matches!(self.layout.target.basis, Basis::Named(_));
        let written_for = set.counts.written_for.as_ref();
        if !set.is_derived_from_record {
            Some(SetProtection::WrittenByStarpu)
        } else if self.sees_less_than(&set.counts) {
            Some(SetProtection::ForMoreOfTheNode)
        } else {
            let is_for_another =
                written_for.is_some_and(|build| *build != self.layout.target.build);
            (is_for_another && !is_valid && !is_chosen_here)
                .then_some(SetProtection::ForAnotherBuild)
        }
    }

    /// A set with more cores or NUMA nodes than the whole host has is for other hardware.
    fn sees_less_than(&self, counts: &Counts) -> bool {
        let topology = &self.machine.topology;
        let whole = &topology.hardware;
        let lacks_devices = |api| self.machine.views_through(api).count() < counts.devices(api);
        counts.cores <= whole.cores
            && counts.numa_nodes <= whole.numa_nodes
            && (topology.cores < counts.cores
                || topology.numa_nodes.len() < counts.numa_nodes
                || Api::ALL.into_iter().any(lacks_devices))
    }
}
