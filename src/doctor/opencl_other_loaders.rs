//! Finds the OpenCL loaders that some of the user's programs get instead of this one's, and checks
//! that they show the same devices.

use std::path::{Path, PathBuf};

use starpu_machine::api::opencl::loader::{OVERRIDE_VARIABLE, is_for_this_processor};
use starpu_machine::api::opencl::registry;
use starpu_machine::api::{Api, List};
use starpu_machine::finding::{Code, Finding, Fix, Severity};
use starpu_machine::helper::{Fault, Helper};
use starpu_machine::inventory::Machine;
use starpu_machine::settings::Settings;
use starpu_machine::shell;
use starpu_machine::threads::side_by_side;
use starpu_machine::units::count;

use super::failure::out_of_time;
use super::opencl_program::can_use_the_users_variables;

/// A loader that some programs get.
struct OtherLoader {
    /// It is `None` for whichever file the dynamic linker finds.
    file: Option<PathBuf>,
    programs: String,
    /// How much it matters if it shows fewer devices.
    severity: Severity,
    fix: Fix,
}

pub(super) fn check(machine: &Machine, settings: &Settings) -> Vec<Finding> {
    let Some(ours) = machine.loader(Api::OpenCl) else { return Vec::new() };
    if !can_use_the_users_variables(machine, settings) {
        return Vec::new();
    }
    let mut loaders = other_loaders(settings);
    loaders.retain(|loader| loader.file.as_deref() != Some(Path::new(ours)));
    let expected = machine.views_through(Api::OpenCl).count();
    side_by_side(loaders, |loader| loader.compare(expected, settings))
}

fn other_loaders(settings: &Settings) -> Vec<OtherLoader> {
    let environment = &settings.environment;
    let usable =
        |file: PathBuf| file.canonicalize().ok().filter(|file| is_for_this_processor(file));
    let mut loaders = Vec::new();
    if environment.get(OVERRIDE_VARIABLE).is_some() {
        loaders.push(OtherLoader {
            file: None,
            programs: format!("Most programs ignore {OVERRIDE_VARIABLE}, and"),
            severity: Severity::Error,
            fix: format!("Unset {OVERRIDE_VARIABLE} and run doctor again, to examine theirs.")
                .into(),
        });
    }
    // Conda's programs have their environment's folder built in, ahead of the system's.
    if let Some(prefix) = environment.get("CONDA_PREFIX").map(Path::new)
        && let Some(file) = usable(prefix.join("lib/libOpenCL.so.1"))
    {
        loaders.push(OtherLoader {
            file: Some(file),
            programs: "The programs of this conda environment".into(),
            severity: Severity::Warning,
            fix: Fix::with_command(
                "That loader reads only the environment's own vendors folder. Add the system's:",
                format!("conda install -p {} -c conda-forge ocl-icd-system", shell::quote(prefix)),
            ),
        });
    }
    let mut folders =
        environment.get("LD_LIBRARY_PATH").into_iter().flat_map(std::env::split_paths);
    if let Some((file, folder)) =
        folders.find_map(|folder| Some((usable(folder.join("libOpenCL.so"))?, folder)))
    {
        loaders.push(OtherLoader {
            file: Some(file),
            programs: "Programs that open libOpenCL.so, with no version,".into(),
            severity: Severity::Warning,
            fix: format!("Take {} out of LD_LIBRARY_PATH.", folder.display()).into(),
        });
    }
    loaders
}

impl OtherLoader {
    fn compare(self, expected: usize, settings: &Settings) -> Finding {
        let mut variables = registry::variables_of_any_program();
        variables.push((OVERRIDE_VARIABLE, self.file.clone().map(Into::into)));
        let list = List { api: Api::OpenCl, library: None };
        let listing = Helper::child(variables).call(&list, settings.start_timeout());
        let which = match &self.file {
            Some(file) => format!("the loader {}", file.display()),
            None => "the system's loader".into(),
        };
        let summary = format!("{} get {which}, which", self.programs);
        let fault = match listing.map(|listing| listing.devices().count()) {
            Ok(shown) if shown >= expected => {
                return Finding::ok(Code::LoaderFound, format!("{summary} shows the devices too"));
            }
            Ok(shown) => format!("shows {shown} of the {}", count(expected, "device")),
            Err(Fault::OutOfTime) => {
                return out_of_time(Code::LoaderHidesDevices, &format!("The trial of {which}"));
            }
            Err(fault) => fault.to_string(),
        };
        Finding::note(Code::LoaderHidesDevices, format!("{summary} {fault}"), self.fix)
            .with_severity(self.severity)
    }
}
