//! Images and samplers.

use std::ptr::{null, null_mut};

use cl3::command_queue as queue;
use opencl_sys::*;
use serde::{Deserialize, Serialize};

use super::{Buffer, Context, Event, Owned, Queue, Result, during};

/// The channels of a pixel and how they are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ImageFormat {
    pub(super) order: u32,
    pub(super) data_type: u32,
}

impl ImageFormat {
    /// One `f32` to a pixel.
    pub const R_FLOAT: Self = Self { order: CL_R, data_type: CL_FLOAT };
    /// Four `f32` to a pixel, which every device with images supports.
    pub const RGBA_FLOAT: Self = Self { order: CL_RGBA, ..Self::R_FLOAT };

    /// From OpenCL's names less `CL_`, such as `RGBA` and `UNORM_INT8`.
    pub fn from_names(order: &str, data_type: &str) -> Option<Self> {
        let code = |table: &[(&str, u32, usize)], name| {
            table.iter().find(|row| row.0 == name).map(|row| row.1)
        };
        Some(Self { order: code(&ORDERS, order)?, data_type: code(&DATA_TYPES, data_type)? })
    }

    /// Too large for any row if the format is none that is known.
    pub fn pixel_bytes(self) -> usize {
        let size = |table: &[(&str, u32, usize)], code| {
            table.iter().find(|row| row.1 == code).map(|row| row.2)
        };
        size(&ORDERS, self.order)
            .zip(size(&DATA_TYPES, self.data_type))
            .map_or(usize::MAX, |(channels, bytes)| channels * bytes)
    }
}

/// Names, codes, and how many channels each has.
const ORDERS: [(&str, u32, usize); 9] = [
    ("R", CL_R, 1),
    ("A", CL_A, 1),
    ("INTENSITY", CL_INTENSITY, 1),
    ("LUMINANCE", CL_LUMINANCE, 1),
    ("RG", CL_RG, 2),
    ("RA", CL_RA, 2),
    ("RGBA", CL_RGBA, 4),
    ("BGRA", CL_BGRA, 4),
    ("ARGB", CL_ARGB, 4),
];
/// Names, codes, and the bytes of a channel.
const DATA_TYPES: [(&str, u32, usize); 12] = [
    ("SNORM_INT8", CL_SNORM_INT8, 1),
    ("SNORM_INT16", CL_SNORM_INT16, 2),
    ("UNORM_INT8", CL_UNORM_INT8, 1),
    ("UNORM_INT16", CL_UNORM_INT16, 2),
    ("SIGNED_INT8", CL_SIGNED_INT8, 1),
    ("SIGNED_INT16", CL_SIGNED_INT16, 2),
    ("SIGNED_INT32", CL_SIGNED_INT32, 4),
    ("UNSIGNED_INT8", CL_UNSIGNED_INT8, 1),
    ("UNSIGNED_INT16", CL_UNSIGNED_INT16, 2),
    ("UNSIGNED_INT32", CL_UNSIGNED_INT32, 4),
    ("HALF_FLOAT", CL_HALF_FLOAT, 2),
    ("FLOAT", CL_FLOAT, 4),
];

/// A kind of image and its size in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ImageShape {
    Line(usize),
    LineOverBuffer(usize),
    Lines(usize, usize),
    Plane(usize, usize),
    Planes(usize, usize, usize),
    Volume(usize, usize, usize),
}

impl ImageShape {
    pub fn dimensions(self) -> usize {
        match self {
            Self::Line(_) | Self::LineOverBuffer(_) => 1,
            Self::Lines(..) | Self::Plane(..) => 2,
            Self::Planes(..) | Self::Volume(..) => 3,
        }
    }

    /// The extent in its own dimensions only.
    pub fn sizes(self) -> Vec<usize> {
        self.extent()[..self.dimensions()].to_vec()
    }

    /// The same kind in another size.
    pub fn with_extent(self, [x, y, z]: [usize; 3]) -> Self {
        match self {
            Self::Line(_) => Self::Line(x),
            Self::LineOverBuffer(_) => Self::LineOverBuffer(x),
            Self::Lines(..) => Self::Lines(x, y),
            Self::Plane(..) => Self::Plane(x, y),
            Self::Planes(..) => Self::Planes(x, y, z),
            Self::Volume(..) => Self::Volume(x, y, z),
        }
    }

