//! Why a case cannot be run as it is written.

use starpu_machine::units::{size, sizes};

use crate::kernel::data::{Element, EncodeError, FillError, MAX_BUFFER_BYTES, NoSuchField};
use crate::kernel::spec::{FormulaError, NamingError, Problem};

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error(transparent)]
    Naming(#[from] NamingError),
    #[error("{name}: {cause}")]
    Argument { name: String, cause: Box<ArgumentError> },
    #[error(transparent)]
    Size(#[from] SizeError),
    #[error(transparent)]
    Formula(#[from] FormulaError),
    #[error(transparent)]
    Contract(#[from] ContractError),
    #[error("in the reference, {0}")]
    InReference(Box<PlanError>),
    #[error("no buffer has the name of an output of {0}; arguments are matched by name")]
    NoSharedOutput(String),
    #[error("split: {0}")]
    Split(#[from] SplitError),
    /// The sum of the pieces' results cannot be stored in their type.
    #[error(transparent)]
    Sum(EncodeError),
}

impl PlanError {
    /// Whether other sizes might do, so that in a sweep only this variant is at fault.
    pub fn is_about_sizes(&self) -> bool {
        match self {
            Self::Size(_) => true,
            Self::Formula(error) => {
                matches!(error.problem, Problem::NotPositive(_) | Problem::Arithmetic)
            }
            _ => false,
        }
    }

    /// Whether the values break the contract, so that a sweep leaves this variant out.
    pub fn breaks_contract(&self) -> bool {
        matches!(self, Self::Contract(ContractError::Broken { .. } | ContractError::Unmet { .. }))
    }

    pub fn argument(name: &str, cause: impl Into<ArgumentError>) -> Self {
        Self::Argument { name: name.into(), cause: Box::new(cause.into()) }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ArgumentError {
    #[error("it is declared as {declared}, which is not what is given for it")]
    WrongType { declared: String },
    #[error(
        "it is passed by value, and has no count; in a manifest, a field of that name needs the whole key in quotes"
    )]
    CountOnValue,
    #[error("local memory takes no values; give its length, as in '{name}[64]'")]
    ValuesForLocal { name: String },
    #[error("a sampler takes no values")]
    ValuesForSampler,
    #[error("the image's pixels are not of the size of {0}")]
    WrongPixelSize(Element),
    #[error("write this image's size like {}", sizes(example))]
    WrongImageDimensions { example: Vec<usize> },
    #[error("{cause}; give the image's size, as in '{name}[{}]'", sizes(guess))]
    UnderGuessedImageSize { cause: Box<ArgumentError>, name: String, guess: Vec<usize> },
    #[error("it is not a buffer or an image, so it has no output")]
    NotAnOutput,
    #[error("more values are expected than the buffer has; give it a count")]
    TooManyExpected,
    #[error("among the expected values, {0}")]
    ExpectedValues(FillError),
    #[error(transparent)]
    Values(#[from] FillError),
    #[error("it holds {element}, which has no field `{field}`")]
    NotAStruct { field: String, element: Element },
    #[error("its fields could not be read from the code; give its bytes instead")]
    UnknownFields,
    #[error(transparent)]
    NoSuchField(#[from] NoSuchField),
    #[error("that field holds several types; give them one by one, starting with {example}")]
    MixedField { example: String },
    #[error("for its field {path}, {cause}")]
    Field { path: String, cause: FillError },
}

#[derive(Debug, thiserror::Error)]
pub enum ContractError {
    #[error(
        "in the requirement '{condition}', {name} is neither a scalar of the kernel nor a macro with a whole number"
    )]
    UnknownName { condition: String, name: String },
    #[error(
        "the requirement '{condition}' does not hold with {values}; change the one or the other"
    )]
    Broken { condition: String, values: String },
    #[error(
        "no values were found that meet the requirement '{condition}' and all else that is stated; if there are some, state them"
    )]
    Unmet { condition: String },
}

#[derive(Debug, thiserror::Error)]
pub enum SizeError {
    #[error("the global and local sizes need the same 1 to 3 dimensions, none of them 0")]
    BadDimensions,
    #[error(
        "the global size {} is not a multiple of the work-group's {}; round it up",
        sizes(global),
        sizes(local)
    )]
    UnevenGroups { global: Vec<usize>, local: Vec<usize> },
    #[error("{} work-items are more than the limit of {limit}", sizes(asked))]
    TooManyItems { asked: Vec<usize>, limit: usize },
}

#[derive(Debug, thiserror::Error)]
pub enum SplitError {
    #[error("{kernel} has no buffer named {name:?}")]
    NoSuchBuffer { kernel: String, name: String },
    #[error("{kernel} has no scalar named {name:?}")]
    NoSuchScalar { kernel: String, name: String },
    #[error("name at least one buffer to cut, and give each its count")]
    NothingToCut,
    #[error("a launch in one dimension can be cut into 1 to {most} pieces")]
    BadPieceCount { most: usize },
    #[error(
        "a copy of {name} for each piece is more than the limit of {}; use fewer pieces",
        size(MAX_BUFFER_BYTES)
    )]
    CopiesTooLarge { name: String },
    #[error("pieces that are not whole work-groups need a `length` argument")]
    NeedsLength,
}
