//! Goes through the rounds, and compares the two kernels on as much of each as suits the reference.

use std::collections::BTreeSet;
use std::rc::Rc;

use starpu_machine::units::count;

use super::freedom::{Change, Freedom, Inputs};
use super::launches::{Pair, Side, Values};
use super::rounds::{self, Round, Sizing};
use super::{Contrast, first_values, work_size};
use crate::kernel::check::{
    Answer, CaseOptions, CaseResult, CaseRun, Command, FinishedCase, Judgement, Suspected, Verdict,
};
use crate::kernel::checkers::Kind;
use crate::kernel::data::Fill;
use crate::kernel::execute::Executor;
use crate::kernel::plan::study::{Room, Situation};
use crate::kernel::plan::{Argument, Plan, fill_of_inputs};
use crate::kernel::spec::{Case, Condition, Sizes, Variable};
use crate::kernel::trace::{Depth, Found, Inspection};

/// No further round is begun after this much of the model's effort, which is some seconds.
const SEARCH_EFFORT: usize = 120_000_000;
/// A launch that is too large for the model gets only this many rounds, if its sizes are stated.
const ROUNDS_OF_LARGE_LAUNCH: usize = 2;

/// Inputs on which the reference is sound, with its answer.
struct Suited {
    inputs: Inputs,
    case: Case,
    plans: [Plan; 2],
    answer: Rc<Answer>,
}

pub(super) struct Search<'a, 'e> {
    contrast: &'a Contrast<'a>,
    /// It leaves open all that the user did.
    case: &'a Case,
    freedom: Freedom<'a>,
    executor: &'a mut Executor<'e>,
    /// Whether the reference's first answer has NaNs, and whether it has infinities.
    first_non_finite: [bool; 2],
    /// How far the model inspects each round.
    depth: Depth,
    effort: usize,
}

impl Search<'_, '_> {
    pub fn run(
        contrast: &Contrast,
        case: &Case,
        plans: &[Plan; 2],
        is_large: bool,
        executor: &mut Executor,
        result: &mut CaseResult,
    ) {
        if !plans[0].arguments.iter().any(|own| own.has_guessed_bytes()) {
            return;
        }
        let is_open_integer = |own: &Argument| {
            own.is_value() && own.has_guessed_bytes() && !own.element.scalar.is_float()
        };
        let has_open_integers = plans[0].arguments.iter().any(is_open_integer);
        let depth = if is_large && !has_open_integers { Depth::Glance } else { Depth::Brief };
        let inspections = [0, 1].map(|side| {
            contrast.planners[side]
                .inspect(&plans[side], depth)
                .ok()
                .filter(|own| own.unfollowed.is_none())
        });
        let is_followed = inspections.iter().all(Option::is_some);
        let pair = contrast.pair(plans, has_open_integers).filter(|_| is_followed);
        let freedom = Freedom {
            plans,
            inspections: inspections.each_ref().map(Option::as_deref),
            pair: pair.as_ref(),
        };
        let name = &plans[1].kernel;
        if !is_followed && !executor.is_isolated() {
            return result.leave_unchecked(format!(
                "whether it agrees with {name} on other inputs. The model cannot follow both, so a shared device gets none"
            ));
        }
        let first = contrast.reference(case, &mut None, None).run(&plans[0], None, executor).ok();
        let first_non_finite = first.map_or([false; 2], |answer| non_finite(&answer, &plans[0]));
        Search { contrast, case, freedom, executor, first_non_finite, depth, effort: 0 }
            .try_rounds(result);
    }

