//! In a helper: open devices, the program that each was last given, and the job that builds one.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::OsString;
use std::fmt::Write;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::kernel::execute::types::{self, Kind};
use starpu_machine::api::DeviceInfo;
use starpu_machine::api::Slot;
use starpu_machine::api::opencl::{self, Context, Program, Queue, Signature};
use starpu_machine::helper::{Job, State};

/// A program for one device. Each launch carries it, since a helper may have been started afresh.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub slot: Slot,
    pub code: String,
    pub options: String,
    pub includes: Vec<OsString>,
}

pub struct OpenDevice {
    pub queue: Queue,
    pub context: Context,
    pub info: DeviceInfo,
    /// Where a trace's time begins.
    pub opened_at: Instant,
}

/// A source as the driver got it, and what the driver made of it.
pub struct Compiled {
    source: Source,
    options: String,
    /// The error is the compiler's log.
    pub program: Result<Program, String>,
    pub device: Arc<OpenDevice>,
    /// The folders that `options` names by their descriptors.
    _folders: Vec<File>,
}

impl Compiled {
    fn new(source: &Source, device: Arc<OpenDevice>) -> Self {
        let mut options = format!("-cl-kernel-arg-info {}", source.options);
        let mut folders = Vec::new();
        for folder in &source.includes {
            // Drivers split options at blanks and agree on no quoting, so a folder with such a
            // name is given by a descriptor.
            let plain_name =
                folder.to_str().filter(|name| !name.contains([' ', '"', '\'', '\t', '\\']));
            if let Some(name) = plain_name {
                _ = write!(options, " -I {name}");
            } else if let Ok(open) = File::open(folder) {
                _ = write!(options, " -I /proc/self/fd/{}", open.as_raw_fd());
                folders.push(open);
            }
        }
        let program =
            device.context.build(&source.code, &options).map_err(|error| error.to_string());
        Self { source: source.clone(), options, program, device, _folders: folders }
    }

    /// Builds the source again with more code after it.
    pub fn build_followed_by(&self, code: &str) -> Result<Program, String> {
        let source = format!("{}\n{code}", self.source.code);
        self.device.context.build(&source, &self.options).map_err(|error| error.to_string())
    }
}

/// The last program of each device, by the device's slot.
#[derive(Default)]
pub struct Programs(HashMap<Slot, Compiled>);

impl Programs {
    /// Opens the device and builds the source, unless that is done already.
    pub fn get(&mut self, source: &Source) -> Result<&Compiled, String> {
        match self.0.entry(source.slot) {
            Entry::Occupied(last) => {
                let last = last.into_mut();
                if last.source != *source {
                    *last = Compiled::new(source, last.device.clone());
                }
                Ok(last)
            }
            Entry::Vacant(unopened) => {
                let (id, info) = opencl::device(source.slot).map_err(|gone| gone.to_string())?;
                let context = Context::open(id)?;
                let queue = context.timed_queue()?;
                let device =
                    OpenDevice { queue, context, info: info.clone(), opened_at: Instant::now() };
                Ok(unopened.insert(Compiled::new(source, Arc::new(device))))
            }
        }
    }
}

/// Builds a program and describes its kernels.
#[derive(Serialize, Deserialize)]
pub struct Build {
    pub source: Source,
    /// Whether to find out what typedefs and structs are, which takes a second build.
    pub resolve_types: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Described {
    pub signature: Signature,
    /// For each parameter.
    pub kinds: Vec<Kind>,
}

impl Job for Build {
    type Error = String;
    type Event = ();
    /// The kernels, or the compiler's log.
    type Output = Result<Vec<Described>, String>;

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<Self::Output, String> {
        let compiled = state.get::<Programs>().get(&self.source)?;
        let program = match &compiled.program {
            Ok(program) => program,
            Err(log) => return Ok(Err(log.clone())),
        };
        let signatures =
            program.kernel_names()?.into_iter().map(|name| program.kernel(&name)?.signature(name));
        let signatures: Vec<_> = signatures.collect::<Result<_, _>>()?;
        let parameters = signatures.iter().flat_map(|signature| &signature.parameters);
        let mut kinds =
            types::kinds(parameters, self.resolve_types.then_some(compiled)).into_iter();
        let describe = |signature: Signature| Described {
            kinds: kinds.by_ref().take(signature.parameters.len()).collect(),
            signature,
        };
        Ok(Ok(signatures.into_iter().map(describe).collect()))
    }
}
