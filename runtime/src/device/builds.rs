//! The programs that one device has built, so that each is built once. A failure is remembered too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::error::Error;

pub(super) struct Builds<Source, Built>(Mutex<BTreeMap<usize, Build<Source, Built>>>);

struct Build<Source, Built> {
    /// While this exists, no other source can be given the address that the build is filed under.
    source: Weak<Source>,
    result: Result<Built, Error>,
}

impl<Source, Built> Builds<Source, Built> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// Lends the program to `take`, after calling `build` if this is the first time.
    pub fn with<T>(
        &self,
        source: &Arc<Source>,
        build: impl FnOnce() -> Result<Built, Error>,
        take: impl FnOnce(&mut Built) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (mut builds, address) = (self.0.lock(), Arc::as_ptr(source).addr());
        if !builds.contains_key(&address) {
            builds.retain(|_, build| build.source.strong_count() > 0);
        }
        let first = || Build { source: Arc::downgrade(source), result: build() };
        let result = &mut builds.entry(address).or_insert_with(first).result;
        take(result.as_mut().map_err(|error| error.clone())?)
    }
}

/// Reads a program's file. One that is not found as given is looked for in `program_dir`.
pub(super) fn read_file<T>(
    path: &Path,
    program_dir: Option<&Path>,
    read: impl FnOnce(&Path) -> std::io::Result<T>,
) -> Result<T, Error> {
    let path: PathBuf = match program_dir {
        Some(folder) if !path.exists() => folder.join(path),
        _ => path.into(),
    };
    read(&path).map_err(|error| {
        Error::Build(format!(
            "cannot read {}: {error}; STARPU_OPENCL_PROGRAM_DIR says where to look",
            path.display()
        ))
    })
}
