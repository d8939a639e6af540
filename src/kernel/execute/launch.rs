//! A launch as it travels to a helper, and what comes back. Buffers' contents travel apart.

use serde::{Deserialize, Serialize};

use starpu_machine::api::opencl::{ImageFormat, ImageShape, Sampler, WorkSize};

/// The zone on each side of a buffer, in which a stray write shows.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Guard {
    pub bytes: usize,
    pub filler: u8,
}

/// One argument of a kernel.
#[derive(Clone, Serialize, Deserialize)]
pub enum Value {
    Bytes(Vec<u8>),
    Buffer {
        bytes: usize,
        guard: Guard,
    },
    /// Local memory of this size, or a null buffer.
    Unset(usize),
    Image {
        bytes: usize,
        shape: ImageShape,
        format: ImageFormat,
        is_written: bool,
    },
    Sampler(Sampler),
}

impl Value {
    /// The length of its contents, for a value that has memory on the device.
    pub fn memory_bytes(&self) -> Option<usize> {
        match *self {
            Self::Buffer { bytes, .. } | Self::Image { bytes, .. } => Some(bytes),
            _ => None,
        }
    }
}

/// One enqueue of the kernel, with some scalars replaced.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pass {
    pub size: WorkSize,
    /// Each replaced argument's place, and its bytes.
    pub scalars: Vec<(usize, Vec<u8>)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: String,
    pub values: Vec<Value>,
    pub passes: Vec<Pass>,
    /// Further runs from the same inputs, for timing.
    pub repeat: usize,
    pub is_traced: bool,
}

/// What a launch that takes long is doing.
#[derive(Serialize, Deserialize)]
pub enum Phase {
    Compiling,
    Running,
}

/// A write outside a buffer.
#[derive(Serialize, Deserialize)]
pub struct StrayWrite {
    pub argument: usize,
    /// Of the touched byte that is nearest to the buffer, from the buffer's start.
    pub offset: i64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Timings {
    /// For each run.
    pub kernel_us: Vec<f64>,
    pub transfer_us: f64,
    /// How long the driver took, after the enqueue, before the kernel started.
    pub compile_us: f64,
    /// Trace events, as JSON.
    pub trace: Vec<String>,
}
