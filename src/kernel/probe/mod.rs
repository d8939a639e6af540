//! Tries to break a kernel after its first launch.
//!
//! The model's `review` does most of the work, and `confirm` repeats it on a real driver. Risky
//! inputs go to a `stand_in`, and each `finding` becomes a warning. For a kernel that the model
//! cannot follow, `off_by_one` launches a variant of the case, and `simulated_proof` checks a
//! stated launch. `idle` explains a launch that did nothing.

mod confirm;
mod finding;
mod idle;
mod off_by_one;
mod review;
mod simulated_proof;
mod stand_in;

use starpu_machine::inventory::{CardId, View};
use starpu_machine::shell::quote;
use starpu_machine::units::count;

use confirm::Confirmation;
use finding::Finding;
pub use idle::was_idle;
use review::Need;
use simulated_proof::MAX_SIMULATED_ITEMS;
pub use stand_in::StandIn;
use stand_in::Tried;

use super::check::{Allowed, CaseResult, Inspected, Suspected, Symptom, Verdict, proof};
use super::execute::Executor;
use super::spec::{Case, Condition};
use crate::kernel::checkers::Kind;
use crate::kernel::plan::study::{Purpose, Study, Terms};
use crate::kernel::plan::{Models, Plan, Planner};
use crate::kernel::trace::{Found, Inspection, Unfollowed};

/// What the probes of one kernel found. They run once for each of the terms that its cases state.
#[derive(Default)]
pub struct Probed {
    outcomes: Vec<(Terms, Outcome)>,
    /// What has been told in the results of each device, since it is told only once.
    told: Vec<(CardId, String)>,
}

impl Probed {
    /// The conditions that the kernel was plainly written for.
    pub fn contract(&self) -> impl Iterator<Item = &Condition> {
        let needs = self.outcomes.last().into_iter().flat_map(|(_, outcome)| &outcome.needs);
        needs.filter(|need| need.is_plain).map(|need| &need.condition)
    }
}

#[derive(Default)]
struct Outcome {
    needs: Vec<Need>,
    suspicions: Vec<Suspected>,
    unchecked: Vec<String>,
}

pub struct Probe<'a, 'b> {
    pub executor: Executor<'a>,
    pub device: &'a View,
    pub stand_in: Option<&'b mut StandIn>,
    pub planner: Planner<'a>,
    pub case: &'a Case,
    /// The plan that was launched, without its contents.
    pub plan: &'a Plan,
    /// What the model made of that launch.
    pub inspection: Option<&'a Inspection>,
}

/// Notes what the launch itself could not have shown. This takes no further launch.
pub fn note_limits(plan: &Plan, models: &Models, result: &mut CaseResult) {
    let (asked, given) = (models.dimensions(), plan.size.global.len());
    if asked > given {
        let asked = count(asked, "dimension");
        result.notes.push(format!("the code asks for {asked}, and the launch has {given}"));
    }
    if let Some((study, forecast)) = models.study().zip(plan.forecast.as_ref()) {
        let inputs = study.inputs.iter().zip(&forecast.situation.values);
        let degenerate = inputs.filter(|(input, value)| {
            input.purpose == Purpose::Size && input.parameter.is_some() && **value <= 1.0
        });
        let sizes: Vec<_> =
            degenerate.map(|(input, value)| format!("{}={value}", input.name)).collect();
        if !sizes.is_empty() {
            let sizes = sizes.join(" and ");
            result
                .notes
                .push(format!("with {sizes} the problem is degenerate, and hides most bugs"));
        }
    }
}

/// Says what was not checked of a launch that the user stated. Where the model cannot follow it, a
/// `probe` has Oclgrind try.
pub fn complete_proof(inspection: &Inspected, probe: Option<&mut Probe>, result: &mut CaseResult) {
    let Some(why) = proof::unfollowed(inspection.as_deref()) else {
        let left_out = inspection.iter().flat_map(|inspection| proof::left_out(inspection));
        return left_out.for_each(|what| result.leave_unchecked(what));
    };
    match probe.and_then(|probe| probe.prove_on_oclgrind()) {
        Some(Ok(())) => {}
        Some(Err(judgement)) => result.conclude(judgement),
        None => result.leave_unchecked(format!("{} in this launch, since {why}", proof::INSPECTED)),
    }
}

