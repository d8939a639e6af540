//! What can be told from files and variables: access, the loader, filters and sampling files.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use starpu_machine::api::{Api, Exclusion};
use starpu_machine::finding::{Check, Finding, Fix};
use starpu_machine::inventory::Machine;
use starpu_machine::sampling::{Location, Record, RecordError, SetStatus, check_set};
use starpu_machine::settings::Settings;
use starpu_machine::shell;
use starpu_machine::topology::Sysroot;
use starpu_machine::topology::pci::{Gpu, Vendor};
use starpu_machine::units::{count, ranges};

const RECALIBRATE: &str =
    "Run `starpu calibrate-bus`, with the device flags and variables that jobs use.";
const OTHER_SETTINGS: &str = "If it was made with a flag such as --opencl-on-cpus, give doctor that flag too. Otherwise mend any fault above, then run `starpu calibrate-bus`.";

pub(super) fn examine(machine: &Machine, settings: &Settings) -> Vec<Finding> {
    let root = Sysroot::new(settings);
    let mut findings = Vec::new();
    if machine.pci_gpus.is_empty() {
        findings.push(Finding::ok(Check::Hardware, "No GPU or accelerator is on the PCI bus"));
    }
    for gpu in machine.gpus_without_device() {
        let finding = device_files(gpu, &root);
        findings.extend(
            finding.filter(|new| findings.iter().all(|old: &Finding| old.summary != new.summary)),
        );
    }
    let redirects = settings.environment.assignments(&[
        "OCL_ICD_VENDORS",
        "OCL_ICD_FILENAMES",
        "OPENCL_VENDOR_PATH",
        "OPENCL_DYLIB_PATH",
    ]);
    let redirects = if redirects.is_empty() {
        String::new()
    } else {
        format!(", with {}", redirects.join(", "))
    };
    match machine.loader(Api::OpenCl) {
        Some(path) => {
            findings.push(Finding::ok(Check::Loader, format!("The loader is {path}{redirects}")))
        }
        None if machine.findings.iter().any(|hint| hint.check == Check::Loader) => {}
        None => findings.push(Finding::error(
            Check::Loader,
            "There is no OpenCL loader (libOpenCL.so.1)",
            "Install one: ocl-icd-libopencl1 on Debian and Ubuntu, ocl-icd elsewhere.",
        )),
    }
    findings.extend(filters(machine, settings));
    findings.extend(sampling(machine, settings));
    findings
}

/// For a GPU that has a kernel driver and still no OpenCL device.
fn device_files(gpu: &Gpu, root: &Sysroot) -> Option<Finding> {
    let numbered = |folder, prefix: &str| {
        let is_one = |path: &PathBuf| {
            path.file_name()
                .and_then(|name| name.to_str()?.strip_prefix(prefix))
                .is_some_and(|rest| rest.parse::<u32>().is_ok())
        };
        Some(root.list(folder).into_iter().filter(is_one).collect::<Vec<_>>())
            .filter(|found| !found.is_empty())
            .unwrap_or(vec![root.join(folder).join(format!("{prefix}*"))])
    };
    let (needed, pass) = match (gpu.vendor, gpu.kernel_driver.as_deref()?) {
        (Vendor::Nvidia, "nvidia") => (
            [
                vec![root.join("/dev/nvidiactl"), root.join("/dev/nvidia-uvm")],
                numbered("/dev", "nvidia"),
            ]
            .concat(),
            Fix::with_command("In a container, pass the GPU in (`docker --gpus all`, `apptainer --nv`). On a host:", "sudo nvidia-modprobe -u -c=0"),
        ),
        (Vendor::Amd, "amdgpu") => (
            [vec![root.join("/dev/kfd")], numbered("/dev/dri", "renderD")].concat(),
            "In a container, pass them in: `docker --device /dev/kfd --device /dev/dri`, or `apptainer --rocm`.".into(),
        ),
        (Vendor::Intel, "i915" | "xe") => (
            numbered("/dev/dri", "renderD"),
            "In a container, pass it in: `docker --device /dev/dri`.".into(),
        ),
        _ => return None,
    };
    if let Some(absent) = needed.iter().find(|path| !path.exists()) {
        return Some(Finding::error(
            Check::Access,
            format!("{} is absent, as in a container that was given no GPU", absent.display()),
            pass,
        ));
    }
    let closed =
        needed.iter().find(|path| access(*path, Access::READ_OK | Access::WRITE_OK).is_err())?;
    let id = closed.metadata().ok()?.gid().to_string();
    let groups =
        starpu_machine::files::read_found_text(&root.join("/etc/group")).unwrap_or_default();
    let group = groups
        .lines()
        .find(|line| line.split(':').nth(2) == Some(&id))
        .and_then(|line| line.split(':').next())
        .unwrap_or(&id);
    let fix = match group {
        "root" => Fix::with_command(
            "Give it to a group that this user is in:",
            format!("sudo chgrp video {0} && sudo chmod g+rw {0}", shell::quote(closed)),
        ),
        _ => Fix::with_command(
            "Join the group and log in again:",
            format!("sudo usermod -aG {} \"$USER\"", shell::quote(group)),
        ),
    };
    Some(Finding::error(
        Check::Access,
        format!("{} is closed to this user; it belongs to the group {group}", closed.display()),
        fix,
    ))
}

