//! Runs a reference kernel on another kernel's inputs, so that their outputs can be compared.

use std::rc::Rc;
use std::sync::Arc;

use starpu_machine::api::opencl::AddressSpace;

use super::faults::judge_launch_fault;
use super::verdict::Judgement;
use super::{compare, proof};
use crate::kernel::data::{Element, Fill, Number, Values};
use crate::kernel::execute::{Executor, ParameterType};
use crate::kernel::plan::{Argument, Plan, PlanError, Planner, Role};
use crate::kernel::spec::{Against, Case, Located, Suite, Tolerance};
use crate::kernel::trace::{Depth, Inspection};

pub struct Reference<'a> {
    pub suite: &'a Suite,
    pub planner: Planner<'a>,
    pub against: &'a Against,
    /// What the user stated, which may include arguments that only the reference has.
    pub stated: &'a Case,
    pub constant: &'a dyn Fn(&str) -> Option<i128>,
    /// The variants of a sweep usually have the same inputs, so the last answer is kept here.
    pub last: &'a mut Option<Rc<Answer>>,
    pub depth: Option<Depth>,
}

/// What the reference made of some inputs.
pub struct Answer {
    inputs: Vec<Arc<Vec<u8>>>,
    build_options: String,
    /// For each of the checked kernel's arguments that is a shared output, what it must hold.
    pub outputs: Vec<Option<Expected>>,
    /// The buffers that only the reference has, each with how many of its values were changed.
    pub unshared: Vec<(String, usize)>,
    pub inspection: Option<Rc<Inspection>>,
    /// What was guessed for the reference alone.
    pub assumed: Vec<String>,
}

/// What the reference left in a buffer that both kernels have.
pub struct Expected {
    /// In the checked kernel's type.
    pub data: Arc<Vec<u8>>,
    /// The buffer's place among the reference's parameters, and its type there.
    pub parameter: usize,
    pub element: Element,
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
    ) -> Result<Rc<Answer>, ReferenceFault> {
        let answer = match self.last.take().filter(|answer| answer.inputs == inputs_of(checked)) {
            Some(answer) => answer,
            None => self.run(checked, self.depth, executor)?.into(),
        };
        Ok(self.last.insert(answer).clone())
    }

    /// The reference's plan for the checked kernel's inputs.
    pub fn plan(&self, checked: &Plan) -> Result<Plan, Located<PlanError>> {
        let constant = |name: &str| match scalar_named(checked, name) {
            Some(Number::Integer(whole)) => Some(whole),
            _ => (self.constant)(name),
        };
        let mut case = self.planner.settle(&self.case(checked), &constant)?;
        let mut plan = self.planner.plan(&case)?;
        let shared = |own: &Argument| same_name(checked, own).filter(|other| other.is_buffer());
        let is_stated = |own: &Argument| shared(own).is_some_and(|other| !other.guessed_count);
        let has_size = plan.arguments.iter().any(|own| own.is_size || is_stated(own));
        // With nothing to tell the problem's size, it is that of the checked kernel's launch.
        if case.global.is_none() && !has_size && plan.size.global.len() == checked.size.global.len()
        {
            let mut global = checked.size.global.clone();
            let mut outputs = plan.arguments.iter().filter(|own| own.is_writable());
            if let Some((own, other)) = outputs.find_map(|own| Some((own, shared(own)?))) {
                global[0] = (global[0] * other.element.lanes).div_ceil(own.element.lanes);
            }
            (case.global, case.is_global_guess) = (Some(global), true);
            plan = self.planner.plan(&case)?;
        }
        for own in &mut plan.arguments {
            let Some(other) = same_name(checked, own) else { continue };
            (own.guessed_bytes, own.is_count_guess) =
                (vec![other.has_guessed_bytes()], other.is_count_guess);
        }
        Ok(plan)
    }

    /// A case that gives the reference the checked kernel's own inputs.
    fn case(&self, checked: &Plan) -> Case {
        let mut case = Case {
            seed: checked.seed,
            allow: checked.allow.clone(),
            is_global_guess: self.against.is_launch_guess,
            is_local_guess: self.against.is_launch_guess,
            place: self.stated.place.clone(),
            ..Case::default()
        };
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

    /// The model inspects the launch first, unless there is no `depth`.
    pub fn run(
        &self,
        checked: &Plan,
        depth: Option<Depth>,
        executor: &mut Executor,
    ) -> Result<Answer, ReferenceFault> {
        let plan = &self.plan(checked)?;
        let executor = &mut Executor { suite: self.suite, ..executor.reborrow() };
        let failed = |judgement: Judgement| {
            let message = format!("the reference {} failed: {}", self.name(), judgement.message);
            let hint = "it has its own launch, which --against-global and --against-local set";
            ReferenceFault::Launch(Judgement { message, hint: Some(hint.into()), ..judgement })
        };
        let depth = depth.map(|depth| checked.depth_within(depth));
        let inspection = depth.and_then(|depth| self.planner.inspect(plan, depth).ok());
        if let Some(judgement) =
            inspection.as_ref().and_then(|own| proof::refusal(own, plan, executor, true))
        {
            return Err(failed(judgement));
        }
        let launched = executor.launch(&plan.launch_for(executor), |contents| {
            contents.read_if_different(&plan.inputs())
        });
        let mut changed =
            launched.outcome.map_err(|fault| failed(judge_launch_fault(fault, plan)))?.read;

        if let Some(found) = inspection.as_ref().and_then(|own| proof::failing(own, plan)) {
            return Err(failed(proof::judge(found, self.suite)));
        }
        let is_unshared = |own: &Argument| !own.is_scratch && same_name(checked, own).is_none();
        let unshared = plan.arguments.iter().zip(&changed).filter_map(|(own, after)| {
            let after = after.as_ref().filter(|_| is_unshared(own))?;
            let changed =
                compare::wrong_values(own.element, &own.data, after, Tolerance::default());
            Some((own.name.clone(), changed.count()))
        });
        let unshared = unshared.collect();
        let mut outputs = Vec::new();
        for other in &checked.arguments {
            let index =
                plan.arguments.iter().position(|own| own.name == other.name && own.has_contents());
            let Some(parameter) = index.filter(|&index| {
                other.has_contents() && (other.is_writable() || changed[index].is_some())
            }) else {
                outputs.push(None);
                continue;
            };
            let element = plan.arguments[parameter].element;
            let data = match changed[parameter].take() {
                None => other.data.clone(),
                Some(data) => Fill::Given(Values { element, data: data.into() })
                    .generate(other.element, None, 0, &mut Vec::new())
                    .map_err(|cause| Located::new(None, PlanError::argument(&other.name, cause)))?
                    .into(),
            };
            outputs.push(Some(Expected { data, parameter, element }));
        }
        if outputs.iter().all(Option::is_none) {
            let error = PlanError::NoSharedOutput(checked.kernel.clone());
            return Err(Located::new(self.stated.place.as_ref(), error).into());
        }
        Ok(Answer {
            inputs: inputs_of(checked),
            build_options: self.suite.build_options.clone(),
            outputs,
            unshared,
            inspection,
            assumed: own_assumptions(plan, checked),
        })
    }
}

fn inputs_of(plan: &Plan) -> Vec<Arc<Vec<u8>>> {
    let passed = plan.arguments.iter().filter(|own| !matches!(own.role, Role::Local));
    passed.map(|own| own.data.clone()).collect()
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
