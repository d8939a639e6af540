//! A helper's job that builds a program and describes its kernels.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt::Write;
use std::fs::File;
use std::os::fd::AsRawFd;

use serde::{Deserialize, Serialize};

use super::types::{self, Kind};
use crate::helper::{Job, State};
use crate::opencl::Signature;
use crate::tasks::{Error, Program, Runtime};

/// A program for one device. Each job carries it, since a helper may have been started afresh.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Target {
    pub slot: usize,
    pub code: String,
    pub options: String,
    pub includes: Vec<std::ffi::OsString>,
    pub traced: bool,
}

/// A target as the driver gets it.
pub(super) struct Loaded {
    target: Target,
    options: String,
    pub program: Program,
    /// The folders that `options` names by their descriptors.
    _folders: Vec<File>,
}

impl Loaded {
    fn new(target: &Target) -> Self {
        let (mut options, mut folders) =
            (format!("-cl-kernel-arg-info {}", target.options), Vec::new());
        for folder in &target.includes {
            // Drivers split options at blanks and agree on no quoting, so such a folder gets another name.
            match folder.to_str().filter(|name| !name.contains([' ', '"', '\'', '\t', '\\'])) {
                Some(name) => _ = write!(options, " -I {name}"),
                None => {
                    folders.extend(File::open(folder).inspect(|open| {
                        _ = write!(options, " -I /proc/self/fd/{}", open.as_raw_fd())
                    }))
                }
            }
        }
        let program = Program::from_source(&target.code).with_options(&options);
        Self { target: target.clone(), options, program, _folders: folders }
    }

    /// The program with more code after it.
    pub fn followed_by(&self, code: &str) -> Program {
        Program::from_source(format!("{}\n{code}", self.target.code)).with_options(&self.options)
    }
}

/// Each device's runtime, with the program it was last given.
#[derive(Default)]
pub(super) struct Benches(HashMap<usize, (Runtime, Option<Loaded>)>);

impl Benches {
    pub fn get(&mut self, target: &Target) -> Result<(&Runtime, &Loaded), String> {
        let (runtime, last) = match self.0.entry(target.slot) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(closed) => closed.insert((
                Runtime::on_device(target.slot, target.traced)
                    .map_err(|error| error.to_string())?,
                None,
            )),
        };
        last.take_if(|last| last.target != *target);
        Ok((runtime, last.get_or_insert_with(|| Loaded::new(target))))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Build {
    pub target: Target,
    /// Whether to find out what typedefs and structs are, which takes a second build.
    pub resolve_types: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Described {
    pub signature: Signature,
    /// For each parameter.
    pub kinds: Vec<Kind>,
}

impl Job for Build {
    type Event = ();
    /// The kernels, or the compiler's log.
    type Output = Result<Vec<Described>, String>;

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<Self::Output, String> {
        let (runtime, loaded) = state.get::<Benches>().get(&self.target)?;
        let built = match runtime.first_device().build(&loaded.program) {
            Err(Error::Build(log)) => return Ok(Err(log)),
            built => built.map_err(|error| error.to_string())?,
        };
        let signatures =
            built.kernel_names()?.into_iter().map(|name| built.kernel(&name)?.signature(name));
        let signatures: Vec<_> = signatures.collect::<Result<_, _>>()?;
        let parameters = signatures.iter().flat_map(|signature| &signature.parameters);
        let mut kinds =
            types::kinds(parameters, self.resolve_types.then_some((runtime, loaded))).into_iter();
        let describe = |signature: Signature| Described {
            kinds: kinds.by_ref().take(signature.parameters.len()).collect(),
            signature,
        };
        Ok(Ok(signatures.into_iter().map(describe).collect()))
    }
}
