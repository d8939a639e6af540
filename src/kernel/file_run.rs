//! One file on every device. Each case goes round the devices before the next begins, so that only
//! one case's outputs are held at a time.

use crate::kernel::CaseResult;
use crate::kernel::Options;
use crate::kernel::Report;
use crate::kernel::Verdict;
use crate::kernel::authoring::{self, Author};
use crate::kernel::check::judge::{self, ROUNDING};
use crate::kernel::check::outcome::Output;
use crate::kernel::execute::trial::{Trial, choose_kernels, narrow};
use crate::kernel::infer::clues::Code;
use crate::kernel::result::Halt;
use crate::kernel::spec::case::{Origin, Suite, Tolerance};
use crate::kernel::spec::input;
use starpu_machine::helper::Helper;
use starpu_machine::inventory::View;
use starpu_machine::units::count;

/// What is the same for a file on every device.
pub struct FileRun<'a> {
    pub suite: &'a Suite,
    pub options: &'a Options,
    pub timeout: std::time::Duration,
    pub on_slow_compile: &'a dyn Fn(&str),
}

/// One device's part of a file's run.
struct DeviceRun<'a> {
    device: &'a View,
    /// Empty if there is nothing to run.
    kernels: Vec<crate::kernel::execute::build::Described>,
    /// What every result of the device starts from.
    blank: CaseResult,
    /// Each with its case's place and its kernel's, which give their order.
    results: Vec<((usize, usize), CaseResult)>,
    mistakes: Vec<String>,
    /// Whether `blank` already holds the verdict of the whole file.
    is_judged: bool,
}

