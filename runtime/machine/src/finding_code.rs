//! The stable names of findings. They stand apart from `finding`, because the settings use them
//! too. `docs/codes.md` says what each one means.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Serialize;

/// What a finding is about. The checks are in order, from the hardware to a finished kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Check {
    Hardware,
    Access,
    Loader,
    Registration,
    Driver,
    Filter,
    Device,
    Link,
    Sampling,
    Expectation,
}

impl Check {
    pub const ALL: [Self; 10] = [
        Self::Hardware,
        Self::Access,
        Self::Loader,
        Self::Registration,
        Self::Driver,
        Self::Filter,
        Self::Device,
        Self::Link,
        Self::Sampling,
        Self::Expectation,
    ];
}

/// The evidence without which a code cannot be judged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Needs {
    /// Files, variables and the drivers' lists of devices, which are always there to be read.
    Files,
    Nvml,
    /// The kernel's log.
    Log,
    /// Work on a device.
    Trial,
    /// A card under its full load.
    BurnIn,
}

/// Declares [`Code`] from rows of a variant, its name, its check and what it needs.
macro_rules! codes {
    ($($variant:ident = $name:literal, $check:ident, $needs:ident;)+) => {
        /// The cause that a finding names.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Code {
            $($variant,)+
            /// One of the errors that NVIDIA's driver logs for a GPU, by its number.
            Xid(u32),
            /// The same for an NVSwitch.
            Sxid(u32),
        }

        impl Code {
            /// Every code that has no number.
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            fn row(self) -> (&'static str, Check, Needs) {
                match self {
                    $(Self::$variant => ($name, Check::$check, Needs::$needs),)+
                    Self::Xid(_) => Self::AnyXid.row(),
                    Self::Sxid(_) => Self::AnySxid.row(),
                }
            }
        }
    };
}

