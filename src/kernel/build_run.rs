//! Runs the cases, or the variants, that share one build.

use std::collections::HashMap;

use super::built::{Built, SelectedKernel, Target};
use super::check::{
    Answer, CaseError, CaseOptions, CaseResult, CaseRun, FinishedCase, Judgement, Output,
    Reference, Verdict,
};
use super::data::Fill;
use super::file_run::{FileRun, Gathered, ResultOrder};
use super::handover::Missing;
use super::infer::{Argument, Clues, DeviceLimits, Plan, Planner, Settled};
use super::model::{Study, Unfollowed};
use super::options::Mode;
use super::probe::{self, Known, Probe, Probed};
use super::spec::{Case, NamingError, Origin, Suite, Variant};
use super::studies;

/// Each variant is timed this often, unless `--repeat` says otherwise. It is the fewest runs whose
/// interval leaves out the slowest and the fastest.
const SWEEP_REPEATS: usize = 9;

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

/// What is kept from one variant of a sweep to the next.
#[derive(Default)]
pub struct Sweep {
    /// The scalars that were guessed for each kernel's first variant. The others get the same, or
    /// their times could not be compared.
    guesses: HashMap<String, Vec<(String, Fill)>>,
    /// The arguments of the last variant, whose data the next can share.
    last_arguments: Vec<Argument>,
    /// The others are by the device's index and the kernel's name.
    answers: HashMap<(usize, String), Option<Answer>>,
    first_passes: HashMap<(usize, String), FirstPass>,
}

/// With nothing else to check them by, variants must at least agree with the first that passed.
struct FirstPass {
    name: String,
    plan: Plan,
    outputs: Vec<Output>,
}

impl Sweep {
    /// The variant for one kernel, with the guesses that it shares with the others.
    pub fn as_it_was_run(&self, kernel: &str, variant: &Variant) -> Variant {
        let mut variant = variant.clone();
        variant.case.kernel = Some(kernel.into());
        self.repeat_guesses(kernel, &mut variant.case);
        variant
    }

    /// Returns them as text.
    fn repeat_guesses(&self, kernel: &str, case: &mut Case) -> Vec<String> {
        let guesses = self.guesses.get(kernel).into_iter().flatten();
        let repeat = |(name, fill): &(String, Fill)| {
            case.argument(name).fill = Some(fill.clone());
            format!("{name}={fill}")
        };
        guesses.map(repeat).collect()
    }

    fn note(&mut self, device: usize, name: String, finished: &mut FinishedCase) {
        let FinishedCase { result, plan: Some(plan), outputs, .. } = finished else { return };
        self.last_arguments = plan.arguments.clone();
        let guessed = plan
            .arguments
            .iter()
            .filter(|own| own.is_value() && own.guessed_values && !own.element.is_struct);
        let guesses = guessed.map(|own| (own.name.clone(), own.fill.clone())).collect();
        self.guesses.entry(plan.kernel.clone()).or_insert(guesses);
        if result.verdict != Verdict::Pass || !result.matched.is_empty() {
            return;
        }
        let key = (device, plan.kernel.clone());
        let Some(first) = self.first_passes.get(&key) else {
            self.first_passes.insert(
                key,
                FirstPass { name, plan: plan.clone(), outputs: std::mem::take(outputs) },
            );
            return;
        };
        // A reduction leaves one result for each group, so other groups give other results.
        let is_by_group =
            |change: &super::Change| plan.groups().is_some_and(|groups| change.elements <= groups);
        if plan.has_inputs_of(&first.plan) && !result.changes.iter().any(is_by_group) {
            let pairs = outputs.iter().zip(&first.outputs);
            result
                .warnings
                .extend(pairs.filter_map(|(own, other)| own.warn_if_different(other, &first.name)));
        }
    }
}

/// What is kept of a kernel from one case to the next.
struct Studied<'a> {
    study: Result<Study<'a>, Unfollowed>,
    probed: Probed,
}

