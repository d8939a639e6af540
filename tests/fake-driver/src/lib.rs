//! An OpenCL driver that passes for discrete GPUs with set speeds and faults.
//!
//! A test describes it with a [`Spec`] and installs a copy, which reads `LIBRARY.json` when it is
//! loaded. It has no compiler, and knows two kernels by name: `nothing`, and
//! `affine(global uint *data, ulong offset, uint factor, uint term)`.

#![allow(clippy::missing_safety_doc, reason = "each entry point has OpenCL's contract")]

mod clock;
mod commands;
mod objects;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Spec {
    pub devices: Vec<Gpu>,
    /// What happens when its devices are listed.
    pub fault: Option<Fault>,
    pub driver_version: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    Crash,
    Hang,
    Error,
    /// Listing crashes only if another fake driver is in the process.
    CrashInCompany,
    /// Downloads flip a byte.
    Corrupt,
    /// Copies succeed at once and move nothing.
    Idle,
    /// A non-blocking copy waits until its queue is finished, however long it is polled.
    LazyCopies,
    /// Kernels ignore their offset.
    DropOffset,
    /// Sizes are huge, and replies broken.
    Absurd,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Gpu {
    pub name: String,
    pub memory_bytes: u64,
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
    pub pci_bus: Option<u32>,
    /// A file to write when data first moves, as a link leaves its idle speed.
    pub on_load: Option<(PathBuf, String)>,
    /// What happens when it is used.
    pub fault: Option<Fault>,
}

impl Default for Gpu {
    fn default() -> Self {
        Self {
            name: "Fake GPU".into(),
            memory_bytes: 32 << 20,
            latency_us: 20.0,
            up_mb_s: 1000.0,
            down_mb_s: 1250.0,
            pinned_gain: 1.6,
            bend: (0.0, 1.0),
            stall: (u64::MAX, 0.0),
            jitter: 0.0,
            pci_bus: None,
            on_load: None,
            fault: None,
        }
    }
}

impl Gpu {
    pub fn copy_us(&self, bytes: u64, up: bool, pinned: bool) -> f64 {
        let rate = if up { self.up_mb_s } else { self.down_mb_s }
            * if pinned { self.pinned_gain } else { 1.0 };
        self.latency_us
            + (bytes as f64 + (bytes as f64).min(self.bend.0) * (self.bend.1 - 1.0)) / rate
    }
}

impl Spec {
    pub fn of(devices: impl IntoIterator<Item = Gpu>) -> Self {
        Self { devices: devices.into_iter().collect(), fault: None, driver_version: "1.0".into() }
    }

    /// Puts a copy of the driver in `folder`, and returns its path.
    pub fn install(&self, folder: &Path, name: &str) -> PathBuf {
        let built = std::env::current_exe().unwrap().with_file_name("libfake_driver.so");
        let library = folder.join(format!("libfake-{name}.so"));
        std::fs::copy(built, &library).unwrap();
        std::fs::write(library.with_extension("json"), serde_json::to_vec(self).unwrap()).unwrap();
        library
    }
}
