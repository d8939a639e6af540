//! Tells what a blessing changes in the values that a case expects.

use starpu_machine::units::count;

use crate::kernel::check::{Difference, Output, summarise, wrong_values};
use crate::kernel::data::Number;
use crate::kernel::source::Scalar;
use crate::kernel::spec::{ArgumentSpec, Expectation, Tolerance};

/// This is as many as a manifest holds in one line, so each value that was written by hand shows.
const MAX_SHOWN: usize = 16;

/// What recording one output would do.
pub struct Replacement {
    /// Words for the stated values that it replaces.
    pub changes: Option<String>,
    /// Words for the NaNs in it that were not expected before.
    pub new_nans: Option<String>,
}

/// `stated` is what the manifest says of the argument. `seed` is that of its random values.
pub fn replacement(output: &Output, stated: Option<&ArgumentSpec>, seed: u64) -> Replacement {
    let Output { name, element, data, .. } = output;
    let expected = stated.and_then(|spec| spec.expect.as_ref());
    let old = expected.map(|expected| old_values(output, expected, seed));
    let is_nan = |(scalar, bytes): (Scalar, &[u8])| matches!(scalar.decode(bytes), Number::Real(real) if real.is_nan());
    let old_data = old.as_ref().and_then(Option::as_deref).unwrap_or_default();
    let were_nan = element.numbers(old_data).map(is_nan).chain(std::iter::repeat(false));
    let pairs = element.numbers(data).map(is_nan).zip(were_nan).enumerate();
    let mut nans = pairs.filter(|(_, (is, was))| *is && !was).map(|(index, _)| index);
    let new_nans = nans.next().map(|first| {
        format!("{name} holds {} NaN, first at {}", 1 + nans.count(), element.subscript(first))
    });
    let changes = match &old {
        None => None,
        Some(None) => expected
            .map(|old| format!("{name} was expected to be {}, which does not fit it", old.fill)),
        Some(Some(old)) => {
            let compared = old.len() / element.bytes() * element.number_count();
            let wrong = wrong_values(*element, old, data, Tolerance::default());
            let describe = |Difference { at, expected, actual }| {
                format!("{at} was expected to be {expected}, and is {actual}")
            };
            summarise(name, *element, compared, wrong.clone()).map(|mismatch| {
                let each =
                    wrong.take(MAX_SHOWN).map(|value| describe(value.describe(name, *element)));
                let more = if mismatch.differing > MAX_SHOWN {
                    format!("; and so on. The furthest: {}", describe(mismatch.worst))
                } else {
                    String::new()
                };
                let values = count(mismatch.differing, "value");
                format!(
                    "{values} of {compared} in {name}: {}{more}",
                    Vec::from_iter(each).join("; ")
                )
            })
        }
    };
    Replacement { changes, new_nans }
}

/// `None` if they cannot be read as values of the output's type.
fn old_values(output: &Output, expected: &Expectation, seed: u64) -> Option<Vec<u8>> {
    let element = expected.element.unwrap_or(output.element);
    let count = (!expected.fill.has_length()).then_some(output.used_bytes / element.bytes());
    let old = expected.fill.generate(element, count, seed, &mut Vec::new()).ok()?;
    (old.len() <= output.data.len()).then_some(old)
}
