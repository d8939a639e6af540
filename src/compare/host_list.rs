//! Lists of hosts in Slurm's spelling, such as `gpu[01-03,07],login1`.
//!
//! The crates for this drop leading zeros, refuse names with an underscore, or expand a mistyped
//! range until the memory is full.

use std::collections::BTreeMap;

/// No cluster has more hosts than this.
const MAX_HOSTS: usize = 1_000_000;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum HostListError {
    #[error("it names no host; write it like gpu[01-50],login1")]
    Empty,
    #[error("its brackets do not pair up; write it like 'gpu[01-50]', in quotes")]
    Brackets,
    #[error("{0:?} is not a number or a rising range of numbers; write it like gpu[01-50,60]")]
    BadRange(String),
    #[error("it names more than {MAX_HOSTS} hosts")]
    TooMany,
}

/// The names that a list stands for. Commas or blanks separate its entries.
pub fn expand(list: &str) -> Result<Vec<String>, HostListError> {
    let mut is_in_brackets = false;
    let ends_entry = |next: char| {
        is_in_brackets = (is_in_brackets || next == '[') && next != ']';
        !is_in_brackets && (next == ',' || next.is_whitespace())
    };
    let mut names = Vec::new();
    for entry in list.split(ends_entry).filter(|entry| !entry.is_empty()) {
        names.extend(expand_entry(entry, MAX_HOSTS - names.len())?);
    }
    if names.is_empty() { Err(HostListError::Empty) } else { Ok(names) }
}

fn expand_entry(mut entry: &str, room: usize) -> Result<Vec<String>, HostListError> {
    let mut names = vec![String::new()];
    while let Some((text, rest)) = entry.split_once('[') {
        let (ranges, rest) =
            rest.split_once(']').filter(|_| !text.contains(']')).ok_or(HostListError::Brackets)?;
        let mut numbers = Vec::new();
        for range in ranges.split(',') {
            numbers.extend(expand_range(range.trim(), room / names.len() - numbers.len())?);
        }
        let with_each = |name| numbers.iter().map(move |number| format!("{name}{text}{number}"));
        names = names.iter().flat_map(with_each).collect();
        entry = rest;
    }
    if entry.contains(']') {
        return Err(HostListError::Brackets);
    }
    if names.len() > room {
        return Err(HostListError::TooMany);
    }
    Ok(names.into_iter().map(|name| name + entry).collect())
}

/// Every number has at least as many digits as the first is written with.
fn expand_range(range: &str, room: usize) -> Result<Vec<String>, HostListError> {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let width = first.len();
    let (Ok(first), Ok(last)) = (first.parse::<usize>(), last.parse::<usize>()) else {
        return Err(HostListError::BadRange(range.into()));
    };
    match last.checked_sub(first) {
        None => Err(HostListError::BadRange(range.into())),
        Some(more) if more >= room => Err(HostListError::TooMany),
        Some(_) => Ok((first..=last).map(|number| format!("{number:0width$}")).collect()),
    }
}

/// The shortest list of these names that shortens only their final numbers.
pub fn fold<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut numbers_by_stem: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for name in names {
        let stem = name.trim_end_matches(|last: char| last.is_ascii_digit());
        let digits = &name[stem.len()..];
        numbers_by_stem.entry((stem, digits.is_empty())).or_default().push(digits);
    }
    let mut entries = Vec::new();
    for ((stem, _), mut numbers) in numbers_by_stem {
        numbers.sort_by_key(|digits| (digits.len(), *digits));
        numbers.dedup();
        let is_next = |digits: &&str, next: &&str| {
            let following = digits.parse::<u32>().map(|number| u64::from(number) + 1);
            following.is_ok_and(|number| format!("{number:0width$}", width = digits.len()) == *next)
        };
        let range = |run: &[&str]| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].into(),
        };
        entries.push(match numbers[..] {
            [only] => format!("{stem}{only}"),
            _ => format!(
                "{stem}[{}]",
                numbers.chunk_by(is_next).map(range).collect::<Vec<_>>().join(",")
            ),
        });
    }
    entries.join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_expand_as_slurms_do_and_fold_back() {
        for (list, names) in [
            ("gpu[08-10,20]", "gpu08 gpu09 gpu10 gpu20"),
            ("a_b,n[9-11]", "a_b n9 n10 n11"),
            ("r1n[01-02],r2n[01-02]", "r1n01 r1n02 r2n01 r2n02"),
        ] {
            assert_eq!(expand(list).unwrap().join(" "), names);
            assert_eq!(fold(names.split(' ')), list);
        }
        assert_eq!(
            expand("r[1-2]n[01-02]x a\nb").unwrap().join(" "),
            "r1n01x r1n02x r2n01x r2n02x a b"
        );
    }

    #[test]
    fn a_bad_list_is_refused() {
        for list in ["", " , ", "g[1-", "g1]", "g]1[2]", "g[]", "g[3-1]", "g[a-c]", "g[[1]]"] {
            assert!(expand(list).is_err(), "{list}");
        }
        for list in ["g[1-99999999999]", "g[1-2000]n[1-2000]", "g[0-18446744073709551615]"] {
            assert_eq!(expand(list), Err(HostListError::TooMany), "{list}");
        }
    }
}
