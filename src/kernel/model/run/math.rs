//! OpenCL's built-in functions on numbers. The common ones are exact. The others give made-up
//! data, so an index that comes from one is held to no length.

use lang_c::ast::BinaryOperator;

use super::arithmetic::{beside, chosen_by, common_type, real_value};
use super::memory::{Contents, UNKNOWN, made_up, reinterpreted};
use super::place::Place;
use super::rounding::{combined, unit_error};
use super::trace::Site;
use super::value::{Provenance, Value};
use super::{Interpreter, Item, PerItem, Result, unsupported};
use crate::kernel::model::source::types::{INT, Primitive, SIZE_T, Type};

/// A function that a device computes by a series errs by about this many roundings.
const FUNCTION_ROUNDINGS: f64 = 4.0;
/// `native_sin` and its kin err by about this much, of a result or of 1, whichever is larger.
const NATIVE_ERROR: f64 = 2.5e-7;
/// The `half_` functions may err by 8,192 units in the last place.
const HALF_ERROR: f64 = 1.2e-4;
/// The results of these jump, and are exact.
const STEPPED: [&str; 7] = ["floor", "ceil", "round", "rint", "trunc", "sign", "step"];

fn real_function(name: &str, arguments: &[f64]) -> Option<f64> {
    Some(match (name, arguments) {
        ("fabs", [x]) => x.abs(),
        ("floor", [x]) => x.floor(),
        ("ceil", [x]) => x.ceil(),
        ("round", [x]) => x.round(),
        ("rint", [x]) => x.round_ties_even(),
        ("trunc", [x]) => x.trunc(),
        ("sqrt", [x]) => x.sqrt(),
        ("rsqrt", [x]) => x.sqrt().recip(),
        ("recip", [x]) => x.recip(),
        ("cbrt", [x]) => x.cbrt(),
        ("exp", [x]) => x.exp(),
        ("exp2", [x]) => x.exp2(),
        ("log", [x]) => x.ln(),
        ("log2", [x]) => x.log2(),
        ("log10", [x]) => x.log10(),
        ("sin", [x]) => x.sin(),
        ("cos", [x]) => x.cos(),
        ("tanh", [x]) => x.tanh(),
        ("tan", [x]) => x.tan(),
        ("sinh", [x]) => x.sinh(),
        ("cosh", [x]) => x.cosh(),
        ("asin", [x]) => x.asin(),
        ("acos", [x]) => x.acos(),
        ("atan", [x]) => x.atan(),
        ("sinpi", [x]) => (x * std::f64::consts::PI).sin(),
        ("cospi", [x]) => (x * std::f64::consts::PI).cos(),
        ("exp10", [x]) => 10f64.powf(*x),
        ("expm1", [x]) => x.exp_m1(),
        ("log1p", [x]) => x.ln_1p(),
        ("erf", [x]) => libm::erf(*x),
        ("erfc", [x]) => libm::erfc(*x),
        ("radians", [x]) => x.to_radians(),
        ("degrees", [x]) => x.to_degrees(),
        ("sign", [x]) => f64::from(*x > 0.0) - f64::from(*x < 0.0),
        ("step", [edge, x]) => f64::from(x >= edge),
        ("copysign", [x, y]) => x.copysign(*y),
        ("fdim", [x, y]) => (x - y).max(0.0),
        ("ldexp", [x, power]) => x * power.exp2(),
        ("smoothstep", [low, high, x]) => {
            let share = ((x - low) / (high - low)).clamp(0.0, 1.0);
            share * share * (3.0 - 2.0 * share)
        }
        ("pow" | "powr" | "pown", [x, y]) => x.powf(*y),
        ("divide", [x, y]) => x / y,
        ("fmod", [x, y]) => x % y,
        ("hypot", [x, y]) => x.hypot(*y),
        ("atan2", [y, x]) => y.atan2(*x),
        ("mix", [x, y, share]) => x + (y - x) * share,
        _ => return None,
    })
}

