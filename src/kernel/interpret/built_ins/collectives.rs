//! The built-in functions in which the work-items of a group, or of a sub-group, take part
//! together.

use lang_c::ast::BinaryOperator::{Multiply, Plus};

use super::{Call, numbers, work_items};
use crate::kernel::interpret::arithmetic::real_value;
use crate::kernel::interpret::{
    Event, Item, PerItem, Provenance, Result, Sampling, Value, unsupported,
};
use crate::kernel::source::{INT, Scalar, Type};

pub(super) fn query(call: &mut Call) -> Result<PerItem> {
    let (launch, items) = (call.interpreter.launch, call.interpreter.group_size());
    let size = launch.extent.sub_group.max(1);
    let answer = |&item: &Item| {
        let own = launch.sub_group_of(item);
        let (number, origin) = match call.name {
            "get_sub_group_id" => (own, Provenance::local_id(0)),
            "get_sub_group_local_id" => (usize::from(item) % size, Provenance::local_id(0)),
            "get_sub_group_size" => (size.min(items - own * size), Provenance::empty()),
            "get_max_sub_group_size" => (size.min(items), Provenance::empty()),
            _ => (items.div_ceil(size), Provenance::empty()),
        };
        Value::integer(number as i64).with_origin(origin | launch.sub_group_doubt())
    };
    Ok(PerItem {
        value_type: Type::of(INT.unsigned()),
        values: call.items.iter().map(answer).collect(),
    })
}

pub(super) fn barrier(call: &mut Call) -> Result<PerItem> {
    call.interpreter.emit(Event::SubGroupBarrier, call.items);
    call.interpreter.barrier_doubt |= call.interpreter.launch.sub_group_doubt();
    call.nothing()
}

/// One lane of what the work-items that take part have passed.
struct Team {
    /// Each one's place in its group or sub-group, with its value.
    members: Vec<(i64, Value)>,
    scalar: Scalar,
}

/// `sub_group_reduce_add`, `work_group_broadcast`, `sub_group_shuffle_xor` and their kin.
pub(super) fn apply(call: &mut Call) -> Result<PerItem> {
    let (launch, is_whole_group) = (call.interpreter.launch, call.name.starts_with("work_"));
    let operation = call.name.split_once("group_").map_or("", |(_, rest)| rest);
    let operation = operation.trim_start_matches("non_uniform_");
    let [given, places @ ..] = call.arguments else { return unsupported(call.name) };
    let (size, mut doubt) = if is_whole_group {
        work_items::meet(call, 0)?;
        (call.interpreter.group_size(), launch.group_doubt())
    } else {
        (launch.extent.sub_group.max(1), launch.sub_group_doubt())
    };
    if launch.sampling != Sampling::Groups {
        doubt |= Provenance::INEXACT;
    }
    let [width, height, _] = launch.extent.group;
    let (mut result, mut first) = (given.clone(), 0);
    for items in
        call.items.chunk_by(|&own, &next| usize::from(own) / size == usize::from(next) / size)
    {
        let indexes = first..first + items.len();
        first = indexes.end;
        // Where a work-item asks for another's value, its further arguments say whose.
        let asked = |index: usize| {
            let steps = places.iter().zip([1, width, width * height]);
            steps.fold(0i64, |sum, (own, step)| {
                sum.wrapping_add(own.beside(index, 1).bits.wrapping_mul(step as i64))
            })
        };
        for lane in 0..given.lanes() {
            let slot = |index: usize| index * given.lanes() + lane;
            let member = |index: usize| {
                ((usize::from(call.items[index]) % size) as i64, given.values[slot(index)])
            };
            let team =
                Team { members: indexes.clone().map(member).collect(), scalar: given.scalar() };
            let Some(values) = team.results(operation, places.len(), indexes.clone().map(asked))
            else {
                return unsupported(call.name);
            };
            for (index, value) in indexes.clone().zip(values) {
                result.values[slot(index)] = value.under(doubt);
            }
        }
    }
    Ok(result)
}

impl Team {
    /// A result for each member. `None` if there is no such operation with this many further
    /// arguments.
    fn results(
        &self,
        operation: &str,
        arguments: usize,
        asked: impl Iterator<Item = i64>,
    ) -> Option<Vec<Value>> {
        let source: fn(i64, i64) -> i64 = match (operation, arguments) {
            ("broadcast", 1..) | ("shuffle", 1) => |_, asked| asked,
            ("shuffle_xor", 1) => |own, mask| own ^ mask,
            ("shuffle_down", 1) => i64::wrapping_add,
            ("shuffle_up", 1) => i64::wrapping_sub,
            (_, 0) => return self.combined(operation),
            _ => return None,
        };
        let fetch = |(&(own, value), asked): (&(i64, Value), i64)| match self
            .members
            .binary_search_by_key(&source(own, asked), |(place, _)| *place)
        {
            Ok(other) => self.members[other].1,
            Err(_) => value.undefined(),
        };
        Some(self.members.iter().zip(asked).map(fetch).collect())
    }

    fn combined(&self, operation: &str) -> Option<Vec<Value>> {
        let (scalar, rule) = (self.scalar, operation.rsplit('_').next()?);
        let number = |real: f64, whole: i128| {
            if scalar.is_float() { Value::real(real) } else { Value::integer(whole as i64) }
        };
        let neutral = match rule {
            "add" | "any" => number(0.0, 0),
            "mul" | "all" => number(1.0, 1),
            "min" => number(f64::INFINITY, *scalar.range().end()),
            "max" => number(f64::NEG_INFINITY, *scalar.range().start()),
            _ => return None,
        };
        let join = |sum: Value, next: &Value| match rule {
            "min" | "max" => numbers::pick(sum, next, scalar, rule == "min"),
            "any" => sum.derive(next, (sum.bits != 0 || next.bits != 0).into()),
            "all" => sum.derive(next, (sum.bits != 0 && next.bits != 0).into()),
            "add" if scalar.is_float() => real_value(&Plus, scalar, &sum, next),
            "add" => sum.derive(next, sum.bits.wrapping_add(next.bits)).wrapped(scalar),
            _ if scalar.is_float() => real_value(&Multiply, scalar, &sum, next),
            _ => sum.derive(next, sum.bits.wrapping_mul(next.bits)).wrapped(scalar),
        };
        let mut sums = vec![neutral];
        self.members.iter().for_each(|(_, value)| sums.push(join(sums[sums.len() - 1], value)));
        let count = self.members.len();
        Some(match operation.trim_end_matches(rule) {
            "scan_exclusive_" => sums[..count].to_vec(),
            "scan_inclusive_" => sums[1..].to_vec(),
            "reduce_" | "" => vec![sums[count]; count],
            _ => return None,
        })
    }
}
