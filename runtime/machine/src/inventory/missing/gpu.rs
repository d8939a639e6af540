//! Finds the reason why one GPU on the PCI bus has no device in one API.

use super::grant::Grant;
use super::{access, hardware};
use crate::api::{Api, Backend, Cause, Driver, DriverStatus, Reach, Survey};
use crate::finding::{Code, Finding, Fix, Severity};
use crate::inventory::card::View;
use crate::inventory::machine::Machine;
use crate::inventory::unreached::Standing;
use crate::settings::Settings;
use crate::topology::pci::{self, Form, Gpu, Vendor};
use crate::topology::{Sysroot, device_files};
use crate::units::count;

/// Why one GPU has no device.
pub(super) enum Reason {
    /// The summary of this finding is a clause that goes after "The GPU has no device:".
    Own(Standing, Finding),
    /// It is one of the GPUs of which this many are left out by a driver that shows others.
    LeftOut(usize, Finding),
    /// It follows from the API's cause with this index.
    Cause(usize),
}

/// All that is known of one API on a machine.
pub(super) struct Evidence<'a> {
    pub machine: &'a Machine,
    pub backend: &'a Backend,
    pub survey: &'a Survey<'a>,
    pub causes: &'a [Cause],
    pub missing: &'a [&'a Gpu],
    pub settings: &'a Settings,
}

/// Many NVIDIA nodes, and most containers, have CUDA and no OpenCL. That is a fault only if the
/// user has asked for OpenCL in some way.
pub(super) fn is_opencl_needed(machine: &Machine, settings: &Settings) -> bool {
    machine.drivers.iter().all(|driver| driver.api != Api::Cuda)
        || settings.apis.contains(&Api::OpenCl)
        || settings.opencl_workers.is_some_and(|count| count > 0)
        || settings.worker_devices.is_some()
        || settings.opencl_on_cpus
        || settings.opencl_only_on_cpus
        || !settings.extra_drivers.is_empty()
}

