//! The parent's handle on a helper, through which it runs jobs.

use std::time::{Duration, Instant};

use super::deadline;
use super::job::{Fault, Job, State};
use super::output::Output;
use super::process::{Process, Variables};
use super::protocol::{Reply, job_name};

/// Timed work is tried at most this many times. A batch system that suspends its jobs by turns may
/// never leave room for it, so the last attempt counts even if it was paused.
const MAX_ATTEMPTS: usize = 4;

/// Runs jobs one at a time. Its process is started by the first job, and again by the first job
/// after a crash or a hang.
pub struct Helper {
    place: JobProcess,
    /// Whether this process or the child was suspended during a job.
    was_paused: bool,
    last_job_took: Duration,
}

/// Where the jobs run.
enum JobProcess {
    Child { variables: Variables, process: Option<Process>, output: Output },
    ThisProcess(State),
}

impl Helper {
    /// A helper in a child process, whose environment is this one's changed by `variables`.
    pub fn child(variables: Variables) -> Self {
        Self::new(JobProcess::Child { variables, process: None, output: Output::default() })
    }

    /// A helper that runs its jobs in this process, with no protection and no deadline. It serves
    /// debuggers, and programs that link the task runtime.
    pub fn in_process() -> Self {
        Self::new(JobProcess::ThisProcess(State::default()))
    }

    /// Another helper with the same environment. One that works in this process has none.
    pub fn sibling(&self) -> Option<Self> {
        self.sibling_with(Vec::new())
    }

    /// Another helper, whose environment has these further changes.
    pub fn sibling_with(&self, changes: Variables) -> Option<Self> {
        match &self.place {
            JobProcess::Child { variables, .. } => {
                Some(Self::child([variables.clone(), changes].concat()))
            }
            JobProcess::ThisProcess(_) => None,
        }
    }

    fn new(place: JobProcess) -> Self {
        Self { place, was_paused: false, last_job_took: Duration::ZERO }
    }

    /// Runs a job, which may be silent for at most `patience` at a time.
    pub fn call<J: Job>(&mut self, job: &J, patience: Duration) -> Result<J::Output, Fault> {
        self.call_watching(job, patience, |_| patience)
    }

    /// Runs a job that measures time, and runs it again if a pause may have spoiled the result.
    pub fn call_timing<J: Job>(&mut self, job: &J, patience: Duration) -> Result<J::Output, Fault> {
        self.without_pause(|helper| helper.call(job, patience))
    }

    /// Does `work`, and does it again if either process was suspended meanwhile, so that no pause
    /// ends up in a measured time.
    pub fn without_pause<T>(
        &mut self,
        mut work: impl FnMut(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        for _ in 1..MAX_ATTEMPTS {
            self.was_paused = false;
            let result = work(self);
            let helper_died =
                matches!(result, Err(Fault::Crashed(_) | Fault::Hung(_) | Fault::OutOfTime));
            if !self.was_paused || helper_died {
                return result;
            }
            // The next attempt prints the same again.
            self.take_output();
        }
        work(self)
    }

    /// Runs a job and passes its events to `on_event`, which returns how long the next silence may
    /// last. The first silence may last for `patience`.
    pub fn call_watching<J: Job>(
        &mut self,
        job: &J,
        patience: Duration,
        mut on_event: impl FnMut(J::Event) -> Duration,
    ) -> Result<J::Output, Fault> {
        match &mut self.place {
            JobProcess::ThisProcess(state) => {
                let start = Instant::now();
                let result = copy_of(job).run(state, &mut |event| _ = on_event(event));
                self.last_job_took = start.elapsed();
                result.map_err(|error| Fault::Failed(error.to_string()))
            }
            JobProcess::Child { .. } if deadline::has_passed() => Err(Fault::OutOfTime),
            JobProcess::Child { variables, process, output } => {
                let running = match process {
                    Some(running) => running,
                    None => process.insert(start(variables)?),
                };
                let result = run_in(running, job, patience, on_event, output);
                self.last_job_took = running.running_time();
                self.was_paused |= running.was_paused();
                if matches!(result, Err(Fault::Crashed(_) | Fault::Hung(_) | Fault::OutOfTime)) {
                    self.discard();
                }
                result
            }
        }
    }

    /// Whether it has a process now, and so may have devices open.
    pub fn is_running(&self) -> bool {
        !matches!(self.place, JobProcess::Child { process: None, .. })
    }

    /// How long the last job took, less any pause.
    pub fn last_job_took(&self) -> Duration {
        self.last_job_took
    }

    /// What the helper has printed since this was last called.
    pub fn take_output(&mut self) -> Output {
        match &mut self.place {
            JobProcess::Child { output, .. } => std::mem::take(output),
            JobProcess::ThisProcess(_) => Output::default(),
        }
    }

    /// Has the child end as an ordinary program does, and returns the fault if it crashes or hangs
    /// on the way. A helper that is not running has nothing to do.
    pub fn exit(&mut self, patience: Duration) -> Result<(), Fault> {
        let JobProcess::Child { process, output, .. } = &mut self.place else { return Ok(()) };
        process.take().map_or(Ok(()), |mut running| running.exit(patience, output))
    }

    /// Kills the child, for when it is not needed or its memory or device cannot be trusted.
    pub fn discard(&mut self) {
        if let JobProcess::Child { process, .. } = &mut self.place {
            *process = None;
        }
    }
}

fn start(variables: &Variables) -> Result<Process, Fault> {
    Process::spawn(variables)
        .map_err(|error| Fault::Failed(format!("could not start a helper process: {error}")))
}

/// Sends a job to a child, and reads its replies up to the last.
fn run_in<J: Job>(
    process: &mut Process,
    job: &J,
    mut patience: Duration,
    mut on_event: impl FnMut(J::Event) -> Duration,
    output: &mut Output,
) -> Result<J::Output, Fault> {
    process.begin_job();
    process.send(&(job_name::<J>(), job), patience, output)?;
    loop {
        match process.receive::<Reply<J::Event, J::Output>>(patience, output)? {
            Reply::Event(event) => patience = on_event(event),
            Reply::Done(output) => return Ok(output),
            Reply::Failed(text) => return Err(Fault::Failed(text)),
        }
    }
}

/// Running a job uses it up, so one that runs in this process is copied, as if it had been sent.
fn copy_of<J: Job>(job: &J) -> J {
    let bytes = postcard::to_stdvec(job).expect("jobs are plain data");
    postcard::from_bytes(&bytes).expect("a job reads back as it was written")
}