    fn try_rounds(&mut self, result: &mut CaseResult) {
        let sizes = self.freedom.sizes();
        let mut rounds = rounds::all(sizes.len());
        if sizes.is_empty() && !self.is_first_whole() {
            rounds.truncate(ROUNDS_OF_LARGE_LAUNCH);
        }
        let mut tried: Vec<Inputs> = Vec::new();
        for round in &rounds {
            if self.effort > SEARCH_EFFORT {
                break;
            }
            let is_new = |suited: &Suited| {
                suited.inputs != Inputs::default() && !tried.contains(&suited.inputs)
            };
            let Some(suited) = self.suit(round).filter(is_new) else { continue };
            let inputs = suited.inputs.clone();
            let Ok(was_compared) = self.compare(suited, result) else { return };
            tried.extend(was_compared.then_some(inputs));
        }
        let name = &self.freedom.plans[1].kernel;
        if !tried.is_empty() {
            let sets = count(tried.len(), "other set");
            result.notes.push(format!("it agrees with {name} on {sets} of inputs too"));
        }
        if self.freedom.needs_whole_tiles() && !sizes.is_empty() {
            result.notes.push(
                "a kernel is written for whole tiles or vectors, so only such sizes were compared"
                    .into(),
            );
        }
        let changed = tried.iter().flat_map(|own| own.values.keys().chain(own.fills.keys()));
        let varied = BTreeSet::from_iter(changed);
        let is_varied =
            |name: &str| varied.iter().any(|own| own.split(['.', '[']).next() == Some(name));
        let is_padded = |name: &str| {
            tried.iter().any(|inputs| inputs.padding.is_some())
                && self.freedom.is_open(name)
                && !sizes.iter().any(|size| size.name == name)
        };
        let values = self.freedom.plans[0]
            .arguments
            .iter()
            .filter(|own| own.is_value() && own.has_guessed_bytes());
        let unvaried = values.chain(self.freedom.buffers()).map(|own| own.name.as_str());
        let unvaried: Vec<_> =
            unvaried.filter(|name| !is_varied(name) && !is_padded(name)).collect();
        if !unvaried.is_empty() {
            result.leave_unchecked(format!(
                "other values of {}, since none were found that are known to suit both kernels",
                unvaried.join(", ")
            ));
        }
    }

    fn is_first_whole(&self) -> bool {
        self.freedom.inspections.iter().flatten().all(|inspection| inspection.is_whole())
    }

    /// Takes all of a round's changes at once if it can, and else as many as it can one by one.
    fn suit(&mut self, round: &Round) -> Option<Suited> {
        let [needed, wanted] = self.freedom.changes(round);
        let first_way = |inputs: Inputs, change: &Change| change.applied_to(&inputs).swap_remove(0);
        let least = needed.iter().fold(Inputs::default(), first_way);
        if let Some(suited) = self.try_inputs(wanted.iter().fold(least.clone(), first_way), round) {
            return Some(suited);
        }
        let alternatives = needed.iter().flat_map(|change| change.applied_to(&least).split_off(1));
        let starts: Vec<_> = [least.clone()].into_iter().chain(alternatives).collect();
        let mut best = starts.into_iter().find_map(|inputs| self.try_inputs(inputs, round))?;
        for change in &wanted {
            let mut ways = change.applied_to(&best.inputs).into_iter();
            best = ways.find_map(|inputs| self.try_inputs(inputs, round)).unwrap_or(best);
        }
        Some(best)
    }

    /// `None` if the inputs do not suit the reference, or are not safe for the device.
    fn try_inputs(&mut self, inputs: Inputs, round: &Round) -> Option<Suited> {
        if self.effort > SEARCH_EFFORT {
            return None;
        }
        let case = self.case_with(&inputs, round)?;
        let plans = self.contrast.plans(&case)?;
        // A launch that differs from the first only in what no address or loop depends on is as
        // safe as that one.
        let is_harmless = |name: &String| {
            let argument = name.split(['.', '[']).next().unwrap_or(name);
            self.freedom.usage(argument).is_none_or(|usage| !usage.is_in_index && !usage.ends_loop)
                && self.freedom.pair.is_none_or(|pair| !pair.sizes.contains(name))
        };
        let may_be_partial = inputs.padding.is_none()
            && !inputs.has_small_groups
            && inputs.values.keys().chain(inputs.fills.keys()).all(is_harmless);
        for side in [1, 0] {
            let Some(first) = self.freedom.inspections[side] else { continue };
            let inspection = self.contrast.planners[side].inspect(&plans[side], self.depth).ok()?;
            self.effort += inspection.effort;
            let suits = if side == 1 {
                is_sound(&inspection, first, &case) && (inspection.is_whole() || may_be_partial)
            } else {
                // An array of fixed length is a limit on the sizes or the group, which the probes
                // look into.
                let is_limit = |found: &Found| found.overruns_array() || inputs.has_small_groups;
                let ends_loop =
                    |name: &String| self.freedom.usage(name).is_some_and(|usage| usage.ends_loop);
                let is_safe = self.executor.is_isolated() && !inputs.fills.keys().any(ends_loop);
                !inspection.found.iter().any(is_limit)
                    && (inspection.is_whole() || may_be_partial || is_safe)
            };
            suits.then_some(())?;
        }
        let mut last = None;
        let reference = self.contrast.reference(&case, &mut last, None);
        let answer = reference.run(&plans[0], Some(self.depth), self.executor).ok()?;
        let is_new = |(now, before): (bool, bool)| now && !before;
        let is_finite =
            !non_finite(&answer, &plans[0]).into_iter().zip(self.first_non_finite).any(is_new);
        is_finite.then(|| Suited { inputs, case, plans, answer: answer.into() })
    }

