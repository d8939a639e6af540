//! Tries to break a kernel after its first launch.
//!
//! The model's review does most of the work, and `awkward` repeats it on a real driver. For a
//! kernel that the model cannot follow, `other_inputs` launches variants of the case. Risky inputs
//! go to a `stand_in`, and each `finding` becomes a warning. `idle` explains a launch that did
//! nothing.

mod awkward;
mod finding;
mod idle;
mod other_inputs;
mod stand_in;

use starpu_machine::inventory::{CardId, View};
use starpu_machine::units::count;

use awkward::Awkward;
use finding::Finding;
pub use idle::was_idle;
use other_inputs::OtherInputs;
pub use stand_in::StandIn;
use stand_in::Tried;

use super::check::{CaseResult, Suspected, Symptom, Verdict};
use super::execute::Executor;
use super::infer::{Clues, Plan, Planner};
use super::model::{Kind, Purpose, Study, Unfollowed};
use super::spec::Case;

/// A plan with more work-items than this would keep Oclgrind busy for seconds.
const MAX_SIMULATED_ITEMS: usize = 4096;
const MAX_LISTED_LINES: usize = 5;

/// What the probes of one kernel found. They do not depend on the case, so they run once.
#[derive(Default)]
pub struct Probed {
    outcome: Option<Outcome>,
    /// The devices in whose results the outcome has been told.
    told: Vec<CardId>,
}

struct Outcome {
    suspicions: Vec<Suspected>,
    notes: Vec<String>,
}

/// All that is known of a kernel, whichever case it is launched for.
pub struct Known<'a> {
    pub clues: &'a Clues<'a>,
    /// Why the clues have no study.
    pub unfollowed: Option<&'a Unfollowed>,
    pub probed: &'a mut Probed,
}

pub struct Probe<'a, 'b> {
    pub executor: Executor<'a>,
    pub device: &'a View,
    pub stand_in: Option<&'b mut StandIn>,
    pub planner: Planner<'a>,
    pub case: &'a Case,
    /// The plan that was launched, without its contents.
    pub plan: &'a Plan,
}

/// Notes what the launch itself could not have shown. This takes no further launch.
pub fn note_limits(plan: &Plan, clues: &Clues, result: &mut CaseResult) {
    let (asked, given) = (clues.dimensions(), plan.size.global.len());
    if asked > given {
        result.notes.push(format!(
            "the code asks for {}, and the launch has {given}",
            count(asked, "dimension")
        ));
    }
    if let Some((study, forecast)) = clues.study.zip(plan.forecast.as_ref()) {
        let inputs = study.inputs.iter().zip(&forecast.situation.values);
        let degenerate = inputs.filter(|(input, value)| {
            input.purpose == Purpose::Size && input.parameter.is_some() && **value <= 1.0
        });
        let sizes: Vec<_> =
            degenerate.map(|(input, value)| format!("{}={value}", input.name)).collect();
        if !sizes.is_empty() {
            result.notes.push(format!(
                "with {} the problem is degenerate, and hides most bugs",
                sizes.join(" and ")
            ));
        }
    }
}

impl Probe<'_, '_> {
    pub fn run(&mut self, known: &mut Known, symptoms: &[Symptom], result: &mut CaseResult) {
        // Where the driver refused the launch, or the kernel hangs, other inputs would fare no
        // better.
        if matches!(result.verdict, Verdict::LaunchError | Verdict::Timeout) {
            return;
        }
        // Without the model, the probes are variants of a case that passed.
        if result.verdict != Verdict::Pass && known.unfollowed.is_some() {
            return;
        }
        let outcome = known
            .probed
            .outcome
            .get_or_insert_with(|| self.probe_kernel(known.unfollowed, result.verdict));
        if !known.probed.told.contains(&self.device.card) {
            known.probed.told.push(self.device.card);
            outcome.suspicions.iter().for_each(|suspected| result.suspect(suspected.clone()));
            result.notes.extend(outcome.notes.iter().cloned());
        }
        if result.verdict != Verdict::Pass {
            return;
        }
        if outcome.suspicions.is_empty() {
            for finding in self.probe_case(result) {
                result.suspect(self.suspected(&finding));
            }
        }
        self.tell_symptoms(symptoms, &outcome.suspicions, result);
    }

    fn has_oclgrind(&self) -> bool {
        self.stand_in.as_ref().is_some_and(|stand_in| stand_in.is_oclgrind())
    }

    fn suspected(&self, finding: &Finding) -> Suspected {
        // A command that is pasted must not take known bad inputs to a GPU either.
        let stand_in = self
            .stand_in
            .as_ref()
            .filter(|stand_in| stand_in.is_oclgrind() || !self.executor.is_isolated());
        finding.suspected(self.executor.suite, stand_in.map(|stand_in| stand_in.flag.as_str()))
    }

