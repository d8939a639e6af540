//! Holds a case to its contract: guesses are moved until they keep to it, and what was stated must.

use std::collections::BTreeMap;

use starpu_machine::units::sizes;

use super::error::{ContractError, PlanError};
use super::fields::{self, fill_of_inputs};
use super::formulas::keep_only_scalars;
use super::planner::Planner;
use super::ready::Plan;
use super::study::{Point, Room, Terms};
use crate::kernel::data::Fill;
use crate::kernel::source::Scalar;
use crate::kernel::spec::{Case, Condition, Located, Variable};

/// A guess that is moved may move others that follow from it, but not more often than this.
const MAX_ROUNDS: usize = 4;

impl Planner<'_> {
    /// Returns the case with guesses for whatever its contract is about.
    pub(super) fn keep_contract(
        &self,
        case: &Case,
        constant: &dyn Fn(&str) -> Option<i128>,
    ) -> Result<Case, Located<PlanError>> {
        let mut case = case.resolve(&self.kernel.signature).map_err(Located::widen)?;
        for condition in &mut case.require {
            let known =
                condition.names.iter().filter_map(|name| Some((name.clone(), constant(name)?)));
            condition.constants = known.collect();
        }
        let variables = Vec::from_iter(case.require.iter().flat_map(Condition::variables));
        let is_about_launch =
            variables.iter().any(|own| !matches!(own, Variable::Named(_) | Variable::SubGroupSize));
        let is_about_group =
            variables.iter().any(|own| matches!(own, Variable::LocalSize(_) | Variable::Groups(_)));
        for _ in 0..MAX_ROUNDS {
            let plan = self.plan_with(&case, |case| {
                case.require.clear();
                if case.reads_a_stream() {
                    keep_only_scalars(case);
                }
            })?;
            let (before, room) = (self.point(&plan), self.room(&plan));
            let mut point = before.clone();
            point.meet(&case.require, &room);
            self.guess_scalars(&mut case, &plan, &point, &room);
            case.sub_group = Some(point.sub_group);
            // The launch follows the sizes, so it is fixed only when those have come to rest.
            if is_about_launch && point.scalars == before.scalars {
                let on_axes = |sides: [usize; 3]| Some(sides[..plan.size.global.len()].to_vec());
                if room.global {
                    (case.global, case.is_global_guess) = (on_axes(point.global), true);
                }
                if room.max_group > 0 && (is_about_group || plan.size.local.is_some()) {
                    (case.local, case.is_local_guess) = (on_axes(point.local), true);
                }
            }
            if point == before {
                break;
            }
        }
        Ok(case)
    }

    fn guess_scalars(&self, case: &mut Case, plan: &Plan, point: &Point, room: &Room) {
        let named =
            Vec::from_iter(case.require.iter().flat_map(|condition| condition.names.clone()));
        for name in named.iter().filter(|name| room.scalars.contains(*name)) {
            let owner = name.split(['.', '[']).next().unwrap_or(name);
            let Some(index) = plan.arguments.iter().position(|argument| argument.name == owner)
            else {
                continue;
            };
            let fill = match self.models.study() {
                Some(study) => {
                    let value_of = |name| point.scalars.get(name).map_or(0.0, |&(_, value)| value);
                    let values =
                        Vec::from_iter(study.inputs.iter().map(|input| value_of(&input.name)));
                    fill_of_inputs(study, index, plan.arguments[index].element, &values)
                }
                None => point
                    .scalars
                    .get(name)
                    .map(|&(scalar, value)| Fill::single(fields::number(scalar, value))),
            };
            fill.into_iter().for_each(|fill| case.guess(owner, fill));
        }
    }

    /// Each number of a plan that a condition may name, with its value and whether that is a guess.
    fn scalars(&self, plan: &Plan) -> Vec<(String, (Scalar, f64), bool)> {
        let mut scalars = Vec::new();
        for (index, argument) in plan.arguments.iter().enumerate() {
            let inputs = self.models.study().into_iter().flat_map(|study| &study.inputs);
            let inputs = inputs.filter(|input| input.parameter == Some(index));
            let mut numbers =
                Vec::from_iter(inputs.map(|input| (&input.name, input.scalar, input.offset)));
            if numbers.is_empty() && argument.is_value() && argument.element.lanes == 1 {
                numbers.push((&argument.name, argument.element.scalar, 0));
            }
            for (name, scalar, offset) in numbers {
                let Some(bytes) = argument.data.get(offset..offset + scalar.bytes()) else {
                    continue;
                };
                let is_guess = argument.guessed_bytes[offset % argument.guessed_bytes.len()];
                scalars.push((name.clone(), (scalar, scalar.decode(bytes).as_f64()), is_guess));
            }
        }
        scalars
    }

    fn point(&self, plan: &Plan) -> Point {
        let scalars =
            self.scalars(plan).into_iter().map(|(name, value, _)| (name, value)).collect();
        // Where the driver picks the group, any would do.
        let local = if plan.size.local.is_some() { plan.extent.group } else { [1; 3] };
        Point { scalars, global: plan.extent.global, local, sub_group: plan.extent.sub_group }
    }

    fn room(&self, plan: &Plan) -> Room {
        let guessed = self.scalars(plan).into_iter().filter(|(.., is_guess)| *is_guess);
        Room {
            scalars: guessed.map(|(name, ..)| name).collect(),
            global: plan.extent.is_global_guessed,
            max_group: if plan.extent.is_group_guessed {
                self.kernel.signature.max_group
            } else {
                0
            },
            prefers_launch: false,
        }
    }

    /// What the probes of a plan must keep to.
    pub fn terms(&self, plan: &Plan) -> Terms {
        let stated = self.scalars(plan).into_iter().filter(|(.., is_guess)| !is_guess);
        let launched = plan.forecast.as_ref().map(|forecast| &forecast.situation);
        let is_group_stated =
            !plan.extent.is_group_guessed && self.kernel.signature.required_group.is_none();
        let launch = launched.filter(|_| !plan.extent.is_global_guessed);
        Terms {
            stated: BTreeMap::from_iter(stated.map(|(name, (_, value), _)| (name, value))),
            group: launched.filter(|_| is_group_stated).map(|own| own.group),
            launch: launch.map(|own| [own.group, own.groups]),
            conditions: plan.require.clone(),
        }
    }

    pub(super) fn check_contract(&self, plan: &Plan) -> Result<(), ContractError> {
        let (point, room) = (self.point(plan), self.room(plan));
        let mut parts = plan.require.iter().flat_map(Condition::parts);
        let is_unknown = |name: &&String, condition: &Condition| {
            !point.scalars.contains_key(*name) && !condition.constants.contains_key(*name)
        };
        for condition in &plan.require {
            if let Some(name) = condition.names.iter().find(|name| is_unknown(name, condition)) {
                return Err(ContractError::UnknownName {
                    condition: condition.to_string(),
                    name: name.clone(),
                });
            }
        }
        let Some(broken) = parts.find(|part| !point.keeps_to(part)) else { return Ok(()) };
        let (mut values, mut has_guess) = (Vec::new(), false);
        for variable in broken.variables() {
            let (shown, is_guess) = match variable {
                Variable::Named(place) => {
                    let (name, value) = (&broken.names[place], point.value(&broken, variable));
                    (value.map(|value| format!("{name}={value}")), room.scalars.contains(name))
                }
                Variable::GlobalSize(_) => {
                    (Some(format!("global={}", sizes(&plan.size.global))), room.global)
                }
                Variable::LocalSize(_) => (
                    plan.size.local.as_ref().map(|local| format!("local={}", sizes(local))),
                    room.max_group > 0,
                ),
                Variable::Groups(_) => (
                    point.value(&broken, variable).map(|groups| format!("{groups} groups")),
                    room.global,
                ),
                Variable::SubGroupSize => (None, true),
            };
            has_guess |= is_guess;
            values.extend(shown.filter(|shown| !is_guess && !values.contains(shown)));
        }
        let condition = broken.to_string();
        Err(match has_guess || values.is_empty() {
            true => ContractError::Unmet { condition },
            false => ContractError::Broken { condition, values: values.join(" and ") },
        })
    }
}
