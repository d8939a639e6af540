//! The OpenCL loader, `libOpenCL.so.1`, through which programs reach the drivers.
//!
//! Loaders differ in where they look for drivers, and in how they order them. There are three
//! kinds: ocl-icd, Khronos's, and an early version of Khronos's that CUDA and ROCm ship.

use std::ffi::CStr;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use memchr::memmem;

use crate::settings::Settings;

pub(super) const LIBRARY_NAME: &str = "libOpenCL.so.1";
/// The variable that chooses a loader for this program, and for others built on the same bindings.
pub const OVERRIDE_VARIABLE: &str = "OPENCL_DYLIB_PATH";
const USUAL_VENDORS_FOLDER: &str = "/etc/OpenCL/vendors";

/// The loader that this program gets.
#[derive(Debug)]
pub(super) struct Loader {
    pub path: String,
    is_ocl_icd: bool,
    reads_filenames: bool,
    /// Where it looks for `.icd` files, as it is written in the loader's file.
    vendors_folder: Option<String>,
}

impl Loader {
    pub fn find() -> Option<&'static Self> {
        static LOADER: OnceLock<Option<Loader>> = OnceLock::new();
        LOADER.get_or_init(|| locate().map(Self::inspect)).as_ref()
    }

    /// A loader has no call that says which it is, but its file holds the names of the variables
    /// that it reads.
    fn inspect(path: String) -> Self {
        let file = std::fs::read(&path).unwrap_or_default();
        let reads = |variable: &str| memmem::find(&file, variable.as_bytes()).is_some();
        Self {
            is_ocl_icd: reads("OCL_ICD_PLATFORM_SORT"),
            reads_filenames: reads("OCL_ICD_FILENAMES"),
            vendors_folder: built_in_folder(&file),
            path,
        }
    }

    pub fn is_ocl_icd() -> bool {
        Self::find().is_some_and(|loader| loader.is_ocl_icd)
    }

    /// Whether it is a version of Khronos's. Those take only a folder in `OCL_ICD_VENDORS`, even an
    /// empty name, and do not read `OPENCL_VENDOR_PATH`.
    pub fn is_from_khronos() -> bool {
        Self::find().is_some_and(|loader| !loader.is_ocl_icd && loader.vendors_folder.is_some())
    }

    /// Whether it puts nothing between a folder and a file's name. Its own folder then ends in a
    /// slash.
    pub fn needs_final_slash() -> bool {
        let built_in = Self::find().and_then(|loader| loader.vendors_folder.as_deref());
        Self::is_from_khronos() && built_in.is_some_and(|folder| folder.ends_with('/'))
    }

    /// The folder of `.icd` files that is read unless a variable names another.
    pub fn default_vendors_folder() -> &'static str {
        let built_in = Self::find().and_then(|loader| loader.vendors_folder.as_deref());
        built_in.unwrap_or(USUAL_VENDORS_FOLDER).trim_end_matches('/')
    }

    /// Whether `OCL_ICD_FILENAMES` is set, but the loader is one that does not read it.
    pub fn ignores_filenames(settings: &Settings) -> bool {
        settings.environment.get("OCL_ICD_FILENAMES").is_some()
            && Self::find().is_some_and(|loader| !loader.reads_filenames)
    }

    /// Whether the loader reorders the platforms, as ocl-icd does unless it is told not to.
    pub fn sorts_platforms(settings: &Settings) -> bool {
        let order = settings.environment.get("OCL_ICD_PLATFORM_SORT");
        Self::is_ocl_icd() && order.is_none_or(|order| order != "none")
    }
}

/// The file of the loader. One that a variable puts first may be anything, so none of its code is
/// run in this process. The system's is opened, which starts no driver.
fn locate() -> Option<String> {
    let overrides = std::env::var(OVERRIDE_VARIABLE).unwrap_or_default();
    let search_path = std::env::var_os("LD_LIBRARY_PATH").filter(|list| !list.is_empty());
    let searched = search_path.iter().flat_map(std::env::split_paths);
    let mut candidates = (overrides.split(';').map(PathBuf::from))
        .chain(searched.map(|folder| folder.join(LIBRARY_NAME)));
    if let Some(file) = candidates.find(|file| is_for_this_processor(file)) {
        return Some(file.canonicalize().unwrap_or(file).display().to_string());
    }
    cl3::load_library().as_ref().ok()?;
    Some(crate::os::loaded_library("libOpenCL").unwrap_or(LIBRARY_NAME.into()))
}

/// Whether the dynamic linker would take this file, by the class and the machine in its ELF header.
pub fn is_for_this_processor(file: &Path) -> bool {
    let kind = |file: &Path| {
        let mut header = [0; 20];
        crate::files::open_regular(file).ok()?.read_exact(&mut header).ok()?;
        Some([&header[..6], &header[18..]].concat())
    };
    kind(file).is_some_and(|found| Some(found) == kind(Path::new("/proc/self/exe")))
}

/// Finds the string in a loader's file that is an absolute path to a vendors folder. It is not
/// always the usual one: conda's loader has a folder within its own prefix.
fn built_in_folder(file: &[u8]) -> Option<String> {
    const ENDING: &str = "/OpenCL/vendors";
    memmem::find_iter(file, ENDING).find_map(|offset| {
        let start = memchr::memrchr(0, &file[..offset])? + 1;
        let string = CStr::from_bytes_until_nul(&file[start..]).ok()?.to_bytes();
        // The first string of a section follows code directly, as it does in CUDA's loader.
        let text = string.utf8_chunks().last()?.valid();
        let (before, path) = text.split_at(text.find('/')?);
        (!before.contains(' ') && path.trim_end_matches('/').ends_with(ENDING)).then(|| path.into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loaders_own_folder_is_found_among_its_strings() {
        let file = b"x\0see /etc/OpenCL/vendors\0/opt/conda/etc/OpenCL/vendors/\0\0";
        assert_eq!(built_in_folder(file).as_deref(), Some("/opt/conda/etc/OpenCL/vendors/"));
        let after_code = b"\0\xff\x48\x83\xc4\x08\xc3/etc/OpenCL/vendors/\0";
        assert_eq!(built_in_folder(after_code).as_deref(), Some("/etc/OpenCL/vendors/"));
    }
}
