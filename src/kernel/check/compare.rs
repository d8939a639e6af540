//! Compares what a kernel wrote with what it should have written, and with what it was given.

use schemars::JsonSchema;
use serde::Serialize;

use crate::kernel::data::{Element, Number};
use crate::kernel::plan::Argument;
use crate::kernel::source::Scalar;
use crate::kernel::spec::Tolerance;

/// How many of the first wrong values a mismatch lists.
const LISTED_DIFFERENCES: usize = 3;
/// How many of the new values a change lists.
const LISTED_CHANGES: usize = 4;
/// Floats summed in another order, or on another device, differ by about this much.
pub const ROUNDING: Tolerance =
    Tolerance { absolute: 1e-5, relative: 1e-3, ulps: 0, is_for_floats: true };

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

/// A buffer that a kernel changed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Change {
    pub argument: String,
    pub elements: usize,
    /// The first element that changed, and a few values from there on.
    pub first_index: usize,
    pub values: Vec<String>,
}

/// Returns how far apart two values are, if that is beyond the tolerance.
fn excess(tolerance: Tolerance, scalar: Scalar, expected: &[u8], actual: &[u8]) -> Option<f64> {
    let want = scalar.decode(expected).as_f64();
    let got = scalar.decode(actual).as_f64();
    if !want.is_finite() || !got.is_finite() {
        let are_same = want == got || (want.is_nan() && got.is_nan());
        return (!are_same).then_some(f64::INFINITY);
    }
    let steps = scalar.steps_between(expected, actual);
    // An `f64` cannot hold every `long`, so integers are not subtracted as floats.
    let distance = if scalar.is_float() { (want - got).abs() } else { steps as f64 };
    let tolerance = if tolerance.is_for_floats && !scalar.is_float() {
        Tolerance::default()
    } else {
        tolerance
    };
    let is_beyond = steps > tolerance.ulps.into()
        && distance > tolerance.absolute
        && distance > tolerance.relative * want.abs();
    is_beyond.then_some(distance)
}

#[derive(Clone, Copy)]
pub struct WrongValue<'a> {
    /// Its index among all the values of the buffer.
    pub index: usize,
    pub distance: f64,
    pub scalar: Scalar,
    pub expected: &'a [u8],
    actual: &'a [u8],
}

impl WrongValue<'_> {
    pub fn describe(&self, name: &str, element: Element) -> Difference {
        Difference {
            at: format!("{name}{}", element.subscript(self.index)),
            expected: self.scalar.show(self.expected),
            actual: self.scalar.show(self.actual),
        }
    }
}

/// The values that are not within the tolerance, as far as `expected` goes.
pub fn wrong_values<'a>(
    element: Element,
    expected: &'a [u8],
    actual: &'a [u8],
    tolerance: Tolerance,
) -> impl Iterator<Item = WrongValue<'a>> + Clone {
    let expected = if actual.starts_with(expected) { &[] } else { expected };
    let pairs = element.numbers(expected).zip(element.numbers(actual)).enumerate();
    pairs.filter(|(_, (expected, actual))| expected.1 != actual.1).filter_map(
        move |(index, ((scalar, expected), (_, actual)))| {
            let distance = excess(tolerance, scalar, expected, actual)?;
            Some(WrongValue { index, distance, scalar, expected, actual })
        },
    )
}

/// Compares as far as `expected` goes, and returns `None` if all of that is within the tolerance.
pub fn mismatch(
    name: &str,
    element: Element,
    expected: &[u8],
    actual: &[u8],
    tolerance: Tolerance,
) -> Option<Mismatch> {
    let compared = expected.len() / element.bytes() * element.number_count();
    summarise(name, element, compared, wrong_values(element, expected, actual, tolerance))
}

