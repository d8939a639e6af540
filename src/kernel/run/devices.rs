//! Finds the devices that kernels are to run on, and starts helpers for their drivers.

use std::path::PathBuf;

use starpu_machine::api::opencl::registry;
use starpu_machine::api::{Api, DeviceKind, Reach};
use starpu_machine::finding::Check;
use starpu_machine::helper::Helper;
use starpu_machine::inventory::{Card, Helpers, Machine, View};
use starpu_machine::progress::Progress;
use starpu_machine::settings::{SettingError, Settings};
use starpu_machine::topology::LibraryFolders;
use starpu_machine::topology::pci::Vendor;

use super::options::{Mode, Options};
use super::report::Report;
use crate::kernel::probe::StandIn;

/// Packages install Oclgrind's driver under one of these names, and do not register it.
const OCLGRIND_LIBRARIES: [&str; 2] = ["oclgrind/liboclgrind-rt-icd.so", "liboclgrind-rt-icd.so"];

#[derive(Debug, thiserror::Error)]
pub enum DeviceError {
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(
        "--check-memory runs on Oclgrind: install it (the package oclgrind), \
         or name its library with --icd, and drop --device"
    )]
    NoSimulator,
    #[error("--debug needs a registered CPU device: install PoCL (pocl-opencl-icd)")]
    NoCpu,
    #[error(
        "there is no OpenCL device to run a kernel on. {}\n\
         `starpu machine-display` shows the drivers.",
        reasons.join("\n")
    )]
    NoDevice { reasons: Vec<String> },
}

pub fn discover(
    settings: &Settings,
    mode: Mode,
    progress: &mut dyn FnMut(Progress),
) -> Result<(Machine, Helpers), SettingError> {
    if settings.hwloc_input.is_some() {
        return Err(SettingError::new(
            "STARPU_HWLOC_INPUT",
            "kernels cannot run on another machine; unset it",
        ));
    }
    if !settings.uses(Api::OpenCl) {
        let problem =
            "kernels run through OpenCL only; drop the flag and STARPU_API, or add opencl";
        return Err(SettingError::new("--api", problem));
    }
    let settings = &Settings { apis: vec![Api::OpenCl], ..settings.clone() };
    match mode {
        Mode::Normal => Machine::discover_devices(settings, progress),
        Mode::Debug => Machine::in_process(settings),
        Mode::CheckMemory => Machine::discover_devices(&with_oclgrind(settings), progress),
    }
}

fn installed_oclgrind(settings: &Settings) -> Option<PathBuf> {
    let folders = LibraryFolders::new(settings);
    OCLGRIND_LIBRARIES.iter().find_map(|name| folders.find(name.as_ref()))
}

fn with_oclgrind(settings: &Settings) -> Settings {
    let mut settings = settings.clone();
    settings.extra_drivers.extend(installed_oclgrind(&settings));
    settings
}

/// Where risky inputs go: Oclgrind, or else a CPU device, whether or not it is in use.
pub fn stand_in(machine: &Machine, settings: &Settings, options: &Options) -> Option<StandIn> {
    let first_of = |kind| {
        let mut views = machine.cards.iter().filter_map(|card| card.view(Api::OpenCl));
        views.find(|view| view.info.kind == kind)
    };
    let library_of = |view: &View| machine.drivers[view.driver].path.clone();
    let oclgrind =
        || first_of(DeviceKind::Simulator).map(library_of).or_else(|| installed_oclgrind(settings));
    let oclgrind = options.use_oclgrind.then(oclgrind).flatten();
    oclgrind
        .map(|library| StandIn::oclgrind(&library))
        .or_else(|| first_of(DeviceKind::Cpu).map(|cpu| StandIn::cpu(cpu, &library_of(cpu))))
}

