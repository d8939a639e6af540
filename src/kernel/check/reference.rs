//! Runs a reference kernel on another kernel's inputs, so that their outputs can be compared.

use std::sync::Arc;

use starpu_machine::api::opencl::AddressSpace;

use super::faults::judge_launch_fault;
use super::verdict::{Judgement, Verdict};
use crate::kernel::data::{Element, Fill, Number, Scalar, Values};
use crate::kernel::execute::{Executor, ParameterType};
use crate::kernel::infer::{Argument, Plan, PlanError, Planner, Role, Settled};
use crate::kernel::spec::{Against, Case, Located, Suite, Tolerance};

/// The errors of a sum's terms partly cancel, so they grow with the root of their number. Two
/// orders of summing are allowed this many times that.
const ERRORS_ALLOWED: f64 = 4.0;
/// Even a short computation may differ this much, through fused or approximate operations.
const FEWEST_TERMS: usize = 512;
const MAX_RELATIVE_ERROR: f64 = 0.05;
/// The typical size of the outputs is taken from about this many of them.
const SAMPLED_VALUES: usize = 4096;

pub struct Reference<'a> {
    pub suite: &'a Suite,
    pub planner: Planner<'a>,
    pub against: &'a Against,
    /// What the user stated, which may include arguments that only the reference has.
    pub stated: &'a Case,
    pub constant: &'a dyn Fn(&str) -> Option<i128>,
    /// The variants of a sweep usually have the same inputs, so the last answer is kept here.
    pub last: &'a mut Option<Answer>,
}

/// What the reference made of some inputs.
pub struct Answer {
    inputs: Vec<Arc<Vec<u8>>>,
    build_options: String,
    /// For each of the checked kernel's arguments that is a shared output, what it must hold.
    pub outputs: Vec<Option<Arc<Vec<u8>>>>,
    /// What was guessed for the reference alone.
    pub assumed: Vec<String>,
}

pub enum ReferenceFault {
    Plan(Located<PlanError>),
    Launch(Judgement),
}

impl From<Located<PlanError>> for ReferenceFault {
    fn from(error: Located<PlanError>) -> Self {
        Self::Plan(Located::new(error.place.as_ref(), PlanError::InReference(error.error)))
    }
}

impl Reference<'_> {
    pub fn name(&self) -> &str {
        &self.against.kernel
    }

    /// Forgets an answer that another build gave, since a swept macro may have changed it. Returns
    /// whether there was one.
    pub fn forget_other_build(&mut self) -> bool {
        self.last.take_if(|answer| answer.build_options != self.suite.build_options).is_some()
    }

    pub fn answer(
        &mut self,
        checked: &Plan,
        executor: &mut Executor,
    ) -> Result<&Answer, ReferenceFault> {
        let inputs: Vec<_> = checked
            .arguments
            .iter()
            .filter(|own| !matches!(own.role, Role::Local))
            .map(|own| own.data.clone())
            .collect();
        let answer = match self.last.take().filter(|answer| answer.inputs == inputs) {
            Some(answer) => answer,
            None => {
                let plan = self.plan(checked)?;
                let outputs = self.launch(
                    &plan,
                    checked,
                    &mut Executor { suite: self.suite, ..executor.reborrow() },
                )?;
                let build_options = self.suite.build_options.clone();
                Answer { inputs, build_options, outputs, assumed: own_assumptions(&plan, checked) }
            }
        };
        Ok(self.last.insert(answer))
    }

    fn plan(&self, checked: &Plan) -> Result<Plan, Located<PlanError>> {
        let constant = |name: &str| match scalar_named(checked, name) {
            Some(Number::Integer(whole)) => Some(whole),
            _ => (self.constant)(name),
        };
        let Settled { mut case, .. } = self.planner.settle(&self.case(checked), &constant)?;
        let mut plan = self.planner.plan(&case)?;
        let shared = |own: &Argument| same_name(checked, own).filter(|other| other.is_buffer());
        let has_size = plan
            .arguments
            .iter()
            .any(|own| own.is_size || shared(own).is_some_and(|other| !other.guessed_count));
        // With nothing to tell the problem's size, it is that of the checked kernel's launch.
        if case.global.is_none() && !has_size && plan.size.global.len() == checked.size.global.len()
        {
            let mut global = checked.size.global.clone();
            if let Some((own, other)) = plan
                .arguments
                .iter()
                .find_map(|own| Some((own, shared(own)?)).filter(|_| own.is_writable()))
            {
                global[0] = (global[0] * other.element.lanes).div_ceil(own.element.lanes);
            }
            case.global = Some(global);
            plan = Plan { guessed_size: true, ..self.planner.plan(&case)? };
        }
        // Only guessed contents let the model be sure of a wild access.
        for own in &mut plan.arguments {
            own.guessed_values |= same_name(checked, own).is_some_and(|other| other.guessed_values);
        }
        Ok(plan)
    }

    /// A case that gives the reference the checked kernel's own inputs.
    fn case(&self, checked: &Plan) -> Case {
        let mut case =
            Case { seed: checked.seed, place: self.stated.place.clone(), ..Case::default() };
        if let Some(global) = self.against.global.clone() {
            global.store(&mut case.global, &mut case.global_formula);
        }
        if let Some(local) = self.against.local.clone() {
            local.store(&mut case.local, &mut case.local_formula);
        }
        let kernel = self.planner.kernel;
        for (parameter, declared) in kernel.signature.parameters.iter().zip(&kernel.types) {
            let Some(other) = checked.arguments.iter().find(|other| other.name == parameter.name)
            else {
                case.arguments.extend(
                    self.stated.arguments.iter().find(|spec| spec.name == parameter.name).cloned(),
                );
                continue;
            };
            let spec = case.argument(&parameter.name);
            let given = Fill::Given(Values { element: other.element, data: other.data.clone() });
            match other.role {
                _ if parameter.space == AddressSpace::Local => {}
                Role::Local | Role::Sampler(_) => {}
                Role::NullBuffer => spec.fill = Some(Fill::Null),
                Role::Value => {
                    spec.fill = Some(scalar_named(checked, &other.name).map_or(given, Fill::single))
                }
                Role::Image { shape, .. } => {
                    (spec.fill, spec.extent) = (Some(given), Some(shape.sizes().to_vec()));
                }
                Role::Buffer { .. } => {
                    let is_untyped = matches!(declared, ParameterType::Data(own) if own.is_struct && !other.element.is_struct);
                    (spec.fill, spec.element) = (Some(given), is_untyped.then_some(other.element));
                }
            }
        }
        case
    }

    fn launch(
        &self,
        plan: &Plan,
        checked: &Plan,
        executor: &mut Executor,
    ) -> Result<Vec<Option<Arc<Vec<u8>>>>, ReferenceFault> {
        let failed = |judgement: Judgement| {
            let message = format!("the reference {} failed: {}", self.name(), judgement.message);
            let hint = "it has its own launch, which --against-global and --against-local set";
            ReferenceFault::Launch(Judgement { message, hint: Some(hint.into()), ..judgement })
        };
        if let Some(danger) = plan.danger().filter(|_| !executor.is_isolated()) {
            return Err(failed(Judgement::new(
                Verdict::OutOfBounds,
                format!("at {} {}", danger.line, danger.message),
            )));
        }
        let launched = executor.launch(&plan.launch_for(executor), |contents| {
            contents.read_if_different(&plan.inputs())
        });
        let mut changed =
            launched.outcome.map_err(|fault| failed(judge_launch_fault(fault, plan)))?.read;

        let mut outputs = Vec::new();
        for other in &checked.arguments {
            let index =
                plan.arguments.iter().position(|own| own.name == other.name && own.has_contents());
            let index = index.filter(|&index| {
                other.has_contents() && (other.is_writable() || changed[index].is_some())
            });
            outputs.push(
                match index.map(|index| (plan.arguments[index].element, changed[index].take())) {
                    None => None,
                    Some((_, None)) => Some(other.data.clone()),
                    Some((element, Some(data))) => {
                        let converted = Fill::Given(Values { element, data: data.into() })
                            .generate(other.element, None, 0, &mut Vec::new());
                        Some(
                            converted
                                .map_err(|cause| {
                                    Located::new(None, PlanError::argument(&other.name, cause))
                                })?
                                .into(),
                        )
                    }
                },
            );
        }
        if outputs.iter().all(Option::is_none) {
            return Err(Located::new(
                self.stated.place.as_ref(),
                PlanError::NoSharedOutput(checked.kernel.clone()),
            )
            .into());
        }
        Ok(outputs)
    }
}

