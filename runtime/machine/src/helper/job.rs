//! What a helper can be asked to do, what it keeps between jobs, and how a job can go wrong.

use std::any::Any;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Something that a helper can do. The value holds the job's arguments.
pub trait Job: Serialize + DeserializeOwned {
    /// A sign of life, sent while the job runs. Each one starts the parent's deadline afresh.
    type Event: Serialize + DeserializeOwned;
    type Output: Serialize + DeserializeOwned;
    /// Only its text crosses to the parent. What the parent must tell apart belongs in the output.
    type Error: std::fmt::Display;

    fn run(
        self,
        state: &mut State,
        emit: &mut dyn FnMut(Self::Event),
    ) -> Result<Self::Output, Self::Error>;
}

/// What a helper keeps between jobs: one value of each type.
#[derive(Default)]
pub struct State(Vec<Box<dyn Any + Send>>);

impl State {
    /// The value of this type, which starts as the type's default.
    pub fn get<T: Any + Send + Default>(&mut self) -> &mut T {
        if !self.0.iter().any(|kept| kept.is::<T>()) {
            self.0.push(Box::new(T::default()));
        }
        self.0.iter_mut().find_map(|kept| kept.downcast_mut()).expect("it was just added")
    }
}

/// Why a job gave no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    /// The helper ended, in the way that the text says.
    #[error("crashed ({0})")]
    Crashed(String),
    /// The helper was silent for this long, and was killed.
    #[error("gave no answer within {}", humantime::format_duration(*.0))]
    Hung(Duration),
    /// The deadline of the whole command has passed, which says nothing about the job.
    #[error("was cut short by the deadline")]
    OutOfTime,
    /// The job returned an error with this text, or no helper could be started.
    #[error("{0}")]
    Failed(String),
}
