//! Lays an array of NumPy's over a buffer's elements.

use crate::kernel::data::element::Element;

/// The sides of an array, the slowest first, and the order in which its file holds it.
pub struct Shape {
    pub sides: Vec<usize>,
    /// Whether the first side changes fastest in the file.
    pub is_fortran: bool,
}

impl Shape {
    /// Whether the file holds the entries in C's order.
    pub fn is_in_order(&self) -> bool {
        !self.is_fortran || self.sides.iter().filter(|&&side| side > 1).count() <= 1
    }

    /// Where the file holds the entry that comes at `index` in C's order.
    pub fn stored_at(&self, index: usize) -> usize {
        if !self.is_fortran {
            return index;
        }
        let step = |(rest, place), &side: &usize| (rest / side, place * side + rest % side);
        self.sides.iter().rev().fold((index, 0), step).1
    }

    /// How many of the array's numbers go to one element, if its rows are whole elements. Each
    /// entry has `parts` numbers. A flat array has no rows, and so fits any element.
    pub fn numbers_per_element(&self, parts: usize, element: Element) -> Option<usize> {
        let sides: Vec<_> = self.sides.iter().copied().filter(|&side| side != 1).collect();
        let lanes = element.lanes;
        let row = match sides[..] {
            _ if lanes == 1 || element.is_struct => return Some(lanes),
            [] | [_] => return (parts == 1 || lanes != 3).then_some(lanes),
            [.., last] => last * parts,
        };
        let mut blocks = sides.iter().rev().scan(parts, |block, side| {
            *block *= side;
            Some(*block)
        });
        match (row, lanes) {
            // A vector of three takes the room of four, and NumPy's users keep it so.
            (4, 3) if parts == 1 => Some(4),
            _ if row.is_multiple_of(lanes) => Some(lanes),
            _ => blocks.any(|block| block == lanes).then_some(lanes),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::source::Scalar;

    #[test]
    fn rows_must_be_whole_vectors() {
        let fits = |sides: &[usize], lanes| {
            let shape = Shape { sides: sides.into(), is_fortran: false };
            shape.numbers_per_element(1, Element::of(Scalar::Float(4), lanes))
        };
        assert_eq!(fits(&[4, 3], 4), None);
        assert_eq!(fits(&[4, 3], 2), None);
        assert_eq!(fits(&[4, 2], 4), None);
        assert_eq!(fits(&[3, 4], 3), Some(4));
        assert_eq!(fits(&[4, 3], 3), Some(3));
        assert_eq!(fits(&[5, 64], 4), Some(4));
        assert_eq!(fits(&[5, 4, 4], 16), Some(16));
        assert_eq!(fits(&[12, 1], 4), Some(4));
    }

    #[test]
    fn fortran_order_is_the_transpose() {
        let shape = Shape { sides: vec![2, 3], is_fortran: true };
        assert_eq!(Vec::from_iter((0..6).map(|index| shape.stored_at(index))), [0, 2, 4, 1, 3, 5]);
    }
}
