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
use super::thread_role::{Role, check_may_wait_for_tasks};
use crate::dataflow::{Codelet, Shape, Storage};
use crate::error::Error;
use crate::panics::drop_quietly;
use crate::profile::WorkerProfile;
use crate::scheduler::Models;
use crate::settings::{SettingError, Settings};
use crate::worker::Worker;

/// Workers on CPU cores and devices, and the tasks they have to run.
///
/// Dropping it waits for every task and stops the workers. Handles stay readable after that.
pub struct Runtime {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

impl Runtime {
    /// Starts the workers that `starpu machine-display` shows for these settings. OpenCL's drivers
    /// and CUDA's are loaded into this process, unless `STARPU_NOPENCL` or `STARPU_NCUDA` is 0.
    pub fn start(settings: &Settings) -> Result<Self, Error> {
        settings.check_counts()?;
        let machine = Machine::for_tasks(&settings.0).map_err(SettingError::from_machine)?;
        let shared = Arc::new(startup::prepare(&machine, settings)?);
        let mut runtime = Self { shared, threads: Vec::new() };
        startup::spawn_workers(
            &runtime.shared,
            &machine.topology,
            &settings.0,
            &mut runtime.threads,
        )?;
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
        let length = values.len();
        self.matrix(values, 1, length, length).expect("any values make one row")
    }

    /// Registers `values` themselves, with no copy. [`Data::into_vec`] gives them back.
    ///
    /// They stay where they are, so a kernel on a CPU device finds them aligned only for `T`.
    pub fn vector_from<T: Pod>(&self, values: Vec<T>) -> Data<T> {
        let length = values.len();
        self.matrix_from(values, 1, length, length).expect("any values make one row")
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
        let shape = Shape { rows, columns, stride: leading_dimension };
        Ok(Data::new(&self.shared, Storage::copy_of(values, shape)?))
    }

    /// Does what [`Self::matrix`] does with no copy, as [`Self::vector_from`] does.
    pub fn matrix_from<T: Pod>(
        &self,
        values: Vec<T>,
        rows: usize,
        columns: usize,
        leading_dimension: usize,
    ) -> Result<Data<T>, Error> {
        let shape = Shape { rows, columns, stride: leading_dimension };
        Ok(Data::new(&self.shared, Storage::of_vec(values, shape)?))
    }

    /// Begins to describe a task.
    #[inline]
    pub fn task(&self, codelet: &Codelet) -> TaskBuilder<'_> {
        TaskBuilder::new(&self.shared, codelet)
    }

    /// Waits until no task is left, and returns the first failure since the last such wait. One
    /// that the program has received and mended, by writing anew or dropping all that it spoiled,
    /// is left out.
    ///
    /// While the runtime is paused, that may be until another thread resumes it.
    pub fn wait_all(&self) -> Result<(), Error> {
        check_may_wait_for_tasks()?;
        self.shared.pending.wait()
    }

    /// Has the workers take no more tasks. Those already taken run to their end.
    ///
    /// [`Data::gather`] and its kin then fail, if they have waited for a task for two seconds in
    /// which none ran.
    pub fn pause(&self) {
        self.shared.dispatcher.pause();
    }

    /// Lets the workers take tasks again after [`Self::pause`].
    pub fn resume(&self) {
        self.shared.dispatcher.resume();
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

    /// Returns what the user should be told of `dmda`'s stored costs: that their file is damaged or
    /// cannot be written, or that a codelet's are being learned again.
    pub fn notes(&self) -> Vec<String> {
        let of_file = self.shared.stored_costs.iter().flat_map(|costs| costs.notes.clone());
        of_file
            .chain(self.shared.dispatcher.with_models(Models::notes).unwrap_or_default())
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
            drop_quietly(shared.pending.wait());
            shared.dispatcher.stop();
            for thread in threads {
                _ = thread.join();
            }
            shared.stored_costs.iter().for_each(|costs| costs.store(&shared.dispatcher));
        };
        if Role::current() == Role::User {
            stop();
        } else {
            // A codelet or a view held the last reference, and cannot wait for its own end.
            std::thread::spawn(stop);
        }
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Runtime").field("workers", &self.workers()).finish_non_exhaustive()
    }
}
