//! Images: their shapes, creating them, and copying pixels between them and buffers.

use std::ptr::null_mut;

use opencl_sys::*;
use opencl3::memory::Image;
use serde::{Deserialize, Serialize};

use super::buffer::Buffer;
use super::context::Context;
use super::error::{Result, during};
use super::event::Event;
use super::image_format::ImageFormat;
use super::queue::Queue;

/// A kind of image and its size in pixels. The sizes are in the order x, y, z, and the length of
/// an array comes last.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ImageShape {
    /// An `image1d_t`.
    Line(usize),
    /// An `image1d_buffer_t`, whose pixels live in a buffer.
    LineOverBuffer(usize),
    /// An `image1d_array_t`.
    Lines(usize, usize),
    /// An `image2d_t`.
    Plane(usize, usize),
    /// An `image2d_array_t`.
    Planes(usize, usize, usize),
    /// An `image3d_t`.
    Volume(usize, usize, usize),
}

/// What kernels may do to an image. A device may support a format for reading only, and one that
/// cannot write 3D images has no format for a writable one.
#[derive(Clone, Copy)]
pub enum ImageAccess {
    ReadOnly,
    ReadWrite,
}

impl ImageShape {
    /// Returns the number of coordinates of a pixel, counting the index into an array as one.
    pub fn dimensions(self) -> usize {
        match self {
            Self::Line(_) | Self::LineOverBuffer(_) => 1,
            Self::Lines(..) | Self::Plane(..) => 2,
            Self::Planes(..) | Self::Volume(..) => 3,
        }
    }

    /// Returns the size in three dimensions, with 1 for those that the image does not have.
    pub fn extent(self) -> [usize; 3] {
        match self {
            Self::Line(x) | Self::LineOverBuffer(x) => [x, 1, 1],
            Self::Lines(x, y) | Self::Plane(x, y) => [x, y, 1],
            Self::Planes(x, y, z) | Self::Volume(x, y, z) => [x, y, z],
        }
    }

    /// Returns the size in only those dimensions that the image has.
    pub fn sizes(self) -> Vec<usize> {
        self.extent()[..self.dimensions()].to_vec()
    }

    /// Returns the same kind of image in another size.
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

    fn to_raw(self, store: Option<&Buffer>) -> cl_image_desc {
        let (image_type, [image_width, image_height, image_depth, image_array_size]) = match self {
            Self::Line(x) => (CL_MEM_OBJECT_IMAGE1D, [x, 0, 0, 0]),
            Self::LineOverBuffer(x) => (CL_MEM_OBJECT_IMAGE1D_BUFFER, [x, 0, 0, 0]),
            Self::Lines(x, count) => (CL_MEM_OBJECT_IMAGE1D_ARRAY, [x, 0, 0, count]),
            Self::Plane(x, y) => (CL_MEM_OBJECT_IMAGE2D, [x, y, 0, 0]),
            Self::Planes(x, y, count) => (CL_MEM_OBJECT_IMAGE2D_ARRAY, [x, y, 0, count]),
            Self::Volume(x, y, z) => (CL_MEM_OBJECT_IMAGE3D, [x, y, z, 0]),
        };
        cl_image_desc {
            image_type,
            image_width,
            image_height,
            image_depth,
            image_array_size,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: store.map_or(null_mut(), Buffer::raw),
        }
    }
}

impl Context {
    /// Creates an image. Only an [`ImageShape::LineOverBuffer`] has a `store` for its pixels.
    pub fn image(
        &self,
        shape: ImageShape,
        format: ImageFormat,
        access: ImageAccess,
        store: Option<&Buffer>,
    ) -> Result<Buffer> {
        let flags = match access {
            ImageAccess::ReadOnly => CL_MEM_READ_ONLY,
            ImageAccess::ReadWrite => CL_MEM_READ_WRITE,
        };
        // SAFETY: both structures are complete, and the driver is given no host memory.
        let image = unsafe {
            Image::create(&self.handle, flags, &format.to_raw(), &shape.to_raw(store), null_mut())
        };
        image.map(Buffer::from_image).map_err(during("clCreateImage"))
    }
}

impl Queue {
    /// Enqueues a copy of the packed pixels at `offset` in a buffer. They fill `extent` pixels of
    /// the image, from the start of `row`.
    pub fn buffer_to_image(
        &self,
        buffer: &Buffer,
        offset: usize,
        image: &Buffer,
        row: usize,
        extent: [usize; 3],
    ) -> Result<Event> {
        let origin = [0, row, 0];
        // SAFETY: `origin` and `extent` each hold three sizes, which the driver checks.
        Event::new("clEnqueueCopyBufferToImage", unsafe {
            self.0.enqueue_copy_buffer_to_image(
                &buffer.0,
                &mut image.as_image(),
                offset,
                origin.as_ptr(),
                extent.as_ptr(),
                &[],
            )
        })
    }

    /// Enqueues a copy of the first `extent` pixels of an image, packed, to `offset` in a buffer.
    pub fn image_to_buffer(
        &self,
        image: &Buffer,
        extent: [usize; 3],
        buffer: &Buffer,
        offset: usize,
    ) -> Result<Event> {
        let origin = [0; 3];
        // SAFETY: `origin` and `extent` each hold three sizes, which the driver checks.
        Event::new("clEnqueueCopyImageToBuffer", unsafe {
            self.0.enqueue_copy_image_to_buffer(
                &image.as_image(),
                &mut buffer.as_destination(),
                origin.as_ptr(),
                extent.as_ptr(),
                offset,
                &[],
            )
        })
    }
}
