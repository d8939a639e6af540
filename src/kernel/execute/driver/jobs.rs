//! The requests that a helper takes. A launch is `Prepare`, an `Upload` or a `Reupload` for each
//! chunk, `Run`, a `Download` for each chunk, and `Finish`.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use starpu_machine::api::opencl::Parameter;
use starpu_machine::helper::{Job, State};

use super::error::JobError;
use super::kept::{Digest, KeptInputs};
use super::prepared::PreparedLaunch;
use super::program::{BuildLog, Programs, Source};
use super::reflect;
use crate::kernel::execute::fault::Activity;
use crate::kernel::execute::kernel_info::KernelInfo;
use crate::kernel::execute::launch::{LaunchSetup, StrayWrite, Timings};

/// A helper works on one launch at a time.
fn launch_slot(state: &mut State) -> &mut Option<PreparedLaunch> {
    state.get()
}

fn prepared(state: &mut State) -> Result<&mut PreparedLaunch, JobError> {
    launch_slot(state).as_mut().ok_or(JobError::NotPrepared)
}

/// Builds a program and describes its kernels.
#[derive(Serialize, Deserialize)]
pub struct Build {
    pub source: Source,
    /// Whether to find out what typedefs and structs are, which takes a second build.
    pub resolve_types: bool,
}

impl Job for Build {
    type Error = JobError;
    type Event = ();
    type Output = Result<Vec<KernelInfo>, BuildLog>;

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<Self::Output, JobError> {
        let compiled = state.get::<Programs>().get_or_build(&self.source)?;
        let program = match &compiled.program {
            Ok(program) => program,
            Err(log) => return Ok(Err(log.clone())),
        };
        let mut signatures = Vec::new();
        for name in program.kernel_names()? {
            signatures.push(program.kernel(&name)?.signature(name)?);
        }
        Ok(Ok(reflect::describe(signatures, self.resolve_types.then_some(compiled))))
    }
}

/// Builds programs side by side, for the jobs that follow.
#[derive(Serialize, Deserialize)]
pub struct BuildAhead(pub Vec<Source>);

impl Job for BuildAhead {
    type Error = JobError;
    type Event = ();
    type Output = ();

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<(), JobError> {
        state.get::<Programs>().build_ahead(&self.0)
    }
}

/// Asks the compiler for the offset and the size of each of these fields of a parameter's struct.
#[derive(Serialize, Deserialize)]
pub struct PlaceFields {
    pub source: Source,
    pub parameter: Parameter,
    pub paths: Vec<String>,
}

impl Job for PlaceFields {
    type Error = JobError;
    type Event = ();
    type Output = Option<Vec<[u32; 2]>>;

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<Self::Output, JobError> {
        let compiled = state.get::<Programs>().get_or_build(&self.source)?;
        Ok(reflect::place_fields(compiled, &self.parameter, &self.paths))
    }
}

/// Asks the compiler whether it defines each of these macros, and as what.
#[derive(Serialize, Deserialize)]
pub struct AskMacros {
    pub source: Source,
    pub names: Vec<String>,
}

impl Job for AskMacros {
    type Error = JobError;
    type Event = ();
    type Output = Option<Vec<Option<u32>>>;

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<Self::Output, JobError> {
        let compiled = state.get::<Programs>().get_or_build(&self.source)?;
        Ok(reflect::macro_values(compiled, &self.names))
    }
}

/// Makes room on the device for a launch.
#[derive(Serialize, Deserialize)]
pub struct Prepare {
    pub source: Source,
    pub setup: LaunchSetup,
    pub trace: bool,
}

impl Job for Prepare {
    type Error = JobError;
    type Event = ();
    type Output = ();

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<(), JobError> {
        // An unfinished launch gives up its memory before the new one takes any.
        *launch_slot(state) = None;
        if !self.setup.keeps_inputs {
            *state.get() = KeptInputs::default();
        }
        let compiled = state.get::<Programs>().get_or_build(&self.source)?;
        let launch = PreparedLaunch::new(compiled, self.setup, self.trace)?;
        *launch_slot(state) = Some(launch);
        Ok(())
    }
}

/// Writes one chunk of an argument's contents straight to the device.
#[derive(Serialize, Deserialize)]
pub struct Upload {
    pub argument: usize,
    pub offset: usize,
    pub bytes: ByteBuf,
}

impl Job for Upload {
    type Error = JobError;
    type Event = ();
    type Output = ();

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<(), JobError> {
        let launch = prepared(state)?;
        launch.write(self.argument, self.offset, &self.bytes)?;
        if launch.keeps_inputs() {
            state.get::<KeptInputs>().keep(self.argument, self.offset, self.bytes.into_vec());
        }
        Ok(())
    }
}

/// Does what [`Upload`] does with a chunk that the helper has kept, and tells whether it had.
#[derive(Serialize, Deserialize)]
pub struct Reupload {
    pub argument: usize,
    pub offset: usize,
    pub digest: Digest,
}

impl Job for Reupload {
    type Error = JobError;
    type Event = ();
    type Output = bool;

    fn run(self, state: &mut State, emit: &mut dyn FnMut(())) -> Result<bool, JobError> {
        let Self { argument, offset, digest } = self;
        let Some(bytes) = state.get::<KeptInputs>().take(argument, offset, digest) else {
            return Ok(false);
        };
        Upload { argument, offset, bytes: bytes.into() }.run(state, emit).map(|()| true)
    }
}

/// Runs the prepared launch.
#[derive(Serialize, Deserialize)]
pub struct Run;

#[derive(Serialize, Deserialize)]
pub enum RunEnd {
    /// It ran, and made these writes outside its buffers.
    Ran(Vec<StrayWrite>),
    /// The driver did not start it, and said this.
    Refused(String),
    /// The kernel faulted on its device, which the driver told in these words.
    Faulted(String),
}

impl Job for Run {
    type Error = JobError;
    type Event = Activity;
    type Output = RunEnd;

    fn run(
        self,
        state: &mut State,
        emit: &mut dyn FnMut(Activity),
    ) -> Result<Self::Output, JobError> {
        let launch = prepared(state)?;
        match launch.run(emit) {
            // An earlier pass may have run.
            Err(error) if error.is_unfit_group() && launch.has_one_pass() => {
                *launch_slot(state) = None;
                Ok(RunEnd::Refused(error.to_string()))
            }
            Err(error) if error.is_kernel_fault() => Ok(RunEnd::Faulted(error.to_string())),
            result => Ok(RunEnd::Ran(result?)),
        }
    }
}

/// Reads one chunk of an argument's contents. Gives `None` if it is as it was before the launch.
#[derive(Serialize, Deserialize)]
pub struct Download {
    pub argument: usize,
    pub offset: usize,
    pub length: usize,
    pub before: Digest,
}

impl Job for Download {
    type Error = JobError;
    type Event = ();
    type Output = Option<ByteBuf>;

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<Self::Output, JobError> {
        let mut bytes = vec![0; self.length];
        prepared(state)?.read(self.argument, self.offset, &mut bytes)?;
        Ok((Digest::of(&bytes) != self.before).then(|| bytes.into()))
    }
}

/// Frees the launch's memory, and returns its times.
#[derive(Serialize, Deserialize)]
pub struct Finish;

impl Job for Finish {
    type Error = JobError;
    type Event = ();
    type Output = Timings;

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<Timings, JobError> {
        Ok(launch_slot(state).take().map(PreparedLaunch::finish).unwrap_or_default())
    }
}
