//! Finds out whether a variable that overrides a driver is why the driver or a device fails, by
//! trying again without it.

use starpu_machine::api::{DriverStatus, List};
use starpu_machine::finding::{Code, Finding, Fix};
use starpu_machine::helper::Helper;
use starpu_machine::inventory::{Helpers, Machine};
use starpu_machine::settings::Settings;

use super::device::{Condition, Tester, Trial};

/// The variables that change how a driver works, rather than which devices it shows.
const OVERRIDES: [&str; 18] = [
    "CUDA_FORCE_PTX_JIT",
    "CUDA_FORCE_JIT",
    "CUDA_DISABLE_PTX_JIT",
    "CUDA_DISABLE_JIT",
    "CUDA_INJECTION64_PATH",
    "CUDA_MPS_PIPE_DIRECTORY",
    "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT",
    "HSA_OVERRIDE_GFX_VERSION",
    "HSA_ENABLE_SDMA",
    "HSA_XNACK",
    "HSA_TOOLS_LIB",
    "GPU_MAX_ALLOC_PERCENT",
    "AMD_OCL_BUILD_OPTIONS",
    "AMD_OCL_BUILD_OPTIONS_APPEND",
    "NEOReadDebugKeys",
    "POCL_EXTRA_BUILD_FLAGS",
    "POCL_LLVM_CPU_NAME",
    "MESA_LOADER_DRIVER_OVERRIDE",
];

/// A note of the overrides that are set, and an error if a driver shows devices only without them.
pub(super) fn check_drivers(
    machine: &Machine,
    helpers: &Helpers,
    settings: &Settings,
) -> Vec<Finding> {
    let set = settings.environment.assignments(&OVERRIDES);
    if set.is_empty() {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for (driver, helper) in machine.drivers.iter().zip(&helpers.by_driver) {
        if matches!(
            driver.status,
            DriverStatus::NoDevices | DriverStatus::Failed | DriverStatus::Crashed
        ) && let Some(mut plain) = without_overrides(helper)
            && let Ok(listing) =
                plain.call(&List { api: driver.api, library: None }, settings.start_timeout())
            && listing.devices().next().is_some()
        {
            let mut finding = blame(&format!("The driver {}", driver.short_name()), settings);
            let symptom = machine.findings.iter().find(|finding| finding.code == driver.code);
            finding.cards = symptom.map_or(Vec::new(), |symptom| symptom.cards.clone());
            findings.push(finding);
        }
    }
    if findings.is_empty() {
        findings.push(Finding::ok(
            Code::DriverOverride,
            format!("{} changes what a driver does", set.join(", ")),
        ));
    }
    findings
}

/// The error for the devices that work only without the overrides. The first that failed stands for
/// all of its driver's.
pub(super) fn check_devices(
    tester: &Tester,
    trials: &[Trial],
    helpers: &mut Helpers,
) -> Option<Finding> {
    tester.settings.environment.assignments(&OVERRIDES).first()?;
    let has_failed = |trial: &&Trial| {
        let is_broken = matches!(trial.condition, Condition::Broken(_)) && !trial.has_hung();
        is_broken || trial.findings.iter().any(|finding| finding.code == Code::DeviceFlaw)
    };
    let view = trials.iter().find(has_failed)?.view;
    let again = tester.try_abilities(view, &mut without_overrides(helpers.of(view))?);
    if again.condition != Condition::Works || has_failed(&&again) {
        return None;
    }
    let alike = trials.iter().filter(has_failed).filter(|trial| trial.view.driver == view.driver);
    Some(alike.fold(blame(&view.label(), tester.settings), |finding, trial| {
        finding.about(trial.view.card_name())
    }))
}

fn without_overrides(helper: &Helper) -> Option<Helper> {
    helper.sibling_with(OVERRIDES.map(|name| (name, None)).into())
}

fn blame(subject: &str, settings: &Settings) -> Finding {
    let environment = &settings.environment;
    let names: Vec<_> =
        OVERRIDES.into_iter().filter(|name| environment.raw(name).is_some()).collect();
    let summary = format!(
        "{subject} fails under {}, and works without",
        environment.assignments(&names).join(", ")
    );
    let fix = Fix::with_command("Let the driver be:", format!("unset {}", names.join(" ")));
    Finding::error(Code::DriverOverride, summary, fix)
}
