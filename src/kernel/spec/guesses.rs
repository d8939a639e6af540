//! Tells the values that a case holds only as guesses from those that the user stated.
//!
//! A manifest lists its guesses as marks like `x.count@kqvd`. The letters are a digest of the
//! value, so a mark lapses when the value is edited. They are letters so that replacing a number
//! throughout the file cannot renew it.

use std::path::Path;

use starpu_machine::units::sizes;
use xxhash_rust::xxh3::xxh3_64;

use super::case::Case;
use crate::kernel::data::Fill;

const DIGEST_LETTERS: u32 = 4;

/// The mark of a launch's sizes, or of a count, whose name is like `x.count`.
pub fn mark_of_sizes(name: &str, numbers: &[usize]) -> String {
    mark(name, &sizes(numbers))
}

/// The mark of the values of an argument or a field, which are given as a manifest has them.
pub fn mark_of_values(name: &str, text: &str) -> String {
    mark(name, &Fill::parse(text, Path::new("")).map_or(text.into(), |fill| fill.to_string()))
}

fn mark(name: &str, value: &str) -> String {
    let digest = xxh3_64(value.as_bytes());
    let letter = |place| char::from(b'a' + (digest / 26u64.pow(place) % 26) as u8);
    format!("{name}@{}", (0..DIGEST_LETTERS).map(letter).collect::<String>())
}

impl Case {
    pub(super) fn apply_marks(&mut self, marks: &[String]) {
        let are_sizes_marked = |name: &str, numbers: &Option<Vec<usize>>| {
            numbers.as_ref().is_some_and(|numbers| marks.contains(&mark_of_sizes(name, numbers)))
        };
        let is_fill_marked = |name: &str, fill: &Option<Fill>| {
            fill.as_ref().is_some_and(|fill| marks.contains(&mark(name, &fill.to_string())))
        };
        self.is_global_guess = are_sizes_marked("global", &self.global);
        self.is_local_guess = are_sizes_marked("local", &self.local);
        for spec in &mut self.arguments {
            spec.is_count_guess = are_sizes_marked(&format!("{}.count", spec.name), &spec.extent);
            spec.is_fill_guess = is_fill_marked(&spec.name, &spec.fill);
            for field in &mut spec.fields {
                field.is_guess =
                    is_fill_marked(&format!("{}.{}", spec.name, field.path), &field.fill);
            }
        }
    }

    /// Leaves open all that it holds as a guess, except what comes from another case.
    pub fn forget_guesses(&mut self) {
        self.global.take_if(|_| self.is_global_guess);
        self.local.take_if(|_| self.is_local_guess);
        for spec in &mut self.arguments {
            spec.extent.take_if(|_| spec.is_count_guess);
            spec.fill.take_if(|fill| spec.is_fill_guess && !matches!(fill, Fill::Given(_)));
            spec.fields.retain(|field| !field.is_guess);
        }
    }

    /// Gives an argument values that are a guess.
    pub fn guess(&mut self, name: &str, fill: Fill) {
        let spec = self.argument(name);
        (spec.fill, spec.is_fill_guess) = (Some(fill), true);
    }
}
