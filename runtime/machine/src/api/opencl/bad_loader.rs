//! Tells whether the loader is at fault when a driver shows nothing through it.

use super::loader::{Loader, OVERRIDE_VARIABLE};
use super::registry;
use crate::api::{Driver, DriverProblem, DriverStatus, ListAgain, Listing};
use crate::helper::Fault;
use crate::settings::Settings;

/// The problem of the loader, if it is missing, or fails with no driver at all, or hides a driver
/// that answers when it is asked directly. `listing` is what `driver` showed through it.
pub(super) fn problem(
    driver: &Driver,
    listing: &Listing,
    list_again: ListAgain,
    settings: &Settings,
) -> Option<DriverProblem> {
    let Some(loader) = Loader::find() else { return Some(missing()) };
    let fault = if let Some(error) = &listing.loader_error {
        format!("does not load: {error}")
    } else if listing.is_hidden_by_loader && !Loader::is_ocl_icd() && !Loader::is_from_khronos() {
        "shows nothing of drivers that answer when they are asked directly".into()
    } else if listing.is_hidden_by_loader {
        let cause = "has a platform that the loader refuses, as it does one without cl_khr_icd";
        return Some(DriverProblem::new(DriverStatus::NotLoaded, cause, driver.misbehaviour_fix()));
    } else if driver.status.is_broken() {
        format!("{} even with no driver", fault_with_no_driver(list_again)?)
    } else {
        return None;
    };
    let cause = format!("The OpenCL loader {} {fault}", loader.path);
    Some(DriverProblem::of_loader(DriverStatus::BadLoader, cause, fix(loader, settings)))
}

pub(super) fn missing() -> DriverProblem {
    DriverProblem::of_loader(
        DriverStatus::NoLoader,
        "There is no OpenCL loader (libOpenCL.so.1)",
        "Install one: ocl-icd-libopencl1 on Debian and Ubuntu, ocl-icd elsewhere.",
    )
}

fn fault_with_no_driver(list_again: ListAgain) -> Option<String> {
    match list_again(registry::variables_to_load_nothing()) {
        Ok(listing) => listing.error.map(|error| format!("returned an error: {error},")),
        // No helper could be started, which says nothing about the loader.
        Err(Fault::Failed(_)) => None,
        Err(fault) => Some(fault.to_string()),
    }
}

/// Names the variable that brought this loader in, if one did.
fn fix(loader: &Loader, settings: &Settings) -> String {
    let environment = &settings.environment;
    let holds_loader = |folder: &std::path::PathBuf| {
        let file = folder.join(super::loader::LIBRARY_NAME).canonicalize();
        file.is_ok_and(|file| file.as_os_str() == loader.path.as_str())
    };
    let mut folders =
        environment.get("LD_LIBRARY_PATH").into_iter().flat_map(std::env::split_paths);
    if let Some(folder) = folders.find(holds_loader) {
        format!("Take {} out of LD_LIBRARY_PATH, so that the system's is used.", folder.display())
    } else if environment.get(OVERRIDE_VARIABLE).is_some() {
        format!("Unset {OVERRIDE_VARIABLE}, so that the system's is used.")
    } else {
        "Replace it with the distribution's: ocl-icd-libopencl1 on Debian and Ubuntu, ocl-icd \
         elsewhere."
            .into()
    }
}
