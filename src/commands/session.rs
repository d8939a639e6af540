//! What every command works with, beside its own flags.

use starpu_machine::inventory::{Machine, visibility_variables};
use starpu_machine::sampling::{self, Calibration, Request, StoreOutcome};
use starpu_machine::settings::Settings;

use crate::console::Console;
use crate::exit::Stop;

pub(super) const MPS_PIPES_VARIABLE: &str = "CUDA_MPS_PIPE_DIRECTORY";

/// The name under which the program was started.
#[derive(Clone, Copy, PartialEq)]
pub enum StartedAs {
    Starpu,
    /// It has the name of one of StarPU's tools, so scripts expect that tool's exit statuses.
    ClassicTool,
}

pub struct Session<'a> {
    pub settings: Settings,
    /// The values of `--device`.
    pub devices: Vec<String>,
    pub console: &'a mut Console,
}

impl<'a> Session<'a> {
    /// This changes the environment, so it must be called before any thread is started.
    pub fn start(settings: Settings, devices: Vec<String>, console: &'a mut Console) -> Self {
        // hwloc's plugins take longer to load than the topology, and none is needed.
        if std::env::var_os("HWLOC_PLUGINS_PATH").is_none() {
            // SAFETY: a session is started before any work, so no other thread exists yet that
            // could read the environment.
            unsafe { std::env::set_var("HWLOC_PLUGINS_PATH", "") };
        }
        console.quiet = settings.silent;
        Self { settings, devices, console }
    }

    /// Drops the variables that hide GPUs or leave them unused, here and from the helpers to come.
    /// This changes the environment, so it must be called before any thread is started.
    pub(super) fn reveal_every_gpu(&mut self) {
        self.settings.opencl_workers = None;
        self.settings.worker_devices = None;
        self.settings.cuda.device_count = None;
        self.settings.cuda.devices = None;
        for name in visibility_variables() {
            self.settings.environment.remove(name);
            // SAFETY: a command calls this before any work, so no other thread exists yet that
            // could read the environment.
            unsafe { std::env::remove_var(name) };
        }
    }

    /// Keeps the helpers to come away from NVIDIA's Multi-Process Service, which makes a client of
    /// another user wait until its server has ended. A process that finds no pipes goes to the card
    /// itself. This changes the environment, so it must be called before any thread is started.
    pub(super) fn bypass_mps(&mut self) {
        // SAFETY: a command calls this before any work, so no other thread exists yet that could
        // read the environment.
        unsafe { std::env::set_var(MPS_PIPES_VARIABLE, "/nonexistent") };
        self.settings.environment.remove(MPS_PIPES_VARIABLE);
    }

    /// Calibrates as far as `request` asks, and prints what went wrong on the way.
    pub(super) fn calibrate(&mut self, request: &Request) -> Result<(Machine, Calibration), Stop> {
        let mut show_progress = |progress| self.console.progress(progress);
        let (machine, calibration) =
            sampling::calibrate(&self.settings, request, &mut show_progress)?;
        for failure in &calibration.failures {
            self.console.error(&format!("{}: {}", failure.what, failure.problem));
        }
        for note in &calibration.notes {
            // If nothing could be stored, the notes say why.
            if calibration.stored == StoreOutcome::Failed {
                self.console.warn(note);
            } else {
                self.console.note(note);
            }
        }
        Ok((machine, calibration))
    }
}
