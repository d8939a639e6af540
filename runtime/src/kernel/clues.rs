//! What a kernel's text and its parameters' names suggest. These are guesses, and shown as such.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::element::Scalar;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|\w+|\S"#).expect("a valid pattern")
});

/// A file's words and signs, and where each function's body is among them.
pub(super) struct Code<'a> {
    tokens: Vec<&'a str>,
    bodies: HashMap<&'a str, std::ops::Range<usize>>,
}

/// The tokens of one kernel and of the functions it calls.
pub(super) struct Clues<'a>(Vec<&'a str>);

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
            (self.tokens[body.clone()].to_vec(), vec![kernel], 0);
        while let Some(&token) = tokens.get(next) {
            if let Some(body) = self.bodies.get(token).filter(|_| !seen.contains(&token)) {
                seen.push(token);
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
        asked
            .filter_map(|[_, _, axis]| axis.trim_end_matches(['u', 'U']).parse::<usize>().ok())
            .max()
            .map_or(1, |axis| axis.min(2) + 1)
    }

    pub fn uses_groups(&self) -> bool {
        self.0.iter().any(|token| {
            ["get_local_id", "get_local_size", "get_group_id", "barrier"].contains(token)
        })
    }

    /// The type that an image is read or written as.
    pub fn pixel(&self, image: &str) -> Scalar {
        let calls = self.0.array_windows().filter(|[_, _, argument]| *argument == image);
        let suffix = calls
            .filter_map(|[call, ..]| {
                call.strip_prefix("read_image").or(call.strip_prefix("write_image"))
            })
            .next();
        match suffix {
            Some("i") => Scalar::Signed(4),
            Some("ui") => Scalar::Unsigned(4),
            _ => Scalar::Float(4),
        }
    }

    /// Whether the work-item's index is compared with this parameter.
    fn bounds_the_index(&self, name: &str) -> bool {
        // In `x < border || x >= width - border`, the border is no size.
        if self.0.array_windows().any(|pair| *pair == ["-", name]) {
            return false;
        }
        let indexes = self
            .0
            .array_windows()
            .filter(|[_, sign, call]| (*sign, *call) == ("=", "get_global_id"));
        indexes.map(|[index, ..]| index).any(|index| {
            self.0.array_windows().any(|[left, sign, a, b]| {
                left == index
                    && ["<", ">"].contains(sign)
                    && (*a == name || (*a, *b) == ("=", name))
            })
        })
    }

    pub fn meaning(&self, name: &str) -> Meaning {
        let spaced: String = name
            .chars()
            .flat_map(|c| [c.is_uppercase().then_some('_'), Some(c.to_ascii_lowercase())])
            .flatten()
            .collect();
        let words: Vec<_> =
            spaced.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
        let (lower, has) =
            (name.to_lowercase(), |known: &[&str]| words.iter().any(|word| known.contains(word)));
        if self.bounds_the_index(name) {
            Meaning::Size
        } else if lower.contains("offs") || has(&["off", "start", "begin", "first", "base"]) {
            Meaning::Offset
        } else if ["width", "height", "stride", "pitch", "length"]
            .iter()
            .any(|part| lower.contains(part))
            || has(&[
                "n", "nx", "ny", "nz", "len", "size", "sizex", "sizey", "sizez", "count", "num",
                "nelems", "rows", "cols", "columns", "depth", "wd", "ht",
            ])
            || ["m", "k", "w", "h"].contains(&lower.as_str())
            || (lower.starts_with("ld") && lower.len() <= 3)
        {
            Meaning::Size
        } else {
            Meaning::Other
        }
    }
}

/// What an integer parameter seems to be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    /// A count, a size or a stride.
    Size,
    Offset,
    Other,
}
