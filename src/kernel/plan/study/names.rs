//! What an integer parameter's name suggests.

/// For each axis: a word that counts anywhere in a name, then those that must stand alone.
const AXIS_WORDS: [(&str, &str); 3] =
    [("width", "nx sizex wd"), ("height", "ny sizey ht"), ("depth", "nz sizez")];
/// A size with one of these words in its name is likely to be the launch's.
const PROBLEM_WORDS: &str = "n len size count num nelems rows cols columns";
const OTHER_SIZE_WORDS: &str =
    "cnt number total dim dims elements ni nj nk sz items channels batch w h";
const OFFSET_WORDS: &str = "off start begin first base";
const SMALL_WORDS: &str =
    "radius rad border pad padding halo margin stage pass level lo low min lag left top iteration";
/// The words by which the coordinates of one point differ.
const COORDINATES: [(&str, &str); 4] = [("x", "y"), ("z", "x"), ("row", "col"), ("left", "top")];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Named {
    Size,
    Stride,
    Offset,
    /// A radius, a border, a lower limit, or each work-item's share.
    Small,
    Nothing,
}

pub fn meaning(name: &str) -> Named {
    let name = without_owner(name);
    let lower = name.to_lowercase();
    let is_letter_after =
        |prefix: &str| lower.strip_prefix(prefix).is_some_and(|rest| rest.len() <= 1);
    let is_count_of = lower.starts_with("num")
        || (lower.starts_with('n') && lower.ends_with('s') && lower.len() > 3);
    let is_share = has_word(name, "per") && has_word(name, "thread item wi workitem");
    if lower.contains("stride")
        || lower.contains("pitch")
        || is_letter_after("ld")
        || is_letter_after("inc")
        || has_word(name, "ld inc")
        || (has_word(name, "step") && lower != "step" && !lower.contains("time") && !is_count_of)
        || (lower.len() > "step".len() && lower.ends_with("step") && !lower.contains("time"))
    {
        Named::Stride
    } else if !is_count_of
        && (lower.contains("offs") || is_letter_after("off") || has_word(name, OFFSET_WORDS))
    {
        Named::Offset
    } else if (has_word(name, SMALL_WORDS) && !is_count_of) || is_share {
        Named::Small
    } else if is_count_of
        || is_problem_size(name)
        || lower.ends_with("size")
        || has_word(name, OTHER_SIZE_WORDS)
    {
        Named::Size
    } else {
        Named::Nothing
    }
}

/// Of `params.n` only the field's name matters, and of `size.s0` only the vector's.
pub(super) fn without_owner(name: &str) -> &str {
    match name.rsplit_once('.') {
        Some((vector, lane)) if lane.len() == 2 && lane.starts_with('s') && lane != "sz" => {
            without_owner(vector)
        }
        Some((_, field)) => field,
        None => name,
    }
}

pub fn is_stride(name: &str) -> bool {
    meaning(name) == Named::Stride
}

/// Counts are often called `n` and an abbreviation.
pub fn may_be_count(name: &str) -> bool {
    without_owner(name).starts_with(['n', 'N'])
}

/// Whether a size is named as the whole problem's usually is, unlike `passes` or `channels`.
pub fn is_problem_size(name: &str) -> bool {
    let lower = name.to_lowercase();
    axis(name).is_some()
        || lower.contains("length")
        || has_word(name, PROBLEM_WORDS)
        || lower == "m"
}

/// The axis that a size's name suggests. Rows and columns go either way in real code.
pub fn axis(name: &str) -> Option<usize> {
    let lower = name.to_lowercase();
    let is_named = |&(part, words): &(&str, &str)| lower.contains(part) || has_word(name, words);
    let by_letter = ["w", "h"].iter().position(|letter| *letter == lower);
    AXIS_WORDS.iter().position(is_named).or(by_letter)
}

/// Whether the name says outright that it is an offset. A `start` may be one of many things.
pub fn says_offset(name: &str) -> bool {
    meaning(name) == Named::Offset && name.to_lowercase().contains("off")
}

/// Whether an offset is named after a buffer, as `x_offset` and `offx` are after `x`.
pub fn is_offset_of(offset: &str, buffer: &str) -> bool {
    let bare = |name: &str| name.to_lowercase().replace('_', "");
    bare(offset).replace("offset", "").replace("off", "") == bare(buffer)
}

/// Whether two names differ only in their last digit, as `nb1` and `nb2`.
pub fn are_numbered_alike(first: &str, second: &str) -> bool {
    let stem =
        |name: &'_ str| name.strip_suffix(|last: char| last.is_ascii_digit()).map(String::from);
    stem(first).is_some() && stem(first) == stem(second)
}

/// Whether a size is named as the launch's own, which hosts pass beside the problem's sizes.
pub fn is_launch_size(name: &str) -> bool {
    has_word(name, "gws") || (has_word(name, "global") && has_word(name, "size dim dims"))
}

/// `pad_x` is a border, and `rows_pad` a count that was rounded up.
pub fn is_padded(name: &str) -> bool {
    name.to_lowercase().ends_with("pad")
}

/// Whether a buffer is named as the starts of a sparse matrix's rows often are.
pub fn may_hold_starts(name: &str) -> bool {
    has_word(name, "row rows col ptr ptrs start starts begin offset offsets indptr rowptr")
}

/// Whether a macro is named as the side of a work-group or of its tile often is.
pub fn may_size_group(name: &str) -> bool {
    let upper = name.to_uppercase();
    ["THREAD", "BLOCK", "LOCAL", "GROUP", "WG", "LSIZE", "DIM", "TILE"]
        .iter()
        .any(|word| upper.contains(word))
}

/// Whether two names differ only in their axis, as `src_x` and `src_y`, or `row0` and `col0`.
pub fn are_coordinates(first: &str, second: &str) -> bool {
    let (first, second) = (first.to_lowercase(), second.to_lowercase());
    COORDINATES.into_iter().flat_map(|(one, other)| [(one, other), (other, one)]).any(
        |(axis, other)| {
            first.match_indices(axis).any(|(start, _)| {
                format!("{}{other}{}", &first[..start], &first[start + axis.len()..]) == second
            })
        },
    )
}

/// Words are parted by what is not a letter, and by a capital after a small letter.
fn has_word(name: &str, known: &str) -> bool {
    let mut spaced = String::new();
    let mut previous = '_';
    for letter in name.chars() {
        if letter.is_uppercase() && previous.is_lowercase() {
            spaced.push('_');
        }
        spaced.push(letter.to_ascii_lowercase());
        previous = letter;
    }
    spaced
        .split(|letter: char| !letter.is_alphabetic())
        .any(|word| known.split(' ').any(|own| own == word))
}