    fn probe_kernel(&mut self, unfollowed: Option<&Unfollowed>, verdict: Verdict) -> Outcome {
        let mut notes = Vec::new();
        let findings = match (self.planner.clues.study, unfollowed) {
            (Some(study), _) => self.review(study, verdict, &mut notes),
            (None, Some(why)) => self.probe_without_model(why, &mut notes),
            (None, None) => Vec::new(),
        };
        Outcome {
            suspicions: findings.iter().map(|finding| self.suspected(finding)).collect(),
            notes,
        }
    }

    fn review(&mut self, study: &Study, verdict: Verdict, notes: &mut Vec<String>) -> Vec<Finding> {
        let launched_group = self.plan.forecast.as_ref().map(|forecast| forecast.situation.group);
        let review = study.review(launched_group);
        let awkward = Awkward { study, planner: self.planner, review: &review };
        // A launch that has failed needs no other to confirm it.
        let findings = match self.stand_in.as_deref_mut().filter(|_| verdict == Verdict::Pass) {
            Some(stand_in) if review.suspicions.is_empty() && stand_in.is_oclgrind() => {
                awkward.second_opinion(stand_in, &self.executor).into_iter().collect()
            }
            stand_in => awkward.findings(self.plan, stand_in, &self.executor),
        };
        if let Some(why) = &review.unfollowed {
            notes.push(format!("unchecked: its later parts under awkward inputs, since {why}"));
        } else if !review.unreached.is_empty() {
            let lines: Vec<_> =
                review.unreached.iter().take(MAX_LISTED_LINES).map(ToString::to_string).collect();
            let more = if review.unreached.len() > lines.len() { " and more" } else { "" };
            notes.push(format!(
                "unchecked: {}{more}, which no input that was tried reaches",
                lines.join(", ")
            ));
        }
        findings
    }

    fn probe_without_model(&mut self, why: &Unfollowed, notes: &mut Vec<String>) -> Vec<Finding> {
        let mut findings = Vec::new();
        let (planner, case, plan) = (self.planner, self.case, self.plan);
        let executor = self.executor.reborrow();
        OtherInputs {
            executor,
            device: &self.device.info.name,
            planner,
            case,
            plan,
            findings: &mut findings,
        }
        .off_by_one();

        let is_small = plan.problem_items <= MAX_SIMULATED_ITEMS && !case.reads_a_stream();
        let oclgrind =
            self.stand_in.as_deref_mut().filter(|stand_in| stand_in.is_oclgrind() && is_small);
        let tried = oclgrind.and_then(|oclgrind| {
            Some(oclgrind.try_plan(planner.plan(case).ok()?, planner.kernel, true, &self.executor))
        });
        let unchecked = match tried {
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
        notes.push(format!("unchecked: {unchecked}. The code cannot be followed, since {why}"));
        findings
    }

    /// What concerns this case's own inputs: an array that they overrun, or their doing nothing.
    fn probe_case(&mut self, result: &mut CaseResult) -> Vec<Finding> {
        let plan = self.plan;
        if let Some(stray) = plan.forecast.iter().flat_map(|forecast| &forecast.strays).next() {
            return vec![Finding::of_suspicion(stray, plan.clone())];
        } else if let Some(danger) = plan.danger() {
            return vec![Finding {
                kind: Kind::OutOfBounds,
                line: Some(danger.line),
                message: danger.message,
                plan: plan.clone(),
            }];
        }
        if was_idle(plan, result) { self.explain_idleness(result) } else { Vec::new() }
    }

    /// A symptom whose cause has been found is left out, since it would suggest another.
    fn tell_symptoms(
        &self,
        symptoms: &[Symptom],
        suspicions: &[Suspected],
        result: &mut CaseResult,
    ) {
        if suspicions.iter().any(|suspected| {
            matches!(suspected.kind, Kind::Uninitialised | Kind::Race | Kind::DivergentBarrier)
        }) {
            return;
        }
        let uses_atomics = self.planner.clues.study.is_some_and(Study::uses_atomics);
        for symptom in symptoms {
            match symptom {
                Symptom::StrayRead(text) => result.warnings.push(text.clone()),
                Symptom::Varies(text) if uses_atomics => {
                    result.notes.push(format!("{text}, as the order of its atomics may explain"))
                }
                Symptom::Varies(text) => {
                    result.warnings.push(format!("{text}: look for a race or uninitialised memory"))
                }
            }
        }
    }
}
