//! Work in a child process, under a deadline, so that a driver's crash or hang ends only the child.
//!
//! The child is this program started again with [`HELPER_ARGUMENT`]. It runs [`Job`]s one after
//! another, and keeps what they leave in its [`State`], such as an open device.

mod child;
mod process;

use std::any::Any;
use std::ffi::OsString;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use child::{Handler, serve};
pub use process::Output;
use process::Process;

use crate::stopwatch::Stopwatch;

const ATTEMPTS_WITHOUT_PAUSE: usize = 4;
/// The one argument that makes the binary a helper.
pub const HELPER_ARGUMENT: &str = "--opencl-helper";

/// Something a helper can do.
pub trait Job: Serialize + DeserializeOwned {
    /// A sign of life, sent while the job runs.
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

#[derive(Serialize, Deserialize)]
enum Reply<Event, Output> {
    Event(Event),
    Done(Result<Output, String>),
}

/// What a helper keeps between jobs: one value of each type.
#[derive(Default)]
pub struct State(Vec<Box<dyn Any + Send>>);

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
pub enum Fault {
    #[error("crashed ({0})")]
    Crashed(String),
    #[error("gave no answer within {}", humantime::format_duration(*.0))]
    Hung(Duration),
    #[error("{0}")]
    Failed(String),
}

/// Variables to set or, with `None`, to remove in a helper.
pub type Variables = Vec<(&'static str, Option<OsString>)>;

pub struct Helper {
    place: Place,
    /// Whether this process or the child was stopped during a job.
    was_paused: bool,
    last_job_took: Duration,
}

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
        Self::at(Place::Child { variables, process: None, output: Output::default() })
    }

    /// Runs jobs right here, with no protection: for debuggers, and programs that link the library.
    pub fn in_process() -> Self {
        Self::at(Place::ThisProcess(State::default()))
    }

    fn at(place: Place) -> Self {
        Self { place, was_paused: false, last_job_took: Duration::ZERO }
    }

    /// Runs a job that may stay silent for `patience`.
    pub fn call<J: Job>(&mut self, job: &J, patience: Duration) -> Result<J::Output, Fault> {
        self.call_watching(job, patience, |_| patience)
    }

    /// As [`Self::call`], for a job that takes times: see [`Self::without_pause`].
    pub fn call_timing<J: Job>(&mut self, job: &J, patience: Duration) -> Result<J::Output, Fault> {
        self.without_pause(|helper| helper.call(job, patience))
    }

    /// Does `work` again if either process was paused meanwhile, so that no pause ends up in a
    /// time. A machine that pauses its jobs by turns may never leave room, so this gives up.
    pub fn without_pause<T>(
        &mut self,
        mut work: impl FnMut(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        for _ in 1..ATTEMPTS_WITHOUT_PAUSE {
            self.was_paused = false;
            let result = work(self);
            if !self.was_paused || matches!(result, Err(Fault::Crashed(_) | Fault::Hung(_))) {
                return result;
            }
            self.take_output();
        }
        work(self)
    }

    /// Runs a job. `on_event` returns how long the next silence may last.
    pub fn call_watching<J: Job>(
        &mut self,
        job: &J,
        mut patience: Duration,
        mut on_event: impl FnMut(J::Event) -> Duration,
    ) -> Result<J::Output, Fault> {
        let (variables, kept_process, output) = match &mut self.place {
            Place::Child { variables, process, output } => (variables, process, output),
            Place::ThisProcess(state) => {
                let start = Instant::now();
                let result = copy_of(job).run(state, &mut |event| _ = on_event(event));
                self.last_job_took = start.elapsed();
                return result.map_err(|error| Fault::Failed(error.to_string()));
            }
        };
        let mut process = kept_process.take().map_or_else(|| Process::spawn(variables), Ok)?;
        process.stopwatch = Stopwatch::start();
        let mut converse = || {
            process.send(&(std::any::type_name::<J>(), job), patience, output)?;
            loop {
                match process.receive(patience, output)? {
                    Reply::Event(event) => patience = on_event(event),
                    Reply::<J::Event, J::Output>::Done(result) => return Ok(result),
                }
            }
        };
        let answer: Result<_, Fault> = converse();
        self.last_job_took = process.running_time();
        self.was_paused |= process.stopwatch.was_paused();
        // A process that gave no answer is dropped here, which kills it.
        let result = answer?;
        *kept_process = Some(process);
        result.map_err(Fault::Failed)
    }

    /// How long the last job took, less any pause.
    pub fn last_job_took(&self) -> Duration {
        self.last_job_took
    }

    /// What the helper has printed since this was last called.
    pub fn take_output(&mut self) -> Output {
        match &mut self.place {
            Place::Child { output, .. } => std::mem::take(output),
            Place::ThisProcess(_) => Output::default(),
        }
    }

    /// Ends the child, whose memory or device can no longer be trusted.
    pub fn discard(&mut self) {
        if let Place::Child { process, .. } = &mut self.place {
            *process = None;
        }
    }
}

/// The job as a child would receive it.
fn copy_of<J: Job>(job: &J) -> J {
    let bytes = postcard::to_stdvec(job).expect("jobs are plain data");
    postcard::from_bytes(&bytes).expect("a job reads back as it was written")
}

/// A message behind its length.
fn frame(message: &impl Serialize) -> Vec<u8> {
    let mut frame = postcard::to_extend(message, vec![0; 8]).expect("messages are plain data");
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    frame
}
