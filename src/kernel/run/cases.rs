//! Runs the cases, or the variants, that share one build.

use std::collections::HashMap;

use super::build::{Built, SelectedKernel, Target};
use super::file::{FileRun, Gathered, ResultOrder};
use super::handover::Missing;
use super::sweep::Sweep;
use super::target::{Known, References, TargetRun};
use crate::kernel::check::{CaseError, CaseResult, FinishedCase, Judgement, Output, Verdict};
use crate::kernel::probe::Probed;
use crate::kernel::spec::{Case, NamingError, Suite, Variant};

#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// The case's index in its suite.
    pub case: usize,
    /// The variant's place among the case's.
    pub number: usize,
    pub variant: &'a Variant,
}

impl Step<'_> {
    pub fn is_swept(&self) -> bool {
        !self.variant.values.is_empty()
    }
}

pub struct BuildRun<'a, 'f> {
    file: &'a mut FileRun<'f>,
    gathered: &'a mut Gathered<'f>,
    suite: &'a Suite,
    /// This is there while variants are being timed.
    sweep: Option<&'a mut Sweep>,
    only_device: Option<usize>,
}

impl<'a, 'f> BuildRun<'a, 'f> {
    pub fn new(
        file: &'a mut FileRun<'f>,
        gathered: &'a mut Gathered<'f>,
        suite: &'a Suite,
        sweep: Option<&'a mut Sweep>,
    ) -> Self {
        Self { file, gathered, suite, sweep, only_device: None }
    }

    pub fn only_on(self, device: usize) -> Self {
        Self { only_device: Some(device), ..self }
    }

