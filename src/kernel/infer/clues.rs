//! What a kernel's text and its parameters' names suggest. These are guesses, and shown as such.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::kernel::data::Scalar;
use crate::kernel::model::names::{self, Named};
use crate::kernel::model::{Input, Purpose, Study};

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|\w+|\S"#).expect("a valid pattern")
});

/// A file's words and signs, and where each function's body is among them.
pub struct Code<'a> {
    tokens: Vec<&'a str>,
    bodies: HashMap<&'a str, std::ops::Range<usize>>,
}

/// What is known of one kernel.
pub struct Clues<'a> {
    /// Its tokens as they are written, and those of the functions that it calls.
    tokens: Vec<&'a str>,
    /// Where the model can follow the kernel, it knows better than the tokens.
    pub study: Option<&'a Study<'a>>,
}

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

    pub fn defines(&self, function: &str) -> bool {
        self.bodies.contains_key(function)
    }

    /// A kernel that a macro makes is judged by the whole file.
    pub fn clues(&self, kernel: &str, study: Option<&'a Study<'a>>) -> Clues<'a> {
        let Some(body) = self.bodies.get(kernel) else {
            return Clues { tokens: self.tokens.clone(), study };
        };
        let (mut tokens, mut seen, mut next) =
            (self.tokens[body.clone()].to_vec(), HashSet::from([kernel]), 0);
        while let Some(&token) = tokens.get(next) {
            if let Some(body) = self.bodies.get(token).filter(|_| seen.insert(token)) {
                tokens.extend(&self.tokens[body.clone()]);
            }
            next += 1;
        }
        // The work-item's index may be taken in a macro.
        let asks_for_index = tokens.iter().any(|token| token.starts_with("get_"));
        Clues { tokens: if asks_for_index { tokens } else { self.tokens.clone() }, study }
    }
}

impl Clues<'_> {
    pub fn dimensions(&self) -> usize {
        if let Some(study) = self.study {
            return study.dimensions;
        }
        let asked = self.tokens.array_windows().filter(|[call, _, _]| {
            ["get_global_id", "get_local_id", "get_group_id"].contains(call)
        });
        asked.filter_map(|[_, _, axis]| axis_number(axis)).max().map_or(1, |axis| axis + 1)
    }

    pub fn uses_groups(&self) -> bool {
        if let Some(study) = self.study {
            return study.uses_groups();
        }
        self.tokens.iter().any(|token| {
            ["get_local_id", "get_local_size", "get_group_id", "barrier"].contains(token)
        })
    }

    /// Whether it has the shape of a reduction within each work-group.
    pub fn may_reduce(&self) -> bool {
        ["get_local_id", "get_group_id"].iter().all(|call| self.tokens.contains(call))
    }

    /// The type that an image is read or written as.
    pub fn pixel(&self, image: &str) -> Scalar {
        let calls = self.tokens.array_windows().filter_map(|[call, _, argument]| {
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
        if self.tokens.array_windows().any(|pair| *pair == ["-", name]) {
            return None;
        }
        let is_bound = |tokens: &&[&str; 5]| match tokens[1..] {
            ["<" | ">", "=", bound, next] | ["<" | ">", bound, next, _] => {
                bound == name && (!alone || [")", ";", "&", "|", "?"].contains(&next))
            }
            _ => false,
        };
        let bounded: HashSet<_> =
            self.tokens.array_windows().filter(is_bound).map(|[index, ..]| index).collect();
        let is_bounded = |[index, sign, call, ..]: &&[&str; 5]| {
            (*sign, *call) == ("=", "get_global_id") && bounded.contains(index)
        };
        self.tokens
            .array_windows()
            .find(is_bounded)
            .map(|[.., axis]| axis_number(axis).unwrap_or(0))
    }

    /// The axis that the code or, among several axes, its name ties a size to.
    pub fn axis(&self, name: &str, dimensions: usize) -> Option<usize> {
        let named = names::axis(name).filter(|_| dimensions > 1 && !Self::is_stride(name));
        self.bounded_axis(name, false).or_else(|| self.input(name)?.axis).or(named)
    }

    pub fn is_stride(name: &str) -> bool {
        names::meaning(name) == Named::Stride
    }

    fn input(&self, name: &str) -> Option<&Input> {
        self.study?.inputs.iter().find(|input| input.name == name)
    }

    pub fn meaning(&self, name: &str) -> Meaning {
        let is_named_size = Self::is_stride(name) || names::is_problem_size(name);
        let Some((study, input)) = self.study.zip(self.input(name)) else {
            return match names::meaning(name) {
                _ if self.bounded_axis(name, false).is_some() => Meaning::Size,
                Named::Offset => Meaning::Offset,
                _ if is_named_size => Meaning::Size,
                _ => Meaning::Other,
            };
        };
        match input.purpose {
            Purpose::Size | Purpose::Stride if is_named_size || input.axis.is_some() => {
                Meaning::Size
            }
            Purpose::Size if study.limits_only_loops(input) => Meaning::LoopSize,
            Purpose::Size => Meaning::InnerSize,
            Purpose::Offset => Meaning::Offset,
            Purpose::Stride | Purpose::Small | Purpose::Switch | Purpose::Real => Meaning::Other,
        }
    }
}

fn axis_number(token: &str) -> Option<usize> {
    token.trim_end_matches(['u', 'U']).parse().ok().map(|axis: usize| axis.min(2))
}

/// What an integer parameter seems to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    /// A count, a size or a stride that the launch may follow.
    Size,
    /// Another size, such as the length of a row that a whole group works on.
    InnerSize,
    /// How often a loop goes round.
    LoopSize,
    Offset,
    Other,
}
