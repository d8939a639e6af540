//! A launch in full detail, and the measurements that come back from it.

use serde::{Deserialize, Serialize};
use starpu_machine::api::opencl::{ImageFormat, ImageShape, Sampler, WorkSize};

use crate::kernel::checkers::Kind;

pub struct Launch<'a> {
    pub setup: LaunchSetup,
    /// The contents of the buffers and images. They are borrowed, and sent to the helper in chunks.
    pub inputs: Vec<Input<'a>>,
    /// Faults of these kinds do not end it.
    pub allowed: &'a [Kind],
}

/// What one buffer or image holds before the launch.
pub struct Input<'a> {
    /// The argument's index.
    pub argument: usize,
    pub data: &'a [u8],
    pub element_bytes: usize,
}

/// The part of a launch that is small enough for one message.
#[derive(Clone, Serialize, Deserialize)]
pub struct LaunchSetup {
    pub kernel: String,
    /// There is one for each argument.
    pub bindings: Vec<Binding>,
    pub passes: Vec<Pass>,
    /// How many further runs to make from the same inputs, for timing.
    pub repeat: usize,
    /// Whether the helper keeps a copy of the inputs, for a next launch that may have the same.
    pub keeps_inputs: bool,
}

/// Larger inputs are not worth holding twice.
const MAX_KEPT_BYTES: usize = 256 << 20;

impl Launch<'_> {
    pub fn expect_same_inputs_next(&mut self) {
        let bytes: usize = self.inputs.iter().map(|input| input.data.len()).sum();
        self.setup.keeps_inputs = bytes <= MAX_KEPT_BYTES;
    }
}

/// What the driver is given for one argument.
#[derive(Clone, Serialize, Deserialize)]
pub enum Binding {
    Value(Vec<u8>),
    Buffer { bytes: usize, guard: Guard },
    NullBuffer,
    Local { bytes: usize },
    Image { bytes: usize, shape: ImageShape, format: ImageFormat, writable: bool },
    Sampler(Sampler),
}

/// The zone on each side of a buffer. It is filled with one byte, so that a stray write shows.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Guard {
    pub bytes: usize,
    pub filler: u8,
}

/// One enqueue of the kernel. A launch that is split into pieces has several.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pass {
    pub size: WorkSize,
    pub overrides: Vec<ScalarOverride>,
}

/// The value that a scalar argument has in one pass.
#[derive(Clone, Serialize, Deserialize)]
pub struct ScalarOverride {
    pub argument: usize,
    pub bytes: Vec<u8>,
}

/// A write into one of a buffer's guard zones.
#[derive(Serialize, Deserialize)]
pub struct StrayWrite {
    pub argument: usize,
    /// The written byte that is nearest to the buffer, counted from the buffer's start.
    pub offset: i64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Timings {
    /// The time of each run.
    pub kernel_us: Vec<f64>,
    pub transfer_us: f64,
    /// How long the driver took between the enqueue and the kernel's start.
    pub compile_us: f64,
    /// Events in Chrome's trace format, each as JSON text.
    pub trace: Vec<String>,
}