/// Returns `None` if no value is wrong.
pub fn summarise<'a>(
    name: &str,
    element: Element,
    compared: usize,
    wrong: impl Iterator<Item = WrongValue<'a>> + Clone,
) -> Option<Mismatch> {
    let describe = |value: WrongValue| value.describe(name, element);
    // Of several that are equally far off this takes the first, where `max_by` would take the last.
    let worst = wrong.clone().min_by(|a, b| b.distance.total_cmp(&a.distance))?;
    Some(Mismatch {
        argument: name.into(),
        differing: wrong.clone().count(),
        compared,
        first: wrong.take(LISTED_DIFFERENCES).map(describe).collect(),
        worst: describe(worst),
    })
}

/// Returns the index, among all values, of the first that is not the same number in both.
pub fn first_difference(element: Element, first: &[u8], second: &[u8]) -> Option<usize> {
    if first.starts_with(second) {
        return None;
    }
    let mut pairs = element.numbers(first).zip(element.numbers(second));
    pairs.position(|((scalar, first), (_, second))| {
        excess(Tolerance::default(), scalar, first, second).is_some()
    })
}

/// Yields the indexes of the elements that differ, as far as `after` goes.
pub fn changed_elements(
    element: Element,
    before: &[u8],
    after: &[u8],
) -> impl Iterator<Item = usize> + Clone {
    // Most chunks are untouched, and comparing one whole is far faster.
    let after = if before.starts_with(after) { &[] } else { after };
    let pairs = before.chunks_exact(element.bytes()).zip(after.chunks_exact(element.bytes()));
    pairs.enumerate().filter(|(_, (before, after))| before != after).map(|(index, _)| index)
}

impl Change {
    pub(super) fn new(argument: &Argument, after: &[u8]) -> Self {
        let element = argument.element;
        let changed = changed_elements(element, &argument.data, after);
        let first_index = changed.clone().next().unwrap_or(0);
        let elements = if element.bytes() == 4 {
            // This is the usual size, and with it known no element takes a call to compare.
            let pairs = argument.data.as_chunks::<4>().0.iter().zip(after.as_chunks::<4>().0);
            pairs.filter(|(before, after)| before != after).count()
        } else {
            changed.count()
        };
        let show = |(index, (scalar, value)): (usize, (Scalar, &[u8]))| match element.layout {
            Some(layout) => {
                format!("{}={}", layout.slots[index % layout.slots.len()].name, scalar.show(value))
            }
            None => scalar.show(value),
        };
        let numbers = element.numbers(&after[first_index * element.bytes()..]);
        let listed = LISTED_CHANGES.min(elements * element.number_count());
        let values = numbers.take(listed).enumerate().map(show);
        Self { argument: argument.name.clone(), elements, first_index, values: values.collect() }
    }
}

pub struct NewNans {
    pub text: String,
    /// Whether the kernel wrote nothing else.
    pub are_all_changes: bool,
}

/// The NaNs that the kernel made, unless the case says what the output must hold.
pub fn new_nans(argument: &Argument, after: &[u8]) -> Option<NewNans> {
    let Argument { name, element, .. } = argument;
    if !element.scalar.is_float() || argument.expected.is_some() {
        return None;
    }
    // Most buffers are unchanged or hold no NaN, which is far faster to see than where they are.
    let has_no_nan = || {
        element.scalar == Scalar::Float(4)
            && !after.as_chunks().0.iter().any(|&value| f32::from_le_bytes(value).is_nan())
    };
    if argument.data.starts_with(after) || has_no_nan() {
        return None;
    }
    let is_nan =
        |value| matches!(element.scalar.decode(value), Number::Real(real) if real.is_nan());
    let pairs = element.values(&argument.data).zip(element.values(after)).enumerate();
    let mut changes = pairs.filter(|(_, (before, after))| before != after);
    let mut new_nans =
        changes.clone().filter(|(_, (before, after))| is_nan(after) && !is_nan(before));
    let (first, _) = new_nans.next()?;
    let count = 1 + new_nans.count();
    let text = format!("{name} holds {count} new NaN, first at {}", element.subscript(first));
    Some(NewNans { text, are_all_changes: changes.all(|(_, (_, after))| is_nan(after)) })
}
