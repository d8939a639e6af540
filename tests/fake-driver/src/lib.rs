//! A driver that passes for discrete GPUs with set speeds and faults, through OpenCL, CUDA and
//! NVML.
//!
//! A test describes it with a [`Spec`] and installs a copy, which reads `LIBRARY.json` when it is
//! loaded. It has no compiler, and knows two OpenCL kernels by name: `nothing`, and
//! `affine(global uint *data, ulong offset, uint factor, uint term)`.

#![allow(clippy::missing_safety_doc, reason = "each entry point has its API's contract")]

mod clock;
mod commands;
mod cuda;
mod cuda_kernels;
mod cuda_streams;
mod nvml;
mod objects;
mod properties;

use std::path::{Path, PathBuf};

pub use nvml::Health;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub devices: Vec<Gpu>,
    /// What happens when its devices are listed.
    pub fault: Option<Fault>,
    pub driver_version: String,
    /// A line that it prints when it is loaded.
    pub says: Option<String>,
    /// If there is one, every build fails with this log.
    pub build_log: Option<String>,
    /// The variable that lists the numbers of the devices to show.
    pub filter: Option<String>,
    /// What `cuInit` or `nvmlInit` returns, if not success.
    pub init_result: Option<i32>,
    /// How many seconds `cuInit` takes, on the real clock.
    pub start_s: u64,
    /// A variable under which CUDA cannot load a kernel.
    pub breaks_under: Option<String>,
    /// Whether `cuInit` waits for another user's MPS server, unless it is told that there is none.
    pub has_mps_server: bool,
    /// Whether CUDA can pin only the memory that it allocates itself.
    pub cannot_register: bool,
    /// As on Grace, where registering memory succeeds and pins nothing.
    pub uses_host_page_tables: bool,
    /// The direct paths between GPUs, of which the last that fits counts.
    pub peers: Vec<Peer>,
    /// Whether it aborts on a copy while a copy of another process is under way.
    pub forbids_overlap: bool,
}

/// The direct path from one GPU to another, by their indexes in the spec.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Peer {
    pub from: usize,
    pub to: usize,
    /// A rate of 0 means that there is no direct path after all.
    pub mb_s: f64,
    pub corrupts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    Crash,
    Hang,
    Error,
    /// Listing crashes only if another fake driver is in the process.
    CrashInCompany,
    /// Building crashes only if another fake driver is in the process.
    BuildCrashInCompany,
    CrashAtExit,
    HangAtExit,
    /// It allows one context at a time, in all processes together.
    Exclusive,
    /// Another process has its only context.
    Taken,
    /// Another process has all its memory.
    Full,
    /// Its first kernel never ends: waits and copies fail from then on, and it aborts if the
    /// kernel's buffer is released.
    LostInKernel,
    /// Downloads flip a byte.
    Corrupt,
    /// Copies succeed at once and move nothing.
    Idle,
    /// A non-blocking copy waits until its queue is finished, however long it is polled.
    LazyCopies,
    /// A non-blocking copy waits until its queue is flushed, as OpenCL allows.
    CopiesNeedFlush,
    /// Kernels ignore their offset.
    DropOffset,
    /// Sizes are huge, and replies broken.
    Absurd,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Gpu {
    pub name: String,
    pub memory_bytes: u64,
    /// What other programs have left of that. As with NVIDIA's OpenCL, a buffer that does not fit
    /// is created all the same, and fails when it is used.
    pub free_bytes: usize,
    pub latency_us: f64,
    /// From pageable memory.
    pub up_mb_s: f64,
    pub down_mb_s: f64,
    pub pinned_gain: f64,
    /// The first this many bytes of a copy move this many times slower.
    pub bend: (f64, f64),
    /// Every this many copies, one takes this many microseconds more.
    pub stall: (u64, f64),
    /// Copies take up to this share more or less than their set time, in a fixed cycle.
    pub jitter: f64,
    /// The share of its rate that OpenCL's non-blocking upload gets, as if a download starved it.
    pub concurrent_upload_share: f64,
    /// The share of their rate that copies get from the NUMA node with each of these OS indexes.
    pub far_nodes: Vec<(usize, f64)>,
    pub within_device_mb_s: f64,
    pub within_device_latency_us: f64,
    pub launch_us: f64,
    pub vendor_id: u32,
    pub uuid: Option<u128>,
    pub pci_bus: Option<u32>,
    pub pci_domain: u32,
    pub pci_function: u32,
    /// A device with a board's name answers as ROCm's do, which give no PCI domain.
    pub board_name: Option<String>,
    /// A file without access to which the device is not listed.
    pub device_file: Option<PathBuf>,
    /// A file to write when data first moves, as a link leaves its idle speed.
    pub on_load: Option<(PathBuf, String)>,
    /// What happens when it is used.
    pub fault: Option<Fault>,
    pub health: Health,
}

