//! Samplers, which say how a kernel reads an image.

use opencl_sys::*;
use opencl3::memory;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::error::{ClError, Result, during};
use super::handle::Handle;

const CREATE_SAMPLER: &str = "clCreateSampler";

/// The description of a sampler. The driver's object is created when a kernel is given one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sampler {
    /// Whether coordinates run from 0 to 1 instead of counting pixels.
    pub normalized: bool,
    pub addressing: Addressing,
    pub filter: Filter,
}

/// What a sampler reads outside an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Addressing {
    /// The kernel promises to stay inside.
    None,
    /// The nearest pixel of the edge.
    #[default]
    ClampToEdge,
    /// The border colour.
    Clamp,
    /// The image again. This needs normalised coordinates.
    Repeat,
    /// The image, mirrored. This needs normalised coordinates.
    MirroredRepeat,
}

/// What a sampler reads between pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Filter {
    /// The nearest pixel.
    #[default]
    Nearest,
    /// A weighted mean of the neighbours.
    Linear,
}

impl Context {
    pub(super) fn sampler(&self, sampler: Sampler) -> Result<Handle<memory::Sampler>> {
        let repeats = matches!(sampler.addressing, Addressing::Repeat | Addressing::MirroredRepeat);
        // What such a sampler reads is undefined, and drivers need not refuse it.
        if repeats && !sampler.normalized {
            return Err(ClError::new(CREATE_SAMPLER, CL_INVALID_VALUE));
        }
        let addressing = match sampler.addressing {
            Addressing::None => CL_ADDRESS_NONE,
            Addressing::ClampToEdge => CL_ADDRESS_CLAMP_TO_EDGE,
            Addressing::Clamp => CL_ADDRESS_CLAMP,
            Addressing::Repeat => CL_ADDRESS_REPEAT,
            Addressing::MirroredRepeat => CL_ADDRESS_MIRRORED_REPEAT,
        };
        let filter = match sampler.filter {
            Filter::Nearest => CL_FILTER_NEAREST,
            Filter::Linear => CL_FILTER_LINEAR,
        };
        memory::Sampler::create(&self.handle, sampler.normalized.into(), addressing, filter)
            .map(Handle::new)
            .map_err(during(CREATE_SAMPLER))
    }
}
