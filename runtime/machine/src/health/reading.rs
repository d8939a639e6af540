//! The answer to one query, which keeps a failure apart from a healthy value.

use serde::{Deserialize, Serialize};

/// It has no default value and no way to get one, so that a failure cannot pass for health.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reading<T> {
    Value(T),
    NotSupported,
    Failed(QueryError),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum QueryError {
    #[error("the GPU is lost")]
    Lost,
    #[error("the GPU requires a reset")]
    ResetRequired,
    #[error("its power cables are not properly attached")]
    PowerCables,
    #[error("its interrupts do not arrive")]
    Interrupts,
    #[error("this user may not ask")]
    NoPermission,
    #[error("{0}")]
    Other(String),
}

impl QueryError {
    /// Whether it says that the card itself has failed, and not only the query.
    pub fn is_the_cards_fault(&self) -> bool {
        !matches!(self, Self::NoPermission | Self::Other(_))
    }
}

impl<T> Reading<T> {
    pub fn value(&self) -> Option<&T> {
        match self {
            Self::Value(value) => Some(value),
            _ => None,
        }
    }

    pub fn error(&self) -> Option<&QueryError> {
        match self {
            Self::Failed(error) => Some(error),
            _ => None,
        }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Reading<U> {
        self.and_then(|value| Reading::Value(change(value)))
    }

    pub fn and_then<U>(self, next: impl FnOnce(T) -> Reading<U>) -> Reading<U> {
        match self {
            Self::Value(value) => next(value),
            Self::NotSupported => Reading::NotSupported,
            Self::Failed(error) => Reading::Failed(error),
        }
    }

    /// Asks in another way, if this way is not supported.
    pub fn or_else(self, other_way: impl FnOnce() -> Self) -> Self {
        if matches!(self, Self::NotSupported) { other_way() } else { self }
    }
}