impl Default for Gpu {
    fn default() -> Self {
        Self {
            name: "Fake GPU".into(),
            memory_bytes: 32 << 20,
            free_bytes: usize::MAX,
            latency_us: 20.0,
            up_mb_s: 1000.0,
            down_mb_s: 1250.0,
            pinned_gain: 1.6,
            bend: (0.0, 1.0),
            stall: (u64::MAX, 0.0),
            jitter: 0.0,
            concurrent_upload_share: 1.0,
            far_nodes: Vec::new(),
            within_device_mb_s: 40_000.0,
            within_device_latency_us: 0.0,
            launch_us: 12.0,
            vendor_id: 0x10de,
            uuid: None,
            pci_bus: None,
            pci_domain: 0,
            pci_function: 0,
            board_name: None,
            device_file: None,
            on_load: None,
            fault: None,
            health: Health::default(),
        }
    }
}

impl Gpu {
    fn copy_within_us(&self, bytes: usize) -> f64 {
        self.within_device_latency_us + bytes as f64 / self.within_device_mb_s
    }

    pub fn copy_us(&self, bytes: u64, up: bool, pinned: bool) -> f64 {
        let rate = if up { self.up_mb_s } else { self.down_mb_s }
            * if pinned { self.pinned_gain } else { 1.0 };
        self.latency_us
            + (bytes as f64 + (bytes as f64).min(self.bend.0) * (self.bend.1 - 1.0)) / rate
    }
}

impl Spec {
    pub fn of(devices: impl IntoIterator<Item = Gpu>) -> Self {
        Self {
            devices: devices.into_iter().collect(),
            driver_version: "1.0".into(),
            ..Self::default()
        }
    }

    /// Joins every GPU directly to every other.
    pub fn all_joined(mut self, mb_s: f64) -> Self {
        for from in 0..self.devices.len() {
            let to_each =
                (0..self.devices.len()).map(|to| Peer { from, to, mb_s, corrupts: false });
            self.peers.extend(to_each);
        }
        self
    }

    fn peer(&self, from: usize, to: usize) -> Option<Peer> {
        let last = self.peers.iter().rfind(|peer| (peer.from, peer.to) == (from, to));
        last.copied().filter(|peer| peer.mb_s > 0.0)
    }

    /// The indexes of the devices that this process may see. The variable counts among those whose
    /// files are open, up to its first bad entry.
    pub fn visible_devices(&self) -> Vec<usize> {
        let is_open = |&index: &usize| {
            self.devices[index]
                .device_file
                .as_ref()
                .is_none_or(|file| std::fs::File::open(file).is_ok())
        };
        let open: Vec<_> = (0..self.devices.len()).filter(is_open).collect();
        match self.filter.as_ref().and_then(|name| std::env::var(name).ok()) {
            Some(list) => list
                .split(',')
                .map_while(|entry| open.get(entry.parse::<usize>().ok()?).copied())
                .collect(),
            None => open,
        }
    }

    /// Puts a copy of the driver in `folder`, and returns its path.
    pub fn install(&self, folder: &Path, name: &str) -> PathBuf {
        self.install_as(folder.join(format!("libfake-{name}.so")))
    }

    /// Puts a copy of the driver at this path, and returns that.
    pub fn install_as(&self, library: PathBuf) -> PathBuf {
        let built = std::env::current_exe().unwrap().with_file_name("libfake_driver.so");
        std::fs::copy(built, &library).unwrap();
        std::fs::write(library.with_extension("json"), serde_json::to_vec(self).unwrap()).unwrap();
        library
    }
}
