//! The OpenCL drivers that are known by name, and the troubles that are particular to each.

use std::path::{Path, PathBuf};

use crate::api::{Driver, DriverProblem, DriverStatus, Reach, nvidia};
use crate::finding::{Code, Finding, Fix};
use crate::settings::Settings;
use crate::topology::Sysroot;
use crate::topology::pci::{Gpu, Vendor};
use crate::{files, shell};

/// One maker's driver, in all its versions.
pub(super) struct Family {
    pub library: &'static str,
    /// The usual name of its `.icd` file, less the extension.
    pub icd_name: &'static str,
    /// The vendor whose GPUs need it. A driver that no GPU needs has none.
    pub vendor: Option<Vendor>,
    /// Whether a copy that nothing registers is worth pointing out.
    pub is_looked_for: bool,
}

const fn family(library: &'static str, icd_name: &'static str, vendor: Option<Vendor>) -> Family {
    Family { library, icd_name, vendor, is_looked_for: true }
}

const NVIDIA: Family = family("libnvidia-opencl.so.1", "nvidia", Some(Vendor::Nvidia));
const POCL: Family = family("libpocl.so.2", "pocl", None);
const RUSTICL: Family =
    Family { is_looked_for: false, ..family("libRusticlOpenCL.so.1", "rusticl", None) };

pub(super) const FAMILIES: [Family; 8] = [
    NVIDIA,
    family("libamdocl64.so", "amdocl64", Some(Vendor::Amd)),
    family("libigdrcl.so", "intel", Some(Vendor::Intel)),
    family("libintelocl.so", "intel64", None),
    POCL,
    RUSTICL,
    Family { is_looked_for: false, ..family("libMesaOpenCL.so.1", "mesa", None) },
    Family { is_looked_for: false, ..family("liboclgrind-rt-icd.so", "oclgrind", None) },
];

const RUSTICL_VARIABLE: &str = "RUSTICL_ENABLE";
/// For each kernel driver, what Mesa calls its own driver for the same GPUs.
const MESA_DRIVERS: [(&str, &str); 5] = [
    ("amdgpu", "radeonsi"),
    ("radeon", "radeonsi"),
    ("i915", "iris"),
    ("xe", "iris"),
    ("nouveau", "nouveau"),
];

impl Family {
    /// The family of a driver, by the name of its library or else by that of its `.icd` file.
    fn of(driver: &Driver) -> Option<&'static Self> {
        let icd_name = Path::new(&driver.source).file_stem();
        let by_library = FAMILIES.iter().find(|family| family.has_library(&driver.path));
        by_library
            .or_else(|| FAMILIES.iter().find(|family| icd_name == Some(family.icd_name.as_ref())))
    }

    /// A registration may name the library with another version after `.so`.
    pub fn has_library(&self, library: &Path) -> bool {
        library.file_prefix() == Path::new(self.library).file_prefix()
    }

    fn includes(&self, driver: &Driver) -> bool {
        Self::of(driver).is_some_and(|family| family.library == self.library)
    }
}

/// The GPUs that depend on a driver.
pub(super) fn reach(driver: &Driver) -> Reach {
    Family::of(driver)
        .map_or(Reach::Unknown, |family| family.vendor.map_or(Reach::NoGpu, Reach::Vendor))
}

/// A cause that is known for this family of drivers, and present on this machine. `library` looks
/// for the driver's file.
pub(super) fn known_trouble(
    driver: &Driver,
    library: impl FnOnce() -> Option<PathBuf>,
    settings: &Settings,
) -> Option<DriverProblem> {
    let has_loaded = driver.status.is_broken()
        || matches!(driver.status, DriverStatus::Ok | DriverStatus::NoDevices);
    if driver.status == DriverStatus::NotLoaded && NVIDIA.includes(driver) {
        let (cause, fix) = nvidia::withheld_libraries(settings)?;
        Some(
            DriverProblem::new(driver.status, format!("is not there: {cause}"), fix)
                .coded(Code::LibrariesWithheld),
        )
    } else if !has_loaded {
        None
    } else if POCL.includes(driver) {
        unusable_pocl_cache(driver.status, settings)
    } else if NVIDIA.includes(driver) && driver.status != DriverStatus::Ok {
        nvidia::version_mismatch(&library()?, driver.status, &Sysroot::new(settings))
    } else if RUSTICL.includes(driver) && driver.status == DriverStatus::NoDevices {
        rusticl_is_off(settings)
    } else {
        None
    }
}

