//! The formats of images, and the samplers through which kernels read them.

use std::fmt;

use starpu_machine::api::opencl;

/// The channels of a pixel and how they are stored.
#[derive(Clone, Copy, PartialEq)]
pub struct ImageFormat(pub(crate) opencl::ImageFormat);

impl ImageFormat {
    /// One `f32` to a pixel.
    pub const R_FLOAT: Self = Self(opencl::ImageFormat::R_FLOAT);
    /// Four `f32` to a pixel, which every device with images supports.
    pub const RGBA_FLOAT: Self = Self(opencl::ImageFormat::RGBA_FLOAT);

    /// Looks a format up by OpenCL's names without their `CL_`, such as `RGBA` and `UNORM_INT8`.
    pub fn from_names(order: &str, data_type: &str) -> Option<Self> {
        opencl::ImageFormat::from_names(order, data_type).map(Self)
    }
}

impl fmt::Debug for ImageFormat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// How a kernel reads an image.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sampler {
    /// Whether coordinates run from 0 to 1 instead of counting pixels.
    pub normalized: bool,
    /// What is read outside the image.
    pub addressing: Addressing,
    /// What is read between pixels.
    pub filter: Filter,
}

/// What a sampler reads outside an image.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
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
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Filter {
    /// The nearest pixel.
    #[default]
    Nearest,
    /// A weighted mean of the neighbours.
    Linear,
}

impl Sampler {
    pub(crate) fn to_machine(self) -> opencl::Sampler {
        opencl::Sampler {
            normalized: self.normalized,
            addressing: match self.addressing {
                Addressing::None => opencl::Addressing::None,
                Addressing::ClampToEdge => opencl::Addressing::ClampToEdge,
                Addressing::Clamp => opencl::Addressing::Clamp,
                Addressing::Repeat => opencl::Addressing::Repeat,
                Addressing::MirroredRepeat => opencl::Addressing::MirroredRepeat,
            },
            filter: match self.filter {
                Filter::Nearest => opencl::Filter::Nearest,
                Filter::Linear => opencl::Filter::Linear,
            },
        }
    }
}
