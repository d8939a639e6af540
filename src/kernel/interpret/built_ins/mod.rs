//! OpenCL's built-in functions. Each is a row of the `table`, and a call of any other stops the
//! run.
//!
//! Most rows work on `numbers`, lane by lane. The others name a function in `vectors`,
//! `conversions`, `work_items`, `collectives`, `memory` or `images`.

mod collectives;
mod conversions;
mod images;
mod memory;
mod numbers;
mod table;
mod vectors;
mod work_items;

use std::iter::repeat;
use std::sync::LazyLock;

use lang_c::ast::BinaryOperator;
use rustc_hash::FxHashMap;

use super::location::Location;
use super::rounding::combined;
use super::{Event, Interpreter, Item, PerItem, Result, Value, unsupported};
use crate::kernel::source::{Scalar, Site, Type};

/// `native_sin` and its kin err by about this share of their result.
const NATIVE_ERROR: f64 = 2.5e-7;
/// The `half_` and `fast_` functions may err by 8,192 units in the last place.
const HALF_ERROR: f64 = 1.2e-4;

/// A function of up to three floats. Those that it does not take are 0.
type RealFunction = fn([f64; 3]) -> f64;

/// What a built-in function does.
#[derive(Clone, Copy)]
enum Action {
    Real(RealFunction, Accuracy),
    /// It returns the first function's result, and stores the second's through its last argument.
    RealPair(RealFunction, RealFunction, Accuracy),
    /// The function gets the arguments' type too, and the second gives the result's.
    Integer(fn([i128; 3], Scalar) -> i128, fn(Scalar) -> Scalar),
    Test(fn([f64; 3], Scalar) -> bool),
    /// It makes one lane from whole values, and so can keep an index's shape.
    Lane(fn(&[Value; 3], Scalar) -> Value, fn(Scalar) -> Scalar),
    /// An atomic, which gives the new number from the old one and its operand.
    Atomic(fn(i128, i128) -> i128),
    Other(fn(&mut Call) -> Result<PerItem>),
}

#[derive(Clone, Copy, PartialEq)]
enum Accuracy {
    /// A device rounds the true result once.
    Exact,
    /// It is exact, and jumps, so that a small error of its argument may change it much.
    Stepped,
    /// A device computes it by a series.
    Series,
}

/// A call of a built-in function by some work-items.
struct Call<'c, 'a> {
    interpreter: &'c mut Interpreter<'a>,
    name: &'c str,
    arguments: &'c [PerItem],
    site: Site,
    items: &'c [Item],
}

impl<'c> Call<'c, '_> {
    fn take<const COUNT: usize>(&self) -> Result<&'c [PerItem; COUNT]> {
        self.arguments.try_into().or_else(|_| unsupported(self.name))
    }

    fn convert(&self, given: &PerItem, wanted: &Type) -> Result<PerItem> {
        self.interpreter.convert(given.clone(), wanted, self.items)
    }

    fn apply(&self, operator: BinaryOperator, left: &PerItem, right: &PerItem) -> Result<PerItem> {
        self.interpreter.binary(&operator, left.clone(), right.clone(), self.site, self.items)
    }

    /// Converts a value to a location's type, and stores it there.
    fn store(&mut self, location: &Location, given: &PerItem) -> Result<()> {
        self.interpreter.store(location, &self.convert(given, &location.value_type)?, self.items)
    }

    fn nothing(&self) -> Result<PerItem> {
        Ok(PerItem::uniform(Type::Void, Value::default(), self.items))
    }
}

/// A row whose name ends in `*` is for all that begin so. The last rows are such.
fn action_of(name: &str) -> Option<Action> {
    static BY_NAME: LazyLock<FxHashMap<&str, Action>> = LazyLock::new(|| {
        let named = |&(names, action): &(&'static str, _)| names.split(' ').zip(repeat(action));
        table::ROWS.iter().flat_map(named).collect()
    });
    let family = || {
        table::ROWS
            .iter()
            .rfind(|(names, _)| {
                names.strip_suffix('*').is_some_and(|start| name.starts_with(start))
            })
            .map(|row| row.1)
    };
    BY_NAME.get(name).copied().or_else(family)
}

impl Interpreter<'_> {
    pub(super) fn call_built_in(
        &mut self,
        name: &str,
        arguments: &[PerItem],
        site: Site,
        items: &[Item],
    ) -> Result<PerItem> {
        let (name, error) = match name.split_once('_') {
            Some(("native", exact)) => (exact, NATIVE_ERROR),
            Some(("half" | "fast", exact)) => (exact, HALF_ERROR),
            // The model runs atomics one by one, whatever order and scope they ask for.
            Some(("atomic", _)) => (name.trim_end_matches("_explicit"), 0.0),
            _ => (name, 0.0),
        };
        let call = &mut Call { interpreter: self, name, arguments, site, items };
        let mut result = match action_of(name) {
            Some(Action::Real(function, accuracy)) => numbers::real(call, function, accuracy),
            Some(Action::RealPair(first, second, accuracy)) => {
                numbers::real_pair(call, first, second, accuracy)
            }
            Some(Action::Integer(function, result)) => numbers::integer(call, function, result),
            Some(Action::Test(function)) => numbers::test(call, function),
            Some(Action::Lane(function, result)) => numbers::lane_by_lane(call, function, result),
            Some(Action::Atomic(function)) => memory::atomic(call, function),
            Some(Action::Other(function)) => function(call),
            None => unsupported(name),
        }?;
        // Near their zeros, these err by as much as they do at 1.
        let least = f64::from(matches!(name, "sin" | "cos" | "log" | "log2" | "log10"));
        let scalar = result.scalar();
        for value in result.values.iter_mut().filter(|_| error > 0.0) {
            value.error =
                combined(value.error.into(), error * value.as_real(scalar).abs().max(least)) as f32;
        }
        self.emit(Event::Call { name, arguments, result: &result, site }, items);
        Ok(result)
    }
}