    fn build<'s>(&mut self, suite: &'s Suite, cases: &[&Case]) -> Built<'s>
    where
        'f: 's,
    {
        let runs = self.gathered.devices.iter().enumerate();
        let is_chosen = |index| self.only_device.is_none_or(|only| only == index);
        let devices =
            Vec::from_iter(runs.map(|(index, run)| is_chosen(index).then_some(run.device)));
        Built::new(self.file, suite, &devices, cases)
    }

    pub fn run(mut self, steps: &[Step]) {
        let built =
            self.build(self.suite, &Vec::from_iter(steps.iter().map(|step| &step.variant.case)));
        self.report_whole_file(&built, steps);
        let mut studies = HashMap::new();
        for step in steps {
            let case = &step.variant.case;
            let elsewhere = case.against.as_ref().and_then(|against| against.code.clone());
            let other_suite = elsewhere
                .map(|code| Suite { code, ..self.suite.built_with(&self.suite.build_options) });
            let of_reference = Case {
                kernel: case.against.as_ref().map(|against| against.kernel.clone()),
                ..case.clone()
            };
            let other_build = other_suite.as_ref().map(|suite| self.build(suite, &[&of_reference]));
            let with_reference = other_build.as_ref().unwrap_or(&built);

            let (kernels, errors) = built.select(case, with_reference);
            for (device, error) in errors {
                self.report_error(device, case, &error);
            }
            let reference_models =
                of_reference.kernel.as_ref().and_then(|name| with_reference.models(name));
            let references = of_reference
                .kernel
                .is_some()
                .then_some(References { built: with_reference, models: reference_models.as_ref() });
            for kernel in kernels {
                let known = studies.entry(kernel.name.clone()).or_insert_with(|| {
                    let models = built.models(&kernel.name).expect("a selected kernel was built");
                    Known { models, probed: Probed::default() }
                });
                self.run_on_each_device(*step, &built, &kernel, references.as_ref(), known);
            }
        }
    }

    /// A build that runs no case has one result, or one for each case with options of its own.
    fn report_whole_file(&mut self, built: &Built, steps: &[Step]) {
        for (run, build) in self.gathered.devices.iter_mut().zip(&built.devices) {
            let Some(build) =
                build.as_ref().filter(|build| build.kernels.is_none() || build.lacks_feature)
            else {
                continue;
            };
            let is_own =
                |step: &&Step| step.is_swept() || !step.variant.case.build_options.is_empty();
            for step in steps.iter().filter(is_own) {
                let order =
                    ResultOrder { case: step.case, kernel: usize::MAX, variant: step.number };
                let kernel = step.variant.case.kernel.clone();
                run.results.push((order, build.result.for_variant(step.variant, kernel)));
            }
            let is_told = |(_, result): &(_, CaseResult)| {
                result.kernel.is_none() && result.case.is_none() && result.variant.is_empty()
            };
            if !steps.first().is_some_and(|step| is_own(&step)) && !run.results.iter().any(is_told)
            {
                run.results
                    .push((ResultOrder { case: 0, kernel: 0, variant: 0 }, build.result.clone()));
            }
        }
    }

    fn report_error(&mut self, device: usize, case: &Case, error: &dyn std::fmt::Display) {
        self.gathered.devices[device].errors.push(match &case.place {
            Some(place) => format!("{place}: {error}"),
            None => format!("{}: {error}", self.suite.file.display()),
        });
    }

    fn run_on_each_device(
        &mut self,
        step: Step,
        built: &Built,
        kernel: &SelectedKernel,
        references: Option<&References>,
        known: &mut Known,
    ) {
        // Later devices must agree with the first on which the case passed.
        let mut first_pass: Option<(&str, Vec<Output>)> = None;
        for target in &kernel.targets {
            let Some(mut finished) = self.run_case(step, built, target, references, known) else {
                continue;
            };
            let run = &mut self.gathered.devices[target.device];
            if let Some(sweep) = &mut self.sweep {
                let executor = &mut self.file.executor(self.suite, run.device);
                sweep.note(target.device, step.variant, &mut finished, executor);
            }
            let FinishedCase { mut result, plan, outputs, .. } = finished;
            if self.sweep.is_none() {
                if result.verdict == Verdict::Pass {
                    run.handover.note_pass(step.case, &outputs, !result.assumed.is_empty());
                }
                if let Some((recorder, mut plan)) =
                    self.gathered.recorder.as_mut().zip(plan).filter(|_| run.is_first)
                {
                    plan.require.extend(known.probed.contract().cloned());
                    let added = recorder.add(step.case, plan, &outputs);
                    run.errors.extend(added.err().map(|error| error.to_string()));
                }
            }
            if let Some((device, theirs)) = &first_pass {
                let pairs = outputs.iter().zip(theirs);
                result.warnings.extend(
                    pairs.filter_map(|(ours, theirs)| ours.warn_if_different(theirs, device)),
                );
            } else if result.verdict == Verdict::Pass {
                first_pass = Some((&run.device.info.name, outputs));
            }
            let order =
                ResultOrder { case: step.case, kernel: target.kernel, variant: step.number };
            run.results.push((order, result));
        }
    }

    /// Returns `None` if the case is at fault, which has then been reported.
    fn run_case(
        &mut self,
        step: Step,
        built: &Built,
        target: &Target,
        references: Option<&References>,
        known: &mut Known,
    ) -> Option<FinishedCase> {
        let device = target.device;
        let name = &built.kernels(device)[target.kernel].signature.name;
        let build = built.devices[device].as_ref()?;
        let unjudged = CaseResult::new(built.suite, self.gathered.devices[device].device);
        let result = if build.lacks_feature { &unjudged } else { &build.result }
            .for_variant(step.variant, Some(name.clone()));
        let mut case = target.case.clone();
        if self.file.options.is_blessing() {
            case.forget_expectations();
        }
        let runs = &self.gathered.devices;
        let supplied = match runs[0].handover.failed_saver(step.case) {
            Some(saver) => Err(Missing::Failed(saver)),
            None => runs[device].handover.supply(step.case, &mut case),
        };
        let judgement = match (supplied, references.zip(case.against.as_ref())) {
            (Err(Missing::Failed(giver)), _) => Some(Judgement::new(
                Verdict::Skipped,
                format!("it takes an output of {giver}, which did not pass"),
            )),
            (Err(Missing::NoSuchOutput { case: giver, argument }), _) => {
                let error = format!("{giver} has no output {argument:?} to take");
                self.report_error(device, &case, &error);
                return None;
            }
            (Ok(()), Some((References { built, .. }, against)))
                if built.kernel_named(&against.kernel, device).is_none() =>
            {
                let build = built.devices[device].as_ref()?;
                if build.kernels.is_some() {
                    let names = built.kernels(device).iter().map(|own| own.signature.name.clone());
                    let (name, known) = (against.kernel.clone(), names.collect());
                    self.report_error(device, &case, &NamingError::NoSuchKernel { name, known });
                    return None;
                }
                let consequence = format!("the reference {} did not build", against.kernel);
                Some(build.result.judgement(&consequence))
            }
            (Ok(()), _) => None,
        };
        if let Some(judgement) = judgement {
            return Some(FinishedCase::without_launch(result, judgement));
        }
        if let Some(sweep) = &self.sweep {
            sweep.repeat_guesses(name, &mut case);
        }
        let run = &self.gathered.devices[device];
        let target_run = TargetRun {
            file: self.file,
            built,
            target,
            device: run.device,
            is_first_device: run.is_first,
            variant: step.variant,
            references,
            sweep: self.sweep.as_deref_mut(),
        };
        match target_run.run(&case, known, result.clone()) {
            Ok(finished) => Some(finished),
            Err(CaseError::Plan(error)) if step.is_swept() && error.error.breaks_contract() => {
                Some(FinishedCase::without_launch(
                    result,
                    Judgement::new(Verdict::Skipped, error.error.to_string()),
                ))
            }
            Err(CaseError::Plan(error)) if step.is_swept() && error.error.is_about_sizes() => {
                let judgement = Judgement::new(Verdict::LaunchError, error.error.to_string());
                Some(FinishedCase::without_launch(result, judgement))
            }
            Err(error) => {
                self.gathered.devices[device].errors.push(error.to_string());
                None
            }
        }
    }
}