/// Makes a helper for each driver. If one is Oclgrind, it looks for data races too.
pub fn new_helpers(machine: &Machine) -> Vec<Helper> {
    let mut helpers = Vec::new();
    for driver in &machine.drivers {
        let mut variables = registry::variables_to_load_only(driver.library.as_ref());
        variables.push(("OCLGRIND_DATA_RACES", Some("1".into())));
        helpers.push(Helper::child(variables));
    }
    helpers
}

/// Returns at least one device, and says in `report` why others are left out.
pub fn choose<'a>(
    machine: &'a Machine,
    settings: &Settings,
    options: &Options,
    report: &mut Report,
) -> Result<Vec<&'a View>, DeviceError> {
    let selected = machine.select(&options.devices).map_err(|error| {
        only_through_cuda(machine, settings).iter().fold(error, |error, note| error.and(note))
    })?;
    let views = machine.cards.iter().filter_map(|card| card.view(Api::OpenCl));
    let is_selected = |device: &&View| selected.is_empty() || selected.contains(&device.card);
    let candidates = Vec::from_iter(views.filter(is_selected));
    let first_of = |kind| {
        let found = candidates.iter().find(|device| device.info.kind == kind);
        found.map(|&device| vec![device])
    };
    match options.mode {
        Mode::CheckMemory => first_of(DeviceKind::Simulator).ok_or(DeviceError::NoSimulator),
        Mode::Debug => first_of(DeviceKind::Cpu).ok_or(DeviceError::NoCpu),
        Mode::Normal => {
            let chosen = machine.views_to_try(&options.devices)?;
            let mut left_out = explain_left_out(&candidates, &chosen);
            // Starting CUDA takes time, so it is spared where NVIDIA's OpenCL shows every card.
            let is_nvidias =
                |view: &View| machine.drivers[view.driver].reach == Reach::Vendor(Vendor::Nvidia);
            if selected.is_empty()
                && !(machine.views().any(is_nvidias) && machine.unreached.is_empty())
            {
                left_out.extend(only_through_cuda(machine, settings));
            }
            if chosen.is_empty() {
                let findings = machine.findings.iter().map(ToString::to_string);
                return Err(DeviceError::NoDevice {
                    reasons: left_out.into_iter().chain(findings).collect(),
                });
            }
            if selected.is_empty() && chosen.iter().any(|device| device.exclusion.is_some()) {
                report.notes.push("No other device is in use, so kernels run on the CPU.".into());
            }
            report.notes.extend(left_out);
            report.warnings.extend(driver_problems(machine));
            Ok(chosen)
        }
    }
}

/// A sentence for each card that CUDA reaches, and that OpenCL, which found `machine`, does not.
fn only_through_cuda(machine: &Machine, settings: &Settings) -> Vec<String> {
    let is_wanted = settings.uses(Api::Cuda);
    let settings = Settings { apis: vec![Api::Cuda], ..settings.clone() };
    let found = is_wanted.then(|| Machine::discover_devices(&settings, &mut |_| ()));
    let Some(Ok((through_cuda, _helpers))) = found else { return Vec::new() };
    let is_unknown =
        |card: &&Card| machine.cards.iter().all(|known| !known.identity.matches(&card.identity));
    let explain = |(place, card): (usize, &Card)| {
        let number = machine.cards.len() + place;
        format!(
            "Device {number} ({}) is left out: only CUDA reaches it, and kernels run through OpenCL.",
            card.name
        )
    };
    through_cuda.cards.iter().filter(is_unknown).enumerate().map(explain).collect()
}

fn explain_left_out(candidates: &[&View], chosen: &[&View]) -> Vec<String> {
    let mut notes = Vec::new();
    for device in candidates {
        if chosen.iter().all(|used| used.card != device.card)
            && let Some(exclusion) = &device.exclusion
        {
            notes.push(format!("{} is left out: {exclusion}.", device.info.name));
        }
    }
    notes
}

fn driver_problems(machine: &Machine) -> Vec<String> {
    let problems =
        machine.findings.iter().filter(|own| own.is_problem() && own.check != Check::Filter);
    problems.map(ToString::to_string).collect()
}
