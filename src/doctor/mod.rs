//! Walks the chain from the hardware to a finished kernel. It changes nothing on the machine.

mod link;
mod probe;
mod setup;

pub use probe::Probe;
use schemars::JsonSchema;
use serde::Serialize;

use starpu_machine::api::DriverStatus;
use starpu_machine::api::opencl::registry;
use starpu_machine::api::{Api, List};
use starpu_machine::bus::{Direction, Memory};
use starpu_machine::finding::{Check, Finding, Severity};
use starpu_machine::helper::Helper;
use starpu_machine::inventory::{Machine, View};
use starpu_machine::progress::Progress;
use starpu_machine::sampling::{Location, Record};
use starpu_machine::settings::{SettingError, Settings};
use starpu_machine::threads::side_by_side_with;
use starpu_machine::topology::pci::Pcie;
use starpu_machine::units::{count, rate};

/// What a healthy node must have.
pub struct Demands {
    /// The values of `--device`.
    pub selection: Vec<String>,
    pub devices: Option<usize>,
    pub pinned_mb_s: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Diagnosis {
    pub findings: Vec<Finding>,
    /// The devices that were tried.
    pub devices: Vec<Tried>,
}

#[derive(Serialize, JsonSchema)]
pub struct Tried {
    pub index: usize,
    pub name: String,
    pub working: bool,
    pub pinned_up_mb_s: Option<f64>,
    pub pinned_down_mb_s: Option<f64>,
    /// The narrowest link on the way, under load.
    pub pcie: Option<Pcie>,
}

pub fn diagnose(
    settings: &Settings,
    demands: &Demands,
    progress: &mut dyn FnMut(Progress),
) -> Result<Diagnosis, SettingError> {
    if settings.hwloc_input.is_some() {
        return Err(SettingError::new(
            "STARPU_HWLOC_INPUT",
            "another machine cannot be examined from here; unset it",
        ));
    }
    let idle = link::paths_at_rest(settings);
    let (machine, mut helpers) = Machine::discover(settings, &[], progress)?;
    let devices = machine.views_to_try(Api::OpenCl, &demands.selection)?;
    let mut findings = machine.findings.clone();
    findings.extend(setup::examine(&machine, settings));
    // Distributions register drivers for hardware that is not there, so this is no fault by itself.
    let idle_drivers =
        machine.drivers.iter().filter(|driver| driver.status == DriverStatus::NoDevices);
    findings.extend(
        idle_drivers.filter_map(|driver| Some(Finding::ok(Check::Driver, driver.complaint()?))),
    );

    progress(Progress::Step {
        done: 0,
        total: devices.len() + 1,
        what: "trying the devices".into(),
    });
    let try_all = |(driver, helper): (usize, &mut Helper)| {
        let own = devices.iter().filter(|device| device.driver == driver);
        own.map(|&device| (device, probe::try_device(device, helper, settings.timeout())))
            .collect::<Vec<_>>()
    };
    let (tried, together) =
        side_by_side_with(helpers.by_driver.iter_mut().enumerate(), try_all, || {
            drivers_together(&machine, settings)
        });
    findings.extend(together);
    let mut tried: Vec<(&View, _)> = tried.into_iter().flatten().collect();
    tried.sort_by_key(|(device, _)| device.card);

    let record = Record::load(&Location::find(settings).file("toml")).ok().flatten();
    let mut diagnosis = Diagnosis { findings, devices: Vec::new() };
    for (done, (device, (working, findings))) in tried.into_iter().enumerate() {
        diagnosis.findings.extend(findings);
        let mut own = Tried {
            index: device.card.index(),
            name: device.info.name.clone(),
            working,
            pinned_up_mb_s: None,
            pinned_down_mb_s: None,
            pcie: None,
        };
        if working && (!device.info.shares_host_memory || demands.pinned_mb_s.is_some()) {
            progress(Progress::Step {
                done: done + 1,
                total: devices.len() + 1,
                what: format!("measuring {}", device.label()),
            });
            let stored = record.as_ref().and_then(|record| record.device(device, &machine));
            let stored = [Direction::Up, Direction::Down]
                .map(|direction| stored?.figures.best_mb_s(direction, Memory::Pinned));
            diagnosis.findings.extend(link::examine(
                device,
                &machine,
                &mut helpers.by_driver[device.driver],
                settings,
                &idle,
                stored,
                &mut own,
            ));
        }
        diagnosis.devices.push(own);
    }
    diagnosis.hold_to(demands, &machine);
    diagnosis.findings.sort_by_key(|finding| finding.check);
    Ok(diagnosis)
}

/// Every other program loads all the drivers into one process.
fn drivers_together(machine: &Machine, settings: &Settings) -> Option<Finding> {
    let sound: Vec<_> = machine
        .drivers
        .iter()
        .filter(|driver| matches!(driver.status, DriverStatus::Ok | DriverStatus::NoDevices))
        .collect();
    let names = sound.iter().map(|driver| driver.short_name()).collect::<Vec<_>>().join(", ");
    if sound.len() < 2 {
        return (!sound.is_empty())
            .then(|| Finding::ok(Check::Driver, format!("The driver {names} answers")));
    }
    let register = || {
        let folder = tempfile::tempdir()?;
        sound
            .iter()
            .enumerate()
            .try_for_each(|(index, driver)| {
                std::fs::write(folder.path().join(format!("{index}.icd")), &driver.library)
            })
            .map(|()| folder)
    };
    let folder = match register() {
        Ok(folder) => folder,
        Err(error) => {
            return Some(Finding::warning(
                Check::Driver,
                format!("The drivers were not tried together: {error}"),
                "Set TMPDIR to a writable folder.",
            ));
        }
    };
    let mut variables = registry::variables_to_load_only(folder.path());
    variables.push(("OCL_ICD_FILENAMES", None));
    Some(
        match Helper::child(variables)
            .call(&List { api: Api::OpenCl, library: None }, settings.timeout())
        {
            Ok(_) => Finding::ok(
                Check::Driver,
                format!("The drivers {names} answer, alone and together"),
            ),
            Err(fault) => Finding::error(
                Check::Driver,
                format!(
                    "The drivers {names} each work alone, but loaded together, as other programs load them, the process {fault}"
                ),
                "They often clash over LLVM. Unregister one, or give each program a folder with one .icd file in OCL_ICD_VENDORS.",
            ),
        },
    )
}

impl Diagnosis {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|own| own.severity == severity).count()
    }

    fn hold_to(&mut self, demands: &Demands, machine: &Machine) {
        let stand_in =
            self.devices.iter().any(|own| machine.cards[own.index].main_view().node.is_none());
        let fix = if stand_in {
            "A CPU device counts only with --opencl-on-cpus. If a GPU should be here, mend the findings above."
        } else {
            "Mend any finding above, or take the node out of service."
        };
        // A CPU device that stands in for missing GPUs must not pass for one.
        let counts = |own: &&Tried| {
            own.working
                && (machine.cards[own.index].main_view().node.is_some()
                    || !demands.selection.is_empty())
        };
        let working = self.devices.iter().filter(counts).count();
        self.findings.extend(demands.devices.map(|expected| {
            let summary =
                format!("{} expected, and {working} in working order", count(expected, "device"));
            if working < expected {
                Finding::error(Check::Expectation, summary, fix)
            } else {
                Finding::ok(Check::Expectation, summary)
            }
        }));
        let Some(least) = demands.pinned_mb_s else { return };
        if working == 0 {
            self.findings.push(Finding::error(
                Check::Expectation,
                format!("No device is in use that could reach {}", rate(least)),
                fix,
            ));
        }
        for own in self.devices.iter().filter(counts) {
            let label = machine.cards[own.index].main_view().label();
            self.findings.push(
                match own.pinned_up_mb_s.zip(own.pinned_down_mb_s).map(|(up, down)| up.min(down)) {
                    Some(slower) if slower >= least => Finding::ok(
                        Check::Expectation,
                        format!("{label} reaches {} both ways", rate(least)),
                    ),
                    Some(slower) => Finding::error(
                        Check::Expectation,
                        format!(
                            "{label} moves {}, below the {} asked for",
                            rate(slower),
                            rate(least)
                        ),
                        fix,
                    ),
                    None => Finding::error(
                        Check::Expectation,
                        format!("{label} could not be held to {}", rate(least)),
                        fix,
                    ),
                },
            );
        }
    }
}
