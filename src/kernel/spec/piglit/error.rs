//! What can be wrong with a line of a piglit header.

use std::io;

use crate::kernel::data::{Element, NotANumber};
use crate::kernel::spec::case::BadTolerance;

#[derive(Debug, thiserror::Error)]
pub enum PiglitError {
    #[error("{key:.40?} is not a key of piglit's {section} section")]
    UnknownKey { key: String, section: &'static str },
    #[error("{key} is true or false, not {value:?}")]
    NotABoolean { key: String, value: String },
    #[error("{0:.40?} is not a whole number")]
    NotAWholeNumber(String),
    #[error("{key}: {cause}")]
    BadPattern { key: String, cause: regex_lite::Error },
    #[error("dimensions is 1, 2 or 3")]
    BadDimensions,
    #[error("cannot read {name}: {cause}")]
    UnreadableSource { name: String, cause: io::Error },
    #[error("an argument needs a position, a type and values")]
    IncompleteArgument,
    #[error("{0} is missing")]
    MissingProperty(&'static str),
    #[error("{0:?} is not an addressing mode")]
    UnknownAddressing(String),
    #[error("the image's format is unknown")]
    UnknownImageFormat,
    #[error("{0:.40?} is not a type")]
    UnknownType(String),
    #[error("the argument has no values")]
    NoValues,
    #[error("{count} of {element} do not take {values} values")]
    WrongValueCount { count: usize, element: Element, values: usize },
    #[error(transparent)]
    Number(#[from] NotANumber),
    #[error(transparent)]
    Tolerance(#[from] BadTolerance),
}

pub fn whole_number(text: &str) -> Result<usize, PiglitError> {
    text.parse().map_err(|_| PiglitError::NotAWholeNumber(text.into()))
}
