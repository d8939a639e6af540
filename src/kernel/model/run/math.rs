//! OpenCL's built-in functions on numbers. The common ones are exact. The others give made-up
//! data, so an index that comes from one is held to no length.

use super::arithmetic::{chosen_by, common_type};
use super::memory::{Contents, made_up, reinterpreted};
use super::place::Place;
use super::trace::Site;
use super::value::{Provenance, Value};
use super::{Interpreter, Item, PerItem, Result, unsupported};
use crate::kernel::model::source::types::{INT, Primitive, SIZE_T, Type};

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
    derived(arguments, made_up(seed, primitive, Contents::Positive).bits)
        .with_origin(Provenance::DATA)
}

fn pick(first: Value, second: Value, primitive: Primitive, wants_less: bool) -> Value {
    let is_less = first.as_real(primitive) < second.as_real(primitive);
    let (picked, other) = if is_less == wants_less { (first, second) } else { (second, first) };
    chosen_by(picked, &other)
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
            match real_function(name, reals) {
                Some(real) => derived(arguments, Value::real(real).bits),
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
        mut arguments: Vec<PerItem>,
        site: Site,
        items: &[Item],
    ) -> Result<PerItem> {
        let name = name
            .strip_prefix("native_")
            .or(name.strip_prefix("half_"))
            .or(name.strip_prefix("fast_"))
            .unwrap_or(name);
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
                    std::iter::repeat_n(unknown(&numbers[..1], primitive), lanes)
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
                common_type(&shared, &next.value_type)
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
            if is_test && lanes > 1 {
                value.bits = -value.bits;
            }
            values.push(value);
        }
        Ok(PerItem { value_type: if is_test { Type::Number(INT, lanes) } else { shared }, values })
    }

    fn select(&mut self, arguments: Vec<PerItem>) -> Result<PerItem> {
        let lanes =
            arguments.iter().map(|argument| argument.value_type.slot_count()).max().unwrap_or(1);
        let value_type = Type::Number(
            common_type(&arguments[0].value_type, &arguments[1].value_type).primitive(),
            lanes,
        );
        let types =
            [value_type.clone(), value_type.clone(), Type::Number(Primitive::Signed(8), lanes)];
        let arguments = arguments
            .into_iter()
            .zip(&types)
            .map(|(argument, wanted)| self.convert(argument, wanted))
            .collect::<Result<Vec<_>>>()?;
        let choose = |(place, decider): (usize, &Value)| {
            chosen_by(arguments[usize::from(decider.bits != 0)].values[place], decider)
        };
        Ok(PerItem {
            values: arguments[2].values.iter().enumerate().map(choose).collect(),
            value_type,
        })
    }

    /// `target` is like `uchar4_sat_rte`.
    fn convert_explicitly(&self, target: &str, mut value: PerItem) -> Result<PerItem> {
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
        if target.contains("_sat") && to.bytes() < 8 {
            value =
                self.convert(value, &Type::Number(Primitive::Signed(8), wanted.slot_count()))?;
            let count = 1i64 << (8 * to.bytes());
            let least = if matches!(to, Primitive::Signed(_)) { -count / 2 } else { 0 };
            value
                .values
                .iter_mut()
                .for_each(|number| number.bits = number.bits.clamp(least, least + count - 1));
        }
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
    let pairs = left
        .iter()
        .zip(right)
        .map(|(left, right)| (left.as_real(primitive), right.as_real(primitive)));
    let real = match name {
        "dot" => pairs.map(|(left, right)| left * right).sum(),
        "length" => pairs.map(|(left, _)| left * left).sum::<f64>().sqrt(),
        _ => pairs.map(|(left, right)| (left - right).powi(2)).sum::<f64>().sqrt(),
    };
    let bits = Value::real(real).bits;
    derived(left, bits).derive(&derived(right, bits), bits)
}
