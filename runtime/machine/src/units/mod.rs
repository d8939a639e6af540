//! Quantities in words, the same way everywhere: sizes are binary, rates decimal.

pub mod parse;

use bytesize::ByteSize;

/// `1.5 GiB`, `64 KiB`, `1 B`.
pub fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string().replace(".0 ", " ")
}

/// `52.2 GB/s`, `750 MB/s`.
pub fn rate(mb_s: f64) -> String {
    if mb_s < 999.5 { figure(mb_s, "MB/s") } else { figure(mb_s / 1e3, "GB/s") }
}

/// `8.50 us`, `1.20 ms`, `3.00 s`.
pub fn time(us: f64) -> String {
    match us {
        ..999.5 => figure(us, "us"),
        ..999_500.0 => figure(us / 1e3, "ms"),
        _ => figure(us / 1e6, "s"),
    }
}

fn figure(value: f64, unit: &str) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

/// `1 core`, `2 cores`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Whether a terminal would obey this character, or XML forbids it.
pub fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}')
}

/// `64x64`.
pub fn sizes(sizes: &[usize]) -> String {
    sizes.iter().map(ToString::to_string).collect::<Vec<_>>().join("x")
}

/// `0-3,8` for 0, 1, 2, 3 and 8.
pub fn ranges(numbers: impl IntoIterator<Item = usize>) -> String {
    let numbers: Vec<usize> = numbers.into_iter().collect();
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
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
