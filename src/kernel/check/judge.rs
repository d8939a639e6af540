//! Compares what a kernel wrote with what it should have, and with what it was given.

use schemars::JsonSchema;
use serde::Serialize;

use crate::kernel::data::element::{Element, Number};
use crate::kernel::infer::argument::Planned;
use crate::kernel::spec::case::Tolerance;

const SHOWN: usize = 3;
/// Floats summed in another order, or on another device, differ by about this much.
pub const ROUNDING: Tolerance = Tolerance { absolute: 1e-5, relative: 1e-3, ulps: 0 };

/// A buffer that held what was expected.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Matched {
    pub argument: String,
    /// How many values, from its start.
    pub compared: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Mismatch {
    pub argument: String,
    pub differing: usize,
    pub compared: usize,
    pub first: Vec<Difference>,
    pub worst: Difference,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Difference {
    /// `out[3]`, or `out[3].s1` in a vector.
    pub at: String,
    pub expected: String,
    pub actual: String,
}

impl Tolerance {
    /// How far apart the two are, if that is too far.
    fn excess(self, element: Element, expected: &[u8], actual: &[u8]) -> Option<f64> {
        let scalar = element.scalar;
        let (want, got) = (scalar.decode(expected).real(), scalar.decode(actual).real());
        if !want.is_finite() || !got.is_finite() {
            return (want != got && !(want.is_nan() && got.is_nan())).then_some(f64::INFINITY);
        }
        let steps = scalar.steps_between(expected, actual);
        let distance = if scalar.is_float() { (want - got).abs() } else { steps as f64 };
        (steps > self.ulps.into()
            && distance > self.absolute
            && distance > self.relative * want.abs())
        .then_some(distance)
    }
}

/// Compares as far as `expected` goes.
pub fn compare(
    name: &str,
    element: Element,
    expected: &[u8],
    actual: &[u8],
    tolerance: Tolerance,
) -> Option<Mismatch> {
    if actual.starts_with(expected) {
        return None;
    }
    let pairs = element
        .values(expected)
        .zip(element.values(actual))
        .enumerate()
        .filter(|(_, (want, got))| want != got);
    let wrong = pairs.filter_map(|(place, (want, got))| {
        Some((tolerance.excess(element, want, got)?, place, want, got))
    });
    let show = |(_, place, want, got)| Difference {
        at: format!("{name}{}", element.subscript(place)),
        expected: element.scalar.show(want),
        actual: element.scalar.show(got),
    };
    let worst = wrong.clone().min_by(|a, b| b.0.total_cmp(&a.0))?;
    Some(Mismatch {
        argument: name.into(),
        differing: wrong.clone().count(),
        compared: expected.len() / element.bytes() * element.lanes,
        first: wrong.take(SHOWN).map(show).collect(),
        worst: show(worst),
    })
}

/// The place, among all values, of the first that is not the same number in both.
pub fn first_difference(element: Element, first: &[u8], second: &[u8]) -> Option<usize> {
    if first.starts_with(second) {
        return None;
    }
    let mut pairs = element.values(first).zip(element.values(second));
    pairs.position(|(first, second)| Tolerance::default().excess(element, first, second).is_some())
}

/// The indexes of the elements that differ, as far as `after` goes.
pub fn changed(
    element: Element,
    before: &[u8],
    after: &[u8],
) -> impl Iterator<Item = usize> + Clone {
    // Most chunks are untouched, and comparing one whole is far faster.
    let after = if before.starts_with(after) { &[] } else { after };
    let pairs = before.chunks_exact(element.bytes()).zip(after.chunks_exact(element.bytes()));
    pairs.enumerate().filter(|(_, (before, after))| before != after).map(|(index, _)| index)
}

/// A buffer that a kernel changed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Change {
    pub argument: String,
    pub elements: usize,
    /// The first element that changed, and a few values from there on.
    pub first_index: usize,
    pub values: Vec<String>,
}

pub fn change(argument: &Planned, after: &[u8]) -> Change {
    let (element, indexes) = (argument.element, changed(argument.element, &argument.data, after));
    let from = indexes.clone().next().unwrap_or(0);
    let elements = indexes.count();
    let values =
        element.values(&after[from * element.bytes()..]).take((elements * element.lanes).min(4));
    Change {
        argument: argument.name.clone(),
        elements,
        first_index: from,
        values: values.map(|value| element.scalar.show(value)).collect(),
    }
}

/// NaNs in an output that are not its input's own, unless they are expected.
pub fn new_nans(argument: &Planned, after: &[u8]) -> Option<String> {
    let element = Some(argument.element)
        .filter(|element| element.scalar.is_float() && argument.expected.is_none())?;
    let is_nan =
        |value| matches!(element.scalar.decode(value), Number::Real(real) if real.is_nan());
    let mut new = element
        .values(&argument.data)
        .zip(element.values(after))
        .enumerate()
        .filter(|(_, (before, after))| before != after && is_nan(after) && !is_nan(before));
    let (first, _) = new.next()?;
    Some(format!(
        "{} holds {} new NaN, first at {}",
        argument.name,
        1 + new.count(),
        element.subscript(first)
    ))
}
