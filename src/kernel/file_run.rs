//! Runs one file on every device. Each case goes round the devices before the next begins, so that
//! only one case's outputs are held at a time.

use std::cell::LazyCell;
use std::collections::HashMap;

use starpu_machine::api::Driver;
use starpu_machine::api::opencl::Signature;
use starpu_machine::helper::Helper;
use starpu_machine::inventory::View;

use super::check::{
    self, CaseError, CaseOptions, CaseResult, CaseRun, FinishedCase, Judgement, Output, Verdict,
};
use super::execute::{Executor, ExecutorOptions, KernelInfo};
use super::infer::{Code, DeviceLimits, Planner};
use super::model::{Study, Unfollowed};
use super::options::{Mode, Options};
use super::probe::{self, Known, Probe, Probed, StandIn};
use super::record::Recorder;
use super::report::Report;
use super::spec::{Case, Origin, Suite, manifest_beside};
use super::studies;

pub struct FileRun<'a> {
    pub suite: &'a Suite,
    pub options: &'a Options,
    pub executor_options: ExecutorOptions<'a>,
    pub drivers: &'a [Driver],
    /// There is one for each driver.
    pub helpers: &'a mut [Helper],
    pub stand_in: Option<&'a mut StandIn>,
}

/// One device's part of a file's run.
struct DeviceRun<'a> {
    device: &'a View,
    /// Whether this is the first device, whose outputs are the ones to save and to record.
    is_first: bool,
    /// This is `None` if the file as a whole has its verdict, and no case is to be run.
    kernels: Option<Vec<KernelInfo>>,
    /// The result of the build, which each case's result starts from.
    file_result: CaseResult,
    results: Vec<(ResultOrder, CaseResult)>,
    errors: Vec<String>,
}

/// A device's results are listed by case, and then in the order of its program's kernels.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ResultOrder {
    case: usize,
    kernel: usize,
}

/// The outputs of the first device on which a case passed. Later devices must agree with them.
struct Reference<'a> {
    device: &'a View,
    outputs: Vec<Output>,
}

/// What is kept of a kernel from one case to the next.
struct Studied<'a> {
    study: Result<Study<'a>, Unfollowed>,
    probed: Probed,
}

impl FileRun<'_> {
    pub fn run(mut self, devices: &[&View]) -> Report {
        let suite = self.suite;
        let recorder = self.options.recording.map(|recording| Recorder::new(suite, recording));
        let mut recorder = match recorder.transpose() {
            Ok(recorder) => recorder,
            Err(error) => return Report { errors: vec![error.to_string()], ..Report::default() },
        };
        let mut runs: Vec<_> = devices
            .iter()
            .enumerate()
            .map(|(index, device)| self.build(device, index == 0))
            .collect();
        // A piglit test states everything, so its code is not searched for clues.
        let code = Code::new(if suite.origin == Origin::Piglit { "" } else { &suite.code });
        let program = LazyCell::new(|| studies::read(suite, devices[0]));
        let mut studies = HashMap::new();
        for (case_index, case) in suite.cases.iter().enumerate() {
            for kernel in kernels_to_run(case, &mut runs) {
                let Studied { study, probed } =
                    studies.entry(kernel.name.clone()).or_insert_with(|| {
                        let built: Vec<_> = kernel
                            .targets
                            .iter()
                            .map(|target| runs[target.device].kernel(target))
                            .collect();
                        let study = studies::study(&program, &built);
                        Studied { study, probed: Probed::default() }
                    });
                let clues = code.clues(&kernel.name, study.as_ref().ok());
                let mut known = Known { clues: &clues, unfollowed: study.as_ref().err(), probed };
                self.run_on_each_device(case_index, &kernel, &mut known, &mut runs, &mut recorder);
            }
        }

        let first_has_failed = runs[0].has_failed();
        let mut report = Report::default();
        for run in runs {
            run.add_to(&mut report);
        }
        if let Some(recorder) = recorder {
            match recorder.write(first_has_failed || !report.errors.is_empty()) {
                Ok(note) => report.notes.push(note),
                Err(error) => report.errors.push(error.to_string()),
            }
        } else if suite.origin == Origin::Flags
            && let Some(manifest) = manifest_beside(&suite.file)
        {
            let manifest = manifest.display();
            report.notes.push(format!("{manifest} was not used; name it to run its cases."));
        }
        report
    }

    fn executor<'a>(&'a mut self, device: &'a View) -> Executor<'a> {
        let helper = &mut self.helpers[device.driver];
        Executor {
            suite: self.suite,
            slot: device.slot,
            kind: device.info.kind,
            helper,
            options: self.executor_options,
        }
    }

    fn build<'a>(&mut self, device: &'a View, is_first: bool) -> DeviceRun<'a> {
        let cases = &self.suite.cases;
        let driver = &self.drivers[device.driver];
        let built = check::build(&mut self.executor(device), device, driver);
        let mut file_result =
            CaseResult { build_us: built.build_us, ..CaseResult::new(self.suite, device) };
        let kernels = match built.kernels {
            Err(judgement) => {
                file_result.conclude(judgement);
                None
            }
            // A piglit test without cases asks only whether the code builds.
            Ok(_) if cases.is_empty() => None,
            Ok(kernels) if kernels.is_empty() && cases.iter().all(|case| case.kernel.is_none()) => {
                file_result
                    .conclude(Judgement::new(Verdict::Skipped, "it builds, but has no kernel"));
                file_result
                    .warnings
                    .push("nothing was run: is `kernel` missing before a function?".into());
                None
            }
            Ok(kernels) => Some(kernels),
        };
        DeviceRun {
            device,
            is_first,
            kernels,
            file_result,
            results: Vec::new(),
            errors: Vec::new(),
        }
    }

    fn run_on_each_device(
        &mut self,
        case_index: usize,
        kernel: &SelectedKernel,
        known: &mut Known,
        runs: &mut [DeviceRun],
        recorder: &mut Option<Recorder>,
    ) {
        let mut reference: Option<Reference> = None;
        for target in &kernel.targets {
            let run = &mut runs[target.device];
            let FinishedCase { mut result, plan, outputs, .. } =
                match self.run_case(run, target, known) {
                    Ok(finished) => finished,
                    Err(error) => {
                        run.errors.push(error.to_string());
                        continue;
                    }
                };
            if run.is_first
                && let Some(recorder) = recorder
                && let Some(plan) = plan
                && let Err(error) = recorder.add(case_index, plan, &outputs)
            {
                run.errors.push(error.to_string());
            }
            if let Some(reference) = &reference {
                for (ours, theirs) in outputs.iter().zip(&reference.outputs) {
                    result
                        .warnings
                        .extend(ours.warn_if_different(theirs, &reference.device.info.name));
                }
            } else if result.verdict == Verdict::Pass {
                reference = Some(Reference { device: run.device, outputs });
            }
            run.results.push((ResultOrder { case: case_index, kernel: target.kernel }, result));
        }
    }

    fn run_case(
        &mut self,
        run: &DeviceRun,
        target: &Target,
        known: &mut Known,
    ) -> Result<FinishedCase, CaseError> {
        let kernel = run.kernel(target);
        let mut case = target.case.clone();
        if self.options.is_blessing() {
            case.forget_expectations();
        }
        let warn = self.suite.origin != Origin::Piglit && self.options.mode != Mode::Debug;
        let is_quick = self.options.quick || case.quick;
        let options = CaseOptions {
            repeat: self.options.repeat,
            save: run.is_first,
            warn,
            rerun: warn && !is_quick,
            is_blessing: self.options.is_blessing(),
        };
        let planner = Planner {
            kernel,
            clues: known.clues,
            limits: DeviceLimits::new(run.device, self.suite),
        };
        let result = CaseResult {
            kernel: Some(kernel.signature.name.clone()),
            case: case.name.clone(),
            ..run.file_result.clone()
        };
        let mut finished =
            CaseRun { executor: self.executor(run.device), planner, case: &case, options, result }
                .run()?;
        if warn && let Some(plan) = &finished.plan {
            probe::note_limits(plan, known.clues, &mut finished.result);
            if is_quick && probe::was_idle(plan, &finished.result) {
                finished.result.notes.push("no output changed with these inputs".into());
            } else if !is_quick {
                let stand_in = self.stand_in.take();
                let mut probe = Probe {
                    executor: self.executor(run.device),
                    device: run.device,
                    stand_in,
                    planner,
                    case: &case,
                    plan,
                };
                probe.run(known, &finished.symptoms, &mut finished.result);
                self.stand_in = probe.stand_in;
            }
        }
        Ok(finished)
    }
}

