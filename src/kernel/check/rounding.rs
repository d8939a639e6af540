//! How far a float may lie from another kernel's, if both are right.
//!
//! A value's tolerance follows from that value alone. It has three parts, each tried only for the
//! values that those before it leave: a share of the value; the rounding error that the model has
//! followed to it; and, where the model has not, how far the value moves when the inputs are
//! nudged.

use std::sync::Arc;

use super::compare::WrongValue;
use crate::kernel::data::{Element, Number};
use crate::kernel::plan::{Argument, Plan};
use crate::kernel::source::Scalar;
use crate::kernel::spec::Tolerance;
use crate::kernel::trace::Inspection;

/// The errors of a sum's terms partly cancel, so they grow with the root of their number. Two
/// orders of summing are allowed this many times that.
const ERRORS_ALLOWED: f64 = 4.0;
/// Even a short computation may differ this much, through fused or approximate operations.
const FEWEST_TERMS: usize = 512;
const MAX_RELATIVE_ERROR: f64 = 0.05;
/// A kernel's own rounding excuses it up to this many times the reference's. Beyond that it has
/// lost digits that the reference keeps.
const MAX_OWN_ERROR: f64 = 64.0;
/// A value may differ by this many times what a nudge moves it by. One nudge may move it little by
/// chance, so there are several.
const NUDGES_ALLOWED: f64 = 4.0;
const MAX_NUDGES: u64 = 6;
/// If a nudge leaves more values than this, and most of them, no other will excuse them all.
const HOPELESS_VALUES: usize = 64;
/// A comparison that rounding turns may change a value in two places, as in a histogram.
const VALUES_PER_CLOSE_CALL: usize = 2;
/// At most one value in this many is put down to that.
const RAREST_CLOSE_CALLS: usize = 50;

/// The share of itself by which an output's float may differ. `None` if it has no floats.
pub fn relative_tolerance(output: &Argument, expected: &[u8], plan: &Plan) -> Option<Tolerance> {
    let element = output.element;
    let scalars = element.numbers(&expected[..element.bytes()]).map(|(scalar, _)| scalar);
    // Devices may flush the smallest floats to 0, and so lose what is computed from them.
    let (epsilon, absolute) =
        match scalars.filter(|scalar| scalar.is_float()).map(Scalar::bytes).min()? {
            2 => (half::f16::EPSILON.into(), half::f16::MIN_POSITIVE.into()),
            4 => (f32::EPSILON.into(), (f32::MIN_POSITIVE / f32::EPSILON).into()),
            _ => (f64::EPSILON, f64::MIN_POSITIVE / f64::EPSILON),
        };
    let numbers = output.written_length(expected).max(1) * element.number_count();
    // No output has more terms than the largest size, or than its share of the longest input.
    let length = |own: &Argument| {
        own.element.lanes
            * if own.guessed_count { plan.problem_items.min(own.count) } else { own.count }
    };
    let longest =
        plan.arguments.iter().filter(|own| own.has_contents()).map(length).max().unwrap_or(0);
    let sizes = plan.arguments.iter().filter_map(Argument::size);
    let terms = sizes.chain([longest / numbers, longest.isqrt(), FEWEST_TERMS]).max()?;
    let relative = f64::min(ERRORS_ALLOWED * epsilon * (terms as f64).sqrt(), MAX_RELATIVE_ERROR);
    Some(Tolerance { absolute, relative, ulps: 0, is_for_floats: true })
}

/// One kernel's buffer, as the model has followed it.
#[derive(Clone, Copy)]
pub struct Followed<'a> {
    pub inspection: &'a Inspection,
    pub parameter: usize,
    pub element: Element,
}

impl Followed<'_> {
    fn leeway(&self, value: &WrongValue) -> Option<f64> {
        self.inspection.leeway(self.parameter, self.element.offset_of(value.index))
    }
}

/// The values of one buffer that differ by more than a share of themselves. They may be very many,
/// so they are found anew each time.
pub struct Differences<'a, I> {
    values: I,
    /// The kernel's buffer and the reference's.
    sides: [Option<Followed<'a>>; 2],
    element: Element,
    relative: f64,
    /// By the value's index: whether a nudge has explained it.
    excused: Vec<bool>,
}

/// What the model's rounding errors say of a difference.
#[derive(PartialEq)]
enum Rounding {
    Explains,
    CannotExplain,
    NotFollowed,
}

