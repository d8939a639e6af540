//! CUDA kernels: compiled, or as C++.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use starpu_machine::api::cuda;
use starpu_machine::files;

use crate::device::builds::read_file;
use crate::error::Error;

/// No compiled program is larger than this.
const MAX_IMAGE_BYTES: u64 = 1 << 30;

/// Code for CUDA cards. It is loaded once for each card, by the first task that launches from it.
#[derive(Clone, Debug)]
pub struct CudaProgram(pub(super) Arc<Source>);

#[derive(Clone, Debug)]
pub(super) struct Source {
    code: Code,
    options: Vec<String>,
}

#[derive(Clone, Debug)]
enum Code {
    Image(Vec<u8>),
    Cpp(String),
    File(PathBuf),
}

impl CudaProgram {
    /// Takes PTX, which the driver compiles.
    pub fn from_ptx(text: impl Into<String>) -> Self {
        Self::new(Code::Image(text.into().into_bytes()))
    }

    /// Takes a cubin or a fatbin.
    pub fn from_cubin(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(Code::Image(bytes.into()))
    }

    /// Takes CUDA C++, whose kernels must be `extern "C"`. Building it needs NVRTC.
    pub fn from_source(code: impl Into<String>) -> Self {
        Self::new(Code::Cpp(code.into()))
    }

    /// Takes a file, which is looked for as [`Program::from_file`](crate::Program::from_file) does.
    /// It is CUDA C++ if its name ends in `.cu`, PTX if in `.ptx`, and otherwise a cubin or a
    /// fatbin.
    pub fn from_file(path: impl Into<PathBuf>) -> Self {
        Self::new(Code::File(path.into()))
    }

    /// Returns the same code with these options for NVRTC, such as `["-DTILE=16"]`.
    #[must_use]
    pub fn with_options(self, options: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let options = options.into_iter().map(Into::into).collect();
        Self(Arc::new(Source { options, ..Arc::unwrap_or_clone(self.0) }))
    }

    fn new(code: Code) -> Self {
        Self(Arc::new(Source { code, options: Vec::new() }))
    }
}

impl Source {
    /// Returns what the driver is to load on a card of this compute capability.
    pub fn image(
        &self,
        capability: (u32, u32),
        program_dir: Option<&Path>,
    ) -> Result<Cow<'_, [u8]>, Error> {
        let compile =
            |code: &str| cuda::compile(code, &self.options, capability).map_err(Error::Build);
        let text_of = |path| read_file(path, program_dir, files::read_text);
        Ok(match &self.code {
            Code::Image(image) => return Ok(image.into()),
            Code::Cpp(code) => compile(code)?,
            Code::File(path) if files::has_extension(path, "cu") => compile(&text_of(path)?)?,
            Code::File(path) if files::has_extension(path, "ptx") => text_of(path)?.into_bytes(),
            Code::File(path) => {
                read_file(path, program_dir, |path| files::read_bytes(path, MAX_IMAGE_BYTES))?
            }
        }
        .into())
    }
}
