//! Makes one finding of each cause, which names all the GPUs that are missing because of it.

use super::gpu::{Evidence, Reason, is_opencl_needed};
use super::wsl;
use crate::api::{Api, Backend, Cause, Driver, DriverStatus, Reach, Shown, Survey};
use crate::finding::{CardName, Code, Finding, Severity};
use crate::inventory::machine::Machine;
use crate::inventory::unreached::{Standing, Unreached};
use crate::settings::Settings;
use crate::topology::Sysroot;
use crate::topology::pci::{Gpu, Vendor};

/// What keeps the APIs from reaching the devices that they should.
#[derive(Default)]
pub struct Explanation {
    pub findings: Vec<Finding>,
    pub unreached: Vec<Unreached>,
}

/// A reason, with the GPUs and the APIs that it has been found for.
struct Shared<'a> {
    finding: Finding,
    gpus: Vec<&'a Gpu>,
    apis: Vec<Api>,
    /// How many of the GPUs it holds for, where it cannot be told which.
    only: usize,
}

pub fn explain(machine: &Machine, backends: &[&Backend], settings: &Settings) -> Explanation {
    let mut explanation = Explanation::default();
    let mut own_reasons = Vec::new();
    let mut general_advice = Vec::new();
    let mut effects = Vec::new();
    for backend in backends {
        let survey = survey(machine, backend.api);
        if !backend.discovery.is_expected(&survey, settings) {
            continue;
        }
        let causes = causes(backend, &survey, settings);
        let mut missing = machine.gpus_not_reached_by(backend.api);
        missing.retain(|gpu| backend.discovery.driver_package(gpu.vendor).is_some());
        let evidence = Evidence {
            machine,
            backend,
            survey: &survey,
            causes: &causes,
            missing: &missing,
            settings,
        };

        let mut gpus_of_cause = vec![Vec::new(); causes.len()];
        for &gpu in &missing {
            let standing = match evidence.reason_for(gpu) {
                Reason::Cause(index) => {
                    gpus_of_cause[index].push(gpu);
                    Standing::Faulty
                }
                Reason::Own(standing, finding) => {
                    add_reason(&mut own_reasons, finding, &[gpu], backend.api, usize::MAX);
                    standing
                }
                Reason::LeftOut(count, finding) => {
                    let suspects = machine.indistinguishable_from(gpu, backend.api);
                    add_reason(&mut own_reasons, finding, &suspects, backend.api, count);
                    Standing::Faulty
                }
            };
            let address = gpu.address.clone();
            explanation.unreached.push(Unreached { address, api: backend.api, standing });
        }
        let is_spare = backend.api == Api::OpenCl
            && !survey.has_gpus
            && !is_opencl_needed(machine, settings)
            && (machine.views_through(Api::Cuda).next().is_some()
                || missing.iter().any(|gpu| gpu.vendor == Vendor::Nvidia));
        for (Cause { finding, shown, reach }, gpus) in causes.into_iter().zip(gpus_of_cause) {
            match shown {
                _ if !gpus.is_empty() => {
                    effects.push(Shared {
                        finding,
                        gpus,
                        apis: vec![backend.api],
                        only: usize::MAX,
                    });
                }
                _ if is_spare && is_about_absence(&finding, reach) => {
                    if missing.is_empty() && shown != Shown::OnlyForAGpu {
                        let note = finding.with_code(Code::OpenclAbsent);
                        explanation.findings.push(note.with_severity(Severity::Ok));
                    }
                }
                Shown::Always => explanation.findings.push(finding),
                Shown::UnlessExplained => general_advice.push(finding),
                Shown::OnlyForAGpu => {}
            }
        }
    }
    explanation.findings.extend(join_apis(effects).into_iter().map(Shared::into_cause_with_effect));
    // Where CUDA does not work either, its own finding is the one that matters.
    let is_moot = |shared: &Shared| {
        shared.finding.code == Code::OpenclAbsent
            && machine.views_through(Api::Cuda).next().is_none()
    };
    own_reasons.retain(|shared| !is_moot(shared));
    let mut about_gpus: Vec<_> =
        join_apis(own_reasons).into_iter().map(Shared::into_finding).collect();
    if !machine.views().any(|view| view.info.kind.is_card()) {
        about_gpus.extend(wsl::explain(&Sysroot::new(settings)));
    }
    if !about_gpus.iter().any(Finding::is_problem) {
        explanation.findings.extend(general_advice);
    }
    explanation.findings.extend(about_gpus);
    explanation
}

/// Whether a cause only says that no OpenCL is set up for NVIDIA's cards.
fn is_about_absence(finding: &Finding, reach: Reach) -> bool {
    match finding.code {
        Code::OpenclAbsent | Code::LoaderBroken | Code::DriverUnregistered => true,
        Code::DriverCrashed | Code::DriverHung | Code::DriverFailed => false,
        _ => matches!(reach, Reach::Vendor(Vendor::Nvidia) | Reach::EveryGpu),
    }
}

/// Makes one of the reasons that two APIs have alike for the same GPUs.
fn join_apis(reasons: Vec<Shared>) -> Vec<Shared> {
    let mut joined: Vec<Shared> = Vec::new();
    for reason in reasons {
        let is_same = |earlier: &&mut Shared| {
            earlier.has_cause_of(&reason.finding)
                && card_names(&earlier.gpus) == card_names(&reason.gpus)
        };
        match joined.iter_mut().find(is_same) {
            Some(earlier) => earlier.apis.extend(reason.apis),
            None => joined.push(reason),
        }
    }
    joined
}