/// `arguments` are whole numbers of the type `primitive`.
fn integer_function(name: &str, arguments: &[i128], primitive: Primitive) -> Option<i128> {
    let bits = 8 * primitive.bytes() as u32;
    let unsigned = |number: i128| number as u128 & (u128::MAX >> (128 - bits));
    let least = if matches!(primitive, Primitive::Signed(_)) { -(1 << (bits - 1)) } else { 0 };
    let saturated = |number: i128| number.clamp(least, least + (1 << bits) - 1);
    Some(match (name, arguments) {
        ("abs", [x]) => x.abs(),
        ("abs_diff", [x, y]) => (x - y).abs(),
        ("popcount", &[x]) => unsigned(x).count_ones().into(),
        ("clz", &[x]) => (unsigned(x).leading_zeros() - (128 - bits)).into(),
        ("hadd", [x, y]) => (x + y) >> 1,
        ("rhadd", [x, y]) => (x + y + 1) >> 1,
        ("add_sat", [x, y]) => saturated(x + y),
        ("sub_sat", [x, y]) => saturated(x - y),
        ("bitselect", [x, y, mask]) => (x & !mask) | (y & mask),
        ("mul_hi", &[x, y]) => x.wrapping_mul(y) >> bits,
        ("rotate", &[x, distance]) => {
            let moved = unsigned(x) << (distance as u32 % bits);
            (moved | moved >> bits) as i128
        }
        _ => return None,
    })
}

fn test_function(name: &str, arguments: &[f64]) -> Option<bool> {
    Some(match (name, arguments) {
        ("isnan", [x]) => x.is_nan(),
        ("isinf", [x]) => x.is_infinite(),
        ("isfinite", [x]) => x.is_finite(),
        ("isequal", [x, y]) => x == y,
        ("isnotequal", [x, y]) => x != y,
        ("isless", [x, y]) => x < y,
        ("islessequal", [x, y]) => x <= y,
        ("isgreater", [x, y]) => x > y,
        ("isgreaterequal", [x, y]) => x >= y,
        _ => return None,
    })
}

/// A number that depends on all of `arguments`.
fn derived(arguments: &[Value], bits: i64) -> Value {
    arguments.iter().fold(Value::integer(bits), |result, argument| result.derive(argument, bits))
}

/// The result of a function that the model does not compute. Equal arguments give equal results.
fn unknown(arguments: &[Value], primitive: Primitive) -> Value {
    let seed =
        arguments.iter().fold(0u64, |seed, argument| seed.rotate_left(17) ^ argument.bits as u64);
    derived(arguments, made_up(seed, primitive, Contents::Positive).bits).with_origin(UNKNOWN)
}

/// A function of floats, whose error follows from moving each argument by its own.
fn real_result(
    name: &str,
    arguments: &[Value],
    reals: &[f64],
    primitive: Primitive,
) -> Option<Value> {
    let real = real_function(name, reals)?;
    let mut error = 0.0;
    for (place, argument) in arguments.iter().enumerate().filter(|(_, own)| own.error > 0.0) {
        let change = |direction: f64| {
            let mut moved = [0.0; 3];
            moved[..reals.len()].copy_from_slice(reals);
            moved[place] += direction * f64::from(argument.error);
            real_function(name, &moved[..reals.len()]).map_or(0.0, |other| (other - real).abs())
        };
        error = combined(error, f64::max(change(1.0), change(-1.0)));
    }
    let result = derived(arguments, 0);
    if STEPPED.contains(&name) {
        let doubt = if error > 0.0 { Provenance::INEXACT } else { Provenance::empty() };
        return Some(result.rounded(real, 0.0, primitive).with_origin(doubt));
    }
    let is_exact = matches!(name, "fabs" | "copysign" | "fmod") || real.fract() == 0.0;
    let own = if is_exact { 0.0 } else { FUNCTION_ROUNDINGS * unit_error(primitive) * real };
    Some(result.rounded(real, combined(error, own), primitive))
}

fn pick(first: Value, second: Value, primitive: Primitive, wants_less: bool) -> Value {
    let [x, y] = [first, second].map(|value| value.as_real(primitive));
    let is_less = match primitive {
        Primitive::Float(_) if x.is_nan() || y.is_nan() => y.is_nan() == wants_less,
        Primitive::Float(_) => x < y,
        SIZE_T => (first.bits as u64) < second.bits as u64,
        _ => first.bits < second.bits,
    };
    let (mut picked, other) = if is_less == wants_less { (first, second) } else { (second, first) };
    if first.is_close_to(&second, primitive) {
        picked.error = first.error.max(second.error);
    }
    beside(picked, &other)
}

