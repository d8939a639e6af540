//! Finds NVIDIA's driver library, without loading it.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::api::{Api, Driver, Reach, nvidia};
use crate::helper::Variables;
use crate::settings::Settings;
use crate::topology::LibraryFolders;
use crate::topology::pci::Vendor;

/// The name without a version is left alone: it is the toolkit's stub as often as not.
pub(super) const LIBRARY_NAME: &str = "libcuda.so.1";
/// This tells a helper which file to load, where the dynamic linker would not search the same tree.
const LIBRARY_VARIABLE: &str = "STARPU_HELPER_LIBCUDA";

pub(super) fn find(settings: &Settings) -> Option<PathBuf> {
    LibraryFolders::new(settings).find(LIBRARY_NAME.as_ref())
}

/// The driver that is installed as `file`. It is loaded by its name, as programs do it.
pub(super) fn driver(file: PathBuf, settings: &Settings) -> Driver {
    let source = file.display().to_string();
    let path = if settings.sysroot.is_some() { file } else { LIBRARY_NAME.into() };
    let mut driver = Driver::new(Api::Cuda, path, source);
    driver.reach = Reach::Vendor(Vendor::Nvidia);
    driver
}

pub(super) fn helper_variables(driver: &Driver) -> Variables {
    let mut variables = nvidia::variables_to_start_fast();
    variables.push((LIBRARY_VARIABLE, Some(driver.path.clone().into())));
    variables
}

/// What this process is to give to the dynamic linker.
pub(super) fn library_to_load() -> OsString {
    std::env::var_os(LIBRARY_VARIABLE).unwrap_or(LIBRARY_NAME.into())
}