fn survey(machine: &Machine, api: Api) -> Survey<'_> {
    Survey {
        drivers: machine.drivers.iter().filter(|driver| driver.api == api).collect(),
        has_devices: machine.views_through(api).next().is_some(),
        has_gpus: machine.views_through(api).any(|view| view.info.kind.is_card()),
        unregistered: machine.unregistered.iter().filter(|library| library.api == api).collect(),
    }
}

fn causes(backend: &Backend, survey: &Survey, settings: &Settings) -> Vec<Cause> {
    let mut causes = backend.discovery.explain_registration(survey, settings);
    for cause in
        survey.drivers.iter().filter_map(|driver| unhealthy_driver(driver, survey, settings))
    {
        // All the drivers have the same complaint about a loader.
        let is_the_loaders = |cause: &Cause| cause.finding.code == Code::LoaderBroken;
        if !(is_the_loaders(&cause) && causes.iter().any(is_the_loaders)) {
            causes.push(cause);
        }
    }
    causes
}

fn unhealthy_driver(driver: &Driver, survey: &Survey, settings: &Settings) -> Option<Cause> {
    if driver.problem_is_harmless {
        return None;
    }
    let summary = driver.complaint()?;
    let fix = driver.fix.clone()?;
    let severity = match driver.status {
        // Such a driver harms no program, so it is an error only where its devices are needed.
        DriverStatus::Ok | DriverStatus::NoDevices => {
            let is_needed = driver.reach == Reach::NoGpu
                && (!survey.has_gpus || settings.opencl_on_cpus || settings.opencl_only_on_cpus);
            if is_needed { Severity::Error } else { Severity::Warning }
        }
        DriverStatus::Duplicate => Severity::Warning,
        // An upgrade, or an image for several kinds of node, leaves such files behind.
        DriverStatus::NotLoaded if survey.has_gpus && matches!(driver.reach, Reach::Vendor(_)) => {
            Severity::Warning
        }
        _ => Severity::Error,
    };
    let reach = match driver.status {
        DriverStatus::Duplicate => Reach::NoGpu,
        DriverStatus::NoLoader | DriverStatus::BadLoader => Reach::EveryGpu,
        _ => driver.reach,
    };
    Some(Cause::new(Finding::note(driver.code, summary, fix).with_severity(severity), reach))
}

fn add_reason<'a>(
    reasons: &mut Vec<Shared<'a>>,
    finding: Finding,
    gpus: &[&'a Gpu],
    api: Api,
    only: usize,
) {
    let is_same = |shared: &Shared| {
        shared.apis == [api] && shared.has_cause_of(&finding) && shared.gpus[0].form == gpus[0].form
    };
    let shared = match reasons.iter().position(is_same) {
        Some(index) => &mut reasons[index],
        None => reasons.push_mut(Shared { finding, gpus: Vec::new(), apis: vec![api], only }),
    };
    for gpu in gpus {
        if shared.gpus.iter().all(|known| known.address != gpu.address) {
            shared.gpus.push(gpu);
        }
    }
}

impl Shared<'_> {
    /// Two findings with one code are still two causes if they need different things done.
    fn has_cause_of(&self, finding: &Finding) -> bool {
        self.finding.code == finding.code && self.finding.fix == finding.fix
    }

    fn into_finding(self) -> Finding {
        let Self { finding, gpus, apis, only } = self;
        let summary = if only < gpus.len() {
            let symptom = symptom(&gpus, only, &apis);
            format!("{only} of the {symptom}, and which cannot be told: {}", finding.summary)
        } else {
            let separator = if gpus.len() == 1 { ":" } else { ". In each case," };
            format!("The {}{separator} {}", symptom(&gpus, gpus.len(), &apis), finding.summary)
        };
        Finding { summary, cards: card_names(&gpus), ..finding }
    }

    /// A cause that costs a GPU is an error, whatever it would be otherwise.
    fn into_cause_with_effect(self) -> Finding {
        let Self { finding, gpus, apis, .. } = self;
        let cause = finding.summary.trim_end_matches('.');
        let summary = format!("{cause}. So the {}", symptom(&gpus, gpus.len(), &apis));
        Finding { summary, cards: card_names(&gpus), ..finding }.with_severity(Severity::Error)
    }
}

/// Such as `NVIDIA GPUs [10de:2330] at 0000:03:00.0, 0000:04:00.0 have no OpenCL device`.
fn symptom(gpus: &[&Gpu], affected: usize, apis: &[Api]) -> String {
    let describe = |alike: &[&Gpu]| match alike {
        [gpu] => gpu.to_string(),
        _ => {
            let addresses: Vec<_> = alike.iter().map(|gpu| gpu.address.to_string()).collect();
            format!("{}s [{}] at {}", alike[0].noun(), alike[0].id, addresses.join(", "))
        }
    };
    let models: Vec<_> =
        gpus.chunk_by(|first, second| first.id == second.id).map(describe).collect();
    let apis: Vec<_> = apis.iter().map(|api| api.name()).collect();
    let verb = if affected == 1 { "has" } else { "have" };
    format!("{} {verb} no {} device", models.join(" and the "), apis.join(" or "))
}

fn card_names(gpus: &[&Gpu]) -> Vec<CardName> {
    let name = |gpu: &&Gpu| CardName {
        index: None,
        name: format!("{} [{}]", gpu.noun(), gpu.id),
        pci_address: Some(gpu.address.clone()),
    };
    gpus.iter().map(name).collect()
}