impl Probe<'_, '_> {
    pub fn run(&mut self, probed: &mut Probed, symptoms: &[Symptom], result: &mut CaseResult) {
        // Where the driver refused the launch, or the kernel hangs, other inputs would fare no
        // better.
        if matches!(result.verdict, Verdict::LaunchError | Verdict::Timeout) {
            return;
        }
        // Without the model, the probes are variants of a case that passed.
        if let (false, Err(why)) = (result.verdict == Verdict::Pass, &self.planner.models.study) {
            if result.verdict == Verdict::Skipped {
                result.leave_unchecked(format!(
                    "all of it. The code cannot be followed, since {why}"
                ));
            }
            return;
        }
        let terms = self.planner.terms(self.plan);
        if probed.outcomes.iter().all(|(known, _)| *known != terms) {
            probed.outcomes.push((terms.clone(), self.probe_kernel(&terms, result.verdict)));
        }
        let Probed { outcomes, told } = probed;
        let Some((_, outcome)) = outcomes.iter().find(|(known, _)| *known == terms) else { return };
        self.tell(outcome, told, result);
        if result.verdict.is_failure() {
            return;
        }
        if outcome.suspicions.iter().all(|known| self.case.allow.contains(&known.kind))
            && let Some(finding) = self.probe_case(result)
        {
            result.suspect(self.suspected(&finding), &self.case.allow);
        }
        // Results may vary in a guessed launch that breaks the contract.
        if !(self.plan.extent.is_global_guessed
            && outcome.needs.iter().any(|need| need.is_plain && need.has_excused))
        {
            self.tell_symptoms(symptoms, &outcome.suspicions, result);
        }
    }

    fn tell(&self, outcome: &Outcome, told: &mut Vec<(CardId, String)>, result: &mut CaseResult) {
        let mut is_new = |what: String| {
            let entry = (self.device.card, what);
            let is_new = !told.contains(&entry);
            told.push(entry);
            is_new
        };
        for suspected @ Suspected { kind, file, line, .. } in &outcome.suspicions {
            if is_new(format!("{kind} {file} {line:?}")) {
                result.suspect(suspected.clone(), &self.case.allow);
            }
        }
        for what in outcome.unchecked.iter().filter(|what| is_new(what.to_string())) {
            result.leave_unchecked(what.clone());
        }
        let is_open = |need: &&Need| need.is_plain || !result.suspicions.is_empty();
        for Need { condition, what, is_plain, .. } in
            Vec::from_iter(outcome.needs.iter().filter(is_open))
        {
            if is_new(condition.to_string()) {
                let flag = format!("--require {}", quote(condition.to_string()));
                result.notes.push(match is_plain {
                    true => format!("it needs {what}; state that with {flag}"),
                    false => format!("it is sound with {what}; if every caller keeps to that, state it with {flag}"),
                });
                result.requires.push(condition.to_string());
            }
        }
    }

    fn has_oclgrind(&self) -> bool {
        self.stand_in.as_ref().is_some_and(|stand_in| stand_in.is_oclgrind())
    }

    fn suspected(&self, finding: &Finding) -> Suspected {
        // A command that is pasted must not take known bad inputs to a GPU either.
        let is_safer = |own: &&&mut StandIn| own.is_oclgrind() || !self.executor.is_isolated();
        let stand_in = self.stand_in.as_ref().filter(is_safer);
        finding.suspected(self.executor.suite, stand_in.map(|stand_in| stand_in.flag.as_str()))
    }

    fn probe_kernel(&mut self, terms: &Terms, verdict: Verdict) -> Outcome {
        let mut outcome = Outcome::default();
        let findings = match &self.planner.models.study {
            Ok(study) => self.review(study, terms, verdict, &mut outcome),
            Err(why) => self.probe_without_model(why, &mut outcome.unchecked),
        };
        if let Err(why @ Unfollowed::DevicesDiffer) = &self.planner.models.inspector {
            outcome
                .unchecked
                .push(format!("the code that other devices than the first build, since {why}"));
        }
        Outcome {
            suspicions: findings.iter().map(|finding| self.suspected(finding)).collect(),
            ..outcome
        }
    }

    fn review(
        &mut self,
        study: &Study,
        terms: &Terms,
        verdict: Verdict,
        outcome: &mut Outcome,
    ) -> Vec<Finding> {
        let launched_group = self.plan.forecast.as_ref().map(|forecast| forecast.situation.group);
        let review = study.review(terms, launched_group);
        let confirmation = Confirmation { study, planner: self.planner, review: &review };
        // A launch that has failed needs no other to confirm it.
        let findings = match self.stand_in.as_deref_mut().filter(|_| verdict == Verdict::Pass) {
            Some(stand_in)
                if review.suspicions.is_empty()
                    && stand_in.is_oclgrind()
                    && study.without_sizes(terms) == *terms =>
            {
                confirmation.second_opinion(stand_in, &self.executor).into_iter().collect()
            }
            stand_in => confirmation.findings(self.plan, stand_in, &self.executor),
        };
        let unreached = study.unreached();
        if let Some(why) = &review.unfollowed {
            outcome.unchecked.push(format!("its later parts under awkward inputs, since {why}"));
        } else if !unreached.is_empty() {
            let lines = proof::listed(&unreached);
            outcome.unchecked.push(format!("{lines}, which no input that was tried reaches"));
        }
        outcome.needs = review.needs;
        findings
    }

