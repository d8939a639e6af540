//! The errors for device files that keep this process from all of a vendor's GPUs.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::finding::{Code, Finding, Fix};
use crate::topology::Sysroot;
use crate::topology::device_files::{DeviceFile, FileState};
use crate::topology::pci::Vendor;
use crate::{files, shell};

/// The error for a file that is needed, if it is not open.
pub(super) fn error(file: &DeviceFile, vendor: Vendor, root: &Sysroot) -> Option<Finding> {
    let path = file.path.display();
    let (cause, fix) = match file.state {
        FileState::Open => return None,
        FileState::Absent if file.path.ends_with("nvidia-uvm") => (
            format!("{path} is absent, so the module nvidia-uvm is not loaded or not passed in"),
            fix_for_absent_files(vendor),
        ),
        FileState::Absent => (
            format!("{path} is absent, as in a container that was given no GPU"),
            fix_for_absent_files(vendor),
        ),
        FileState::Denied => (
            format!("a device cgroup forbids {path}, which all the GPUs need"),
            Fix::from(
                "Allow that device in the cgroup of this job or service. A container that had its \
                 GPUs loses them at `systemctl daemon-reload`, and must be restarted.",
            ),
        ),
        FileState::Closed => {
            let group = group_name(file.path.metadata().ok()?.gid(), root);
            let cause = format!("{path} is closed to this user; it belongs to the group {group}");
            (cause, fix_for_closed_file(&file.path, &group))
        }
    };
    let is_absent = file.state == FileState::Absent;
    let code = if is_absent { Code::DeviceFileAbsent } else { Code::DeviceFileDenied };
    Some(Finding::error(code, cause, fix))
}

fn fix_for_absent_files(vendor: Vendor) -> Fix {
    match vendor {
        Vendor::Nvidia => Fix::with_command(
            "In a container, pass the GPU in (`docker --gpus all`, `apptainer --nv`). On a host:",
            "sudo nvidia-modprobe -u -c=0",
        ),
        Vendor::Amd => Fix::from(
            "In a container, pass them in: `docker --device /dev/kfd --device /dev/dri`, or \
             `apptainer --rocm`.",
        ),
        Vendor::Intel | Vendor::Other => {
            Fix::from("In a container, pass it in: `docker --device /dev/dri`.")
        }
    }
}

fn fix_for_closed_file(path: &Path, group: &str) -> Fix {
    // Nobody should be advised to join the group root.
    if group == "root" {
        Fix::with_command(
            "Give it to a group that this user is in:",
            format!("sudo chgrp video {0} && sudo chmod g+rw {0}", shell::quote(path)),
        )
    } else {
        Fix::with_command(
            "Join the group and log in again:",
            format!("sudo usermod -aG {} \"$USER\"", shell::quote(group)),
        )
    }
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
