//! What a task computes.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{CpuTask, DeviceTask, Error};
use starpu_machine::files;

type OnCpu = dyn Fn(&CpuTask) -> Result<(), Error> + Send + Sync;
type OnDevice = dyn Fn(&DeviceTask) -> Result<(), Error> + Send + Sync;

/// One computation, with an implementation for CPU workers, for OpenCL devices, or both.
///
/// `dmda` keeps one history for each name.
#[derive(Clone)]
pub struct Codelet(pub(crate) Arc<Implementations>);

#[derive(Clone)]
pub(crate) struct Implementations {
    pub name: Arc<str>,
    pub cpu: Option<Arc<OnCpu>>,
    pub opencl: Option<Arc<OnDevice>>,
}

impl Codelet {
    /// A codelet with no implementation yet.
    pub fn new(name: &str) -> Self {
        Self(Arc::new(Implementations { name: name.into(), cpu: None, opencl: None }))
    }

    /// Adds the implementation for CPU workers.
    #[must_use]
    pub fn cpu(
        mut self,
        run: impl Fn(&CpuTask) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        Arc::make_mut(&mut self.0).cpu = Some(Arc::new(run));
        self
    }

    /// Adds the implementation for OpenCL devices. The task ends when its kernels have.
    #[must_use]
    pub fn opencl(
        mut self,
        run: impl Fn(&DeviceTask) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        Arc::make_mut(&mut self.0).opencl = Some(Arc::new(run));
        self
    }
}

/// OpenCL C code. It is built once for each device, by the first task that launches from it.
#[derive(Clone, Debug)]
pub struct Program(pub(crate) Arc<Source>);

#[derive(Clone, Debug)]
pub(crate) struct Source {
    code: Code,
    pub options: String,
}

#[derive(Clone, Debug)]
enum Code {
    Text(String),
    File(PathBuf),
}

impl Program {
    /// From a string.
    pub fn from_source(code: impl Into<String>) -> Self {
        Self(Arc::new(Source { code: Code::Text(code.into()), options: String::new() }))
    }

    /// From a file, sought as given and then in `STARPU_OPENCL_PROGRAM_DIR`.
    pub fn from_file(path: impl Into<PathBuf>) -> Self {
        Self(Arc::new(Source { code: Code::File(path.into()), options: String::new() }))
    }

    /// The same code with these compiler options.
    #[must_use]
    pub fn with_options(self, options: impl Into<String>) -> Self {
        Self(Arc::new(Source { options: options.into(), ..Arc::unwrap_or_clone(self.0) }))
    }
}

impl Source {
    pub fn load(&self, folder: Option<&Path>) -> Result<Cow<'_, str>, String> {
        match &self.code {
            Code::Text(text) => Ok(text.into()),
            Code::File(path) => {
                let found = folder
                    .filter(|_| !path.exists())
                    .map_or(path.clone(), |folder| folder.join(path));
                let unread = |error| {
                    format!(
                        "cannot read {}: {error}; STARPU_OPENCL_PROGRAM_DIR says where to look",
                        found.display()
                    )
                };
                files::read_text(&found).map(Into::into).map_err(unread)
            }
        }
    }
}

impl std::fmt::Debug for Codelet {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Codelet").field("name", &self.0.name).finish_non_exhaustive()
    }
}
