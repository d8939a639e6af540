//! Turns the model's review into real launches, which confirm a suspicion or add one.

use starpu_machine::api::opencl::AddressSpace;

use super::finding::Finding;
use super::stand_in::{MAX_SIMULATED_BYTES, StandIn, Tried};
use crate::kernel::check::Verdict;
use crate::kernel::checkers::Kind;
use crate::kernel::execute::{Executor, ParameterType};
use crate::kernel::plan::study::{Situation, Study};
use crate::kernel::plan::{Plan, Planner, fill_of_inputs};
use crate::kernel::probe::review::Review;
use crate::kernel::spec::Case;

const LEAST_BYTES: u64 = 256;

pub struct Confirmation<'a> {
    pub study: &'a Study<'a>,
    pub planner: Planner<'a>,
    pub review: &'a Review,
}

impl Confirmation<'_> {
    /// States a situation as a case. `length` gives the bytes of the buffers that are not to be
    /// roomy. `None` if those are too long to be worth making.
    fn plan(
        &self,
        situation: &Situation,
        length: impl Fn(usize) -> Option<u64>,
        has_small_images: bool,
    ) -> Option<Plan> {
        let (study, kernel) = (self.study, self.planner.kernel);
        let lengths = (0..kernel.types.len()).filter_map(&length);
        (lengths.fold(0, u64::saturating_add) <= MAX_SIMULATED_BYTES as u64).then_some(())?;
        let state = |case: &mut Case| {
            case.global = Some(situation.items()[..study.dimensions].to_vec());
            case.local =
                study.outline.uses_groups().then(|| situation.group[..study.dimensions].to_vec());
            let image_sides = study.values_of(None, &situation.values);
            let mut image_sides: Vec<_> = image_sides.map(|(_, &side)| side as usize).collect();
            if image_sides.is_empty() && has_small_images && study.dimensions == 2 {
                image_sides = vec![2 * situation.items()[0].max(situation.items()[1]); 2];
            }
            for (index, spec) in case.arguments.iter_mut().enumerate() {
                match kernel.types[index] {
                    ParameterType::Data(element) => {
                        spec.fill = fill_of_inputs(study, index, element, &situation.values);
                        let space = kernel.signature.parameters[index].space;
                        let is_buffer =
                            matches!(space, AddressSpace::Global | AddressSpace::Constant);
                        spec.extent = length(index)
                            .filter(|_| is_buffer)
                            .map(|bytes| vec![(bytes as usize).div_ceil(element.bytes())]);
                    }
                    ParameterType::Image(shape) => {
                        spec.extent = image_sides.get(..shape.dimensions()).map(<[_]>::to_vec)
                    }
                    ParameterType::Sampler | ParameterType::Unsupported => {}
                }
            }
        };
        self.planner.plan_with(&Case::default(), state).ok()
    }

    /// The first suspicion is tried on the stand-in, if there is one. `launched` is given as the
    /// inputs of one whose own are more than a plan may hold.
    pub fn findings(
        &self,
        launched: &Plan,
        mut stand_in: Option<&mut StandIn>,
        executor: &Executor,
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        for suspicion in &self.review.suspicions {
            let length = |index| Some(suspicion.overrun.filter(|(buffer, _)| *buffer == index)?.1);
            let plan = self
                .plan(&suspicion.situation, length, false)
                .or_else(|| self.plan(&suspicion.situation, |_| None, false));
            let stand_in = stand_in.take().filter(|_| plan.is_some());
            let mut finding =
                Finding::of_suspicion(suspicion, plan.unwrap_or_else(|| launched.clone()));
            if let Some(stand_in) = stand_in {
                self.confirm(&mut finding, stand_in, executor);
            }
            findings.push(finding);
        }
        findings
    }

    /// Adds to a finding what a real launch of its inputs does, if that is a fault.
    fn confirm(&self, finding: &mut Finding, stand_in: &mut StandIn, executor: &Executor) {
        let shows_on_a_cpu = !matches!(
            finding.kind,
            Kind::UNINITIALISED
                | Kind::RACE
                | Kind::DIVERGENT_BARRIER
                | Kind::IGNORED_OFFSET
                | Kind::NARROW_INDEX
        );
        let is_worth_a_launch =
            if stand_in.is_oclgrind() { self.review.is_small() } else { shows_on_a_cpu };
        let (kernel, wants_unset) = (self.planner.kernel, finding.kind == Kind::UNINITIALISED);
        if is_worth_a_launch
            && let Tried::Faulty(seen) =
                stand_in.try_plan(finding.plan.clone(), kernel, wants_unset, executor)
            && is_same_family(seen.kind, finding.kind)
        {
            finding.message += &format!(" ({})", seen.message);
        }
    }

    /// Runs the inputs that the model found no fault with on Oclgrind, which follows the compiler's
    /// own reading of the code.
    pub fn second_opinion(&self, oclgrind: &mut StandIn, executor: &Executor) -> Option<Finding> {
        // Made-up indexes clash and stray where a caller's would not.
        if !self.review.is_small()
            || self.review.is_steered_by_data()
            || !self.review.trial.faults.is_empty()
        {
            return None;
        }
        // Oclgrind's search for races takes time for every byte, so the buffers are kept short.
        let needed_bytes = self.study.needed_bytes(&self.review.trial);
        let length =
            |index| Some(2 * needed_bytes.get(&index).copied().unwrap_or(0).max(LEAST_BYTES));
        let plan = self.plan(&self.review.trial.situation, length, true)?;
        match oclgrind.try_plan(plan, self.planner.kernel, false, executor) {
            Tried::Faulty(finding) => Some(*finding),
            Tried::Clean { .. } | Tried::Undecided => None,
        }
    }
}

/// A driver sees a wrong index only as an access outside a buffer.
fn is_same_family(seen: Kind, suspected: Kind) -> bool {
    let is_wrong_index = Verdict::of_kind(suspected) == Verdict::OutOfBounds;
    seen == suspected || (is_wrong_index && matches!(seen, Kind::OUT_OF_BOUNDS | Kind::CRASH))
}
