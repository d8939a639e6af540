//! The messages that drivers and their compilers print when the installation is at fault, with what
//! each means. To teach `starpu` another, add a row.

/// What a well-known message means.
#[derive(Debug, PartialEq)]
pub struct KnownMessage {
    /// The text has the message if it has any of these.
    signs: &'static [&'static str],
    /// The cause, as a clause.
    pub meaning: &'static str,
    pub fix: &'static str,
}

/// The first row that matches counts, so the more particular ones come first.
const KNOWN_MESSAGES: &[KnownMessage] = &[
    KnownMessage {
        signs: &["Driver/library version mismatch", "API mismatch"],
        meaning: "NVIDIA's libraries and its loaded kernel module have different versions",
        fix: "Reboot, or reload the nvidia modules, so that the new module is loaded.",
    },
    KnownMessage {
        signs: &["unknown target CPU"],
        meaning: "the LLVM that this driver was built with is too old to know this processor",
        fix: "Use a build of PoCL with a newer LLVM, such as conda-forge's.",
    },
    KnownMessage {
        signs: &["-amdgcn-mesa-mesa3d.bc", "-r600--.bc"],
        meaning: "Mesa's Clover driver has no library of built-in functions for this GPU",
        fix: "Use rusticl (RUSTICL_ENABLE=radeonsi) or ROCm for it, and unregister Clover's \
              mesa.icd.",
    },
    KnownMessage {
        signs: &[
            "'opencl-c-base.h' file not found",
            "'opencl-c.h' file not found",
            "'clc/clc.h' file not found",
        ],
        meaning: "the driver's compiler cannot find its own headers",
        fix: "Install the clang headers and libclc for the LLVM version that the driver uses \
              (libclang-common-VERSION-dev and libclc-VERSION on Debian).",
    },
    KnownMessage {
        signs: &["ld: cannot find -l", "cannot find crt", "unable to find library -l"],
        meaning: "the driver links each kernel with the system's C libraries, and one is missing",
        fix: "Install the C toolchain (gcc and libc6-dev on Debian).",
    },
    KnownMessage {
        signs: &["Executable \"ld", "unable to execute command", "linker command failed"],
        meaning: "the driver could not run the linker that it needs for each kernel",
        fix: "Install binutils, and make sure that `ld` is on the PATH.",
    },
    KnownMessage {
        signs: &["registered more than once", "inconsistency in registered CommandLine options"],
        meaning: "two copies of LLVM were loaded into one process",
        fix: "Keep only one of the drivers that use LLVM (PoCL, Mesa, ROCm, Intel's) registered, \
              or take the second LLVM out of LD_LIBRARY_PATH.",
    },
    KnownMessage {
        signs: &["version `GLIBCXX_", "version `CXXABI_"],
        meaning: "an older libstdc++ than the driver needs is found first",
        fix: "Take the folder of that libstdc++, often a conda environment's or a compiler \
              module's, out of LD_LIBRARY_PATH.",
    },
    KnownMessage {
        signs: &["version `GLIBC_"],
        meaning: "the driver was built for a newer C library than this system has",
        fix: "Use the driver's build for this distribution. In a container, use an image that is \
              at least as new as the host.",
    },
    KnownMessage {
        signs: &[".so: undefined symbol", ": undefined symbol: _Z", "symbol lookup error"],
        meaning: "the driver and a library that it needs come from different releases",
        fix: "Take other releases' folders out of LD_LIBRARY_PATH, and bring all the driver's \
              packages to one version.",
    },
    KnownMessage {
        signs: &["libnvidia-nvvm", "libnvidia-compiler", "libnvidia-ptxjitcompiler"],
        meaning: "a library that NVIDIA's driver compiles kernels with is missing",
        fix: "Install it in the driver's version. In a container, pass it in with the driver's \
              other libraries.",
    },
    KnownMessage {
        signs: &["PTX .version", "Unsupported .version", "UNSUPPORTED_PTX_VERSION"],
        meaning: "the compiler is newer than NVIDIA's kernel driver",
        fix: "Take the newer toolkit's folder out of LD_LIBRARY_PATH, or upgrade the driver.",
    },
    KnownMessage {
        signs: &["cannot find ROCm device library", "oclc_isa_version"],
        meaning: "ROCm's device libraries are missing, or do not cover this GPU",
        fix: "Install rocm-device-libs from the same ROCm release, and check that the release \
              supports the GPU.",
    },
    KnownMessage {
        signs: &["HSA_STATUS_ERROR_INVALID_ISA", "NoBinaryForGpu", "Unsupported HSA device"],
        meaning: "this ROCm release does not support the GPU",
        fix: "Use a release that does, or rusticl (RUSTICL_ENABLE=radeonsi). Check that \
              HSA_OVERRIDE_GFX_VERSION is not set wrongly.",
    },
    KnownMessage {
        signs: &["Memory access fault by GPU", "HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION"],
        meaning: "the GPU could not reach memory that it was given",
        fix: "Boot with iommu=pt, unset HSA_OVERRIDE_GFX_VERSION, and check that ROCm and the \
              amdgpu module are of releases that go together.",
    },
    KnownMessage {
        signs: &["gmm_helper", "libigdgmm"],
        meaning: "Intel's compute runtime does not fit the installed libigdgmm, or this kernel",
        fix: "Bring intel-opencl-icd, libigdgmm and libigc to one release.",
    },
    KnownMessage {
        signs: &["FATAL: Unknown device", "Abort was called at"],
        meaning: "Intel's compute runtime does not support this GPU or this kernel",
        fix: "Install a release of intel-opencl-icd that supports both; GPUs older than Tiger Lake \
              need its legacy build.",
    },
    KnownMessage {
        signs: &["compute mode is \"prohibited\""],
        meaning: "someone has barred all programs from it",
        fix: "Let them use it again with `sudo nvidia-smi --compute-mode=DEFAULT`.",
    },
    KnownMessage {
        signs: &["ECC_UNCORRECTABLE", "NVLINK_UNCORRECTABLE"],
        meaning: "the card has had an error that it could not correct",
        fix: "Drain the node and reset the card. If that recurs, have it replaced.",
    },
    KnownMessage {
        signs: &["no context could be opened"],
        meaning: "the device has no memory left for one, or is in a bad state",
        fix: "Look for a process that has filled it (`nvidia-smi`, `rocm-smi`), and check `ulimit \
              -v`. If there is none, reset the device.",
    },
    KnownMessage {
        signs: &["No space left on device", "Disk quota exceeded"],
        meaning: "the driver's compiler has no room for its files",
        fix: "Free some space in the home and temporary folders, or point XDG_CACHE_HOME and \
              TMPDIR elsewhere.",
    },
    KnownMessage {
        signs: &["failed to map segment from shared object"],
        meaning: "code may not be run from the folder that a library or a built kernel is in",
        fix: "Point POCL_CACHE_DIR and TMPDIR at a file system that is not mounted noexec, and \
              check `ulimit -v`.",
    },
];

/// The explanation of the first well-known message that `text` has.
pub fn known_message(text: &str) -> Option<&'static KnownMessage> {
    KNOWN_MESSAGES.iter().find(|known| known.signs.iter().any(|sign| text.contains(sign)))
}
