//! Decides which build of StarPU a set is for, and keeps the reason.

use std::fmt;
use std::path::PathBuf;

use super::config::{Counts, LENGTH_IN_1_3};
use crate::api::Api;
use crate::installation::KnownBuild;
use crate::inventory::Machine;
use crate::settings::{Build, Settings, StarpuVersion};

/// The StarPU to write files for.
#[derive(Clone, Debug)]
pub struct Target {
    pub build: Build,
    pub basis: Basis,
}

/// How the build is known. The first that applies counts.
#[derive(Clone, Debug, PartialEq)]
pub enum Basis {
    /// `--starpu-build` gives a list, or the installation that has this file.
    Named(Option<PathBuf>),
    /// This file of an installation tells it.
    Installed(PathBuf),
    /// The counts in a set that StarPU wrote tell it.
    StarpusSet,
    /// The stored set was derived for it.
    EarlierSet,
    /// Nothing tells it, and the user has asked for CUDA alone.
    OnlyApi,
    Default,
}

impl Target {
    /// `stored` has the counts of the stored set, and `is_starpus` says whether StarPU wrote that.
    pub(super) fn choose(
        machine: &Machine,
        settings: &Settings,
        stored: Option<&Counts>,
        is_starpus: bool,
    ) -> Self {
        let from_set = stored.and_then(|counts| match &counts.written_for {
            Some(build) => Some(Self { build: build.clone(), basis: Basis::EarlierSet }),
            None => is_starpus.then(|| Self {
                build: infer(counts, machine, settings),
                basis: Basis::StarpusSet,
            }),
        });
        match (machine.starpu.clone(), from_set) {
            (Some(known), from_set) => Self::of_known(known, from_set),
            (None, Some(from_set)) => from_set,
            (None, None) if !settings.uses(Api::OpenCl) => {
                let mut build = Build::default();
                build.add_backend(Api::Cuda);
                Self { build, basis: Basis::OnlyApi }
            }
            (None, None) => {
                let devices = [(Api::OpenCl, usize::MAX)].into();
                Self { build: Build { devices, ..Build::default() }, basis: Basis::Default }
            }
        }
    }

    /// A library without its header does not tell its limits, but the set that it wrote does.
    fn of_known(
        KnownBuild { mut build, evidence, is_named }: KnownBuild,
        set: Option<Self>,
    ) -> Self {
        if evidence.is_some()
            && build.max_numa_nodes.is_none()
            && let Some(Self { build: seen, .. }) =
                set.filter(|set| set.build.version == build.version)
        {
            build.max_numa_nodes = seen.max_numa_nodes;
            for (&api, most) in &mut build.devices {
                *most = seen.max_devices(api).max(*most);
            }
        }
        let basis = match evidence {
            Some(file) if !is_named => Basis::Installed(file),
            evidence => Basis::Named(evidence),
        };
        Self { build, basis }
    }

    /// The list that `--starpu-build` would take for it.
    pub fn list(&self) -> String {
        if self.basis == Basis::Default { "opencl".into() } else { self.build.to_string() }
    }

    /// Why it is this build, as a clause.
    pub fn reason(&self) -> String {
        match &self.basis {
            Basis::Named(None) => "--starpu-build or STARPU_BUILD says so".into(),
            Basis::Named(Some(file)) => format!("{} says so", file.display()),
            Basis::Installed(file) => format!("that is installed, as {} shows", file.display()),
            Basis::StarpusSet => "the set that StarPU wrote here has such counts".into(),
            Basis::EarlierSet => "the stored set was written for it".into(),
            Basis::OnlyApi => "no StarPU was found, and --api names CUDA alone".into(),
            Basis::Default => "no StarPU was found".into(),
        }
    }
}

/// Such as `the StarPU build cuda,max-cuda=4, because the stored set was written for it`.
impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the StarPU build {}, because {}", self.list(), self.reason())
    }
}

/// The build that would have written these counts on this machine. Fewer devices than the default
/// limit show only that the job saw no more.
fn infer(counts: &Counts, machine: &Machine, settings: &Settings) -> Build {
    let is_1_3 = counts.length <= LENGTH_IN_1_3;
    let version = if is_1_3 { StarpuVersion::V1_3 } else { StarpuVersion::V1_4 };
    let mut build = Build { version: Some(version), ..Build::default() };
    // StarPU sees neither the drivers that --icd adds, nor CPU devices unless it is told to.
    let would_count_opencl = settings.extra_drivers.is_empty()
        && machine
            .views_through(Api::OpenCl)
            .any(|view| view.node.is_some() && view.info.kind.is_card());
    for api in Api::ALL {
        if counts.devices(api) > 0 || (api == Api::OpenCl && !would_count_opencl) {
            build.add_backend(api);
            build.devices.insert(api, build.max_devices(api).max(counts.devices(api)));
        }
    }
    let topology = &machine.topology;
    if !is_1_3 && counts.cores == topology.cores && counts.numa_nodes < topology.numa_nodes.len() {
        build.max_numa_nodes = Some(counts.numa_nodes);
    }
    build
}