/// A kernel that a case is for. The preprocessor may have left it out on some devices.
struct SelectedKernel {
    name: String,
    targets: Vec<Target>,
}

/// A selected kernel on one device.
struct Target {
    /// The index of the device's run.
    device: usize,
    /// The kernel's index in that device's program.
    kernel: usize,
    /// The case, without the arguments that are meant for other kernels.
    case: Case,
}

/// Finds the kernels that a case is for. A device on which the case makes no sense gets an error.
fn kernels_to_run(case: &Case, runs: &mut [DeviceRun]) -> Vec<SelectedKernel> {
    let mut found: Vec<SelectedKernel> = Vec::new();
    for (device, run) in runs.iter_mut().enumerate() {
        let Some(kernels) = &run.kernels else { continue };
        let signatures: Vec<&Signature> = kernels.iter().map(|kernel| &kernel.signature).collect();
        let selected = match case.select_kernels(&signatures) {
            Ok(selected) => selected,
            Err(error) => {
                run.errors.push(match &case.place {
                    Some(place) => format!("{place}: {error}"),
                    None => format!("{}: {error}", run.file_result.file),
                });
                continue;
            }
        };
        for (kernel, signature) in signatures.iter().enumerate() {
            if selected.iter().all(|other| other.name != signature.name) {
                continue;
            }
            let target = Target { device, kernel, case: case.for_kernel(signature, &selected) };
            match found.iter_mut().find(|known| known.name == signature.name) {
                Some(known) => known.targets.push(target),
                None => found
                    .push(SelectedKernel { name: signature.name.clone(), targets: vec![target] }),
            }
        }
    }
    found
}

impl DeviceRun<'_> {
    fn kernel(&self, target: &Target) -> &KernelInfo {
        &self.kernels.as_ref().expect("a target's device has kernels")[target.kernel]
    }

    fn has_failed(&self) -> bool {
        self.file_result.verdict.is_failure()
            || self.results.iter().any(|(_, result)| result.verdict.is_failure())
    }

    /// An error that the first device had too is not repeated, and any other names its device.
    fn add_to(mut self, report: &mut Report) {
        if self.kernels.is_none() {
            report.results.push(self.file_result);
        }
        self.results.sort_by_key(|(order, _)| *order);
        report.results.extend(self.results.into_iter().map(|(_, result)| result));
        for error in self.errors {
            if self.is_first {
                report.errors.push(error);
            } else if !report.errors.contains(&error) {
                report.errors.push(format!("on {}: {error}", self.device.label()));
            }
        }
    }
}