    pub fn extent(self) -> [usize; 3] {
        match self {
            Self::Line(x) | Self::LineOverBuffer(x) => [x, 1, 1],
            Self::Lines(x, y) | Self::Plane(x, y) => [x, y, 1],
            Self::Planes(x, y, z) | Self::Volume(x, y, z) => [x, y, z],
        }
    }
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
    /// The image again; needs normalised coordinates.
    Repeat,
    /// The image, mirrored; needs normalised coordinates.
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

impl Context {
    /// `store` holds the pixels of a [`ImageShape::LineOverBuffer`].
    pub fn image(
        &self,
        shape: ImageShape,
        format: ImageFormat,
        writable: bool,
        store: Option<&Buffer>,
    ) -> Result<Buffer> {
        let (image_type, [image_width, image_height, image_depth, image_array_size]) = match shape {
            ImageShape::Line(x) => (CL_MEM_OBJECT_IMAGE1D, [x, 0, 0, 0]),
            ImageShape::LineOverBuffer(x) => (CL_MEM_OBJECT_IMAGE1D_BUFFER, [x, 0, 0, 0]),
            ImageShape::Lines(x, count) => (CL_MEM_OBJECT_IMAGE1D_ARRAY, [x, 0, 0, count]),
            ImageShape::Plane(x, y) => (CL_MEM_OBJECT_IMAGE2D, [x, y, 0, 0]),
            ImageShape::Planes(x, y, count) => (CL_MEM_OBJECT_IMAGE2D_ARRAY, [x, y, 0, count]),
            ImageShape::Volume(x, y, z) => (CL_MEM_OBJECT_IMAGE3D, [x, y, z, 0]),
        };
        let description = cl_image_desc {
            image_type,
            image_width,
            image_height,
            image_depth,
            image_array_size,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: store.map_or(null_mut(), |store| store.0.raw),
        };
        let format = cl_image_format {
            image_channel_order: format.order,
            image_channel_data_type: format.data_type,
        };
        // A device that cannot write 3D images has no format for a writable one.
        let access = if writable { CL_MEM_READ_WRITE } else { CL_MEM_READ_ONLY };
        // SAFETY: both structures are complete, and no host memory is given.
        Buffer::new("clCreateImage", unsafe {
            cl3::memory::create_image(self.handle.raw, access, &format, &description, null_mut())
        })
    }

    pub(super) fn sampler(&self, sampler: Sampler) -> Result<Owned> {
        let addressing = match sampler.addressing {
            // What such a sampler reads is undefined, and drivers need not refuse it.
            Addressing::Repeat | Addressing::MirroredRepeat if !sampler.normalized => {
                return Err(during("clCreateSampler")(CL_INVALID_VALUE));
            }
            Addressing::None => CL_ADDRESS_NONE,
            Addressing::ClampToEdge => CL_ADDRESS_CLAMP_TO_EDGE,
            Addressing::Clamp => CL_ADDRESS_CLAMP,
            Addressing::Repeat => CL_ADDRESS_REPEAT,
            Addressing::MirroredRepeat => CL_ADDRESS_MIRRORED_REPEAT,
        };
        let filter =
            if sampler.filter == Filter::Linear { CL_FILTER_LINEAR } else { CL_FILTER_NEAREST };
        let raw = cl3::sampler::create_sampler(
            self.handle.raw,
            sampler.normalized.into(),
            addressing,
            filter,
        );
        Ok(Owned {
            raw: raw.map_err(during("clCreateSampler"))?,
            release: cl3::sampler::release_sampler,
        })
    }
}

impl Queue {
    /// Copies packed pixels, from `offset` in a buffer, to `extent` pixels of an image from `row` on.
    pub fn buffer_to_image(
        &self,
        buffer: &Buffer,
        offset: usize,
        image: &Buffer,
        row: usize,
        extent: [usize; 3],
    ) -> Result<Event> {
        // SAFETY: both arrays hold three sizes, which the driver checks.
        Event::new("clEnqueueCopyBufferToImage", unsafe {
            queue::enqueue_copy_buffer_to_image(
                self.0.raw,
                buffer.0.raw,
                image.0.raw,
                offset,
                [0, row, 0].as_ptr(),
                extent.as_ptr(),
                0,
                null(),
            )
        })
    }

    pub fn image_to_buffer(
        &self,
        image: &Buffer,
        extent: [usize; 3],
        buffer: &Buffer,
        offset: usize,
    ) -> Result<Event> {
        // SAFETY: both arrays hold three sizes, which the driver checks.
        Event::new("clEnqueueCopyImageToBuffer", unsafe {
            queue::enqueue_copy_image_to_buffer(
                self.0.raw,
                image.0.raw,
                buffer.0.raw,
                [0; 3].as_ptr(),
                extent.as_ptr(),
                offset,
                0,
                null(),
            )
        })
    }
}
