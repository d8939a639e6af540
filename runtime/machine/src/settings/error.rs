//! Why settings could not be read, or cannot be used.

use std::path::PathBuf;
use std::sync::Arc;

use crate::finding_code::UnknownCode;
use crate::units::parse::QuantityError;

/// A setting that cannot be used. The text starts with the variable, flag or line to change.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SettingError {
    #[error("{name}: there is no such setting")]
    Unknown { name: String },
    #[error("{name}: {problem}")]
    BadValue { name: String, problem: ValueError },
    #[error("{}: cannot read this config file: {cause}", path.display())]
    UnreadableConfig { path: PathBuf, cause: Arc<std::io::Error> },
    #[error("{}:{line}: {problem}", path.display())]
    BadConfig { path: PathBuf, line: usize, problem: ConfigError },
    /// The value is well formed, but the code that uses it found that it does not suit this
    /// machine or this command.
    #[error("{name}: {problem}")]
    Unsuitable { name: String, problem: String },
}

impl SettingError {
    /// Makes an [`Unsuitable`](Self::Unsuitable) error. `problem` should end with what to change.
    pub fn new(name: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Unsuitable { name: name.into(), problem: problem.into() }
    }

    /// Adds a sentence on why the machine does not suit the setting. The other kinds of error do
    /// not depend on the machine, and stay as they are.
    pub fn and(self, sentence: &str) -> Self {
        match self {
            Self::Unsuitable { name, problem } => Self::new(name, format!("{problem}. {sentence}")),
            other => other,
        }
    }
}

/// What is wrong with one line of a config file.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("{message}")]
    Syntax { message: String },
    #[error(
        "{key}: there is no such setting; keys are STARPU_* names in lower case, such as \
         opencl_on_cpus"
    )]
    UnknownKey { key: String },
    #[error("{key}: {problem}")]
    BadValue { key: String, problem: ValueError },
}

/// Why a text is not a value of the kind that its setting takes.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ValueError {
    #[error("{0:?} is not a whole number of 0 or more; correct or unset it")]
    NotANumber(String),
    #[error("{text} is above the limit of {limit}")]
    TooLarge { text: String, limit: usize },
    #[error("{0:?} is not a switch; write 1 or 0")]
    NotASwitch(String),
    #[error("{0:?} is not an index or a range like 3-4 or 6-")]
    NotAnIndex(String),
    #[error("{0:?} cannot be part of a file name; remove the /")]
    SlashInHostname(String),
    #[error("{0:?} is not a device API; write opencl or cuda")]
    NotAnApi(String),
    #[error(
        "{0:?} does not describe a build of StarPU; give the path of its installation, or a list \
         like cpu, cuda or cuda,opencl,max-cuda=4,max-numa=2"
    )]
    NotABuild(String),
    #[error(transparent)]
    Quantity(#[from] QuantityError),
    #[error(transparent)]
    Code(#[from] UnknownCode),
}