    /// States the inputs, and the launches that they need.
    fn case_with(&self, inputs: &Inputs, round: &Round) -> Option<Case> {
        let [planner, _] = self.contrast.planners;
        let mut case = self.case.resolve(&planner.kernel.signature).ok()?;
        case.seed = case.seed.wrapping_add(if has_random_statement(&case) {
            0
        } else {
            round.number as u64 + 1
        });
        for (spec, argument) in case.arguments.iter_mut().zip(&self.freedom.plans[0].arguments) {
            let as_first =
                (argument.is_value() && spec.fill.is_none()).then(|| argument.fill.clone());
            spec.fill = inputs.fills.get(&spec.name).cloned().or(spec.fill.take()).or(as_first);
            spec.is_fill_guess = false;
        }
        let Some(pair) = self.freedom.pair else { return Some(case) };
        let pair = &if inputs.has_small_groups { pair.with_small_groups() } else { pair.clone() };
        let mut values = first_values(pair);
        values.extend(inputs.values.clone());
        self.keep_contract(pair, &mut values);
        if inputs.padding.is_some()
            || pair.sizes.iter().any(|size| inputs.values.contains_key(size))
        {
            let choose = |number, least| {
                if inputs.padding.is_some() { round.padded(number, least) } else { least }
            };
            pair.set_strides(&mut values, |name| self.freedom.is_open(name), choose);
        }
        let situation = pair.own.with_values(&values);
        for (index, (spec, argument)) in
            case.arguments.iter_mut().zip(&self.freedom.plans[0].arguments).enumerate()
        {
            if argument.has_guessed_bytes() {
                spec.fill =
                    fill_of_inputs(pair.own.study, index, argument.element, &situation.values)
                        .or(spec.fill.take());
            }
        }
        let mut case = planner.settle(&case, self.contrast.constant).ok()?;
        let launches = pair.launches(&values, matches!(round.sizing, Sizing::Large(_)))?;
        self.state_launches(&mut case, pair, launches, &values)?;
        Some(case)
    }

    /// Moves the open values until they keep to the conditions that are not about the launch.
    fn keep_contract(&self, pair: &Pair, values: &mut Values) {
        let is_on_values =
            |own: &Condition| own.variables().iter().all(|own| matches!(own, Variable::Named(_)));
        let parts = self.freedom.plans[0].require.iter().flat_map(Condition::parts);
        let conditions = Vec::from_iter(parts.filter(is_on_values));
        let scalars = values.keys().filter(|name| self.freedom.is_open(name)).cloned().collect();
        let room = Room { scalars, global: false, max_group: 0, prefers_launch: false };
        let mut point = pair.own.study.point(&pair.own.with_values(values));
        point.meet(&conditions, &room);
        let named = conditions.iter().flat_map(|condition| &condition.names);
        values.extend(named.filter_map(|name| Some((name.clone(), point.scalars.get(name)?.1))));
    }

    /// A launch that the user stated stays. `None` if it does not suit the sizes.
    fn state_launches(
        &self,
        case: &mut Case,
        pair: &Pair,
        [own, reference]: [Situation; 2],
        values: &Values,
    ) -> Option<()> {
        let has_first_sizes =
            pair.sizes.iter().all(|size| first_values(pair).get(size) == values.get(size));
        let suits = |side: &Side, needed: &Situation, stated: &[usize]| {
            let mut axes = stated.iter().zip(needed.items()).zip(needed.group);
            has_first_sizes
                || axes.all(|((&stated, needed), group)| {
                    stated == needed
                        || (side.takes_larger_launch() && stated >= needed.next_multiple_of(group))
                })
        };
        match &case.global {
            Some(stated) if self.case.global_formula.is_none() => {
                suits(&pair.own, &own, stated).then_some(())?
            }
            // A formula is the user's word on the launch for any sizes that it names.
            Some(stated) => {
                let formula = self.case.global_formula.as_ref()?;
                let is_named = |size: &String| {
                    formula.may_use(size) || first_values(pair).get(size) == values.get(size)
                };
                let mut axes = stated.iter().zip(own.items()).zip(own.group);
                let is_exact =
                    axes.all(|((&stated, needed), group)| stated.next_multiple_of(group) >= needed);
                (suits(&pair.own, &own, stated) || (is_exact && pair.sizes.iter().any(is_named)))
                    .then_some(())?
            }
            None => {
                let [global, local] = work_size(&own, pair.own.study);
                (case.global, case.local) = (Some(global), case.local.take().or(Some(local)));
            }
        }
        let against = case.against.as_mut()?;
        match &against.global {
            Some(Sizes::Known(stated)) => {
                suits(&pair.reference, &reference, stated).then_some(())?
            }
            Some(_) => {}
            None => {
                let [global, local] = work_size(&reference, pair.reference.study).map(Sizes::Known);
                (against.global, against.local) =
                    (Some(global), against.local.take().or(Some(local)));
            }
        }
        Some(())
    }

