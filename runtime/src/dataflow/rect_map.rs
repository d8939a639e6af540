//! Values for some rectangles of a matrix, which do not overlap.
//!
//! Its size grows with the rectangles that it was given, and a search takes logarithmic time for
//! each that it meets, in whatever order they came.
//!
//! Rows are numbered from 1 here, and each rectangle is filed under its *anchor*: the one of its
//! rows that is divisible by the highest power of two. Rectangles with the same anchor share that
//! row, so they lie side by side and can be sorted by column. A rectangle reaches less far from its
//! anchor than that power of two, so only one anchor for each power can reach into a band of rows
//! from above, and one from below.

use std::collections::BTreeMap;
use std::iter::successors;
use std::ops::Range;

use super::rect::Rect;

pub(super) struct RectMap<T> {
    /// Any one of the cells. Most data is only used whole, and then the tree is never allocated.
    first: Option<Cell<T>>,
    rest: BTreeMap<Key, Cell<T>>,
    /// A bit for each power of two that an anchor in `rest` has had.
    powers: usize,
}

pub(super) struct Cell<T> {
    pub rect: Rect,
    pub value: T,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    anchor: usize,
    column: usize,
}

impl Key {
    /// The rectangle must not be empty.
    fn of(rect: &Rect) -> Self {
        let Range { start, end } = rect.rows;
        let highest_differing_bit = (start ^ end).ilog2();
        let anchor = end >> highest_differing_bit << highest_differing_bit;
        Self { anchor, column: rect.columns.start }
    }
}

impl<T> Default for RectMap<T> {
    fn default() -> Self {
        Self { first: None, rest: BTreeMap::new(), powers: 0 }
    }
}

impl<T: Clone> RectMap<T> {
    pub fn is_empty(&self) -> bool {
        self.first.is_none() && self.rest.is_empty()
    }

    /// Yields the cells that have an element of `rect`, in no useful order.
    pub fn overlapping<'a>(
        &'a self,
        rect: &Rect,
    ) -> impl Iterator<Item = &'a Cell<T>> + use<'a, T> {
        let exact = self.exactly(rect);
        let needs_search = exact.is_none() && !rect.is_empty() && !self.is_empty();
        exact
            .into_iter()
            .chain(needs_search.then(|| self.search(rect.clone())).into_iter().flatten())
    }

    /// Returns the cell that has every element of `rect`, if one does.
    pub fn containing(&self, rect: &Rect) -> Option<&Cell<T>> {
        self.overlapping(rect).next().filter(|cell| cell.rect.contains(rect))
    }

    /// Returns the parts of `rect` that have a value, joined into few rectangles.
    pub fn parts_of(&self, rect: &Rect) -> Vec<Rect> {
        Rect::join(self.overlapping(rect).map(|cell| cell.rect.intersection(rect)).collect())
    }

    /// Gives every element of `rect` this value.
    pub fn set(&mut self, rect: &Rect, value: T) {
        if let Some(cell) = self.exactly_mut(rect) {
            cell.value = value;
        } else if !rect.is_empty() {
            self.remove(rect);
            self.insert(Cell { rect: rect.clone(), value });
        }
    }

    /// Takes the values of these elements away. A cell that has others too is cut.
    pub fn remove(&mut self, rect: &Rect) {
        if self.is_empty() {
            return;
        }
        let keys: Vec<_> = self.overlapping(rect).map(|cell| Key::of(&cell.rect)).collect();
        for key in keys {
            let first = self.first.take_if(|cell| Key::of(&cell.rect) == key);
            let cell = first.or_else(|| self.rest.remove(&key)).expect("the cell was just found");
            for side in cell.rect.around(rect) {
                self.insert(Cell { rect: side, value: cell.value.clone() });
            }
        }
    }

    fn insert(&mut self, cell: Cell<T>) {
        if self.first.is_none() {
            self.first = Some(cell);
        } else {
            let key = Key::of(&cell.rect);
            self.powers |= power_of(key.anchor);
            self.rest.insert(key, cell);
        }
    }

    pub fn exactly(&self, rect: &Rect) -> Option<&Cell<T>> {
        match &self.first {
            Some(first) if first.rect == *rect => Some(first),
            _ if rect.is_empty() => None,
            _ => self.rest.get(&Key::of(rect)).filter(|cell| cell.rect == *rect),
        }
    }

    pub fn exactly_mut(&mut self, rect: &Rect) -> Option<&mut Cell<T>> {
        match &mut self.first {
            Some(first) if first.rect == *rect => Some(first),
            _ if rect.is_empty() => None,
            _ => self.rest.get_mut(&Key::of(rect)).filter(|cell| cell.rect == *rect),
        }
    }

    fn search(&self, rect: Rect) -> impl Iterator<Item = &Cell<T>> {
        let Range { start: left, end: right } = rect.columns;
        let in_columns = move |anchor| {
            let left_of_end =
                self.rest.range(Key { anchor, column: 0 }..Key { anchor, column: right });
            left_of_end
                .rev()
                .map(|(_, cell)| cell)
                .take_while(move |cell| cell.rect.columns.end > left)
        };
        let candidates = self.anchors_that_may_reach(rect.rows.clone()).flat_map(in_columns);
        self.first.iter().chain(candidates).filter(move |cell| cell.rect.overlaps(&rect))
    }

    fn anchors_that_may_reach(&self, rows: Range<usize>) -> impl Iterator<Item = usize> {
        let next_within = move |&after: &usize| {
            let (key, _) = self.rest.range(Key { anchor: after, column: usize::MAX }..).next()?;
            (key.anchor <= rows.end).then_some(key.anchor)
        };
        let within = successors(next_within(&rows.start), next_within);
        let above = successors(Some(rows.start), |&anchor| Some(anchor - power_of(anchor)));
        let below =
            successors(Some(rows.end), |&anchor| anchor.checked_add(power_of(anchor))).skip(1);
        let may_be_in_use = |&anchor: &usize| (1..=self.powers).contains(&power_of(anchor));
        let outside = above.take_while(may_be_in_use).chain(below.take_while(may_be_in_use));
        within.chain(outside.filter(|&anchor| self.powers & power_of(anchor) != 0))
    }
}

