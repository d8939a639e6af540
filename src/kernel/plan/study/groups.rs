//! Proposes sizes for a kernel's work-group, from its local arrays and its use of the group's
//! place.

use std::collections::BTreeSet;

use crate::kernel::trace::Trace;

/// For a kernel that fixes none, in one, two and three dimensions. Small groups are cheap to run.
pub const SMALL_GROUPS: [[usize; 3]; 3] = [[32, 1, 1], [8, 8, 1], [4, 4, 4]];
const OTHERS: [&[[usize; 3]]; 3] = [
    &[[64, 1, 1], [128, 1, 1], [256, 1, 1], [16, 1, 1]],
    &[[16, 4, 1], [4, 4, 1], [16, 16, 1], [64, 1, 1], [1, 64, 1], [32, 8, 1]],
    &[[8, 8, 1], [16, 16, 1], [8, 8, 4], [64, 1, 1]],
];
pub(super) const MAX_ITEMS: usize = 1024;
/// A local array with fewer elements holds a few results, and not one for each work-item.
const LEAST_ARRAY: usize = 32;
/// No more groups than this are proposed.
const MAX_CANDIDATES: usize = 32;
/// A smaller factor of a group's place is the width of an element or a vector.
const LEAST_SIDE: usize = 4;

pub fn is_runnable(group: [usize; 3]) -> bool {
    (1..=MAX_ITEMS).contains(&group.into_iter().fold(1, usize::saturating_mul))
}

/// `surveyed` is the group that the traces were made with. An axis on which work-items cannot tell
/// themselves apart gets a side of 1. `macros` are those that may size a group.
pub fn candidates(
    traces: &[Trace],
    macros: &[(String, i128)],
    dimensions: usize,
    surveyed: [usize; 3],
    tells_items_apart: [bool; 3],
) -> Vec<[usize; 3]> {
    // A kernel with a group for each row has its work-items on one axis.
    let item_axes =
        tells_items_apart.iter().rposition(|&tells| tells).map_or(dimensions, |last| last + 1);
    let mut groups = Vec::from_iter(by_steps(traces, item_axes));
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
    groups.extend(by_macros(macros));
    groups.extend(&by_arrays);
    groups.push(SMALL_GROUPS[item_axes - 1]);
    groups.extend(by_arrays.first().map(|&[width, height, depth]| [width / 2, height, depth]));
    groups.extend(OTHERS[item_axes - 1]);
    groups.extend(by_factors);
    groups.extend(by_constants(traces, macros));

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
    distinct.truncate(MAX_CANDIDATES);
    distinct
}

/// In `for (i = get_local_id(0); i < n; i += STEP)`, the step is the group's side.
fn by_steps(traces: &[Trace], axes: usize) -> Option<[usize; 3]> {
    let mut group = [1; 3];
    for (axis, side) in group.iter_mut().enumerate().take(axes) {
        let steps = traces.iter().flat_map(|trace| &trace.item_steps[axis]);
        *side = steps
            .filter_map(|&step| usize::try_from(step).ok())
            .filter(|step| step.is_power_of_two())
            .find(|&step| step >= 2 * LEAST_SIDE)?;
    }
    Some(group)
}

/// Macros like `THREADS_X` and `THREADS_Y` give a side each.
fn by_macros(macros: &[(String, i128)]) -> Vec<[usize; 3]> {
    let side = |name: String| usize::try_from(macros.iter().find(|(own, _)| *own == name)?.1).ok();
    let group = |(name, _): &(String, i128)| {
        let [x, y, z] =
            ["X", "Y", "Z"].map(|axis| side(format!("{}{axis}", name.strip_suffix('X')?)));
        Some([x?, y?, z.unwrap_or(1)])
    };
    macros
        .iter()
        .filter_map(group)
        .filter(|[x, y, _]| x.saturating_mul(*y) >= LEAST_ARRAY)
        .collect()
}

/// A kernel with local arrays has the sides of its group somewhere among its constants: each alone,
/// as a part of another, or beside another.
fn by_constants(traces: &[Trace], macros: &[(String, i128)]) -> Vec<[usize; 3]> {
    let arrays = Vec::from_iter(traces.iter().flat_map(|trace| &trace.local_arrays));
    let lengths = arrays
        .iter()
        .flat_map(|lengths| lengths.iter().filter_map(|length| Some(1 << length.checked_ilog2()?)));
    let of_items = traces.iter().flat_map(|trace| &trace.item_constants).map(|&own| own as usize);
    let all = lengths.chain(of_items).chain(macros.iter().map(|(_, value)| *value as usize));
    let sides = BTreeSet::from_iter(
        all.filter(|side| (LEAST_SIDE..=MAX_ITEMS).contains(side) && side % 2 == 0),
    );
    let sides = Vec::from_iter(sides.into_iter().rev().filter(|_| !arrays.is_empty()));
    let pairs = || sides.iter().flat_map(|&first| sides.iter().map(move |&second| (first, second)));
    let alone = sides.iter().flat_map(|&side| [[side, 1, 1], [1, side, 1]]);
    let parts = pairs()
        .filter(|(whole, side)| whole % side == 0)
        .map(|(whole, side)| [side, whole / side, 1]);
    let all = alone.chain(parts).chain(pairs().map(|(x, y)| [x, y, 1]));
    all.filter(|[x, y, _]| x * y >= LEAST_ARRAY / 2).collect()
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
