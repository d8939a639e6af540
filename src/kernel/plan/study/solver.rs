//! Moves some numbers as little as it can, until they keep to a contract.

use std::collections::{BTreeMap, BTreeSet};

use crate::kernel::data::Number;
use crate::kernel::source::Scalar;
use crate::kernel::spec::{Condition, Variable};

/// An integer is tried at every value up to this far from where it is.
const NEARBY: i32 = 1024;
/// Of two neighbouring multiples of a number, one is no multiple of its double.
const CHOICES: usize = 2;
/// Each move mends one condition, and may break another.
const MAX_MOVES: usize = 16;
const SUB_GROUPS: [usize; 7] = [1, 4, 8, 16, 32, 64, 128];

/// The numbers that a contract is about.
#[derive(Clone, PartialEq)]
pub struct Point {
    /// By the name of a scalar, a field or a lane.
    pub scalars: BTreeMap<String, (Scalar, f64)>,
    pub global: [usize; 3],
    pub local: [usize; 3],
    pub sub_group: usize,
}

/// What may be moved.
pub struct Room {
    pub scalars: BTreeSet<String>,
    pub global: bool,
    /// The most work-items that another group may have. It is 0 if the group must stay.
    pub max_group: usize,
    /// Whether a change of the launch is tried before one of a scalar.
    pub prefers_launch: bool,
}

impl Point {
    pub fn value(&self, condition: &Condition, variable: Variable) -> Option<Number> {
        let whole = match variable {
            Variable::Named(place) => {
                let name = &condition.names[place];
                return match self.scalars.get(name) {
                    Some(&(scalar, real)) if scalar.is_float() => Some(Number::Real(real)),
                    Some(&(_, whole)) => Some(Number::Integer(whole as i128)),
                    None => condition.constants.get(name).copied().map(Number::Integer),
                };
            }
            Variable::GlobalSize(axis) => self.global[axis],
            Variable::LocalSize(axis) => self.local[axis],
            Variable::Groups(axis) => self.global[axis].div_ceil(self.local[axis]),
            Variable::SubGroupSize => self.sub_group,
        };
        Some(Number::Integer(whole as i128))
    }

    pub fn keeps_to(&self, condition: &Condition) -> bool {
        condition.holds(&|variable| self.value(condition, variable))
    }

    /// Comes as near to keeping the conditions as it can.
    pub fn meet(&mut self, conditions: &[Condition], room: &Room) {
        let parts = Vec::from_iter(conditions.iter().flat_map(Condition::parts));
        let mut visited = vec![self.clone()];
        for _ in 0..MAX_MOVES {
            let mut broken = parts.iter().filter(|part| !self.keeps_to(part));
            let Some(moved) = broken.find_map(|part| self.best_move(part, &parts, room, &visited))
            else {
                return;
            };
            *self = visited.push_mut(moved).clone();
        }
    }

    /// The change of one variable that mends `broken`, and leaves the fewest of `all` broken.
    fn best_move(
        &self,
        broken: &Condition,
        all: &[Condition],
        room: &Room,
        visited: &[Self],
    ) -> Option<Self> {
        let mut variables = broken.variables();
        variables
            .sort_by_key(|variable| matches!(variable, Variable::Named(_)) == room.prefers_launch);
        let inner =
            all.iter().flat_map(|part| part.inner_values(&|variable| self.value(part, variable)));
        let (inner, mut best) = (Vec::from_iter(inner), None::<(usize, Self)>);
        for variable in variables {
            let now = self.value(broken, variable)?;
            let mut harmless = Vec::new();
            for value in candidates(now, &inner) {
                let moved = self.with(broken, variable, value, room);
                let Some(moved) =
                    moved.filter(|own| own.keeps_to(broken) && !visited.contains(own))
                else {
                    continue;
                };
                let left = all.iter().filter(|part| !moved.keeps_to(part)).count();
                if all.iter().all(|part| moved.keeps_to(part) || !self.keeps_to(part)) {
                    if !matches!((variable, now), (Variable::Named(_), Number::Integer(_))) {
                        return Some(moved);
                    }
                    harmless.push((value as i64, moved));
                    if harmless.len() == CHOICES {
                        break;
                    }
                } else if best.as_ref().is_none_or(|(least, _)| left < *least) {
                    best = Some((left, moved));
                }
            }
            // An integer that is rounder than the contract asks would hide the bugs of a tail.
            harmless.sort_by_key(|&(value, _)| (value < 1, value.trailing_zeros()));
            if let Some((_, moved)) = harmless.into_iter().next() {
                return Some(moved);
            }
        }
        best.map(|(_, moved)| moved)
    }

    /// `None` if there is no room for the change. The group always divides the launch.
    fn with(
        &self,
        condition: &Condition,
        variable: Variable,
        value: f64,
        room: &Room,
    ) -> Option<Self> {
        let (size, has_free_group) = (value as usize, room.max_group > 0);
        let (axis, global, local) = match variable {
            Variable::Named(place) => {
                let name = room.scalars.get(&condition.names[place])?;
                let &(scalar, _) = self.scalars.get(name)?;
                (scalar.is_float() || scalar.range().contains(&(value as i128))).then_some(())?;
                let mut moved = self.clone();
                moved.scalars.insert(name.clone(), (scalar, value));
                return Some(moved);
            }
            _ if !(1..=u32::MAX as usize).contains(&size) => return None,
            Variable::SubGroupSize => {
                return SUB_GROUPS
                    .contains(&size)
                    .then(|| Self { sub_group: size, ..self.clone() });
            }
            Variable::LocalSize(axis) if room.global => {
                (axis, self.global[axis].next_multiple_of(size), size)
            }
            Variable::LocalSize(axis) => (axis, self.global[axis], size),
            Variable::Groups(axis) if room.global => {
                (axis, size * self.local[axis], self.local[axis])
            }
            Variable::Groups(axis) => (axis, self.global[axis], self.global[axis] / size),
            Variable::GlobalSize(axis) => {
                let smaller = (1..=self.local[axis]).rfind(|&side| size.is_multiple_of(side));
                (axis, size, smaller.filter(|_| has_free_group).unwrap_or(self.local[axis]))
            }
        };
        let mut moved = self.clone();
        (moved.global[axis], moved.local[axis]) = (global, local);
        let items = moved.local.into_iter().fold(1, usize::saturating_mul);
        let has_room = (room.global || moved.global == self.global)
            && (moved.local == self.local || items <= room.max_group);
        (has_room && local > 0 && global.is_multiple_of(local)).then_some(moved)
    }
}

/// The values to try for a variable, the nearest first. An integer stays above 0 if it can.
fn candidates(now: Number, inner: &[f64]) -> Vec<f64> {
    let (real, is_whole) = (now.as_f64(), matches!(now, Number::Integer(_)));
    let around = |&value: &f64| match is_whole {
        true => [value, value + 1.0, value - 1.0, value * 2.0, value / 2.0].map(f64::round),
        false => [value, value + 0.25, value - 0.25, value * 2.0, value / 2.0],
    };
    let mut values = Vec::from_iter(inner.iter().flat_map(around));
    if is_whole {
        values
            .extend((1..=NEARBY).flat_map(|step| [real + f64::from(step), real - f64::from(step)]));
        values.extend((0..31).map(|power| f64::from(1 << power)));
    }
    let rank =
        |value: &f64| (is_whole && *value < 1.0, (value - real).abs().to_bits(), *value < real);
    values.sort_by_key(rank);
    values.dedup();
    values
}