/// A set of elements.
impl RectMap<()> {
    /// Adds elements, without cutting a cell that has them all.
    pub fn include(&mut self, rect: &Rect) {
        if self.containing(rect).is_none() {
            self.set(rect, ());
        }
    }
}

/// Returns the highest power of two that divides `anchor`, or 0 for 0.
fn power_of(anchor: usize) -> usize {
    anchor & anchor.wrapping_neg()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIDE: usize = 37;

    fn random_rect(random: &mut fastrand::Rng) -> Rect {
        let [rows, columns] = [(); 2].map(|()| {
            let (start, longest) = (random.usize(..=SIDE), 1 << random.u8(..7));
            start..SIDE.min(start + random.usize(..=longest))
        });
        Rect { rows, columns }
    }

    fn elements(rect: &Rect) -> impl Iterator<Item = (usize, usize)> + use<> {
        let columns = rect.columns.clone();
        rect.rows.clone().flat_map(move |row| columns.clone().map(move |column| (row, column)))
    }

    #[test]
    fn it_agrees_with_a_value_for_each_element() {
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut map, mut model) = (RectMap::default(), BTreeMap::new());
            for value in 0..200 {
                let changed = random_rect(&mut random);
                if random.u8(..4) == 0 {
                    map.remove(&changed);
                    elements(&changed).for_each(|element| _ = model.remove(&element));
                } else {
                    map.set(&changed, value);
                    model.extend(elements(&changed).map(|element| (element, value)));
                }

                let asked = random_rect(&mut random);
                let expected: Vec<_> = elements(&asked)
                    .filter_map(|element| Some((element, *model.get(&element)?)))
                    .collect();
                let mut found = Vec::new();
                for cell in map.overlapping(&asked) {
                    let part = cell.rect.intersection(&asked);
                    found.extend(elements(&part).map(|element| (element, cell.value)));
                }
                found.sort();
                assert_eq!(found, expected, "seed {seed}");
                let mut joined: Vec<_> = map.parts_of(&asked).iter().flat_map(elements).collect();
                joined.sort();
                assert!(joined.iter().eq(expected.iter().map(|(element, _)| element)));
            }
        }
    }

    #[test]
    fn diagonal_blocks_make_cells_in_proportion_to_their_number() {
        let mut map = RectMap::default();
        let whole = Rect::whole(4000, 4000);
        map.set(&whole, 0);
        for block in (0..4000).map(|index| index * 1237 % 4000) {
            map.set(&Rect { rows: block..block + 1, columns: block..block + 1 }, 1);
        }
        assert!(map.overlapping(&whole).count() <= 3 * 4000);
    }

    #[test]
    fn tiles_are_joined_into_one_copy() {
        let mut map = RectMap::default();
        for (row, column) in elements(&Rect::whole(5, 7)) {
            map.include(&Rect { rows: 3 * row..3 * row + 3, columns: 2 * column..2 * column + 2 });
        }
        assert_eq!(map.parts_of(&Rect::whole(99, 99)), [Rect::whole(15, 14)]);
    }
}
