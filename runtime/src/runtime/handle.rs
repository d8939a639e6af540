//! The runtime as its user holds it.

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::{fmt, io, mem};

use bytemuck::Pod;
use starpu_machine::files;
use starpu_machine::inventory::Machine;

use super::activity::trace_events;
use super::data::Data;
use super::shared::Shared;
use super::startup;
use super::task::TaskBuilder;
use super::worker_thread::{is_worker_thread, refuse_to_wait_in_a_task};
use crate::dataflow::Codelet;
use crate::error::Error;
use crate::profile::WorkerProfile;
use crate::settings::{SettingError, Settings};
use crate::worker::Worker;

/// Workers on CPU cores and OpenCL devices, and the tasks they have to run.
///
/// Dropping it waits for every task and stops the workers. Handles stay readable after that.
pub struct Runtime {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

impl Runtime {
    /// Starts the workers that `starpu machine-display` shows for these settings. The OpenCL
    /// drivers are loaded into this process, unless `STARPU_NOPENCL` is 0.
    pub fn start(settings: &Settings) -> Result<Self, Error> {
        let settings = &settings.0;
        let (machine, _) = Machine::in_process(settings).map_err(SettingError::from_machine)?;
        let shared = Arc::new(startup::prepare(&machine, settings)?);
        let mut runtime = Self { shared, threads: Vec::new() };
        startup::spawn_workers(&runtime.shared, &machine.topology, settings, &mut runtime.threads)?;
        Ok(runtime)
    }

    /// Returns the workers, with those of devices first.
    pub fn workers(&self) -> &[Worker] {
        &self.shared.workers
    }

    /// Registers one value.
    pub fn variable<T: Pod>(&self, value: T) -> Data<T> {
        self.vector(&[value])
    }

    /// Registers a copy of `values`.
    pub fn vector<T: Pod>(&self, values: &[T]) -> Data<T> {
        Data::new(&self.shared, values, 1, values.len(), values.len())
    }

    /// Registers a copy of a matrix whose rows start `leading_dimension` elements apart in
    /// `values`.
    pub fn matrix<T: Pod>(
        &self,
        values: &[T],
        rows: usize,
        columns: usize,
        leading_dimension: usize,
    ) -> Result<Data<T>, Error> {
        // The last row need not be followed by a gap.
        let needed = match rows {
            0 => 0,
            _ => (rows - 1).saturating_mul(leading_dimension).saturating_add(columns),
        };
        if columns > leading_dimension || values.len() < needed {
            let shape = format!("{rows} rows of {columns} that start {leading_dimension} apart");
            return Err(Error::Misuse(format!("{} values do not hold {shape}", values.len())));
        }
        Ok(Data::new(&self.shared, &values[..needed], rows, columns, leading_dimension))
    }

    /// Begins to describe a task.
    pub fn task(&self, codelet: &Codelet) -> TaskBuilder<'_> {
        TaskBuilder::new(&self.shared, codelet)
    }

    /// Waits until no task is left, and returns the first failure since the last such wait.
    pub fn wait_all(&self) -> Result<(), Error> {
        refuse_to_wait_in_a_task()?;
        self.shared.pending.wait()
    }

    /// Has the workers take no more tasks. Those already taken run to their end.
    pub fn pause(&self) {
        self.shared.scheduler.pause();
    }

    /// Lets the workers take tasks again after [`Self::pause`].
    pub fn resume(&self) {
        self.shared.scheduler.resume();
    }

    /// Does what dropping the runtime does, and returns what [`Self::wait_all`] would.
    pub fn shutdown(self) -> Result<(), Error> {
        self.resume();
        self.wait_all()
    }

    /// Returns what each worker has done so far.
    pub fn profile(&self) -> Vec<WorkerProfile> {
        let Shared { workers, activity, started_at, .. } = &*self.shared;
        workers
            .iter()
            .zip(activity)
            .map(|(worker, activity)| activity.lock().profile(worker.id, started_at.elapsed()))
            .collect()
    }

    /// Writes the tasks and transfers since the last such call to a file that Perfetto opens.
    /// They are kept only with `STARPU_TRACE=1`.
    pub fn write_trace(&self, path: impl AsRef<Path>) -> io::Result<()> {
        if !self.shared.keeps_trace {
            return Err(io::Error::other(
                "no trace was kept; start the runtime with STARPU_TRACE=1",
            ));
        }
        let mut events = Vec::new();
        for (worker, activity) in self.shared.workers.iter().zip(&self.shared.activity) {
            let tasks = mem::take(&mut activity.lock().traced);
            events.extend(trace_events(worker, &tasks));
        }
        let trace = serde_json::json!({ "traceEvents": events });
        files::replace(path.as_ref(), trace.to_string().as_bytes())
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.resume();
        let shared = self.shared.clone();
        let threads = mem::take(&mut self.threads);
        let stop = move || {
            // There is nobody left to tell of a failure.
            _ = shared.pending.wait();
            shared.scheduler.stop();
            for thread in threads {
                _ = thread.join();
            }
        };
        if is_worker_thread() {
            // A codelet held the last reference to the runtime, and cannot wait for its own end.
            std::thread::spawn(stop);
        } else {
            stop();
        }
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Runtime").field("workers", &self.workers()).finish_non_exhaustive()
    }
}
