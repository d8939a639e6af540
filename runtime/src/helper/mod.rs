//! Work in a child process, under a deadline, so that a driver's crash or hang ends only the child.
//!
//! The child is this program started again with [`HELPER_ARGUMENT`]. It runs [`Job`]s one after
//! another, and keeps what they leave in its [`State`], such as an open device.

mod child;
mod process;

use std::any::Any;
use std::ffi::OsString;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use child::{Handler, serve};
pub(crate) use process::Output;
use process::Process;

/// The one argument that makes the binary a helper.
pub const HELPER_ARGUMENT: &str = "--opencl-helper";

/// Something a helper can do.
pub(crate) trait Job: Serialize + DeserializeOwned {
    /// A sign of life, sent while the job runs.
    type Event: Serialize + DeserializeOwned;
    type Output: Serialize + DeserializeOwned;

    fn run(
        self,
        state: &mut State,
        emit: &mut dyn FnMut(Self::Event),
    ) -> Result<Self::Output, String>;
}

#[derive(Serialize, Deserialize)]
enum Reply<Event, Output> {
    Event(Event),
    Done(Result<Output, String>),
}

/// What a helper keeps between jobs: one value of each type.
#[derive(Default)]
pub(crate) struct State(Vec<Box<dyn Any + Send>>);

impl State {
    pub fn get<T: Any + Send + Default>(&mut self) -> &mut T {
        if !self.0.iter().any(|kept| kept.is::<T>()) {
            self.0.push(Box::new(T::default()));
        }
        self.0.iter_mut().find_map(|kept| kept.downcast_mut()).expect("it was just added")
    }
}

/// Why a job gave no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("crashed ({0})")]
    Crashed(String),
    #[error("gave no answer within {}", humantime::format_duration(*.0))]
    Hung(Duration),
    #[error("{0}")]
    Failed(String),
}

/// Variables to set or, with `None`, to remove in a helper.
pub(crate) type Variables = Vec<(&'static str, Option<OsString>)>;

pub(crate) struct Helper(Place);

enum Place {
    /// Started by the first job, and again by the first job after a crash or a hang.
    Child {
        variables: Variables,
        process: Option<Process>,
        output: Output,
    },
    ThisProcess(State),
}

impl Helper {
    pub fn child(variables: Variables) -> Self {
        Self(Place::Child { variables, process: None, output: Output::default() })
    }

    /// Runs jobs right here, with no protection: for debuggers, and programs that link the library.
    pub fn in_process() -> Self {
        Self(Place::ThisProcess(State::default()))
    }

    /// Runs a job that may stay silent for `patience`.
    pub fn call<J: Job>(&mut self, job: J, patience: Duration) -> Result<J::Output, Fault> {
        self.call_watching(job, patience, |_| patience)
    }

    /// Runs a job. `on_event` returns how long the next silence may last.
    pub fn call_watching<J: Job>(
        &mut self,
        job: J,
        mut patience: Duration,
        mut on_event: impl FnMut(J::Event) -> Duration,
    ) -> Result<J::Output, Fault> {
        let (variables, slot, output) = match &mut self.0 {
            Place::Child { variables, process, output } => (variables, process, output),
            Place::ThisProcess(state) => {
                return job.run(state, &mut |event| _ = on_event(event)).map_err(Fault::Failed);
            }
        };
        // Any early return drops the process, which kills it.
        let mut process = slot.take().map_or_else(|| Process::spawn(variables), Ok)?;
        process.send(&(std::any::type_name::<J>(), job), patience, output)?;
        loop {
            match process.receive(patience, output)? {
                Reply::Event(event) => patience = on_event(event),
                Reply::<J::Event, J::Output>::Done(result) => {
                    *slot = Some(process);
                    return result.map_err(Fault::Failed);
                }
            }
        }
    }

    /// What the helper has printed since this was last called.
    pub fn take_output(&mut self) -> Output {
        match &mut self.0 {
            Place::Child { output, .. } => std::mem::take(output),
            Place::ThisProcess(_) => Output::default(),
        }
    }

    /// Ends the child, whose memory or device can no longer be trusted.
    pub fn discard(&mut self) {
        if let Place::Child { process, .. } = &mut self.0 {
            *process = None;
        }
    }
}

/// A message behind its length.
fn frame(message: &impl Serialize) -> Vec<u8> {
    let mut frame = postcard::to_extend(message, vec![0; 8]).expect("messages are plain data");
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    frame
}
