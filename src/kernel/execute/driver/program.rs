//! Opens devices and builds programs. Each device keeps the programs that it was last given.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::OsString;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use starpu_machine::api::opencl::{self, Context, Program, Queue};
use starpu_machine::api::{DeviceInfo, Slot};
use starpu_machine::threads::side_by_side;

use super::error::JobError;
use super::watch::STACK_BYTES;

/// A program for one device. Each launch carries it, since the helper may have been started afresh.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// The device's index among those of its driver.
    pub slot: Slot,
    pub code: String,
    pub options: String,
    pub includes: Vec<OsString>,
}

pub struct OpenDevice {
    pub queue: Queue,
    pub context: Context,
    pub info: DeviceInfo,
    /// A trace's times are counted from this.
    pub opened_at: Instant,
}

impl OpenDevice {
    fn open(slot: Slot) -> Result<Self, JobError> {
        let (id, info) = opencl::device(slot)?;
        let context = Context::open(id)?;
        let queue = context.timed_queue()?;
        Ok(Self { queue, context, info: info.clone(), opened_at: Instant::now() })
    }
}

/// What the compiler said of a source that it rejected.
#[derive(Clone, Serialize, Deserialize)]
pub struct BuildLog(pub String);

/// A source, and what the driver made of it.
pub struct Compiled {
    source: Source,
    /// The options as the driver got them.
    options: String,
    pub program: Result<Program, BuildLog>,
    pub device: Arc<OpenDevice>,
    /// These stay open because `options` names them by their descriptors.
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
                options += &format!(" -I {name}");
            } else if let Ok(open) = File::open(folder) {
                options += &format!(" -I /proc/self/fd/{}", open.as_raw_fd());
                folders.push(open);
            }
        }
        let program =
            device.context.build(&source.code, &options).map_err(|log| BuildLog(log.to_string()));
        Self { source: source.clone(), options, program, device, _folders: folders }
    }

    /// Builds the source again with more code after it. Returns `None` if that does not build.
    pub fn build_followed_by(&self, code: &str) -> Option<Program> {
        self.device.context.build(&format!("{}\n{code}", self.source.code), &self.options).ok()
    }
}

/// A kernel and its reference may be in two programs, which are used by turns.
const PROGRAMS_IN_USE: usize = 2;

/// The programs of one device.
struct Shelf {
    device: Arc<OpenDevice>,
    /// The last one used comes last.
    in_use: Vec<Compiled>,
    ahead: Vec<Compiled>,
}

/// Each device's programs, by its slot.
#[derive(Default)]
pub struct Programs(HashMap<Slot, Shelf>);

impl Programs {
    fn shelf(&mut self, slot: Slot) -> Result<&mut Shelf, JobError> {
        Ok(match self.0.entry(slot) {
            Entry::Occupied(shelf) => shelf.into_mut(),
            Entry::Vacant(unopened) => {
                let device = Arc::new(OpenDevice::open(slot)?);
                unopened.insert(Shelf { device, in_use: Vec::new(), ahead: Vec::new() })
            }
        })
    }

    pub fn get_or_build(&mut self, source: &Source) -> Result<&Compiled, JobError> {
        let Shelf { device, in_use, ahead } = self.shelf(source.slot)?;
        let take = |kept: &mut Vec<Compiled>| {
            kept.extract_if(.., |compiled| compiled.source == *source).next()
        };
        let compiled = take(in_use)
            .or_else(|| take(ahead))
            .unwrap_or_else(|| Compiled::new(source, device.clone()));
        if in_use.len() == PROGRAMS_IN_USE {
            in_use.remove(0);
        }
        Ok(in_use.push_mut(compiled))
    }

    /// The `sources` must all be for one device.
    pub fn build_ahead(&mut self, sources: &[Source]) -> Result<(), JobError> {
        let Some(first) = sources.first() else { return Ok(()) };
        let Shelf { device, ahead, .. } = self.shelf(first.slot)?;
        *ahead = side_by_side(sources, |source| {
            stacker::grow(STACK_BYTES, || Compiled::new(source, device.clone()))
        });
        Ok(())
    }
}
