//! Lists of indexes such as `0 2, 4-5 8-`, as StarPU's `WORKERS_*ID` variables take them.

use super::error::ValueError;

/// An index this large is taken for a mistake.
const INDEX_LIMIT: usize = 1 << 16;

/// One or more indexes or ranges, in the order in which they were written.
#[derive(Clone, Debug, PartialEq)]
pub struct IndexList(Vec<IndexRange>);

#[derive(Clone, Debug, PartialEq)]
struct IndexRange {
    first: usize,
    /// An open range such as `8-` has no last index.
    last: Option<usize>,
}

impl IndexList {
    /// Returns `None` for a text that lists nothing.
    pub(crate) fn parse(text: &str) -> Result<Option<Self>, ValueError> {
        let ranges = text
            .split([' ', '\t', ','])
            .filter(|word| !word.is_empty())
            .map(|word| IndexRange::parse(word).ok_or_else(|| ValueError::NotAnIndex(word.into())))
            .collect::<Result<Vec<_>, _>>()?;
        Ok((!ranges.is_empty()).then_some(Self(ranges)))
    }

    /// Yields the indexes in order, and always at least one. An open range ends at the last of
    /// `count` things.
    pub fn expand(&self, count: usize) -> impl Iterator<Item = usize> + Clone {
        self.0.iter().flat_map(move |range| {
            let last = range.last.unwrap_or(count.saturating_sub(1));
            range.first..=last.max(range.first)
        })
    }
}

impl IndexRange {
    fn parse(word: &str) -> Option<Self> {
        let index = |digits: &str| digits.parse().ok().filter(|&index| index < INDEX_LIMIT);
        // A single index is a range that ends where it starts.
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        let first = index(first)?;
        if last.is_empty() {
            return Some(Self { first, last: None });
        }
        let last = index(last)?;
        (first <= last).then_some(Self { first, last: Some(last) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_expand_in_the_order_given() {
        let list = IndexList::parse("5, 0 3-4 6-").unwrap().unwrap();
        assert_eq!(list.expand(8).collect::<Vec<_>>(), [5, 0, 3, 4, 6, 7]);
        assert_eq!(IndexList::parse(" "), Ok(None));
        for bad in ["-1", "4-3", "a", "1-2-3", "99999999"] {
            assert!(IndexList::parse(bad).is_err(), "{bad}");
        }
    }
}