/// One lane of a function that works lane by lane.
fn lane_of(name: &str, arguments: &[Value], primitive: Primitive) -> Value {
    match (name, arguments) {
        ("min" | "fmin", &[first, second]) => pick(first, second, primitive, true),
        ("max" | "fmax", &[first, second]) => pick(first, second, primitive, false),
        ("clamp", &[value, least, most]) => {
            pick(pick(value, least, primitive, false), most, primitive, true)
        }
        _ if !primitive.is_float() => {
            let whole = |value: &Value| {
                if primitive == SIZE_T { (value.bits as u64).into() } else { value.bits.into() }
            };
            match integer_function(
                name,
                &arguments.iter().map(whole).collect::<Vec<_>>(),
                primitive,
            ) {
                Some(result) => derived(arguments, result as i64).wrapped(primitive),
                None => unknown(arguments, primitive),
            }
        }
        _ => {
            let mut reals = [0.0; 3];
            reals
                .iter_mut()
                .zip(arguments)
                .for_each(|(real, value)| *real = value.as_real(primitive));
            let reals = &reals[..arguments.len().min(3)];
            match real_result(name, arguments, reals, primitive) {
                Some(result) => result,
                None => test_function(name, reals).map_or_else(
                    || unknown(arguments, primitive),
                    |holds| derived(arguments, holds.into()),
                ),
            }
        }
    }
}