fn same_name<'a>(plan: &'a Plan, argument: &Argument) -> Option<&'a Argument> {
    plan.arguments.iter().find(|other| other.name == argument.name)
}

fn scalar_named(plan: &Plan, name: &str) -> Option<Number> {
    let is_scalar =
        |own: &&Argument| own.is_value() && own.element.lanes == 1 && !own.element.is_struct;
    let argument = plan.arguments.iter().filter(is_scalar).find(|own| own.name == name)?;
    Some(argument.element.scalar.decode(&argument.data))
}

fn own_assumptions(plan: &Plan, checked: &Plan) -> Vec<String> {
    let mut own = plan.clone();
    own.arguments.retain(|argument| same_name(checked, argument).is_none());
    own.assumptions()
}

/// What floats that are summed in another order can differ by. Where terms cancel, the error is
/// that of a typical output, however small the result. `None` if the output has no floats.
pub fn rounding(output: &Argument, expected: &[u8], plan: &Plan) -> Option<Tolerance> {
    let element: Element = output.element;
    let floats = element
        .numbers(&expected[..element.bytes()])
        .map(|(scalar, _)| scalar)
        .filter(|scalar| scalar.is_float());
    let epsilon = match floats.map(Scalar::bytes).min()? {
        2 => half::f16::EPSILON.into(),
        4 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    };
    let written = &expected[..output.written_length(expected).max(1) * element.bytes()];
    let numbers = written.len() / element.bytes() * element.number_count();

    // No output has more terms than the largest size, or than its share of the longest input.
    let length = |own: &Argument| {
        own.element.lanes
            * if own.guessed_count { plan.problem_items.min(own.count) } else { own.count }
    };
    let longest =
        plan.arguments.iter().filter(|own| own.has_contents()).map(length).max().unwrap_or(0);
    let sizes = plan.arguments.iter().filter_map(Argument::size);
    let terms = sizes.chain([longest / numbers, longest.isqrt(), FEWEST_TERMS]).max()?;
    let relative = f64::min(ERRORS_ALLOWED * epsilon * (terms as f64).sqrt(), MAX_RELATIVE_ERROR);

    let step = (written.len() / element.bytes() / SAMPLED_VALUES) | 1;
    let sampled =
        written.chunks_exact(element.bytes()).step_by(step).flat_map(|one| element.numbers(one));
    let floats = sampled.filter(|(scalar, _)| scalar.is_float());
    let mut magnitudes: Vec<_> = floats
        .map(|(scalar, value)| scalar.decode(value).as_f64().abs())
        .filter(|size| size.is_finite())
        .collect();
    magnitudes.sort_by(f64::total_cmp);
    let typical = magnitudes.get(magnitudes.len() / 2).copied().unwrap_or(0.0);
    Some(Tolerance { absolute: relative * typical, relative, ulps: 0, is_for_floats: true })
}