codes! {
    CardOffBus = "card-off-bus", Hardware, Files;
    CardGone = "card-gone", Hardware, Files;
    CardUnbound = "card-unbound", Hardware, Files;
    CardNotTaken = "card-not-taken", Hardware, Files;
    CardNotStarted = "card-not-started", Hardware, Log;
    CardNotShown = "card-not-shown", Hardware, Files;
    ModuleRefused = "module-refused", Hardware, Files;
    WrongKernelDriver = "wrong-kernel-driver", Hardware, Files;
    DriverNotInstalled = "driver-not-installed", Hardware, Files;
    CardIdle = "card-idle", Hardware, Files;
    NoGpu = "no-gpu", Hardware, Files;
    Wsl = "wsl", Hardware, Files;
    HostMemoryLost = "host-memory-lost", Hardware, Files;
    CardMemoryLost = "card-memory-lost", Hardware, Files;
    CardSound = "card-sound", Hardware, Nvml;
    NotReported = "not-reported", Hardware, Nvml;
    CardLost = "card-lost", Hardware, Nvml;
    CardStuck = "card-stuck", Hardware, Nvml;
    ResetRequired = "reset-required", Hardware, Nvml;
    PowerCables = "power-cables", Hardware, Nvml;
    EccUncorrected = "ecc-uncorrected", Hardware, Nvml;
    EccCorrected = "ecc-corrected", Hardware, Nvml;
    EccOff = "ecc-off", Hardware, Nvml;
    MemoryWornOut = "memory-worn-out", Hardware, Nvml;
    RemapPending = "remap-pending", Hardware, Nvml;
    RemappedRows = "remapped-rows", Hardware, Nvml;
    HotWhileIdle = "hot-while-idle", Hardware, Nvml;
    SlowdownThermal = "slowdown-thermal", Hardware, Nvml;
    SlowdownPower = "slowdown-power", Hardware, Nvml;
    SlowdownHardware = "slowdown-hardware", Hardware, Nvml;
    PowerLimitLow = "power-limit-low", Hardware, Nvml;
    ClocksLow = "clocks-low", Hardware, Nvml;
    VbiosDiffers = "vbios-differs", Hardware, Nvml;
    ComputeProhibited = "compute-prohibited", Hardware, Nvml;
    ExclusiveMode = "exclusive-mode", Hardware, Nvml;
    MigPartitions = "mig-partitions", Hardware, Nvml;
    MigEmpty = "mig-empty", Hardware, Nvml;
    MigPending = "mig-pending", Hardware, Nvml;
    MigHidesCards = "mig-hides-cards", Hardware, Nvml;
    WrongResult = "wrong-result", Hardware, BurnIn;
    WrongMemory = "wrong-memory", Hardware, BurnIn;
    WrongCopy = "wrong-copy", Hardware, BurnIn;
    Overheats = "overheats", Hardware, BurnIn;
    RateSags = "rate-sags", Hardware, BurnIn;
    RateLags = "rate-lags", Hardware, BurnIn;
    NotLoaded = "not-loaded", Hardware, BurnIn;
    BurnInFailed = "burn-in-failed", Hardware, Files;
    LogRead = "log-read", Hardware, Log;
    AnyXid = "xid", Hardware, Log;
    AnySxid = "sxid", Hardware, Log;
    DeviceFileAbsent = "device-file-absent", Access, Files;
    DeviceFileDenied = "device-file-denied", Access, Files;
    LoaderFound = "loader-found", Loader, Files;
    LoaderBroken = "loader-broken", Loader, Files;
    LoaderVariable = "loader-variable", Loader, Files;
    LoaderHidesDevices = "loader-hides-devices", Loader, Trial;
    CudaAbsent = "cuda-absent", Loader, Files;
    OpenclAbsent = "opencl-absent", Registration, Files;
    DriverUnregistered = "driver-unregistered", Registration, Files;
    DriverRegisteredTwice = "driver-registered-twice", Registration, Files;
    IcdFileBad = "icd-file-bad", Registration, Files;
    DriverNotLoaded = "driver-not-loaded", Registration, Files;
    LibrariesWithheld = "libraries-withheld", Registration, Files;
    DriverSound = "driver-sound", Driver, Files;
    DriverUnused = "driver-unused", Driver, Files;
    DriverEmpty = "driver-empty", Driver, Files;
    DriverFailed = "driver-failed", Driver, Files;
    DriverCrashed = "driver-crashed", Driver, Files;
    DriverHung = "driver-hung", Driver, Files;
    DriverMismatch = "driver-mismatch", Driver, Files;
    DriverMisconfigured = "driver-misconfigured", Driver, Files;
    DriverOverride = "driver-override", Driver, Files;
    DriverExit = "driver-exit", Driver, Trial;
    DriversClash = "drivers-clash", Driver, Trial;
    FabricManager = "fabric-manager", Driver, Files;
    AfterSuspend = "after-suspend", Driver, Files;
    UvmHmm = "uvm-hmm", Driver, Files;
    Unlicensed = "unlicensed", Driver, Nvml;
    NvmlError = "nvml-error", Driver, Nvml;
    CardWithheld = "card-withheld", Filter, Files;
    CardHidden = "card-hidden", Filter, Files;
    CardUnused = "card-unused", Filter, Files;
    FewCpus = "few-cpus", Filter, Files;
    WorkerCount = "worker-count", Filter, Files;
    WorkersShareCores = "workers-share-cores", Filter, Files;
    DeviceSound = "device-sound", Device, Trial;
    DeviceFails = "device-fails", Device, Trial;
    DeviceHung = "device-hung", Device, Trial;
    DeviceRefuses = "device-refuses", Device, Trial;
    DeviceFlaw = "device-flaw", Device, Trial;
    DeviceInUse = "device-in-use", Device, Trial;
    OtherProcesses = "other-processes", Device, Nvml;
    MemoryHeld = "memory-held", Device, Nvml;
    LinkSound = "link-sound", Link, Trial;
    LinkDegraded = "link-degraded", Link, Trial;
    LinkSlow = "link-slow", Link, Trial;
    LinkFails = "link-fails", Link, Trial;
    LinkUnpinned = "link-unpinned", Link, Trial;
    PcieErrors = "pcie-errors", Link, Files;
    PcieReplays = "pcie-replays", Link, Nvml;
    NvlinkDown = "nvlink-down", Link, Nvml;
    NvlinkErrors = "nvlink-errors", Link, Nvml;
    FabricDown = "fabric-down", Link, Nvml;
    PairsSound = "pairs-sound", Link, Trial;
    PairFails = "pair-fails", Link, Trial;
    PairSlow = "pair-slow", Link, Trial;
    PortsSound = "ports-sound", Link, Files;
    PortDown = "port-down", Link, Files;
    PortNarrow = "port-narrow", Link, Files;
    CalibrationFits = "calibration-fits", Sampling, Files;
    CalibrationDamaged = "calibration-damaged", Sampling, Files;
    CalibrationMismatched = "calibration-mismatched", Sampling, Files;
    CalibrationUnwritable = "calibration-unwritable", Sampling, Files;
    CalibrationShadowed = "calibration-shadowed", Sampling, Files;
    CalibrationDrift = "calibration-drift", Sampling, Files;
    CalibrationFailed = "calibration-failed", Sampling, Files;
    CalibrationTooLow = "calibration-too-low", Sampling, Trial;
    ExpectationMet = "expectation-met", Expectation, Files;
    TooFewDevices = "too-few-devices", Expectation, Files;
    BelowMinBandwidth = "below-min-bandwidth", Expectation, Trial;
    NotWholeNode = "not-whole-node", Expectation, Files;
}

impl Code {
    pub fn check(self) -> Check {
        self.row().1
    }

    /// The codes that go unchecked without this evidence.
    pub fn needing(needs: Needs) -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(move |code| code.row().2 == needs)
    }

    /// `xid` for `xid-79`. A code with no number is its own family.
    pub fn family(self) -> Self {
        match self {
            Self::Xid(_) => Self::AnyXid,
            Self::Sxid(_) => Self::AnySxid,
            plain => plain,
        }
    }

    /// Whether a user who names this code means `other` too.
    pub fn includes(self, other: Self) -> bool {
        self == other || self == other.family()
    }
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.row().0)?;
        match self {
            Self::Xid(number) | Self::Sxid(number) => write!(formatter, "-{number}"),
            _ => Ok(()),
        }
    }
}

impl Serialize for Code {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error(
    "{0:?} is not the code of a finding; `starpu doctor` shows each finding's code in brackets, \
     and docs/codes.md lists them all"
)]
pub struct UnknownCode(String);

impl FromStr for Code {
    type Err = UnknownCode;

    fn from_str(word: &str) -> Result<Self, UnknownCode> {
        let number_after = |prefix| word.strip_prefix(prefix)?.parse().ok();
        let plain = Self::ALL.iter().copied().find(|code| code.row().0 == word);
        plain
            .or(number_after("xid-").map(Self::Xid))
            .or(number_after("sxid-").map(Self::Sxid))
            .ok_or_else(|| UnknownCode(word.into()))
    }
}
