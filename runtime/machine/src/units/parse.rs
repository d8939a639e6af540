//! Reads quantities as people type them.

use std::time::Duration;

use bytesize::ByteSize;

const MAX_BYTES: u64 = bytesize::PIB;
const MAX_SECONDS: u64 = 24 * 60 * 60;
const MAX_DIMENSIONS: usize = 3;

/// Why a text is not the quantity that was asked for. The message shows how to write one.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum QuantityError {
    #[error("{0:?} is ambiguous: write a decimal point, and no thousands separator")]
    CommaInSize(String),
    #[error("{text:?} could be bits; for bytes, write {in_bytes}")]
    BitsOrBytes { text: String, in_bytes: String },
    #[error(
        "{0:?} is not one size from 1 byte to 1 PiB; write it like 3000, 700KiB, 11 MB or 1.5GiB"
    )]
    NotASize(String),
    #[error("write a rate in bytes with its unit, like 20GB/s or 800MB/s")]
    NotARate,
    #[error("{0:?} is not a duration up to a day; write it like 30s or 2min")]
    NotADuration(String),
    #[error("{0:?} is not an age with its unit; write it like 90min, 36h or 7d")]
    NotAnAge(String),
    #[error("write a percentage below 100, like 15%")]
    NotAPercentage,
    #[error("write one to three sizes above 0, like 1024 or 64x64")]
    NotAnExtent,
}

/// Reads a size, in bytes. `M` and `MB` are decimal, and `Mi` and `MiB` binary.
pub fn size(text: &str) -> Result<u64, QuantityError> {
    let text = text.trim();
    if text.contains(',') {
        return Err(QuantityError::CommaInSize(text.into()));
    }
    if let Some(start) = text.strip_suffix('b')
        && start.trim_end_matches('i').ends_with(['K', 'M', 'G', 'T', 'P'])
    {
        return Err(QuantityError::BitsOrBytes {
            text: text.into(),
            in_bytes: format!("{start}B"),
        });
    }
    // A bare number may have an exponent, but must come to whole bytes.
    let bytes = match text.parse::<f64>() {
        Ok(number) => (number.fract() == 0.0).then_some(number as u64),
        Err(_) => text.parse::<ByteSize>().ok().map(|size| size.as_u64()),
    };
    bytes
        .filter(|bytes| (1..=MAX_BYTES).contains(bytes))
        .ok_or_else(|| QuantityError::NotASize(text.into()))
}

/// Reads a rate, in MB/s. The unit is needed, since a bare number could be bytes or megabytes.
pub fn rate(text: &str) -> Result<f64, QuantityError> {
    let amount = text.trim().trim_end_matches("/s");
    if !amount.ends_with(char::is_alphabetic) {
        return Err(QuantityError::NotARate);
    }
    let bytes = size(amount).map_err(|_| QuantityError::NotARate)?;
    Ok(bytes as f64 / bytesize::MB as f64)
}

/// Reads `30s`, `2min`, `500ms` or a number of seconds, above zero and up to a day.
pub fn duration(text: &str) -> Result<Duration, QuantityError> {
    let duration = if let Ok(seconds) = text.parse::<f64>() {
        Duration::try_from_secs_f64(seconds).ok()
    } else if could_overflow_humantime(text) {
        None
    } else {
        humantime::parse_duration(text).ok()
    };
    duration
        .filter(|duration| !duration.is_zero() && duration.as_secs() <= MAX_SECONDS)
        .ok_or_else(|| QuantityError::NotADuration(text.into()))
}

/// Reads how old something may be, such as `36h` or `2weeks`. A bare number could be seconds or
/// days.
pub fn age(text: &str) -> Result<Duration, QuantityError> {
    let age = (!could_overflow_humantime(text)).then(|| humantime::parse_duration(text).ok());
    age.flatten().filter(|age| !age.is_zero()).ok_or_else(|| QuantityError::NotAnAge(text.into()))
}

/// humantime panics on a sum of just over 2^64 seconds. A short text of short numbers cannot add
/// up to that, whatever its units.
fn could_overflow_humantime(text: &str) -> bool {
    const MAX_LENGTH: usize = 64;
    const MAX_DIGITS: usize = 10;
    // humantime skips spaces within a number.
    let ends_a_number = |next: char| !next.is_ascii_digit() && !next.is_whitespace();
    text.len() > MAX_LENGTH || text.split(ends_a_number).any(|number| number.len() > MAX_DIGITS)
}

/// Reads a percentage, as a share of 1.
pub fn share(text: &str) -> Result<f64, QuantityError> {
    match text.trim_end_matches(['%', ' ']).parse::<f64>() {
        Ok(percent) if (0.0..100.0).contains(&percent) => Ok(percent / 100.0),
        _ => Err(QuantityError::NotAPercentage),
    }
}

/// Reads sizes in one to three dimensions, such as `64x64` work-items.
pub fn extent(text: &str) -> Result<Vec<usize>, QuantityError> {
    let sizes: Option<Vec<usize>> = text
        .split(['x', 'X', ','])
        .map(|size| size.trim().parse().ok().filter(|&size| size > 0))
        .collect();
    sizes.filter(|sizes| sizes.len() <= MAX_DIMENSIONS).ok_or(QuantityError::NotAnExtent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_type_them() {
        for (text, bytes) in [
            ("3000", 3000),
            ("700KiB", 716_800),
            ("11 MB", 11_000_000),
            ("1.5gib", 3 << 29),
            ("1e6", 1_000_000),
        ] {
            assert_eq!(size(text), Ok(bytes));
        }
        for text in ["", "0", "-5", "1.5", "1,5 GB", "lots", "nan", "99999 PB"] {
            assert!(size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_duration_past_all_bounds_is_refused() {
        assert!(duration("18446744073709551615s 1000ms").is_err());
        assert_eq!(duration("1h 30min"), Ok(Duration::from_secs(5400)));
    }

    #[test]
    fn what_could_be_bits_is_refused_as_a_size_and_as_a_rate() {
        assert!(size("1Gb").unwrap_err().to_string().ends_with("write 1GB"));
        assert!(["100Gb/s", "1Tb/s", "5Gib/s", "20"].iter().all(|text| rate(text).is_err()));
        assert_eq!(rate("20GB/s"), Ok(20_000.0));
    }
}
