//! Proposes sizes for a kernel's work-group, from its local arrays and its use of the group's
//! place.

use crate::kernel::trace::Trace;

/// For a kernel that fixes none, in one, two and three dimensions. Small groups are cheap to run.
pub const SMALL_GROUPS: [[usize; 3]; 3] = [[32, 1, 1], [8, 8, 1], [4, 4, 4]];
const OTHERS: [&[[usize; 3]]; 3] = [
    &[[64, 1, 1], [128, 1, 1], [256, 1, 1], [16, 1, 1]],
    &[[16, 4, 1], [4, 4, 1], [16, 16, 1], [64, 1, 1], [1, 64, 1], [32, 8, 1]],
    &[[8, 8, 1], [16, 16, 1], [8, 8, 4], [64, 1, 1]],
];
const MAX_ITEMS: usize = 1024;
/// A local array with fewer elements holds a few results, and not one for each work-item.
const LEAST_ARRAY: usize = 32;
/// A smaller factor of a group's place is the width of an element or a vector.
const LEAST_SIDE: usize = 4;

pub fn is_runnable(group: [usize; 3]) -> bool {
    (1..=MAX_ITEMS).contains(&group.into_iter().fold(1, usize::saturating_mul))
}

/// `surveyed` is the group that the traces were made with. An axis on which work-items cannot tell
/// themselves apart gets a side of 1.
pub fn candidates(
    traces: &[Trace],
    dimensions: usize,
    surveyed: [usize; 3],
    tells_items_apart: [bool; 3],
) -> Vec<[usize; 3]> {
    let mut groups = Vec::new();
    let by_factors = by_factors(traces, dimensions, surveyed);
    let mut arrays: Vec<_> = traces.iter().flat_map(|trace| &trace.local_arrays).collect();
    arrays.sort_by_key(|lengths| {
        // Larger arrays than the group are tables.
        let total = lengths.iter().product::<usize>();
        (lengths.len().abs_diff(dimensions), total < LEAST_ARRAY, total)
    });
    let by_arrays: Vec<_> =
        arrays.into_iter().filter_map(|lengths| by_array(lengths, dimensions)).collect();
    // A factor may be a multiple of the group, where each work-item takes several elements.
    let fits_an_array = |group: &[usize; 3]| {
        by_arrays.iter().any(|array| (0..3).all(|axis| group[axis] <= array[axis]))
    };
    groups.extend(by_factors.filter(|group| by_arrays.is_empty() || fits_an_array(group)));
    groups.extend(&by_arrays);
    groups.push(SMALL_GROUPS[dimensions - 1]);
    groups.extend(by_arrays.first().map(|&[width, height, depth]| [width / 2, height, depth]));
    groups.extend(OTHERS[dimensions - 1]);
    groups.extend(by_factors);

    let mut distinct = Vec::new();
    for group in groups {
        let group = [0, 1, 2].map(|axis| if tells_items_apart[axis] { group[axis] } else { 1 });
        if is_runnable(group)
            && (group != [1; 3] || !tells_items_apart.contains(&true))
            && !distinct.contains(&group)
        {
            distinct.push(group);
        }
    }
    distinct
}

/// In `get_group_id(0) * TILE`, the factor is likely to be the group's side.
fn by_factors(traces: &[Trace], dimensions: usize, surveyed: [usize; 3]) -> Option<[usize; 3]> {
    let mut group = [1; 3];
    for (axis, side) in group.iter_mut().enumerate().take(dimensions) {
        let factors = traces.iter().flat_map(|trace| &trace.group_factors[axis]);
        *side = factors
            .filter_map(|&factor| usize::try_from(factor).ok())
            .find(|&factor| factor >= LEAST_SIDE)?;
    }
    (group != surveyed).then_some(group)
}

/// An array often has a halo or padding beyond the group's size, which is a power of two.
fn by_array(lengths: &[usize], dimensions: usize) -> Option<[usize; 3]> {
    let side = |length: usize| length.checked_ilog2().map(|power| 1 << power);
    let total = lengths.iter().product::<usize>();
    match (lengths, dimensions) {
        (_, 1) => Some([side(total)?.min(MAX_ITEMS / 2), 1, 1]),
        (&[.., depth, height, width], 3) => Some([side(width)?, side(height)?, side(depth)?]),
        (&[.., height, width], _) => Some([side(width)?, side(height)?, 1]),
        _ => Some([side(total.isqrt())?, side(total.isqrt())?, 1]),
    }
}
