//! Looks for why NVIDIA's or AMD's driver, or one of its cards, did not start.

use starpu_machine::api::{Api, Driver};
use starpu_machine::finding::{CardName, Code, Finding, Fix};
use starpu_machine::health::{Event, ModuleState, has_been_suspended};
use starpu_machine::helper::excerpt;
use starpu_machine::topology::pci::Vendor;

use super::evidence::Evidence;
use super::subject::{Subject, about_subjects};

const CUDA_NOT_INITIALIZED: i32 = 3;

const SIGNING_FIX: &str = "Sign the module and enrol its key (`mokutil --import`), install a signed build, or switch Secure Boot off.";
const REBUILD_FIX: &str = "Build the module for the running kernel (`dkms autoinstall`), or boot the kernel that it was built for.";

/// What the kernel logs when it refuses a module, with the cause and the fix.
const REFUSALS: [(&[&str], &str, &str); 3] = [
    (
        &["unsigned module", "module with unavailable key"],
        "it is not signed with a key that the kernel trusts",
        SIGNING_FIX,
    ),
    (
        &["nvidia: disagrees about version", "nvidia: version magic", "nvidia: Unknown symbol"],
        "it was built for another kernel",
        REBUILD_FIX,
    ),
    (
        &["Module nvidia is blacklisted"],
        "it is blacklisted",
        "Take it out of module_blacklist on the kernel's command line.",
    ),
];

/// What a driver logs when it cannot start a card, with the fix. The first row that matches counts.
const FAILURES: [(&[&str], &str); 7] = [
    (&["requires use of the NVIDIA open kernel"], "Install the driver's open kernel modules."),
    (&["not supported by open"], "Install the driver's proprietary kernel modules."),
    (
        &["is not supported by the NVIDIA", "Legacy drivers"],
        "Install a release of the driver that supports this card.",
    ),
    (
        &["PCI I/O region assigned", "BAR0 is 0M", "BAR1 is 0M"],
        "Switch on Above 4G Decoding in the firmware, or boot with pci=realloc. A virtual machine needs more room for 64-bit MMIO.",
    ),
    (
        &["firmware load for nvidia", "Failed to load firmware", "failed to load firmware"],
        "Install the firmware package of the driver's release, and reboot.",
    ),
    (
        &["probe routine was not called"],
        "Another driver has the card. Blacklist nouveau and nvidiafb, or unbind vfio-pci, and reboot.",
    ),
    (
        &["RmInitAdapter failed", "rm_init_adapter failed", "Fatal error during GPU init"],
        "Power the node off and on. If the card still does not start, check its power and seating, and have it replaced.",
    ),
];

/// The causes for the cards that the `findings` so far report as missing or failing.
pub(super) fn judge(evidence: &Evidence, findings: &[Finding]) -> Vec<Finding> {
    let cards_with = |codes: &[Code]| -> Vec<CardName> {
        let has_it = |subject: &&Subject| {
            findings.iter().any(|finding| {
                finding.is_problem()
                    && codes.contains(&finding.code)
                    && finding.is_about(&subject.name)
            })
        };
        let nvidias = evidence.subjects.iter().filter(|subject| subject.vendor == Vendor::Nvidia);
        nvidias.filter(has_it).map(|subject| subject.name.clone()).collect()
    };
    let about = |cards: Vec<CardName>, cause: Option<Finding>| {
        cause.filter(|_| !cards.is_empty()).map(|cause| Finding { cards, ..cause })
    };

    let missing = evidence
        .subjects
        .iter()
        .filter(|subject| subject.name.index.is_none() && subject.first.is_none());
    let mut causes =
        about_subjects(missing, |subject| Vec::from_iter(failed_start(subject, evidence)));
    let unbound = cards_with(&[Code::CardUnbound]);
    if causes.is_empty() && !unbound.is_empty() {
        causes.extend(about(unbound, refused_module(evidence)));
    }
    // NVML does not need nvidia_uvm, so it works while that module keeps CUDA from starting.
    let has_other_cause = evidence.first.cards.iter().any(|card| card.is_partitioned())
        || !evidence.first.unread.is_empty();
    let stopped = cards_with(&[Code::DriverFailed, Code::DriverEmpty]);
    if !stopped.is_empty() && !has_other_cause {
        causes.extend(about(stopped, after_suspend(evidence).or_else(|| failed_hmm(evidence))));
    }
    causes
}

