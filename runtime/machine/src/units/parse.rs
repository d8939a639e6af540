//! Quantities as people type them.

use std::time::Duration;

use bytesize::ByteSize;

const SIZE_LIMIT: u64 = 1 << 50;

/// In bytes. `M` and `MB` are decimal, `Mi` and `MiB` binary.
pub fn size(text: &str) -> Result<u64, String> {
    let text = text.trim();
    if text.contains(',') {
        return Err(format!(
            "{text:?} is ambiguous: write a decimal point, and no thousands separator"
        ));
    } else if let Some(start) = text.strip_suffix('b')
        && start.trim_end_matches('i').ends_with(['K', 'M', 'G', 'T', 'P'])
    {
        return Err(format!("{text:?} could be bits; for bytes, write {start}B"));
    }
    let plain = text.parse::<f64>().ok();
    let bytes = plain.map_or_else(
        || text.parse::<ByteSize>().ok().map(|size| size.0),
        |bytes| (bytes.fract() == 0.0).then_some(bytes as u64),
    );
    bytes.filter(|bytes| (1..=SIZE_LIMIT).contains(bytes)).ok_or_else(|| {
        format!(
            "{text:?} is not one size from 1 byte to 1 PiB; write it like 3000, 700KiB, 11 MB or 1.5GiB"
        )
    })
}

/// In MB/s. The unit is needed, since a bare number could be bytes or megabytes.
pub fn rate(text: &str) -> Result<f64, String> {
    let amount = text.trim().trim_end_matches("/s");
    let bytes = size(amount).ok().filter(|_| amount.ends_with(char::is_alphabetic));
    bytes
        .map(|bytes| bytes as f64 / 1e6)
        .ok_or("write a rate in bytes with its unit, like 20GB/s or 800MB/s".into())
}

/// `30s`, `2min`, `500ms`, or a number of seconds; a day at most.
pub fn duration(text: &str) -> Result<Duration, String> {
    let duration = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // humantime panics on a sum of just over 2^64 seconds, which so short a text cannot reach.
        Err(_)
            if text.len() > 64
                || text
                    .split(|c: char| !c.is_ascii_digit() && !c.is_whitespace())
                    .any(|digits| digits.len() > 10) =>
        {
            None
        }
        Err(_) => humantime::parse_duration(text).ok(),
    };
    duration
        .filter(|duration| !duration.is_zero() && duration.as_secs() <= 86_400)
        .ok_or_else(|| format!("{text:?} is not a duration up to a day; write it like 30s or 2min"))
}

/// A percentage, as a share of 1.
pub fn share(text: &str) -> Result<f64, String> {
    let percent = text.trim_end_matches(['%', ' ']).parse::<f64>().ok();
    percent
        .filter(|percent| (0.0..100.0).contains(percent))
        .map(|percent| percent / 100.0)
        .ok_or("write a percentage below 100, like 15%".into())
}

/// Work-items in one to three dimensions.
pub fn extent(text: &str) -> Result<Vec<usize>, String> {
    let sizes: Option<Vec<usize>> = text
        .split(['x', 'X', ','])
        .map(|size| size.trim().parse().ok().filter(|&size| size > 0))
        .collect();
    sizes
        .filter(|sizes| sizes.len() <= 3)
        .ok_or("write one to three sizes above 0, like 1024 or 64x64".into())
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
        assert!(size("1Gb").unwrap_err().ends_with("write 1GB"));
        assert!(["100Gb/s", "1Tb/s", "5Gib/s", "20"].iter().all(|text| rate(text).is_err()));
        assert_eq!(rate("20GB/s"), Ok(20_000.0));
    }
}
