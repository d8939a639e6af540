//! OpenCL C source, from a string or from a file.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use starpu_machine::files;

use crate::device::builds::read_file;
use crate::error::Error;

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
    /// Takes the code from a string.
    pub fn from_source(code: impl Into<String>) -> Self {
        Self::new(Code::Text(code.into()))
    }

    /// Takes the code from a file, which is read when the program is built. It is looked for as
    /// given, and then in `STARPU_OPENCL_PROGRAM_DIR`.
    pub fn from_file(path: impl Into<PathBuf>) -> Self {
        Self::new(Code::File(path.into()))
    }

    /// Returns the same code with these compiler options.
    #[must_use]
    pub fn with_options(self, options: impl Into<String>) -> Self {
        Self(Arc::new(Source { options: options.into(), ..Arc::unwrap_or_clone(self.0) }))
    }

    fn new(code: Code) -> Self {
        Self(Arc::new(Source { code, options: String::new() }))
    }
}

impl Source {
    /// Returns the code. A file that is not found as given is looked for in `program_dir`.
    pub fn load(&self, program_dir: Option<&Path>) -> Result<Cow<'_, str>, Error> {
        match &self.code {
            Code::Text(text) => Ok(text.into()),
            Code::File(path) => read_file(path, program_dir, files::read_text).map(Cow::from),
        }
    }
}