/// A case's reference, as every device has built it.
struct References<'a> {
    built: &'a Built<'a>,
    clues: Clues<'a>,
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
        let devices: Vec<_> = runs
            .map(|(index, run)| {
                self.only_device.is_none_or(|only| only == index).then_some(run.device)
            })
            .collect();
        Built::new(self.file, suite, &devices, cases)
    }

    pub fn run(mut self, steps: &[Step]) {
        let built =
            self.build(self.suite, &Vec::from_iter(steps.iter().map(|step| &step.variant.case)));
        self.report_whole_file(&built, steps);
        let code = built.code();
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
            let reference_study =
                of_reference.kernel.as_ref().and_then(|name| study(with_reference, name));
            let reference_code = other_build.as_ref().map(Built::code);
            let references = of_reference.kernel.as_ref().map(|name| References {
                built: with_reference,
                clues: reference_code
                    .as_ref()
                    .unwrap_or(&code)
                    .clues(name, reference_study.as_ref().and_then(|study| study.as_ref().ok())),
            });
            for kernel in kernels {
                let Studied { study, probed } =
                    studies.entry(kernel.name.clone()).or_insert_with(|| {
                        let study =
                            study(&built, &kernel.name).expect("a selected kernel was built");
                        Studied { study, probed: Probed::default() }
                    });
                let clues = code.clues(&kernel.name, study.as_ref().ok());
                let mut known = Known { clues: &clues, unfollowed: study.as_ref().err(), probed };
                self.run_on_each_device(*step, &built, &kernel, references.as_ref(), &mut known);
            }
        }
    }

    /// A build that runs no case has one result, or one for each case with options of its own.
    fn report_whole_file(&mut self, built: &Built, steps: &[Step]) {
        for (run, build) in self.gathered.devices.iter_mut().zip(&built.devices) {
            let Some(build) = build.as_ref().filter(|build| build.kernels.is_none()) else {
                continue;
            };
            let is_own =
                |step: &&Step| step.is_swept() || !step.variant.case.build_options.is_empty();
            for step in steps.iter().filter(is_own) {
                let order =
                    ResultOrder { case: step.case, kernel: usize::MAX, variant: step.number };
                run.results.push((
                    order,
                    build.result.for_variant(step.variant, step.variant.case.kernel.clone()),
                ));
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
                sweep.note(target.device, step.variant.name(), &mut finished);
            }
            let FinishedCase { mut result, plan, outputs, .. } = finished;
            if self.sweep.is_none() {
                if result.verdict == Verdict::Pass {
                    run.handover.note_pass(step.case, &outputs);
                }
                if let Some((recorder, plan)) =
                    self.gathered.recorder.as_mut().zip(plan).filter(|_| run.is_first)
                {
                    run.errors.extend(
                        recorder
                            .add(step.case, plan, &outputs)
                            .err()
                            .map(|error| error.to_string()),
                    );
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
            run.results.push((
                ResultOrder { case: step.case, kernel: target.kernel, variant: step.number },
                result,
            ));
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
        let mut result =
            built.devices[device].as_ref()?.result.for_variant(step.variant, Some(name.clone()));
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
                self.report_error(
                    device,
                    &case,
                    &format!("{giver} has no output {argument:?} to take"),
                );
                return None;
            }
            (Ok(()), Some((References { built, .. }, against)))
                if built.kernel_named(&against.kernel, device).is_none() =>
            {
                let build = built.devices[device].as_ref()?;
                if build.kernels.is_some() {
                    let known = built
                        .kernels(device)
                        .iter()
                        .map(|kernel| kernel.signature.name.clone())
                        .collect();
                    self.report_error(
                        device,
                        &case,
                        &NamingError::NoSuchKernel { name: against.kernel.clone(), known },
                    );
                    return None;
                }
                Some(
                    build
                        .result
                        .judgement(&format!("the reference {} did not build", against.kernel)),
                )
            }
            (Ok(()), _) => None,
        };
        if let Some(judgement) = judgement {
            return Some(FinishedCase::without_launch(result, judgement));
        }
        if let Some(sweep) = &self.sweep {
            result.assumed = sweep.repeat_guesses(name, &mut case);
        }
        let launch = Launch { step, built, target, references, case };
        match self.launch(&launch, known, result.clone()) {
            Ok(finished) => Some(finished),
            Err(CaseError::Plan(error)) if step.is_swept() && error.error.is_about_sizes() => {
                Some(FinishedCase::without_launch(
                    result,
                    Judgement::new(Verdict::LaunchError, error.error.to_string()),
                ))
            }
            Err(error) => {
                self.gathered.devices[device].errors.push(error.to_string());
                None
            }
        }
    }

    fn launch(
        &mut self,
        launch: &Launch,
        known: &mut Known,
        mut result: CaseResult,
    ) -> Result<FinishedCase, CaseError> {
        let &Launch { step, built, target, references, .. } = launch;
        let (suite, run) = (self.suite, &self.gathered.devices[target.device]);
        let (device, file_options) = (run.device, self.file.options);
        let limits = DeviceLimits::new(device, suite);
        let earlier = self.sweep.as_mut().map(|sweep| std::mem::take(&mut sweep.last_arguments));
        let planner = Planner {
            earlier: earlier.as_deref().unwrap_or_default(),
            kernel: &built.kernels(target.device)[target.kernel],
            clues: known.clues,
            limits,
        };
        let constant = |name: &str| {
            let swept = step.variant.values.iter().find(|(own, _)| own == name);
            swept.and_then(|(_, value)| value.parse().ok()).or_else(|| built.constant(name))
        };
        let Settled { case, guessed } = planner.settle(&launch.case, &constant)?;
        result.assumed.extend(guessed.iter().map(|(name, fill)| format!("{name}={fill}")));

        let is_timing = self.sweep.is_some();
        let warn = suite.origin != Origin::Piglit && file_options.mode != Mode::Debug;
        let is_quick = file_options.quick || case.quick || is_timing;
        let options = CaseOptions {
            repeat: match (step.is_swept(), file_options.repeat) {
                (true, _) if !is_timing => 0,
                (true, 0) => SWEEP_REPEATS,
                (_, repeat) => repeat,
            },
            is_one_of_many: is_timing,
            save: run.is_first && !is_timing,
            warn,
            rerun: warn && !is_quick,
            is_blessing: file_options.is_blessing(),
        };
        let mut unkept = None;
        let last = match &mut self.sweep {
            Some(sweep) => sweep
                .answers
                .entry((target.device, planner.kernel.signature.name.clone()))
                .or_default(),
            None => &mut unkept,
        };
        let reference = references.zip(case.against.as_ref()).and_then(
            |(References { built, clues }, against)| {
                let planner = Planner {
                    kernel: built.kernel_named(&against.kernel, target.device)?,
                    clues,
                    limits,
                    earlier: &[],
                };
                Some(Reference {
                    suite: built.suite,
                    planner,
                    against,
                    stated: &step.variant.case,
                    constant: &constant,
                    last,
                })
            },
        );
        let executor = self.file.executor(suite, device);
        let mut finished =
            CaseRun { executor, planner, case: &case, reference, options, result }.run()?;
        drop(unkept);

        if warn && let Some(plan) = &finished.plan {
            probe::note_limits(plan, known.clues, &mut finished.result);
            if is_quick && probe::was_idle(plan, &finished.result) {
                finished.result.notes.push("no output changed with these inputs".into());
            } else if !is_quick {
                let stand_in = self.file.stand_in.take();
                let executor = self.file.executor(suite, device);
                let mut probe = Probe { executor, device, stand_in, planner, case: &case, plan };
                probe.run(known, &finished.symptoms, &mut finished.result);
                self.file.stand_in = probe.stand_in;
            }
        }
        Ok(finished)
    }
}

/// One case of one kernel on one device, with all that it takes from earlier cases.
struct Launch<'a> {
    step: Step<'a>,
    built: &'a Built<'a>,
    target: &'a Target,
    references: Option<&'a References<'a>>,
    case: Case,
}

/// There is none if no device has such a kernel.
fn study<'a>(built: &'a Built, kernel: &str) -> Option<Result<Study<'a>, Unfollowed>> {
    let kernels: Vec<_> =
        (0..built.devices.len()).filter_map(|device| built.kernel_named(kernel, device)).collect();
    (!kernels.is_empty()).then(|| studies::study(built.program(), &kernels))
}