impl FileRun<'_> {
    /// `helpers` has one for each driver. The first device's outputs are the ones to keep.
    pub fn run(&self, devices: &[&View], helpers: &mut [Helper]) -> Report {
        let suite = self.suite;
        if let Err(mistake) = authoring::admit(suite, self.options) {
            return Report { mistakes: vec![mistake], ..Report::default() };
        }
        let mut runs: Vec<_> = devices.iter().map(|device| self.build(device, helpers)).collect();
        let code = Code::new(if suite.origin == Origin::Piglit { "" } else { &suite.code });
        let mut author = Author::new(suite, self.options);
        for case_index in 0..suite.cases.len() {
            self.run_case(case_index, &code, &mut runs, helpers, &mut author);
        }

        let has_failed = runs[0].blank.has_failed(false)
            || runs[0].results.iter().any(|(_, result)| result.has_failed(false));
        let mut report = Report::default();
        for (place, mut run) in runs.into_iter().enumerate() {
            run.results.sort_by_key(|(order, _)| *order);
            report.results.extend(run.is_judged.then_some(run.blank));
            report.results.extend(run.results.into_iter().map(|(_, result)| result));
            if place > 0 {
                run.mistakes.retain(|mistake| !report.mistakes.contains(mistake));
                for mistake in &mut run.mistakes {
                    *mistake = format!("on {}: {mistake}", run.device.label());
                }
            }
            report.mistakes.extend(run.mistakes);
        }
        match author {
            Some(author) => match author.write(has_failed || !report.mistakes.is_empty()) {
                Ok(note) => report.notes.push(note),
                Err(mistake) => report.mistakes.push(mistake),
            },
            None => {
                let beside =
                    input::manifest_of(&suite.file).filter(|_| suite.origin == Origin::Flags);
                report.notes.extend(beside.map(|manifest| {
                    format!("{} was not used; name it to run its cases.", manifest.display())
                }));
            }
        }
        report
    }

    fn trial<'a>(&'a self, device: &'a View, helpers: &'a mut [Helper]) -> Trial<'a> {
        let Self { suite, options, timeout, on_slow_compile } = *self;
        Trial {
            suite,
            device,
            helper: &mut helpers[device.driver],
            options,
            timeout,
            on_slow_compile,
        }
    }

    fn build<'a>(&self, device: &'a View, helpers: &mut [Helper]) -> DeviceRun<'a> {
        let cases = &self.suite.cases;
        let mut blank = CaseResult::new(self.suite, device);
        let built = self.trial(device, helpers).build(&mut blank);
        let mut is_judged = built.is_err() || cases.is_empty();
        let kernels = built.unwrap_or_default();
        if !is_judged && kernels.is_empty() && cases.iter().all(|case| case.kernel.is_none()) {
            blank.end(Verdict::Skipped, "it builds, but has no kernel");
            blank.warnings.push("nothing was run: is `kernel` missing before a function?".into());
            is_judged = true;
        }
        DeviceRun { device, kernels, blank, results: Vec::new(), mistakes: Vec::new(), is_judged }
    }

    fn run_case(
        &self,
        case_index: usize,
        code: &Code,
        runs: &mut [DeviceRun],
        helpers: &mut [Helper],
        author: &mut Option<Author>,
    ) {
        let case = &self.suite.cases[case_index];
        // For each device, the places of the kernels that the case is for.
        let mut chosen = Vec::new();
        let mut names: Vec<String> = Vec::new();
        for run in runs.iter_mut() {
            let places =
                if run.is_judged { Ok(Vec::new()) } else { choose_kernels(case, &run.kernels) };
            let places = places.unwrap_or_else(|why| {
                run.mistakes
                    .push(format!("{}: {why}", case.place.as_ref().unwrap_or(&run.blank.file)));
                Vec::new()
            });
            for &place in &places {
                let name = &run.kernels[place].signature.name;
                if !names.contains(name) {
                    names.push(name.clone());
                }
            }
            chosen.push(places);
        }

        for name in &names {
            let clues = code.clues(name);
            // The first device that passed, and its outputs.
            let mut reference: Option<(&str, Vec<Output>)> = None;
            for (device_place, (run, chosen)) in runs.iter_mut().zip(&chosen).enumerate() {
                let is_named = |place: &&usize| run.kernels[**place].signature.name == *name;
                let Some(&place) = chosen.iter().find(is_named) else { continue };
                let siblings: Vec<_> = chosen.iter().map(|&place| &run.kernels[place]).collect();
                let case = narrow(case, &run.kernels[place], &siblings, self.options.bless);
                let mut result = CaseResult {
                    kernel: Some(name.clone()),
                    case: case.name.clone(),
                    ..run.blank.clone()
                };
                let is_first = device_place == 0;
                let (ending, left) = self.trial(run.device, helpers).run_case(
                    &run.kernels[place],
                    &case,
                    &clues,
                    is_first,
                    &mut result,
                );
                if let Err(Halt::Mistake(mistake)) = ending {
                    run.mistakes.push(mistake);
                    continue;
                }
                if let (true, Some(author), Some(plan)) = (is_first, author.as_mut(), left.plan)
                    && let Err(mistake) = author.add(case_index, plan, &left.outputs)
                {
                    run.mistakes.push(mistake);
                }
                match &reference {
                    Some((device, outputs)) => {
                        result.warnings.extend(differences(device, outputs, &left.outputs));
                    }
                    None if result.verdict == Verdict::Pass => {
                        reference = Some((&run.device.info.name, left.outputs));
                    }
                    None => {}
                }
                run.results.push(((case_index, place), result.with_advice()));
            }
        }
    }
}

/// A warning for each output that differs from the one that `device` gave.
fn differences(device: &str, theirs: &[Output], ours: &[Output]) -> Vec<String> {
    let warning = |(theirs, ours): (&Output, &Output)| {
        let tolerance =
            if ours.element.scalar.is_float() { ROUNDING } else { Tolerance::default() };
        let judge::Mismatch { differing, worst, .. } =
            judge::compare(&ours.name, ours.element, &theirs.data, &ours.data, tolerance)?;
        Some(format!(
            "it differs from {device} in {}; {} is {} here and {} there",
            count(differing, "value"),
            worst.at,
            worst.actual,
            worst.expected
        ))
    };
    theirs.iter().zip(ours).filter_map(warning).collect()
}