/// A message of several lines names its card only in the first, so one that names none may be about
/// any card.
fn failed_start(subject: &Subject, evidence: &Evidence) -> Option<Finding> {
    FAILURES.iter().find_map(|(signs, fix)| {
        let entry = evidence.entries().rfind(|entry| {
            let is_its = entry.address == subject.name.pci_address
                || (entry.address.is_none() && subject.vendor == Vendor::Nvidia);
            is_its && signs.iter().any(|sign| entry.text.contains(sign))
        })?;
        let summary = format!(
            "could not be started by its kernel driver, which logged \"{}\"",
            excerpt(&entry.text)
        );
        Some(Finding::error(Code::CardNotStarted, summary, *fix))
    })
}

fn refused_module(evidence: &Evidence) -> Option<Finding> {
    let module = ModuleState::read(&evidence.root);
    let logged = REFUSALS.iter().find(|(signs, ..)| {
        evidence.entries().any(|entry| signs.iter().any(|sign| entry.text.contains(sign)))
    });
    let (cause, fix): (String, Fix) = match (logged, &module.barred_by) {
        _ if module.is_loaded => return None,
        (Some(&(_, cause, fix)), _) => (format!("the kernel refused it, because {cause}"), fix.into()),
        _ if module.built_for.is_empty() => return None,
        _ if !module.built_for.contains(&module.kernel) => (
            format!("it is built for the kernel {}, and {} is running", module.built_for.join(" and "), module.kernel),
            REBUILD_FIX.into(),
        ),
        (_, Some(place)) => (format!("it is blacklisted in {place}"), "Remove that entry, rebuild the initramfs and reboot.".into()),
        _ if module.needs_signature => (
            "it is built for this kernel, which takes only signed modules, as under Secure Boot".into(),
            format!("If `modprobe nvidia` says that its key was rejected, that is the cause. {SIGNING_FIX}").into(),
        ),
        _ => (
            "it is built for this kernel, and was refused or never asked for".into(),
            Fix::with_command("Load it, which says why if it fails:", "sudo modprobe nvidia"),
        ),
    };
    Some(Finding::error(
        Code::ModuleRefused,
        format!("The kernel module nvidia is not loaded: {cause}"),
        fix,
    ))
}

fn after_suspend(evidence: &Evidence) -> Option<Finding> {
    let has_resumed = evidence.entries().any(|entry| entry.event == Event::Resumed);
    let log_tells =
        evidence.log.as_ref().is_ok_and(|log| log.loaded_at.is_some() && log.cut_at.is_none());
    let has_slept = has_resumed || (!log_tells && has_been_suspended(&evidence.root));
    (has_slept && evidence.root.join("/sys/module/nvidia_uvm").exists()).then(|| {
        Finding::error(
            Code::AfterSuspend,
            "The machine has been suspended since NVIDIA's driver was loaded, which leaves nvidia_uvm unusable",
            Fix::with_command("End the programs that use the GPU, and reload nvidia_uvm:", "sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm"),
        )
    })
}

/// Some kernels do not give the open module what it needs for this, and it then logs nothing.
fn failed_hmm(evidence: &Evidence) -> Option<Finding> {
    let is_uninitialised = |driver: &Driver| {
        driver.api == Api::Cuda && driver.error_code == Some(CUDA_NOT_INITIALIZED)
    };
    let fits =
        evidence.machine.drivers.iter().any(is_uninitialised) && !evidence.first.cards.is_empty();
    (fits && ModuleState::read(&evidence.root).uses_hmm).then(|| {
        Finding::error(
            Code::UvmHmm,
            "NVML works and CUDA does not, as when the open kernel module cannot set up heterogeneous memory management (HMM)",
            Fix::with_command("Load nvidia_uvm without it:", "sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm uvm_disable_hmm=1"),
        )
    })
}
