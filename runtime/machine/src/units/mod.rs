//! Quantities as text, written the same way everywhere: sizes are binary, and rates decimal.
//!
//! This module writes them, and [`parse`] reads them.

pub mod parse;

use std::time::SystemTime;

use bytesize::ByteSize;

/// From here on, a figure of three digits would round to 1000, so it takes the next unit.
const NEXT_UNIT_FROM: f64 = 999.5;

/// The units in which an age is given, from the longest, with their lengths in seconds.
const UNITS_OF_AGE: [(&str, u64); 3] = [("day", 86_400), ("hour", 3600), ("minute", 60)];

/// Writes a size like `1.5 GiB`, `64 KiB` or `1 B`.
pub fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string().replace(".0 ", " ")
}

/// Writes a rate like `52.2 GB/s` or `750 MB/s`.
pub fn rate(mb_s: f64) -> String {
    if mb_s < NEXT_UNIT_FROM {
        three_digits(mb_s, "MB/s")
    } else {
        three_digits(mb_s / 1e3, "GB/s")
    }
}

/// Writes a time like `8.50 us`, `1.20 ms` or `3.00 s`.
pub fn time(us: f64) -> String {
    if us < NEXT_UNIT_FROM {
        three_digits(us, "us")
    } else if us < NEXT_UNIT_FROM * 1e3 {
        three_digits(us / 1e3, "ms")
    } else {
        three_digits(us / 1e6, "s")
    }
}

fn three_digits(value: f64, unit: &str) -> String {
    // The bounds are where rounding adds a digit before the point.
    let decimals = match value {
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {unit}")
}

/// Turns seconds since 1970 into a text such as "3 days ago".
pub fn age(date: u64) -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let seconds = now.abs_diff(date);
    let unit = UNITS_OF_AGE.into_iter().find(|&(_, length)| seconds >= length);
    let Some((name, length)) = unit else { return "just now".into() };
    let span = count((seconds / length) as usize, name);
    if date > now {
        format!("{span} in the future, so a clock is or was wrong")
    } else {
        format!("{span} ago")
    }
}

/// Writes a count like `1 core` or `2 cores`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Writes sizes in several dimensions, like `64x64`.
pub fn sizes(sizes: &[usize]) -> String {
    sizes.iter().map(ToString::to_string).collect::<Vec<_>>().join("x")
}

/// Writes ascending numbers with their runs shortened, so that 0, 1, 2, 3 and 8 are `0-3,8`.
pub fn ranges(numbers: impl IntoIterator<Item = usize>) -> String {
    let numbers: Vec<usize> = numbers.into_iter().collect();
    let runs = numbers.chunk_by(|number, next| number + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// Tells whether a terminal would obey this character, or XML forbids it.
pub fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_across_unit_changes() {
        assert_eq!([time(8.5), time(999.7), time(12_340.0)], ["8.50 us", "1.00 ms", "12.3 ms"]);
        assert_eq!([rate(750.2), rate(52_240.0)], ["750 MB/s", "52.2 GB/s"]);
        assert_eq!([size(1), size(65_536), size(3 << 29)], ["1 B", "64 KiB", "1.5 GiB"]);
        assert_eq!(ranges([0, 1, 2, 3, 8]), "0-3,8");
    }
}
