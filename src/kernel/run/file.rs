//! Runs one file on every device. Each case goes round the devices before the next begins, so that
//! only one case's outputs are held at a time.

use std::collections::HashMap;

use starpu_machine::api::Driver;
use starpu_machine::helper::Helper;
use starpu_machine::inventory::View;

use super::cases::{BuildRun, Step};
use super::handover::Handover;
use super::options::Options;
use super::report::Report;
use super::sweep::Sweep;
use super::{cache_warming, models, ranking};
use crate::kernel::check::{CaseResult, Verdict};
use crate::kernel::execute::{Executor, ExecutorOptions};
use crate::kernel::probe::StandIn;
use crate::kernel::record::{Recorded, Recorder};
use crate::kernel::source::BuildOptions;
use crate::kernel::spec::{Origin, Suite, Variant, manifest_beside};

/// The most variants that are compiled side by side.
const MAX_BUILDS_AHEAD: usize = 24;

pub struct FileRun<'a> {
    pub suite: &'a Suite,
    pub options: &'a Options,
    pub executor_options: ExecutorOptions<'a>,
    pub drivers: &'a [Driver],
    /// There is one for each driver.
    pub helpers: &'a mut [Helper],
    pub stand_in: Option<&'a mut StandIn>,
    /// How many CPUs this process may use.
    pub cpus: usize,
    /// This is told what is being worked on.
    pub on_step: &'a dyn Fn(String),
}

/// One device's part of a file's run.
pub struct DeviceRun<'a> {
    pub device: &'a View,
    /// Whether this is the first device, whose outputs are the ones to save and to record.
    pub is_first: bool,
    pub results: Vec<(ResultOrder, CaseResult)>,
    pub errors: Vec<String>,
    pub handover: Handover<'a>,
}

/// A device's results are listed by case, and then in the order of its program's kernels.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ResultOrder {
    pub case: usize,
    pub kernel: usize,
    pub variant: usize,
}

/// What the builds of one file add to.
pub struct Gathered<'a> {
    pub devices: Vec<DeviceRun<'a>>,
    pub recorder: Option<Recorder<'a>>,
}