fn filters(machine: &Machine, settings: &Settings) -> Vec<Finding> {
    let mut findings = Vec::new();
    for device in machine.views() {
        let Some(reason) = &device.exclusion else { continue };

        findings.push(match (reason, reason.fix()) {
            (Exclusion::CpuIsOptIn | Exclusion::SecondDriver { .. }, _) | (_, None) => {
                Finding::ok(Check::Filter, format!("{} is unused: {reason}", device.label()))
            }
            (_, Some(fix)) => Finding::warning(
                Check::Filter,
                format!("{} is unused: {}", device.label(), reason.cause()),
                format!("To use it: {fix}."),
            ),
        });
    }
    findings.extend(
        settings.environment.device_filters().into_iter().map(|filter| {
            Finding::ok(Check::Filter, format!("{filter} limits what a driver shows"))
        }),
    );
    let (topology, granted) = (&machine.topology, machine.topology.granted_pus().count());
    if granted < topology.pus.len() || topology.cores < topology.hardware.cores {
        let cpus = ranges(topology.granted_pus().map(|pu| topology.pus[pu].os_index));
        let summary = format!(
            "This process may use only CPU {cpus} of a host with {}",
            count(topology.hardware.cores, "core")
        );
        let fix = "Ask the launcher for more: `srun --cpus-per-task`, or `mpirun --bind-to none`.";
        findings.push(if granted <= machine.device_nodes().len().max(1) {
            Finding::warning(Check::Filter, summary, fix)
        } else {
            Finding::ok(Check::Filter, summary)
        });
    }
    findings
}

fn sampling(machine: &Machine, settings: &Settings) -> Vec<Finding> {
    let location = Location::find(settings);
    let (folder, mut findings) = (location.folder.display(), Vec::new());
    let nearest =
        location.folder.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
    if !nearest.is_dir() || access(nearest, Access::WRITE_OK).is_err() {
        findings.push(Finding::warning(
            Check::Sampling,
            format!("{folder} cannot be written, so no calibration can be stored"),
            "Set STARPU_HOME to a writable folder.",
        ));
    }
    for other in
        Location::candidates(settings).iter().filter(|other| other.folder != location.folder)
    {
        if other.file("config").exists()
            || settings.model_dir.as_ref().is_some_and(|asked| other.folder.starts_with(asked))
        {
            let summary = format!(
                "{} is shadowed by {folder}, which holds this host's files and is used instead",
                other.folder.display()
            );
            findings.push(Finding::warning(
                Check::Sampling,
                summary,
                format!("Remove the set that is not wanted: {}.* in one of them.", location.host),
            ));
        }
    }
    let set = check_set(&location, machine, settings, None);
    match &set {
        SetStatus::Valid(_) | SetStatus::Missing => {}
        SetStatus::Damaged(damage) => findings.push(Finding::error(
            Check::Sampling,
            format!("StarPU's set in {folder} is damaged: {damage}"),
            RECALIBRATE,
        )),
        SetStatus::Flawed(flaw) => findings.push(Finding::error(
            Check::Sampling,
            format!("StarPU's set in {folder} is damaged: {flaw}"),
            RECALIBRATE,
        )),
        SetStatus::Mismatched(mismatch) => findings.push(Finding::warning(
            Check::Sampling,
            format!("StarPU's set in {folder} was made for other hardware or settings: {mismatch}"),
            OTHER_SETTINGS,
        )),
    }
    let path = location.file("toml");
    match Record::load(&path) {
        Err(error @ RecordError::Damaged(_)) => findings.push(Finding::error(
            Check::Sampling,
            format!("{}: {error}", path.display()),
            RECALIBRATE,
        )),
        Err(error) => findings.push(Finding::warning(
            Check::Sampling,
            format!("{}: {error}", path.display()),
            "Move the file away, or set STARPU_HOME to another folder.",
        )),
        Ok(Some(record))
            if !record.is_for(&machine.topology.hardware)
                || machine
                    .device_nodes()
                    .iter()
                    .any(|device| record.device(device.view, machine).is_none()) =>
        {
            findings.push(Finding::warning(
                Check::Sampling,
                format!("{} was made for other hardware or another driver", path.display()),
                RECALIBRATE,
            ));
        }
        Ok(_) => {}
    }
    if findings.is_empty() {
        findings.push(Finding::ok(
            Check::Sampling,
            if matches!(set, SetStatus::Valid(_)) {
                format!("The calibration in {folder} fits this machine")
            } else {
                format!("Nothing is stored yet in {folder}")
            },
        ));
    }
    findings
}
