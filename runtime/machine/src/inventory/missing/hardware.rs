//! The reasons that lie in a GPU itself, or in its kernel driver.

use crate::finding::{Code, Finding, Fix};
use crate::shell;
use crate::topology::Sysroot;
use crate::topology::pci::{Form, Gpu, Vendor};

/// A note for a device that is not meant for this host's programs, whatever software it has.
pub(super) fn other_purpose(gpu: &Gpu) -> Option<Finding> {
    if gpu.is_reserved() {
        let driver = gpu.kernel_driver.as_deref()?;
        let module = kernel_modules(gpu.vendor).first().unwrap_or(&"its vendor's driver");
        let cause = format!("{driver} reserves it for a virtual machine");
        Some(Finding::note(Code::CardIdle, cause, format!("To use it here, bind it to {module}.")))
    } else if gpu.form == Form::VirtualFunction {
        Some(Finding::ok(Code::CardIdle, "it is a virtual function of another GPU"))
    } else if gpu.vendor == Vendor::Other {
        Some(Finding::ok(Code::CardIdle, "its maker's devices have interfaces of their own"))
    } else {
        None
    }
}

/// The error for a GPU that no program could use.
pub(super) fn fault(gpu: &Gpu, root: &Sysroot) -> Option<Finding> {
    if gpu.is_unresponsive(root) {
        return Some(Finding::error(
            Code::CardOffBus,
            "it has fallen off the PCI bus, and no longer answers",
            "Power the node off and on. If that recurs, check the card's seating, power and cooling.",
        ));
    }
    match gpu.kernel_driver.as_deref() {
        None => Some(unbound(gpu, root)),
        Some("nouveau") => Some(Finding::error(
            Code::WrongKernelDriver,
            "it is bound to nouveau",
            "Install NVIDIA's kernel driver and blacklist nouveau.",
        )),
        Some(_) => None,
    }
}

fn unbound(gpu: &Gpu, root: &Sysroot) -> Finding {
    let modules = kernel_modules(gpu.vendor);
    let is_loaded = |module: &&&str| root.join("/sys/module").join(module).exists();
    if let Some(module) = modules.iter().find(is_loaded) {
        return Finding::error(
            Code::CardNotTaken,
            format!("the kernel driver {module} is loaded, and has not taken it"),
            Fix::with_command(
                "That release may not support the card, or the card failed to start. The driver \
                 logged which:",
                format!(
                    "sudo dmesg | grep -F {}",
                    shell::quote(gpu.address.with_function(0).to_string().trim_end_matches(".0"))
                ),
            ),
        );
    }
    let fix = match modules.first() {
        Some(module) => Fix::with_command(
            "Install the kernel driver for the running kernel, and load it:",
            format!("sudo modprobe {module}"),
        ),
        None => "Install its vendor's kernel driver and load it.".into(),
    };
    Finding::error(Code::CardUnbound, "no kernel driver is bound to it", fix)
}

/// The kernel modules through which a vendor's GPUs compute.
fn kernel_modules(vendor: Vendor) -> &'static [&'static str] {
    match vendor {
        Vendor::Nvidia => &["nvidia"],
        Vendor::Amd => &["amdgpu"],
        Vendor::Intel => &["i915", "xe"],
        Vendor::Other => &[],
    }
}
