//! The device that takes risky inputs in place of a GPU that others may use.

use std::path::Path;
use std::time::Duration;

use starpu_machine::api::opencl::registry;
use starpu_machine::api::{DeviceKind, Slot};
use starpu_machine::helper::Helper;
use starpu_machine::inventory::View;

use super::finding::Finding;
use crate::kernel::execute::{
    BuildMode, CHUNK_BYTES, Executor, ExecutorOptions, KernelInfo, LaunchFault,
};
use crate::kernel::plan::Plan;

/// A probe is a small launch. One that takes longer than this is given up.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// Oclgrind keeps a history of every byte, and takes seconds to prepare more than this.
pub const MAX_SIMULATED_BYTES: usize = 16 << 20;

/// It has a helper of its own, which starts at the first launch.
pub struct StandIn {
    pub name: String,
    /// The flag with which a user runs a kernel there.
    pub flag: String,
    kind: DeviceKind,
    slot: Slot,
    helper: Helper,
    /// An Oclgrind that tracks uninitialised values too.
    tracking_helper: Option<Helper>,
}

impl StandIn {
    pub fn oclgrind(library: &Path) -> Self {
        let mut variables = registry::variables_to_load_only(library);
        // Only the first report is read, and each takes long to write.
        variables.extend([
            ("OCLGRIND_DATA_RACES", Some("1".into())),
            ("OCLGRIND_MAX_ERRORS", Some("20".into())),
        ]);
        let helper = Helper::child(variables.clone());
        variables.push(("OCLGRIND_UNINITIALIZED", Some("1".into())));
        let tracking_helper = Some(Helper::child(variables));
        Self {
            name: "Oclgrind".into(),
            flag: "--check-memory".into(),
            kind: DeviceKind::Simulator,
            slot: Slot::FIRST,
            helper,
            tracking_helper,
        }
    }

    pub fn cpu(device: &View, library: &Path) -> Self {
        let helper = Helper::child(registry::variables_to_load_only(library));
        Self {
            name: "the CPU".into(),
            flag: format!("--device {}", device.card.index()),
            kind: DeviceKind::Cpu,
            slot: device.slot,
            helper,
            tracking_helper: None,
        }
    }

    pub fn is_oclgrind(&self) -> bool {
        self.kind == DeviceKind::Simulator
    }

    /// An executor for the same suite as `other`.
    pub fn executor<'a>(&'a mut self, other: &Executor<'a>, tracks_values: bool) -> Executor<'a> {
        let build_mode =
            if self.is_oclgrind() { BuildMode::Unoptimised } else { BuildMode::Optimised };
        let run_timeout = other.options.run_timeout.min(PROBE_TIMEOUT);
        let options = ExecutorOptions { build_mode, run_timeout, trace: false, ..other.options };
        let helper = match self.tracking_helper.as_mut().filter(|_| tracks_values) {
            Some(tracking) => {
                // Its tracking is fragile, so each launch gets a fresh process.
                tracking.discard();
                tracking
            }
            None => &mut self.helper,
        };
        Executor { suite: other.suite, slot: self.slot, kind: self.kind, helper, options }
    }

    /// Launches a plan for its faults alone. With `wants_unset`, they include uninitialised values
    /// where Oclgrind can be trusted with them.
    pub fn try_plan(
        &mut self,
        plan: Plan,
        kernel: &KernelInfo,
        wants_unset: bool,
        beside: &Executor,
    ) -> Tried {
        if self.is_oclgrind()
            && plan.inputs().iter().map(|data| data.len()).sum::<usize>() > MAX_SIMULATED_BYTES
        {
            return Tried::Undecided;
        }
        // Its tracking crashes on local arrays, and forgets all of a buffer but the last chunk
        // sent. NVIDIA's driver reports a few bytes of local memory for every kernel.
        let tracks_values = wants_unset
            && kernel.signature.local_bytes <= 4
            && plan.inputs().iter().all(|data| data.len() <= CHUNK_BYTES);
        let mut executor = self.executor(beside, tracks_values);
        match executor.launch(&plan.launch_for(&executor), |_| Ok(())).outcome {
            Ok(_) => Tried::Clean { tracked_values: tracks_values },
            // Oclgrind reports a kernel's faults and goes on, so a crash is its own.
            Err(LaunchFault::Process(_)) if self.is_oclgrind() => Tried::Undecided,
            Err(fault) => Finding::of_fault(fault, plan, &self.name)
                .map_or(Tried::Undecided, |finding| Tried::Faulty(finding.into())),
        }
    }
}

pub enum Tried {
    Clean {
        tracked_values: bool,
    },
    Faulty(Box<Finding>),
    /// The launch failed for a reason that is not the kernel's.
    Undecided,
}