    fn probe_without_model(
        &mut self,
        why: &Unfollowed,
        unchecked: &mut Vec<String>,
    ) -> Vec<Finding> {
        let mut findings = Vec::from_iter(self.off_by_one());
        let (planner, case, plan) = (self.planner, self.case, self.plan);
        let is_small = plan.problem_items <= MAX_SIMULATED_ITEMS && !case.reads_a_stream();
        let oclgrind =
            self.stand_in.as_deref_mut().filter(|stand_in| stand_in.is_oclgrind() && is_small);
        let tried = oclgrind.and_then(|oclgrind| {
            Some(oclgrind.try_plan(planner.plan(case).ok()?, planner.kernel, true, &self.executor))
        });
        let what = match tried {
            Some(Tried::Faulty(finding)) => {
                findings.push(*finding);
                "awkward sizes"
            }
            Some(Tried::Clean { tracked_values: true }) => "awkward sizes",
            Some(Tried::Clean { tracked_values: false }) => {
                "awkward sizes and uninitialised values"
            }
            _ if self.has_oclgrind() => {
                "awkward sizes, races, stray reads and uninitialised values"
            }
            _ => "awkward sizes and, without Oclgrind, races, stray reads and uninitialised values",
        };
        unchecked.push(format!("{what}. The code cannot be followed, since {why}"));
        findings
    }

    /// What concerns this case's own inputs: a fault that rests on a guess, or their doing nothing.
    fn probe_case(&mut self, result: &mut CaseResult) -> Option<Finding> {
        let plan = self.plan;
        // Other faults under guesses are left to the review, which looks for guesses that suit.
        let is_telling = |found: &&Found| match found.buffer() {
            _ if plan.allow.contains(&found.kind) && result.has_allowed(found.kind) => false,
            _ if found.blames_contents && result.verdict == Verdict::Skipped => false,
            Some(buffer) if !plan.arguments[buffer].is_count_guess => true,
            _ => {
                found.is_wild()
                    || !plan.extent.is_global_guessed
                    || (found.is_harmful() && result.verdict == Verdict::Skipped)
            }
        };
        if let Some(found) =
            self.inspection.and_then(|inspection| inspection.found.iter().find(is_telling))
        {
            let Found { kind, line, message, .. } = found.clone();
            return Some(Finding { kind, line: Some(line), message, plan: plan.clone() });
        } else if was_idle(plan, result) {
            idle::explain(plan, self.planner.models.study(), result);
        }
        None
    }

    /// A symptom whose cause has been found is left out, since it would suggest another.
    fn tell_symptoms(
        &self,
        symptoms: &[Symptom],
        suspicions: &[Suspected],
        result: &mut CaseResult,
    ) {
        let is_found = |kind| {
            result.has_allowed(kind)
                || suspicions.iter().chain(&result.suspicions).any(|known| known.kind == kind)
        };
        if [Kind::UNINITIALISED, Kind::RACE, Kind::DIVERGENT_BARRIER].into_iter().any(is_found) {
            return;
        }
        let is_stray_known = is_found(Kind::OUT_OF_BOUNDS);
        let uses_atomics = self.planner.models.outline.uses_atomics();
        // The review has found inputs without that race, so these guesses are its cause.
        let is_by_guesses = self.plan.is_all_guessed()
            && self.inspection.is_some_and(|own| {
                own.found.iter().any(|found| matches!(found.kind, Kind::RACE | Kind::UNINITIALISED))
            });
        for symptom in symptoms {
            match symptom {
                Symptom::StrayRead(_) if is_stray_known => {}
                Symptom::StrayRead(text) => result.warnings.push(text.clone()),
                Symptom::Varies(text) if is_by_guesses => {
                    result.notes.push(format!("{text}, as these guesses may explain"))
                }
                Symptom::Varies(text) if uses_atomics => {
                    result.notes.push(format!("{text}, as the order of its atomics may explain"))
                }
                Symptom::Varies(text) if self.case.allow.contains(&Kind::RACE) => {
                    result.allowed.push(Allowed { kind: Kind::RACE, message: text.clone() })
                }
                Symptom::Varies(text) => {
                    result.warnings.push(format!("{text}: look for a race or uninitialised memory"))
                }
            }
        }
    }
}