/// PoCL builds every kernel in its cache folder. It hides its devices if it cannot create that
/// folder, and fails every build with no word of the cause if it cannot write there.
fn unusable_pocl_cache(status: DriverStatus, settings: &Settings) -> Option<DriverProblem> {
    let below = |name, rest| Some((name, Path::new(settings.environment.get(name)?).join(rest)));
    let (variable, folder) = below("POCL_CACHE_DIR", "")
        .or_else(|| below("XDG_CACHE_HOME", "pocl/kcache"))
        .or_else(|| below("HOME", ".cache/pocl/kcache"))
        .unwrap_or(("its default", PathBuf::from("/tmp/pocl/kcache")));
    let obstacle = files::obstacle_to_writing_in(&folder)?;
    let cause = format!(
        "cannot build kernels: its cache folder {}, from {variable}, {obstacle}",
        folder.components().as_path().display()
    );
    let fix = Fix::with_command(
        "Give PoCL a writable cache folder, for example:",
        "export POCL_CACHE_DIR=\"$(mktemp -d)\"",
    );
    Some(DriverProblem::new(status, cause, fix).coded(Code::DriverMisconfigured))
}

fn rusticl_is_off(settings: &Settings) -> Option<DriverProblem> {
    settings.environment.get(RUSTICL_VARIABLE).is_none().then(|| {
        let cause = format!("shows no device until {RUSTICL_VARIABLE} names one of Mesa's drivers");
        let fix = format!(
            "Set {RUSTICL_VARIABLE} to radeonsi, iris or nouveau for a GPU, or to llvmpipe for the \
             CPU."
        );
        DriverProblem::new(DriverStatus::NoDevices, cause, fix).harmless()
    })
}

/// Why rusticl does not show a GPU that it could serve, if it is among the `drivers`.
pub(super) fn rusticl_omits(
    gpu: &Gpu,
    drivers: &[&Driver],
    settings: &Settings,
) -> Option<Finding> {
    let answers =
        |driver: &Driver| matches!(driver.status, DriverStatus::Ok | DriverStatus::NoDevices);
    let rusticl = drivers.iter().find(|driver| RUSTICL.includes(driver) && answers(driver))?;
    let kernel_driver = gpu.kernel_driver.as_deref()?;
    let &(_, needed) = MESA_DRIVERS.iter().find(|(kernel, _)| *kernel == kernel_driver)?;
    let enabled = settings.environment.get(RUSTICL_VARIABLE).unwrap_or_default().to_string_lossy();
    // An entry may pick one of its driver's devices, as in `radeonsi:0`.
    if enabled.split(',').any(|entry| entry == needed) {
        return Some(Finding::error(
            Code::DriverEmpty,
            format!(
                "Mesa's rusticl has {needed} enabled, and does not support the GPU{}",
                rusticl.quoted_output()
            ),
            "Use a newer Mesa, or the driver of the GPU's maker.",
        ));
    }
    let value = if enabled.is_empty() { needed.into() } else { format!("{enabled},{needed}") };
    Some(Finding::error(
        Code::DriverMisconfigured,
        format!("Mesa's rusticl shows a GPU only if {RUSTICL_VARIABLE} names its driver, {needed}"),
        Fix::with_command(
            "Enable it:",
            format!("export {RUSTICL_VARIABLE}={}", shell::quote(value)),
        ),
    ))
}
