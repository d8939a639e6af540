//! The OpenCL loader, `libOpenCL.so.1`, through which programs reach the drivers.
//!
//! The two common loaders, ocl-icd and Khronos's, differ in where they look for drivers and in how
//! they order them.

use std::ffi::CStr;
use std::sync::OnceLock;

use memchr::memmem;

use crate::settings::Settings;

pub(super) const LIBRARY_NAME: &str = "libOpenCL.so.1";
const USUAL_VENDORS_FOLDER: &str = "/etc/OpenCL/vendors";

/// The loader that programs get on this machine.
#[derive(Debug)]
pub(super) struct Loader {
    pub path: String,
    is_ocl_icd: bool,
    reads_filenames: bool,
    /// Where it looks for `.icd` files, which is fixed when it is built.
    vendors_folder: Option<String>,
}

impl Loader {
    /// Opening the loader runs no driver: that waits for the first OpenCL call.
    pub fn find() -> Option<&'static Self> {
        static LOADER: OnceLock<Option<Loader>> = OnceLock::new();
        LOADER.get_or_init(Self::inspect).as_ref()
    }

    /// A loader has no call that says which it is, but its file holds the names of the variables
    /// that it reads.
    fn inspect() -> Option<Self> {
        cl3::load_library().as_ref().ok()?;
        let path = crate::os::loaded_library("libOpenCL").unwrap_or(LIBRARY_NAME.into());
        let file = std::fs::read(&path).unwrap_or_default();
        let reads = |variable: &str| memmem::find(&file, variable.as_bytes()).is_some();
        Some(Self {
            is_ocl_icd: reads("OCL_ICD_PLATFORM_SORT"),
            reads_filenames: reads("OCL_ICD_FILENAMES"),
            vendors_folder: built_in_folder(&file),
            path,
        })
    }

    pub fn is_ocl_icd() -> bool {
        Self::find().is_some_and(|loader| loader.is_ocl_icd)
    }

    /// The folder of `.icd` files that is read unless a variable names another.
    pub fn default_vendors_folder() -> &'static str {
        let built_in = Self::find().and_then(|loader| loader.vendors_folder.as_deref());
        built_in.unwrap_or(USUAL_VENDORS_FOLDER)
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

/// Finds the string in a loader's file that is an absolute path to a vendors folder. It is not
/// always the usual one: conda's loader has a folder within its own prefix.
fn built_in_folder(file: &[u8]) -> Option<String> {
    const ENDING: &str = "/OpenCL/vendors";
    memmem::find_iter(file, ENDING).find_map(|offset| {
        let start = memchr::memrchr(0, &file[..offset])? + 1;
        let path = CStr::from_bytes_until_nul(&file[start..]).ok()?.to_str().ok()?;
        let path = path.trim_end_matches('/');
        (path.starts_with('/') && path.ends_with(ENDING)).then(|| path.into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loaders_own_folder_is_found_among_its_strings() {
        let file = b"x\0see /etc/OpenCL/vendors\0/opt/conda/etc/OpenCL/vendors/\0\0";
        assert_eq!(built_in_folder(file).as_deref(), Some("/opt/conda/etc/OpenCL/vendors"));
    }
}