impl<'a, I: Iterator<Item = WrongValue<'a>> + Clone> Differences<'a, I> {
    pub fn new(
        values: I,
        element: Element,
        relative: f64,
        sides: [Option<Followed<'a>>; 2],
    ) -> Self {
        Self { values, sides, element, relative, excused: Vec::new() }
    }

    fn rounding(&self, value: &WrongValue) -> Rounding {
        if !value.scalar.is_float() || !value.distance.is_finite() {
            return Rounding::CannotExplain;
        }
        let [own, reference] = self.sides.map(|side| side?.leeway(value));
        let of_reference = reference.unwrap_or(0.0);
        let of_own = own.unwrap_or(0.0).min(MAX_OWN_ERROR * of_reference + self.relative);
        match own.and(reference) {
            _ if value.distance <= of_reference + of_own => Rounding::Explains,
            Some(_) => Rounding::CannotExplain,
            None => Rounding::NotFollowed,
        }
    }

    /// Those that nothing has explained, in the order of their places.
    pub fn left(&self) -> impl Iterator<Item = WrongValue<'a>> + Clone {
        self.values.clone().filter(|value| {
            self.excused.get(value.index) != Some(&true)
                && self.rounding(value) != Rounding::Explains
        })
    }

    /// Excuses the values that move as far when the inputs are nudged. `run` gives what one of the
    /// kernels leaves in the buffer for another plan, and `unmoved` is what it leaves for this one.
    pub fn nudge(
        &mut self,
        plan: &Plan,
        unmoved: &[u8],
        mut run: impl FnMut(&Plan) -> Option<Arc<Vec<u8>>>,
    ) {
        let is_open = |value: &WrongValue| self.rounding(value) == Rounding::NotFollowed;
        let is_lost = self.left().filter(|value| !is_open(value)).nth(HOPELESS_VALUES).is_some();
        if is_lost || !self.left().any(|value| is_open(&value)) {
            return;
        }
        for seed in 0..MAX_NUDGES {
            let mut output = |share| run(&nudged(plan, share, seed));
            let Some((up, down)) = output(self.relative).zip(output(-self.relative)) else {
                return;
            };
            let mut excused = self.excused.clone();
            excused.resize(up.len() / self.element.bytes() * self.element.number_count(), false);
            let (mut open, mut left) = (0, 0);
            for value in self.left().filter(|value| self.rounding(value) == Rounding::NotFollowed) {
                let number =
                    |bytes: &[u8]| value.scalar.decode(&bytes[..value.scalar.bytes()]).as_f64();
                let start = self.element.offset_of(value.index);
                let [up, down] =
                    [&up, &down].map(|data| number(&data[start..]) - number(&unmoved[start..]));
                // A value that jumps, as at a threshold, does not move both ways alike.
                let smooth = if up * down < 0.0 { up.abs().min(down.abs()) } else { 0.0 };
                excused[value.index] = value.distance <= NUDGES_ALLOWED * smooth;
                (open, left) = (open + 1, left + usize::from(!excused[value.index]));
            }
            self.excused = excused;
            if left == 0 || (left > HOPELESS_VALUES && 2 * left > open) {
                return;
            }
        }
    }

    /// Whether some are left, and so few that comparisons which rounding turns would explain them.
    pub fn may_be_close_calls(&self, compared: usize) -> bool {
        let close_calls: usize =
            self.sides.iter().flatten().map(|side| side.inspection.close_calls).sum();
        let numbers = VALUES_PER_CLOSE_CALL * self.element.number_count();
        let most = (close_calls * numbers).min(numbers.max(compared / RAREST_CLOSE_CALLS));
        (1..=most).contains(&self.left().take(most + 1).count())
    }
}

/// The plan with each float of its buffers and images changed by up to `share` of itself.
fn nudged(plan: &Plan, share: f64, seed: u64) -> Plan {
    let (mut plan, mut random) = (plan.clone(), fastrand::Rng::with_seed(seed));
    for argument in plan.arguments.iter_mut().filter(|argument| argument.has_contents()) {
        let (element, mut data) = (argument.element, argument.data.to_vec());
        let numbers = element.numbers(&argument.data).enumerate();
        for (index, (scalar, bytes)) in numbers.filter(|(_, (scalar, _))| scalar.is_float()) {
            let real = scalar.decode(bytes).as_f64() * (1.0 + share * (2.0 * random.f64() - 1.0));
            let room = &mut data[element.offset_of(index)..][..bytes.len()];
            scalar.encode(Number::Real(real), room).expect("a float takes any number");
        }
        argument.data = data.into();
    }
    plan
}
