//! What a kernel's text and its parameters' names suggest. These are guesses, and shown as such.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::kernel::data::Scalar;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|\w+|\S"#).expect("a valid pattern")
});

/// For each axis: a word that counts anywhere in a name, then those that must stand alone.
const AXIS_WORDS: [&[&str]; 3] =
    [&["width", "nx", "sizex", "wd"], &["height", "ny", "sizey", "ht"], &["depth", "nz", "sizez"]];

/// A file's words and signs, and where each function's body is among them.
pub struct Code<'a> {
    tokens: Vec<&'a str>,
    bodies: HashMap<&'a str, std::ops::Range<usize>>,
}

/// The tokens of one kernel and of the functions it calls.
pub struct Clues<'a>(Vec<&'a str>);

impl<'a> Code<'a> {
    pub fn new(text: &'a str) -> Self {
        let tokens = TOKEN.find_iter(text).map(|token| token.as_str());
        let tokens: Vec<_> =
            tokens.filter(|token| !token.starts_with("//") && !token.starts_with("/*")).collect();
        let (mut bodies, mut depth, mut name, mut start) = (HashMap::new(), 0usize, "", 0);
        for (index, &token) in tokens.iter().enumerate() {
            match (token, depth) {
                ("(", 0) if index > 0 && tokens[index - 1] != "__attribute__" => {
                    name = tokens[index - 1]
                }
                ("{", 0) => start = index,
                ("}", 1) => _ = bodies.insert(name, start..index),
                _ => {}
            }
            depth = (depth + usize::from(matches!(token, "(" | "{")))
                .saturating_sub(matches!(token, ")" | "}").into());
        }
        Self { tokens, bodies }
    }

    /// A kernel that a macro makes is judged by the whole file.
    pub fn clues(&self, kernel: &str) -> Clues<'a> {
        let Some(body) = self.bodies.get(kernel) else { return Clues(self.tokens.clone()) };
        let (mut tokens, mut seen, mut next) =
            (self.tokens[body.clone()].to_vec(), HashSet::from([kernel]), 0);
        while let Some(&token) = tokens.get(next) {
            if let Some(body) = self.bodies.get(token).filter(|_| seen.insert(token)) {
                tokens.extend(&self.tokens[body.clone()]);
            }
            next += 1;
        }
        // The work-item's index may be taken in a macro.
        Clues(if tokens.iter().any(|token| token.starts_with("get_")) {
            tokens
        } else {
            self.tokens.clone()
        })
    }
}

impl Clues<'_> {
    pub fn dimensions(&self) -> usize {
        let asked = self.0.array_windows().filter(|[call, _, _]| {
            ["get_global_id", "get_local_id", "get_group_id"].contains(call)
        });
        asked.filter_map(|[_, _, axis]| axis_number(axis)).max().map_or(1, |axis| axis + 1)
    }

    pub fn uses_groups(&self) -> bool {
        self.0.iter().any(|token| {
            ["get_local_id", "get_local_size", "get_group_id", "barrier"].contains(token)
        })
    }

    /// Whether it has the shape of a reduction within each work-group.
    pub fn may_reduce(&self) -> bool {
        ["get_local_id", "get_group_id"].iter().all(|call| self.0.contains(call))
    }

    /// The type that an image is read or written as.
    pub fn pixel(&self, image: &str) -> Scalar {
        let calls = self.0.array_windows().filter_map(|[call, _, argument]| {
            Some((call.strip_prefix("read_image").or(call.strip_prefix("write_image"))?, argument))
        });
        // A function that the kernel calls may have its own name for the image.
        let named = calls.clone().find(|(_, argument)| **argument == image);
        let suffix = named.or(calls.clone().next()).map(|(suffix, _)| suffix);
        match suffix {
            Some("i") => Scalar::Signed(4),
            Some("ui") => Scalar::Unsigned(4),
            _ => Scalar::Float(4),
        }
    }

    /// The axis of the work-item's index that this parameter is compared with: in any way, or if
    /// `alone`, as the whole of one side.
    pub fn bounded_axis(&self, name: &str, alone: bool) -> Option<usize> {
        // In `x < border || x >= width - border`, the border is no size.
        if self.0.array_windows().any(|pair| *pair == ["-", name]) {
            return None;
        }
        let is_bound = |tokens: &&[&str; 5]| match tokens[1..] {
            ["<" | ">", "=", bound, next] | ["<" | ">", bound, next, _] => {
                bound == name && (!alone || [")", ";", "&", "|", "?"].contains(&next))
            }
            _ => false,
        };
        let bounded: HashSet<_> =
            self.0.array_windows().filter(is_bound).map(|[index, ..]| index).collect();
        let is_bounded = |[index, sign, call, ..]: &&[&str; 5]| {
            (*sign, *call) == ("=", "get_global_id") && bounded.contains(index)
        };
        self.0.array_windows().find(is_bounded).map(|[.., axis]| axis_number(axis).unwrap_or(0))
    }

    /// The axis that a size's name suggests. Rows and columns go either way in real code.
    pub fn named_axis(name: &str) -> Option<usize> {
        let lower = name.to_lowercase();
        let is_named = |words: &&[&str]| lower.contains(words[0]) || has_word(name, words);
        let letter = ["w", "h"].iter().position(|letter| *letter == lower);
        AXIS_WORDS.iter().position(is_named).or(letter).filter(|_| !Self::is_stride(name))
    }

    pub fn is_stride(name: &str) -> bool {
        let lower = name.to_lowercase();
        lower.contains("stride")
            || lower.contains("pitch")
            || (lower.starts_with("ld") && lower.len() <= 3)
    }

    pub fn meaning(&self, name: &str) -> Meaning {
        let lower = name.to_lowercase();
        let sizes = ["n", "len", "size", "count", "num", "nelems", "rows", "cols", "columns"];
        if self.bounded_axis(name, false).is_some() {
            Meaning::Size
        } else if lower.contains("offs")
            || has_word(name, &["off", "start", "begin", "first", "base"])
        {
            Meaning::Offset
        } else if Self::is_stride(name)
            || Self::named_axis(name).is_some()
            || lower.contains("length")
            || has_word(name, &sizes)
            || ["m", "k"].contains(&lower.as_str())
        {
            Meaning::Size
        } else {
            Meaning::Other
        }
    }
}

fn axis_number(token: &str) -> Option<usize> {
    token.trim_end_matches(['u', 'U']).parse().ok().map(|axis: usize| axis.min(2))
}

/// Words are parted by what is not a letter, and by capitals.
fn has_word(name: &str, known: &[&str]) -> bool {
    let spaced: String = name
        .chars()
        .flat_map(|c| [c.is_uppercase().then_some('_'), Some(c.to_ascii_lowercase())])
        .flatten()
        .collect();
    spaced.split(|c: char| !c.is_alphabetic()).any(|word| known.contains(&word))
}

/// What an integer parameter seems to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    /// A count, a size or a stride.
    Size,
    Offset,
    Other,
}
