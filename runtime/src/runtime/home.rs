//! Keeps a worker's thread on its CPU without binding it there.
//!
//! A thread inherits the CPUs of the one that starts it, and libraries size their pools by them. So
//! a codelet must find all of the process's allowed, or a threaded BLAS would stay on one core for
//! good.

use std::time::{Duration, Instant};

use starpu_machine::os;

/// A thread that the system keeps moving away goes back no more often than this.
const LEAST_STAY: Duration = Duration::from_millis(4);

/// The CPUs are OS indexes. The default leaves a thread wherever the system puts it.
#[derive(Default)]
pub(super) struct Home {
    own_cpus: Vec<usize>,
    all_cpus: Vec<usize>,
    returned_at: Option<Instant>,
}

impl Home {
    pub fn new(own_cpus: Vec<usize>, all_cpus: Vec<usize>) -> Self {
        Self { own_cpus, all_cpus, returned_at: None }
    }

    /// Moves the calling thread back if it has strayed. A worker that cannot be moved still works.
    pub fn go_back(&mut self) {
        if self.own_cpus.is_empty() {
            return;
        }
        let may_stay =
            |at: Instant| self.own_cpus.contains(&os::current_cpu()) || at.elapsed() < LEAST_STAY;
        if !self.returned_at.is_some_and(may_stay) {
            os::bind_thread(&self.own_cpus);
            os::bind_thread(&self.all_cpus);
            self.returned_at = Some(Instant::now());
        }
    }
}