impl Evidence<'_> {
    pub fn reason_for(&self, gpu: &Gpu) -> Reason {
        if let Some(note) = hardware::other_purpose(gpu) {
            return Reason::Own(Standing::Idle, note);
        }
        match self.reason_as_if_wanted(gpu) {
            withheld @ Reason::Own(Standing::Withheld, _) => withheld,
            reason if self.is_left_to_cuda(gpu) => {
                let finding = self.finding_of(reason).with_code(Code::OpenclAbsent);
                let summary = format!(
                    "that is no fault where CUDA is used. If OpenCL is wanted: {}",
                    finding.summary
                );
                Reason::Own(
                    Standing::Idle,
                    Finding { summary, ..finding }.with_severity(Severity::Ok),
                )
            }
            reason if let Some(purpose) = self.why_unwanted(gpu) => {
                let finding = self.finding_of(reason);
                let summary = format!("{purpose}. If it is wanted: {}", finding.summary);
                let note = Finding { summary, ..finding }.with_code(Code::CardIdle);
                Reason::Own(Standing::Idle, note.with_severity(Severity::Ok))
            }
            // A processor's GPU may be all that a laptop has, or a server's spare part.
            Reason::Own(_, finding) if gpu.form == Form::Integrated && !self.has_software(gpu) => {
                Reason::Own(Standing::Idle, finding.with_severity(Severity::Warning))
            }
            reason => reason,
        }
    }

    fn finding_of(&self, reason: Reason) -> Finding {
        match reason {
            Reason::Own(_, finding) | Reason::LeftOut(_, finding) => finding,
            Reason::Cause(index) => self.causes[index].finding.clone(),
        }
    }

    /// Whether OpenCL is simply not set up for a GPU that CUDA serves, or is there to serve. A
    /// driver that is set up, and breaks or loses a card, is a fault whoever needs it.
    fn is_left_to_cuda(&self, gpu: &Gpu) -> bool {
        let mut through_cuda = self.machine.gpus_not_reached_by(Api::Cuda).into_iter();
        let cuda_reaches_it = through_cuda.all(|other| other.address != gpu.address);
        self.backend.api == Api::OpenCl
            && gpu.vendor == Vendor::Nvidia
            && !is_opencl_needed(self.machine, self.settings)
            && self.own_drivers(gpu.vendor).all(|driver| match driver.status {
                DriverStatus::NoDevices => cuda_reaches_it,
                status => status != DriverStatus::Ok && !status.is_broken(),
            })
    }

    /// What a GPU is there for, if the machine plainly computes on others.
    fn why_unwanted(&self, gpu: &Gpu) -> Option<&'static str> {
        let is_discrete =
            |other: &&Gpu| other.form != Form::Integrated && other.vendor != Vendor::Other;
        let mut discrete = self.machine.pci_gpus.iter().filter(is_discrete);
        match gpu.form {
            Form::Integrated => discrete
                .next()
                .map(|_| "it is the processor's own, and another GPU is there to compute"),
            Form::GraphicsCard if !self.has_software(gpu) => discrete
                .any(|other| other.vendor != gpu.vendor && !self.is_missing(other))
                .then_some("it seems only to drive a screen"),
            _ => None,
        }
    }

    /// Whether someone has installed the vendor's driver, and so means to compute on its GPUs.
    fn has_software(&self, gpu: &Gpu) -> bool {
        self.own_drivers(gpu.vendor).next().is_some()
            || self.survey.unregistered.iter().any(|library| library.vendor == Some(gpu.vendor))
    }

    fn is_missing(&self, gpu: &Gpu) -> bool {
        self.missing.iter().any(|missing| missing.address == gpu.address)
    }

    /// Goes from the hardware up to the software, and stops at the first thing that is in the way.
    fn reason_as_if_wanted(&self, gpu: &Gpu) -> Reason {
        let faulty = |finding| Reason::Own(Standing::Faulty, finding);
        let root = Sysroot::new(self.settings);
        let omission = self.backend.discovery.explain_omission(gpu, self.survey, self.settings);
        if let Some(finding) = hardware::fault(gpu, &root) {
            return faulty(finding);
        }
        let siblings: Vec<_> = self.views_of(gpu.vendor).collect();
        let grant = Grant::around(gpu, &self.machine.pci_gpus, siblings.len(), self.settings);
        if let Some(note) = grant.withholds(gpu) {
            return Reason::Own(Standing::Withheld, note);
        }
        if let Some(sibling) = siblings.iter().find(|view| self.is_vendors_own(view)) {
            return self.left_out(gpu, sibling, siblings.len(), &grant);
        }
        let own_driver = self.own_drivers(gpu.vendor).next();
        if own_driver.is_none_or(|driver| driver.problem_is_harmless || driver.status.is_broken())
            && let Some(finding) = self.closed_files(gpu, &grant, omission.is_some(), &root)
        {
            return faulty(finding);
        }
        if let Some(index) = self.cause_for(gpu.vendor, omission.is_some()) {
            return Reason::Cause(index);
        }
        match (own_driver, omission, siblings.first()) {
            (Some(driver), omission, _) => faulty(self.empty_driver(gpu, driver, omission, &grant)),
            (None, Some(omission), _) => faulty(omission),
            (None, None, Some(sibling)) => self.left_out(gpu, sibling, siblings.len(), &grant),
            (None, None, None) => faulty(Finding::error(
                Code::DriverNotInstalled,
                "its driver is not installed",
                format!("Install {}.", self.package(gpu)),
            )),
        }
    }

    fn package(&self, gpu: &Gpu) -> &'static str {
        self.backend.discovery.driver_package(gpu.vendor).unwrap_or("its driver")
    }

    /// The API's devices of a vendor, not counting those that a second driver shows again.
    fn views_of(&self, vendor: Vendor) -> impl Iterator<Item = &View> {
        self.machine.views_through(self.backend.api).filter(move |view| {
            let on_bus = self.machine.gpu_of(view).map(|gpu| gpu.vendor);
            view.info.kind.is_card()
                && !view.is_through_second_driver()
                && on_bus.unwrap_or(Vendor::from_id(view.info.vendor_id)) == vendor
        })
    }

    /// Mesa may show one GPU, and be silent on why the vendor's own driver shows none.
    fn is_vendors_own(&self, view: &View) -> bool {
        self.machine.drivers[view.driver].reach != Reach::NoGpu
    }

    fn own_drivers(&self, vendor: Vendor) -> impl Iterator<Item = &Driver> {
        let drivers = self.survey.drivers.iter().copied();
        drivers.filter(move |driver| {
            driver.reach == Reach::Vendor(vendor) && driver.status != DriverStatus::Duplicate
        })
    }

    /// The index of the cause that accounts for a vendor's missing GPUs.
    fn cause_for(&self, vendor: Vendor, has_other_reason: bool) -> Option<usize> {
        let with_reach = |reach| self.causes.iter().position(|cause| cause.reach == reach);
        let has_no_known_driver = self.own_drivers(vendor).next().is_none() && !has_other_reason;
        with_reach(Reach::EveryGpu)
            .or_else(|| with_reach(Reach::Vendor(vendor)))
            .or_else(|| with_reach(Reach::Unknown).filter(|_| has_no_known_driver))
    }

    fn closed_files(
        &self,
        gpu: &Gpu,
        grant: &Grant,
        has_other_driver: bool,
        root: &Sysroot,
    ) -> Option<Finding> {
        let has_own_driver = self.own_drivers(gpu.vendor).next().is_some();
        // Mesa needs only each GPU's own file.
        let shared = if has_own_driver || !has_other_driver {
            device_files::shared_files(gpu.vendor, root)
        } else {
            Vec::new()
        };
        let own = grant.files();
        let own = own.first().filter(|_| own.iter().all(|file| !file.is_open()));
        let mut needed = shared.iter().chain(own.copied());
        let mut finding = needed.find_map(|file| access::error(file, gpu.vendor, root))?;
        if !has_own_driver && !has_other_driver && self.cause_for(gpu.vendor, false).is_none() {
            let fix = finding.fix.as_mut()?;
            fix.advice = format!("It needs {} too. {}", self.package(gpu), fix.advice);
        }
        Some(finding)
    }

    /// The reason for a GPU that is missing from a driver which shows others of its vendor.
    fn left_out(&self, gpu: &Gpu, sibling: &View, shown: usize, grant: &Grant) -> Reason {
        let driver = &self.machine.drivers[sibling.driver];
        let mut cause = format!(
            "the driver {} shows only {}",
            driver.short_name(),
            count(shown, "other device")
        );
        if let Some(filter) = grant.filter(gpu) {
            cause += &format!(" under {}", filter.assignments);
        }
        cause += &driver.quoted_output();
        let is_same_model = |other: &Gpu| other.id == gpu.id && !self.is_missing(other);
        let fix = if sibling.is_partition() && shown == 1 {
            "Before release 570 of the driver, a process sees one MIG partition and nothing beside \
             it. `starpu doctor` tells whether the other cards are sound."
        } else if self.machine.pci_gpus.iter().any(is_same_model) {
            "The driver is sound, so suspect the card. Drain the node, and reset the card or power \
             the node off and on. If it stays missing, have it replaced."
        } else {
            "Check that this release of the driver supports that model. If it does, reset the card \
             or power the node off and on."
        };
        // Partitions count as devices, so with those no shortfall shows, and no GPU is excused.
        let lacking =
            Some(grant.shortfall(gpu)).filter(|&lacking| lacking > 0).unwrap_or(usize::MAX);
        Reason::LeftOut(lacking, Finding::error(Code::CardNotShown, cause, fix))
    }

    /// The error for a vendor's driver that loads, has its device files, and still shows nothing.
    fn empty_driver(
        &self,
        gpu: &Gpu,
        driver: &Driver,
        other_way: Option<Finding>,
        grant: &Grant,
    ) -> Finding {
        let name = driver.short_name();
        let cause =
            format!("the driver {name} loads but does not find it{}", driver.quoted_output());
        let advice = match grant.filter(gpu).filter(|filter| filter.has_names) {
            Some(filter) => format!("Check that {} names a GPU of this node.", filter.assignments),
            None if gpu.vendor == Vendor::Nvidia
                && pci::has_nvswitch(&Sysroot::new(self.settings)) =>
            {
                "This node has NVSwitches, so check that nvidia-fabricmanager runs, and is of the \
                 driver's release."
                    .into()
            }
            None => "Check that this release of the driver supports the card, and fits the kernel \
                     module. Failing that, look in dmesg for why the card did not start."
                .into(),
        };
        let fix = match other_way.and_then(|finding| Some((finding.summary, finding.fix?))) {
            Some((other, fix)) => {
                Fix { advice: format!("{advice} Besides, {other}. {}", fix.advice), ..fix }
            }
            None => advice.into(),
        };
        Finding::error(Code::DriverEmpty, cause, fix)
    }
}