impl Interpreter<'_> {
    pub(super) fn mathematics(
        &mut self,
        name: &str,
        arguments: Vec<PerItem>,
        site: Site,
        items: &[Item],
    ) -> Result<PerItem> {
        let (name, share) = match name.split_once('_') {
            Some(("native", name)) => (name, NATIVE_ERROR),
            Some(("half" | "fast", name)) => (name, HALF_ERROR),
            _ => return self.exact_mathematics(name, arguments, site, items),
        };
        let mut result = self.exact_mathematics(name, arguments, site, items)?;
        let primitive = result.value_type.primitive();
        let least =
            if ["sin", "cos", "log"].iter().any(|kin| name.starts_with(kin)) { 1.0 } else { 0.0 };
        for value in &mut result.values {
            let own = share * value.as_real(primitive).abs().max(least);
            value.error = combined(value.error.into(), own) as f32;
        }
        Ok(result)
    }

    fn exact_mathematics(
        &mut self,
        name: &str,
        mut arguments: Vec<PerItem>,
        site: Site,
        items: &[Item],
    ) -> Result<PerItem> {
        let Some(first_type) = arguments.first().map(|first| first.value_type.clone()) else {
            return unsupported(name);
        };
        if let Some(target) = name.strip_prefix("convert_") {
            return self.convert_explicitly(target, arguments.swap_remove(0));
        } else if let Some(target) = name.strip_prefix("as_").and_then(Type::number_named) {
            return Ok(reinterpret(&arguments[0], target));
        }
        match (name, &arguments[..]) {
            ("mad24" | "mul24" | "mad" | "fma", _) => self.multiply_add(arguments, site),
            ("select", [_, _, _]) => self.select(arguments),
            ("any" | "all", [vector]) => {
                let is_set = |lane: &Value| lane.bits < 0;
                let holds = |lanes: &[Value]| {
                    if name == "any" { lanes.iter().any(is_set) } else { lanes.iter().all(is_set) }
                };
                let values =
                    vector.each().map(|lanes| derived(lanes, holds(lanes).into())).collect();
                Ok(PerItem { value_type: Type::scalar(INT), values })
            }
            ("dot" | "length" | "distance", [first, ..]) => {
                let primitive = first_type.primitive();
                let pairs = first.each().zip(arguments[arguments.len() - 1].each());
                let values =
                    pairs.map(|(left, right)| geometric(name, left, right, primitive)).collect();
                Ok(PerItem { value_type: Type::scalar(primitive), values })
            }
            ("normalize", [vector]) => {
                let primitive = first_type.primitive();
                let unit = |lanes: &[Value]| {
                    let length = geometric("length", lanes, lanes, primitive);
                    let shorten = |lane: &Value| match length.bits {
                        0 => *lane,
                        _ => real_value(&BinaryOperator::Divide, primitive, [lane, &length], 1),
                    };
                    lanes.iter().map(shorten).collect::<Vec<_>>()
                };
                Ok(PerItem {
                    values: vector.each().flat_map(unit).collect(),
                    value_type: first_type,
                })
            }
            ("cross", [left, right])
                if first_type.slot_count() >= 3 && right.value_type == first_type =>
            {
                let product = |(left, right)| cross(left, right, first_type.primitive());
                let values = left.each().zip(right.each()).flat_map(product).collect();
                Ok(PerItem { value_type: first_type, values })
            }
            (
                "sincos" | "fract" | "modf" | "frexp" | "remquo" | "lgamma_r",
                [first, .., PerItem { value_type: Type::Pointer(target), values: addresses }],
            ) => {
                let opaque = |value_type: &Type| PerItem {
                    value_type: value_type.clone(),
                    values: first
                        .values
                        .iter()
                        .map(|value| unknown(&[*value], value_type.primitive()))
                        .collect(),
                };
                self.store(
                    &Place::at(Type::clone(target), addresses.clone(), site),
                    &opaque(target),
                    items,
                )?;
                Ok(opaque(&first_type))
            }
            ("shuffle" | "shuffle2", [first, .., mask]) => {
                let (primitive, lanes) = (first_type.primitive(), mask.value_type.slot_count());
                let values = first.each().flat_map(|numbers| {
                    std::iter::repeat_n(
                        unknown(
                            &[Value {
                                origin: numbers[0].origin - Provenance::UNSET,
                                unset_read: 0,
                                ..numbers[0]
                            }],
                            primitive,
                        ),
                        lanes,
                    )
                });
                Ok(PerItem { value_type: Type::Number(primitive, lanes), values: values.collect() })
            }
            _ if arguments
                .iter()
                .any(|argument| !matches!(argument.value_type, Type::Number(..))) =>
            {
                unsupported(name)
            }
            _ => self.lane_by_lane(name, arguments, site),
        }
    }

    fn lane_by_lane(&mut self, name: &str, arguments: Vec<PerItem>, site: Site) -> Result<PerItem> {
        let shared =
            arguments.iter().skip(1).fold(arguments[0].value_type.clone(), |shared, next| {
                // Overloads are chosen before any promotion to `int`.
                if shared == next.value_type {
                    shared
                } else {
                    common_type(&shared, &next.value_type)
                }
            });
        let (primitive, lanes) = (shared.primitive(), shared.slot_count());
        let arguments = arguments
            .into_iter()
            .map(|argument| self.convert(argument, &shared))
            .collect::<Result<Vec<_>>>()?;
        let is_test = test_function(name, &[0.0; 3][..arguments.len().min(3)]).is_some();
        let (mut values, mut operands) = (Vec::new(), Vec::new());
        for place in 0..arguments[0].values.len() {
            operands.clear();
            operands.extend(arguments.iter().map(|argument| argument.values[place]));
            if let ("min" | "clamp", [first, .., last]) = (name, &operands[..])
                && !primitive.is_float()
            {
                // `min(i, n - 1)` limits an index as a comparison does.
                self.note_limit(first, last, site + place % lanes);
            }
            let mut value = lane_of(name, &operands, primitive);
            if matches!(name, "min" | "max" | "fmin" | "fmax" | "clamp" | "step" | "smoothstep") {
                self.trace.note_comparison(&operands);
            }
            let is_newly_inexact = value.origin.contains(Provenance::INEXACT)
                && operands.iter().all(|operand| !operand.origin.contains(Provenance::INEXACT));
            self.trace.close_calls += usize::from(is_newly_inexact && STEPPED.contains(&name));
            if is_test && lanes > 1 {
                value.bits = -value.bits;
            } else if !is_test {
                self.trace.note_nan(&value, primitive);
            }
            values.push(value);
        }
        let result = match primitive {
            _ if is_test => INT,
            Primitive::Signed(bytes) if name.starts_with("abs") => Primitive::Unsigned(bytes),
            _ => return Ok(PerItem { value_type: shared, values }),
        };
        values.iter_mut().for_each(|value| *value = value.wrapped(result));
        Ok(PerItem { value_type: Type::Number(result, lanes), values })
    }

    fn select(&mut self, arguments: Vec<PerItem>) -> Result<PerItem> {
        let lanes =
            arguments.iter().map(|argument| argument.value_type.slot_count()).max().unwrap_or(1);
        let value_type = Type::Number(
            common_type(&arguments[0].value_type, &arguments[1].value_type).primitive(),
            lanes,
        );
        // A vector chooses by the top bit of each lane, and a scalar by being other than 0.
        let decider = Primitive::Signed(arguments[2].value_type.primitive().bytes() as u8);
        let holds = |decider: &Value| if lanes > 1 { decider.bits < 0 } else { decider.bits != 0 };
        let types = [value_type.clone(), value_type.clone(), Type::Number(decider, lanes)];
        let arguments = arguments
            .into_iter()
            .zip(&types)
            .map(|(argument, wanted)| self.convert(argument, wanted))
            .collect::<Result<Vec<_>>>()?;
        let choose = |(place, decider): (usize, &Value)| {
            chosen_by(arguments[usize::from(holds(decider))].values[place], decider)
        };
        Ok(PerItem {
            values: arguments[2].values.iter().enumerate().map(choose).collect(),
            value_type,
        })
    }

    /// `target` is like `uchar4_sat_rte`.
    fn convert_explicitly(&mut self, target: &str, mut value: PerItem) -> Result<PerItem> {
        let Some(wanted) = target.split('_').next().and_then(Type::number_named) else {
            return unsupported(format!("convert_{target}"));
        };
        let (from, to) = (value.value_type.primitive(), wanted.primitive());
        if from.is_float() && !to.is_float() {
            let rounding = [("_rte", "rint"), ("_rtn", "floor"), ("_rtp", "ceil")]
                .into_iter()
                .find(|(suffix, _)| target.ends_with(suffix));
            if let Some((_, function)) = rounding {
                value
                    .values
                    .iter_mut()
                    .for_each(|number| *number = lane_of(function, &[*number], from));
            }
        }
        if !target.contains("_sat") || to.is_float() {
            return self.convert(value, &wanted);
        }
        let count = 1i128 << (8 * to.bytes());
        let least = if matches!(to, Primitive::Signed(_)) { -count / 2 } else { 0 };
        for number in &mut value.values {
            let whole = match from {
                Primitive::Float(_) => number.as_real(from) as i128,
                SIZE_T => (number.bits as u64).into(),
                _ => number.bits.into(),
            };
            if from.is_float() && number.is_near_whole(from) {
                number.origin |= Provenance::INEXACT;
                self.trace.close_calls += 1;
            }
            (number.bits, number.error) = (whole.clamp(least, least + count - 1) as i64, 0.0);
        }
        value.value_type = Type::Number(to, value.value_type.slot_count());
        self.convert(value, &wanted)
    }
}

