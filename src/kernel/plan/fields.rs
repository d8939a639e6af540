//! Passes numbers between the model's inputs and the bytes of an argument, such as a struct's.

use crate::kernel::data::{Element, Fill, Number};
use crate::kernel::plan::study::{Input, Study};
use crate::kernel::source::{Scalar, Slot};

/// A buffer of structs repeats this many different ones. It is a prime, so that few neighbours at
/// a regular distance are alike.
const DISTINCT_STRUCTS: usize = 7;
/// A struct with more numbers than this is left zeroed, since its bytes would flood a manifest.
const MAX_FIELDS: usize = 64;

pub fn number(scalar: Scalar, value: f64) -> Number {
    if scalar.is_float() {
        Number::Real(value)
    } else {
        scalar.wrap(Number::Integer(value as i128))
    }
}

/// The value that an input has in its argument's `data`.
pub fn read(input: &Input, data: &[u8]) -> Option<f64> {
    let bytes = data.get(input.offset..input.offset + input.scalar.bytes())?;
    Some(input.scalar.decode(bytes).as_f64())
}

fn write(data: &mut [u8], offset: usize, scalar: Scalar, value: f64) {
    let room = &mut data[offset..offset + scalar.bytes()];
    scalar.encode(number(scalar, value), room).expect("the number was wrapped to fit");
}

fn as_numbers(bytes: Vec<u8>) -> Vec<Number> {
    bytes.into_iter().map(|byte| Number::Integer(byte.into())).collect()
}

/// The fill that gives one parameter's inputs their `values`. `None` if it has no inputs.
pub fn fill_of_inputs(
    study: &Study,
    parameter: usize,
    element: Element,
    values: &[f64],
) -> Option<Fill> {
    let inputs = Vec::from_iter(study.values_of(Some(parameter), values));
    if inputs.is_empty() {
        return None;
    } else if !element.is_struct {
        let mut numbers: Vec<_> =
            inputs.into_iter().map(|(input, &value)| number(input.scalar, value)).collect();
        if numbers.iter().all(|number| *number == numbers[0]) {
            numbers.truncate(1);
        }
        return Some(Fill::List(numbers));
    }
    let mut data = vec![0; element.bytes()];
    for (input, &value) in inputs {
        write(&mut data, input.offset, input.scalar, value);
    }
    Some(Fill::Repeat(as_numbers(data)))
}

/// Words like `{gain=0.5, n=256}` for a struct's fields.
pub fn describe(study: &Study, parameter: usize, values: &[f64]) -> String {
    let inputs = study.values_of(Some(parameter), values);
    let field =
        |input: &Input| input.name.split_once('.').map_or("", |(_, field)| field).to_string();
    let fields =
        inputs.map(|(input, &value)| format!("{}={}", field(input), number(input.scalar, value)));
    in_braces(fields.collect())
}

pub fn in_braces(mut fields: Vec<String>) -> String {
    const MAX_SHOWN: usize = 8;
    if fields.len() > MAX_SHOWN {
        fields.splice(MAX_SHOWN.., ["...".into()]);
    }
    format!("{{{}}}", fields.join(", "))
}

/// Structs whose fields hold what buffers of their types would: floats from 0.25 to 1, and
/// integers from 1 to 7.
pub fn random_structs(
    study: &Study,
    parameter: usize,
    element: Element,
    seed: u64,
) -> Option<Fill> {
    let layout = study.parameters[parameter].element().slots();
    if layout.len() > MAX_FIELDS {
        return None;
    }
    let mut random = fastrand::Rng::with_seed(seed);
    let mut data = vec![0; DISTINCT_STRUCTS * element.bytes()];
    for one in data.chunks_mut(element.bytes()) {
        for &Slot { offset, scalar } in &layout {
            let value = match scalar {
                Scalar::Float(_) => 0.25 + 0.75 * random.f64(),
                Scalar::Bool => random.u8(0..=1).into(),
                _ => random.u8(1..=7).into(),
            };
            write(one, offset, scalar, value);
        }
    }
    Some(Fill::Repeat(as_numbers(data)))
}
