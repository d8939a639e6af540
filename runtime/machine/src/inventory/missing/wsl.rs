//! The Windows Subsystem for Linux, where Windows keeps the GPU and lends it through `/dev/dxg`.

use crate::finding::{Code, Finding};
use crate::topology::Sysroot;

/// The finding for a machine on which no API shows a GPU, if it is a WSL guest.
pub(super) fn explain(root: &Sysroot) -> Option<Finding> {
    let has_gpu = root.join("/dev/dxg").exists();
    let kernel = std::fs::read_to_string(root.join("/proc/sys/kernel/osrelease"));
    if !has_gpu && !kernel.is_ok_and(|release| release.to_lowercase().contains("microsoft")) {
        return None;
    }
    let (summary, fix) = if !has_gpu {
        (
            "This is WSL, and Windows lends it no GPU: /dev/dxg is absent",
            "Use WSL2 with a current GPU driver on the Windows side. In a container, pass /dev/dxg \
             and /usr/lib/wsl in.",
        )
    } else if root.join("/usr/lib/wsl/lib/libcuda.so.1").exists() {
        (
            "This is WSL2, where the GPU is behind /dev/dxg. NVIDIA's libraries there offer CUDA, \
             and no OpenCL",
            "Use the GPU through CUDA, and run kernels on the CPU with PoCL (pocl-opencl-icd). Do \
             not install NVIDIA's Linux driver here.",
        )
    } else {
        (
            "This is WSL2, where the GPU is behind /dev/dxg, and no registered driver reaches it",
            "Install a build of the vendor's runtime that supports WSL2: intel-opencl-icd, or ROCm \
             for WSL. PoCL (pocl-opencl-icd) runs kernels on the CPU.",
        )
    };
    Some(Finding::warning(Code::Wsl, summary, fix))
}
