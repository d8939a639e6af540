//! Lists such as `0 2, 4-5 8-`, as StarPU's `WORKERS_*ID` variables take them.

const INDEX_LIMIT: usize = 1 << 16;

#[derive(Clone, Debug, PartialEq)]
pub struct IndexList(Vec<(usize, Option<usize>)>);

impl IndexList {
    /// `None` for an empty list.
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        let index = |word: &str| word.parse().ok().filter(|&index: &usize| index < INDEX_LIMIT);
        let range = |word: &str| match word.split_once('-') {
            None => index(word).map(|only| (only, Some(only))),
            Some((first, "")) => index(first).map(|first| (first, None)),
            Some((first, last)) => {
                index(first).zip(index(last)).filter(|(a, b)| a <= b).map(|(a, b)| (a, Some(b)))
            }
        };
        let words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        let ranges = words.map(|word| {
            range(word).ok_or_else(|| format!("{word:?} is not an index or a range like 3-4 or 6-"))
        });
        let ranges: Vec<_> = ranges.collect::<Result<_, _>>()?;
        Ok((!ranges.is_empty()).then_some(Self(ranges)))
    }

    /// The indexes in order, never none. An open range ends at the last of `count` things.
    pub fn expand(&self, count: usize) -> impl Iterator<Item = usize> + Clone {
        let last_of_all = count.saturating_sub(1);
        self.0.iter().flat_map(move |&(first, last)| first..=last.unwrap_or(last_of_all).max(first))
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