    /// Returns whether the two were compared. It is an error if the kernel fails, which is then the
    /// result's verdict.
    fn compare(
        &mut self,
        Suited { case, plans, answer, .. }: Suited,
        result: &mut CaseResult,
    ) -> Result<bool, ()> {
        let options = CaseOptions { depth: Some(self.depth), ..CaseOptions::default() };
        let (planner, mut last) = (self.contrast.planners[0], Some(answer));
        let Ok(case) = planner.settle(&case, self.contrast.constant) else { return Ok(false) };
        let run = CaseRun {
            executor: self.executor.reborrow(),
            planner,
            case: &case,
            reference: Some(self.contrast.reference(&case, &mut last, Some(self.depth))),
            options,
            result: CaseResult { notes: Vec::new(), ..result.clone() },
        };
        let name = &plans[1].kernel;
        let against = case.against.as_ref().expect("the case has a reference");
        let outcome = run.run();
        let command =
            Command::new(self.executor.suite, &plans[0]).against(against, &plans[1], &plans[0]);
        let command = command.with_flags(self.executor.is_simulated().then_some("--check-memory"));
        let found = match outcome {
            Ok(finished) if finished.result.verdict == Verdict::Pass => return Ok(true),
            // PoCL builds some sound kernels wrongly, such as those that return before a barrier.
            Ok(FinishedCase { result: found, inspection: Some(Ok(inspection)), .. })
                if found.verdict == Verdict::Crash && inspection.is_clean() =>
            {
                let message = "crash on other inputs, in which the model finds no fault, so the driver may be the cause".into();
                let file = self.executor.suite.code.path.display().to_string();
                if result.suspicions.iter().all(|known| known.kind != Kind::CRASH) {
                    let crash = Suspected { kind: Kind::CRASH, file, line: None, message, command };
                    result.suspect(crash, &case.allow);
                }
                return Ok(false);
            }
            Ok(finished) if finished.result.verdict != Verdict::LaunchError => finished.result,
            _ => {
                result.leave_unchecked(format!(
                    "whether it agrees with {name} on some inputs, which could not be launched"
                ));
                return Ok(false);
            }
        };
        let judgement = found.judgement(&format!("on other inputs, which suit {name}"));
        let hint = found.hint.clone().filter(|_| found.verdict == Verdict::Mismatch);
        let hint =
            hint.or(Some("if no caller passes such inputs, state the ones that it takes".into()));
        result.conclude(Judgement { hint, ..judgement });
        (result.mismatches, result.notes) = (found.mismatches, found.notes);
        result.matched.clear();
        result.assumed.clear();
        result.changes.clear();
        result.reproduce = Some(command);
        Err(())
    }
}

/// Whether nothing goes wrong in the reference, beyond what the author means or its first launch
/// has.
fn is_sound(inspection: &Inspection, first: &Inspection, case: &Case) -> bool {
    inspection.unfollowed.is_none()
        && first.mishaps.contains(inspection.mishaps)
        && inspection.found.iter().all(|found| case.allow.contains(&found.kind) && !found.is_wild())
}

/// Another seed would change the values that such a case states.
fn has_random_statement(case: &Case) -> bool {
    case.fills().any(|fill| matches!(fill, Fill::Random(_) | Fill::RandomSteps { .. }))
}

/// Whether an answer has NaNs, and whether it has infinities.
fn non_finite(answer: &Answer, plan: &Plan) -> [bool; 2] {
    let mut found = [false; 2];
    for (expected, argument) in answer.outputs.iter().zip(&plan.arguments) {
        let Some(expected) = expected else { continue };
        let written =
            &expected.data[..argument.written_length(&expected.data) * argument.element.bytes()];
        for (scalar, bytes) in
            argument.element.numbers(written).filter(|(scalar, _)| scalar.is_float())
        {
            let real = scalar.decode(bytes).as_f64();
            found = [found[0] || real.is_nan(), found[1] || real.is_infinite()];
        }
    }
    found
}