impl<'a> FileRun<'a> {
    pub fn run(mut self, devices: &[&'a View]) -> Report {
        let suite = self.suite;
        let recorder = self.options.recording.map(|recording| Recorder::new(suite, recording));
        let recorder = match recorder.transpose() {
            Ok(recorder) => recorder,
            Err(error) => return Report { errors: vec![error.to_string()], ..Report::default() },
        };
        let device_run = |(index, &device)| DeviceRun {
            device,
            is_first: index == 0,
            results: Vec::new(),
            errors: Vec::new(),
            handover: Handover::new(&suite.cases),
        };
        let mut gathered =
            Gathered { devices: devices.iter().enumerate().map(device_run).collect(), recorder };
        self.run_cases(&mut gathered);

        let mut report = Report::default();
        report.notes.extend(suite.sources().filter_map(|source| source.note.clone()));
        for run in gathered.devices {
            run.add_to(&mut report);
        }
        if let Some(recorder) = gathered.recorder {
            let has_failed =
                report.results.iter().any(|result| result.has_failed(self.options.strict));
            match recorder.write(has_failed || !report.errors.is_empty()) {
                Ok(Recorded { notes, is_refused }) => {
                    report.notes.extend(notes);
                    report.is_refused |= is_refused;
                }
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

    pub fn executor<'b>(&'b mut self, suite: &'b Suite, device: &View) -> Executor<'b> {
        let helper = &mut self.helpers[device.driver];
        Executor {
            suite,
            slot: device.slot,
            kind: device.info.kind,
            helper,
            options: self.executor_options,
        }
    }

    fn run_cases(&mut self, gathered: &mut Gathered<'a>) {
        let suite = self.suite;
        let variants = suite
            .cases
            .iter()
            .map(|case| suite.variants(case).expect("a loaded suite's sweeps are sound"));
        let variants: Vec<_> = variants.collect();
        let steps = variants.iter().enumerate().flat_map(|(case, variants)| {
            variants.iter().enumerate().map(move |(number, variant)| Step { case, number, variant })
        });
        let steps: Vec<_> = steps.collect();
        // A piglit test without cases asks only whether the code builds.
        if steps.is_empty() {
            BuildRun::new(self, gathered, suite, None).run(&[]);
        }
        let go_together = |first: &Step, second: &Step| match (first.is_swept(), second.is_swept())
        {
            (false, false) => first.variant.build_options == second.variant.build_options,
            _ => first.case == second.case,
        };
        for steps in steps.chunk_by(go_together) {
            if steps[0].is_swept() {
                self.sweep(steps, gathered);
            } else {
                let built = suite.built_with(&steps[0].variant.build_options);
                BuildRun::new(self, gathered, &built, None).run(steps);
            }
        }
    }

    /// `steps` are the variants of one case.
    fn sweep(&mut self, steps: &[Step], gathered: &mut Gathered<'a>) {
        let suite = self.suite;
        if let Some(name) = self.overridden_macro(steps, gathered.devices[0].device) {
            let file = suite.code.path.display();
            return gathered.devices[0].errors.push(format!(
                "{file} defines {name} itself, so every variant would be the same program; \
                 put `#ifndef {name}` around that definition"
            ));
        }
        let mut sweep = Sweep::default();
        let builds: Vec<_> = steps
            .chunk_by(|first, second| first.variant.build_options == second.variant.build_options)
            .collect();
        let all_options: Vec<_> =
            builds.iter().map(|build| build[0].variant.build_options.as_str()).collect();
        for run in &gathered.devices {
            let processes = cache_warming::process_count(run.device, builds.len(), self.cpus);
            if processes > 1 {
                (self.on_step)(format!("compiling {} variants", builds.len()));
                cache_warming::warm(&mut self.executor(suite, run.device), &all_options, processes);
            }
        }
        // Nothing is compiled while a variant is being timed.
        for batch in builds.chunks(self.cpus.clamp(1, MAX_BUILDS_AHEAD)) {
            let options: Vec<_> =
                batch.iter().map(|build| build[0].variant.build_options.as_str()).collect();
            for run in gathered.devices.iter().filter(|_| options.len() > 1) {
                let first = batch[0][0].number + 1;
                (self.on_step)(format!("compiling from variant {first} of {}", steps.len()));
                self.executor(suite, run.device).build_ahead(&options);
            }
            for build in batch {
                let Step { number, variant, .. } = build[0];
                let name = variant.name();
                (self.on_step)(format!("variant {} of {}: {name}", number + 1, steps.len()));
                let built = suite.built_with(&variant.build_options);
                BuildRun::new(self, gathered, &built, Some(&mut sweep)).run(build);
            }
        }
        let run = &mut gathered.devices[0];
        let mut own =
            run.results.iter().filter(|(order, _)| order.case == steps[0].case).peekable();
        let first = own.peek().and_then(|(_, result)| result.message.clone());
        if let Some(why) = first.filter(|_| {
            !steps[0].variant.case.require.is_empty()
                && own.all(|(_, result)| result.verdict == Verdict::Skipped)
        }) {
            run.errors.push(format!("no variant can be run; in the first, {why}"));
        }
        for device in 0..gathered.devices.len() {
            // A winner that fails under a closer look loses its place to the next.
            let mut finished = Vec::new();
            while let Some(winner) = gathered.devices[device]
                .rank(steps[0].case)
                .into_iter()
                .find(|winner| !finished.contains(winner) && !sweep.disputed.contains(&winner.0))
            {
                let (kernel, number) = finished.push_mut(winner);
                let variant = sweep.as_it_was_run(kernel, steps[*number].variant);
                self.finish_winner(Step { variant: &variant, ..steps[*number] }, device, gathered);
            }
            let is_probed = |result: &CaseResult, number: usize| {
                finished
                    .iter()
                    .any(|(kernel, own)| (Some(kernel), *own) == (result.kernel.as_ref(), number))
            };
            let is_quick = self.options.quick || steps[0].variant.case.quick;
            for (order, result) in &mut gathered.devices[device].results {
                if order.case == steps[0].case
                    && result.verdict == Verdict::Pass
                    && !is_quick
                    && !is_probed(result, order.variant)
                {
                    result.is_unprobed = true;
                    result.leave_unchecked(
                        "other inputs: it was not probed, as only the fastest variant is".into(),
                    );
                }
            }
        }
    }

    /// The name of a swept macro that the code defines itself in every variant.
    fn overridden_macro<'s>(&self, steps: &[Step<'s>], device: &View) -> Option<&'s str> {
        let is_overridden = |name: &str, step: &Step| {
            let options = &step.variant.build_options;
            BuildOptions::parse(options).value_of(name).is_some()
                && models::overrides_macro(&self.suite.built_with(options), device, name)
        };
        let mut names = steps[0].variant.values.iter().map(|(name, _)| name.as_str());
        names.find(|name| steps.iter().all(|step| is_overridden(name, step)))
    }

    /// Only the fastest variant is probed, saved, recorded and handed on, in a run of its own.
    fn finish_winner(&mut self, winner: Step, device: usize, gathered: &mut Gathered<'a>) {
        let Variant { case, build_options, .. } = winner.variant;
        let run = &mut gathered.devices[device];
        let is_needed = !(self.options.quick || case.quick)
            || gathered.recorder.is_some()
            || case.arguments.iter().any(|spec| spec.save.is_some())
            || !run.handover.wanted_of(winner.case).is_empty();
        if !is_needed {
            return;
        }
        (self.on_step)(format!("probing {}", winner.variant.name()));
        let mut timed = std::mem::take(&mut run.results);
        let built = self.suite.built_with(build_options);
        BuildRun::new(self, gathered, &built, None).only_on(device).run(&[winner]);
        let run = &mut gathered.devices[device];
        for (_, again) in run.results.drain(..) {
            let is_it = |(order, result): &&mut (ResultOrder, CaseResult)| {
                (order.case, order.variant, &result.kernel)
                    == (winner.case, winner.number, &again.kernel)
            };
            if let Some((_, first)) = timed.iter_mut().find(is_it) {
                first.take_findings_of(again);
            }
        }
        run.results = timed;
    }
}

impl DeviceRun<'_> {
    /// Ranks the variants of each kernel of a case. Returns each kernel with its fastest variant.
    fn rank(&mut self, case: usize) -> Vec<(String, usize)> {
        let mut by_kernel: HashMap<_, (Vec<_>, Vec<_>)> = HashMap::new();
        let mut unbuilt = Vec::new();
        for (order, result) in self.results.iter_mut().filter(|(order, _)| order.case == case) {
            match result.kernel.clone() {
                Some(kernel) => {
                    by_kernel.entry(kernel).or_default().extend([(order.variant, result)])
                }
                None => unbuilt.push(result),
            }
        }
        let mut winners = Vec::new();
        for (kernel, (numbers, mut results)) in by_kernel {
            winners.extend(ranking::rank(&mut results).map(|winner| (kernel, numbers[winner])));
        }
        for result in unbuilt {
            result.is_excused = !winners.is_empty() && result.verdict == Verdict::BuildError;
        }
        winners.sort();
        winners
    }

    /// An error that the first device had too is not repeated, and any other names its device.
    fn add_to(mut self, report: &mut Report) {
        self.results.sort_by_key(|(order, _)| *order);
        report.results.extend(self.results.into_iter().map(|(_, result)| result));
        self.errors.dedup();
        for error in self.errors {
            if self.is_first {
                report.errors.push(error);
            } else if !report.errors.contains(&error) {
                report.errors.push(format!("on {}: {error}", self.device.label()));
            }
        }
    }
}
