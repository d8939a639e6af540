//! What a kernel's parameters seem to mean. These are guesses, and are shown as such.

use std::sync::LazyLock;

use super::study::names::{self, Named};
use super::study::{Input, Purpose, Study};
use crate::kernel::source::Outline;
use crate::kernel::trace::{Inspector, Unfollowed};

/// What the model can do with one kernel.
pub struct Models<'a> {
    pub outline: &'a Outline,
    /// Where there is a study, it knows better than the outline and the names.
    pub study: Result<Study<'a>, Unfollowed>,
    pub inspector: Result<Inspector<'a>, Unfollowed>,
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

impl<'a> Models<'a> {
    /// For code of which nothing is known.
    pub fn none(why: Unfollowed) -> Self {
        static NOTHING: LazyLock<Outline> = LazyLock::new(Outline::default);
        Self { outline: &NOTHING, study: Err(why.clone()), inspector: Err(why) }
    }

    pub fn study(&self) -> Option<&Study<'a>> {
        self.study.as_ref().ok()
    }

    pub fn dimensions(&self) -> usize {
        self.study().map_or(self.outline.dimensions(), |study| study.dimensions)
    }

    /// The axis that the code or, among several axes, its name ties a size to.
    pub fn axis(&self, name: &str, dimensions: usize) -> Option<usize> {
        let named = names::axis(name).filter(|_| dimensions > 1 && !names::is_stride(name));
        self.outline.bounded_axis(name, false).or_else(|| self.input(name)?.axis).or(named)
    }

    fn input(&self, name: &str) -> Option<&Input> {
        self.study()?.inputs.iter().find(|input| input.name == name)
    }

    pub fn meaning(&self, name: &str) -> Meaning {
        let is_named_size = names::is_stride(name) || names::is_problem_size(name);
        let Some((study, input)) = self.study().zip(self.input(name)) else {
            return match names::meaning(name) {
                _ if self.outline.bounded_axis(name, false).is_some() => Meaning::Size,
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
