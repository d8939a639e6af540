//! Takes one case of one kernel on one device through its first launch and all that follows.

use starpu_machine::inventory::View;

use super::build::{Built, Target};
use super::file::FileRun;
use super::options::Mode;
use super::sweep::Sweep;
use crate::kernel::check::{
    CaseError, CaseOptions, CaseResult, CaseRun, FinishedCase, Reference, Verdict,
};
use crate::kernel::contrast::Contrast;
use crate::kernel::plan::{Argument, DeviceLimits, Models, Planner};
use crate::kernel::probe::{self, Probe, Probed};
use crate::kernel::spec::{Case, Origin, Variant};
use crate::kernel::trace::Depth;

/// Each variant is timed this often, unless `--repeat` says otherwise. It is the fewest runs whose
/// interval leaves out the slowest and the fastest.
const SWEEP_REPEATS: usize = 9;

/// A case's reference, as every device has built it.
pub struct References<'a> {
    pub built: &'a Built<'a>,
    pub models: Option<&'a Models<'a>>,
}

/// What is kept of a kernel from one case to the next.
pub struct Known<'a> {
    pub models: Models<'a>,
    pub probed: Probed,
}

pub struct TargetRun<'a, 'f> {
    pub file: &'a mut FileRun<'f>,
    pub built: &'a Built<'a>,
    pub target: &'a Target,
    pub device: &'a View,
    pub is_first_device: bool,
    pub variant: &'a Variant,
    pub references: Option<&'a References<'a>>,
    /// This is there while variants are being timed.
    pub sweep: Option<&'a mut Sweep>,
}

impl TargetRun<'_, '_> {
    /// `stated` has all that the case takes from earlier ones.
    pub fn run(
        mut self,
        stated: &Case,
        known: &mut Known,
        result: CaseResult,
    ) -> Result<FinishedCase, CaseError> {
        let Self { built, target, device, variant, .. } = self;
        let (suite, limits) = (built.suite, DeviceLimits::new(device, built.suite));
        let options = self.options(stated);
        let earlier = self.sweep.as_mut().map(|sweep| std::mem::take(&mut sweep.last_arguments));
        let planner = Planner {
            earlier: earlier.as_deref().unwrap_or_default(),
            kernel: &built.kernels(target.device)[target.kernel],
            models: &known.models,
            limits,
        };
        let constant = |name: &str| {
            let swept = variant.values.iter().find(|(own, _)| own == name);
            swept.and_then(|(_, value)| value.parse().ok()).or_else(|| built.constant(name))
        };
        let contrast =
            self.references.zip(stated.against.as_ref()).and_then(|(references, against)| {
                let reference = Planner {
                    kernel: references.built.kernel_named(&against.kernel, target.device)?,
                    models: references.models?,
                    limits,
                    earlier: &[],
                };
                let (planners, cases) = ([planner, reference], [stated, &variant.case]);
                Some(Contrast::new(planners, references.built.suite, cases, &constant))
            });
        let case =
            planner.settle(contrast.as_ref().map_or(stated, Contrast::first_case), &constant)?;

        let (mut unkept, kernel_name) = (None, planner.kernel.signature.name.clone());
        let last = match &mut self.sweep {
            Some(sweep) => sweep.answers.entry((target.device, kernel_name)).or_default(),
            None => &mut unkept,
        };
        let reference: Option<Reference> =
            contrast.as_ref().map(|contrast| contrast.reference(&case, last, options.depth));
        let executor = self.file.executor(suite, device);
        let mut finished =
            CaseRun { executor, planner, case: &case, reference, options, result }.run()?;
        drop(unkept);

        let FinishedCase { result, plan: Some(plan), inspection, symptoms, .. } = &mut finished
        else {
            return Ok(finished);
        };
        let mut stand_in = self.file.stand_in.take();
        let mut probe = Probe {
            executor: self.file.executor(suite, device),
            device,
            stand_in: stand_in.as_deref_mut(),
            planner,
            case: &case,
            plan,
            inspection: inspection.as_ref().and_then(|inspection| inspection.as_deref().ok()),
        };
        let is_probed = options.rerun;
        if let Some(inspection) = inspection.as_ref().filter(|_| !plan.is_all_guessed())
            && result.verdict == Verdict::Pass
            && !probe.executor.is_simulated()
        {
            probe::complete_proof(inspection, is_probed.then_some(&mut probe), result);
        }
        if let Some(contrast) =
            contrast.as_ref().filter(|_| options.warn && result.verdict == Verdict::Pass)
        {
            if is_probed {
                let is_large = probe.inspection.is_some_and(|inspection| !inspection.is_whole());
                contrast.try_other_inputs(is_large, &mut probe.executor, result);
            } else if self.sweep.is_none() && plan.arguments.iter().any(Argument::has_guessed_bytes)
            {
                result.leave_unchecked(
                    "whether it agrees with the reference on other inputs, since it is a quick run"
                        .into(),
                );
            }
        }
        if options.warn {
            probe::note_limits(plan, &known.models, result);
        }
        if is_probed {
            probe.run(&mut known.probed, symptoms, result);
        } else if options.warn && probe::was_idle(plan, result) {
            result.notes.push("no output changed with these inputs".into());
        }
        self.file.stand_in = stand_in;
        Ok(finished)
    }

    fn options(&self, case: &Case) -> CaseOptions {
        let (options, is_timing) = (self.file.options, self.sweep.is_some());
        let warn = self.built.suite.origin != Origin::Piglit && options.mode != Mode::Debug;
        let depth = if is_timing { Depth::Glance } else { Depth::Thorough };
        CaseOptions {
            repeat: match (self.variant.values.is_empty(), options.repeat) {
                (false, _) if !is_timing => 0,
                (false, 0) => SWEEP_REPEATS,
                (_, repeat) => repeat,
            },
            is_one_of_many: is_timing,
            save: self.is_first_device && !is_timing,
            warn,
            rerun: warn && !(options.quick || case.quick || is_timing),
            is_blessing: options.is_blessing(),
            is_unbuilt: self.built.devices[self.target.device]
                .as_ref()
                .is_some_and(|build| build.lacks_feature),
            // The fault is what a debugger is there to see.
            depth: (options.mode != Mode::Debug).then_some(depth),
        }
    }
}
