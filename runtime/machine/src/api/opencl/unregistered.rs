//! Finds the drivers that are installed, and that nothing registers.

use super::families::{FAMILIES, Family};
use crate::api::{Api, Driver, Unregistered};
use crate::topology::LibraryFolders;

/// The known drivers that are in the `folders`, and are not among the `registered` ones.
pub(super) fn find(folders: &LibraryFolders, registered: &[Driver]) -> Vec<Unregistered> {
    let mut unregistered = Vec::new();
    for family in FAMILIES.iter().filter(|family| family.is_looked_for) {
        let is_registered = registered.iter().any(|driver| family.has_library(&driver.path));
        if !is_registered && let Some(path) = folders.find(family.library.as_ref()) {
            let &Family { icd_name, vendor, .. } = family;
            let path = path.display().to_string();
            unregistered.push(Unregistered { api: Api::OpenCl, path, icd_name, vendor });
        }
    }
    unregistered
}
