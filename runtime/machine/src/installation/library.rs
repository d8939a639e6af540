//! Reads the back ends of a StarPU from the functions that its library exports.

use std::fs::File;
use std::path::Path;

use object::{Object, ObjectSymbol, ReadCache};

use super::header;
use crate::api_name::Api;
use crate::settings::Build;

/// The library has each of these only if it was built with that back end.
const MARKS: [(&str, Api); 2] =
    [("starpu_cuda_set_device", Api::Cuda), ("starpu_opencl_get_context", Api::OpenCl)];

/// The version in a name such as `libstarpu-1.4.so.6`. Other files have none.
pub(super) fn version_in_name(path: &Path) -> Option<(usize, usize)> {
    let name = path.file_name()?.to_str()?.strip_prefix("libstarpu-")?;
    let (major, minor) = name.split_once(".so")?.0.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

/// The library does not tell its limits, so the build has the default ones.
pub(super) fn read(path: &Path) -> Option<Build> {
    let version = Some(header::version(version_in_name(path)?));
    let contents = ReadCache::new(File::open(path.is_file().then_some(path)?).ok()?);
    let library = object::File::parse(&contents).ok()?;
    let mut build = Build { version, ..Build::default() };
    for symbol in library.dynamic_symbols().filter(|symbol| !symbol.is_undefined()) {
        let name = symbol.name().unwrap_or_default();
        if let Some(&(_, api)) = MARKS.iter().find(|(mark, _)| *mark == name) {
            build.add_backend(api);
        }
    }
    Some(build)
}
