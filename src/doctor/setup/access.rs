//! Checks the device files of each GPU that has a kernel driver but that no API reaches.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use starpu_machine::finding::{Check, Finding, Fix};
use starpu_machine::inventory::Machine;
use starpu_machine::settings::Settings;
use starpu_machine::topology::Sysroot;
use starpu_machine::topology::pci::{Gpu, Vendor};
use starpu_machine::{files, shell};

pub(super) fn check(machine: &Machine, settings: &Settings) -> Vec<Finding> {
    let root = Sysroot::new(settings);
    let mut findings: Vec<Finding> = Vec::new();
    for gpu in machine.gpus_without_device() {
        // The GPUs of one vendor share their files, so they would all give the same finding.
        if let Some(finding) = check_gpu(gpu, &root)
            && findings.iter().all(|earlier| earlier.summary != finding.summary)
        {
            findings.push(finding);
        }
    }
    findings
}

fn check_gpu(gpu: &Gpu, root: &Sysroot) -> Option<Finding> {
    let needed = DeviceFiles::of(gpu, root)?;
    if let Some(absent) = needed.paths.iter().find(|path| !path.exists()) {
        let summary =
            format!("{} is absent, as in a container that was given no GPU", absent.display());
        return Some(Finding::error(Check::Access, summary, needed.fix_if_absent));
    }
    let is_closed = |path: &&PathBuf| access(*path, Access::READ_OK | Access::WRITE_OK).is_err();
    closed_file(needed.paths.iter().find(is_closed)?, root)
}

/// The files through which a program reaches a GPU's kernel driver.
struct DeviceFiles {
    paths: Vec<PathBuf>,
    fix_if_absent: Fix,
}

impl DeviceFiles {
    /// Returns `None` if the GPU has no kernel driver whose files are known.
    fn of(gpu: &Gpu, root: &Sysroot) -> Option<Self> {
        let render_nodes = || numbered_files(root, "/dev/dri", "renderD");
        match (gpu.vendor, gpu.kernel_driver.as_deref()?) {
            (Vendor::Nvidia, "nvidia") => {
                let shared = vec![root.join("/dev/nvidiactl"), root.join("/dev/nvidia-uvm")];
                Some(Self {
                    paths: [shared, numbered_files(root, "/dev", "nvidia")].concat(),
                    fix_if_absent: Fix::with_command(
                        "In a container, pass the GPU in (`docker --gpus all`, `apptainer --nv`). \
                         On a host:",
                        "sudo nvidia-modprobe -u -c=0",
                    ),
                })
            }
            (Vendor::Amd, "amdgpu") => Some(Self {
                paths: [vec![root.join("/dev/kfd")], render_nodes()].concat(),
                fix_if_absent: Fix::from(
                    "In a container, pass them in: `docker --device /dev/kfd --device /dev/dri`, \
                     or `apptainer --rocm`.",
                ),
            }),
            (Vendor::Intel, "i915" | "xe") => Some(Self {
                paths: render_nodes(),
                fix_if_absent: Fix::from("In a container, pass it in: `docker --device /dev/dri`."),
            }),
            _ => None,
        }
    }
}

/// Lists the files in `folder` that are named `prefix` and a number. If there is none, it returns
/// the pattern `prefix*`, which is then reported as absent.
fn numbered_files(root: &Sysroot, folder: &str, prefix: &str) -> Vec<PathBuf> {
    let is_numbered = |path: &PathBuf| {
        let suffix = path.file_name().and_then(|name| name.to_str()?.strip_prefix(prefix));
        suffix.is_some_and(|suffix| suffix.parse::<u32>().is_ok())
    };
    let found: Vec<_> = root.list(folder).into_iter().filter(is_numbered).collect();
    if found.is_empty() { vec![root.join(folder).join(format!("{prefix}*"))] } else { found }
}

fn closed_file(path: &Path, root: &Sysroot) -> Option<Finding> {
    let group = group_name(path.metadata().ok()?.gid(), root);
    // Nobody should be advised to join the group root.
    let fix = if group == "root" {
        Fix::with_command(
            "Give it to a group that this user is in:",
            format!("sudo chgrp video {0} && sudo chmod g+rw {0}", shell::quote(path)),
        )
    } else {
        Fix::with_command(
            "Join the group and log in again:",
            format!("sudo usermod -aG {} \"$USER\"", shell::quote(&group)),
        )
    };
    let summary =
        format!("{} is closed to this user; it belongs to the group {group}", path.display());
    Some(Finding::error(Check::Access, summary, fix))
}

/// Looks a group up in `/etc/group`. A group that is not there goes by its number.
fn group_name(id: u32, root: &Sysroot) -> String {
    let id = id.to_string();
    let groups = files::read_found_text(&root.join("/etc/group")).unwrap_or_default();
    for line in groups.lines() {
        if let [name, _password, number, ..] = line.split(':').collect::<Vec<_>>()[..]
            && number == id
        {
            return name.into();
        }
    }
    id
}