fn reinterpret(value: &PerItem, wanted: Type) -> PerItem {
    let (from, to) = (value.value_type.primitive(), wanted.primitive());
    let values = if value.value_type.slot_count() == wanted.slot_count() {
        value.values.iter().map(|&number| reinterpreted(number, from, to)).collect()
    } else {
        value
            .each()
            .flat_map(|numbers| std::iter::repeat_n(unknown(numbers, to), wanted.slot_count()))
            .collect()
    };
    PerItem { value_type: wanted, values }
}

fn geometric(name: &str, left: &[Value], right: &[Value], primitive: Primitive) -> Value {
    use BinaryOperator::{Minus, Multiply, Plus};
    let apply =
        |operator, left: &Value, right: &Value| real_value(&operator, primitive, [left, right], 1);
    let term = |(left, right)| match name {
        "distance" => apply(Multiply, &apply(Minus, left, right), &apply(Minus, left, right)),
        _ => apply(Multiply, left, right),
    };
    let terms = left.iter().zip(right).map(term);
    let sum = terms.fold(Value::real(0.0), |sum, term| apply(Plus, &sum, &term));
    if name == "dot" { sum } else { lane_of("sqrt", &[sum], primitive) }
}

fn cross(left: &[Value], right: &[Value], primitive: Primitive) -> Vec<Value> {
    let product = |first: usize, second: usize| {
        real_value(&BinaryOperator::Multiply, primitive, [&left[first % 3], &right[second % 3]], 1)
    };
    let lane = |lane: usize| match lane {
        3.. => Value::real(0.0),
        _ => {
            let products = [product(lane + 1, lane + 2), product(lane + 2, lane + 1)];
            real_value(&BinaryOperator::Minus, primitive, products.each_ref(), 1)
        }
    };
    (0..left.len()).map(lane).collect()
}
