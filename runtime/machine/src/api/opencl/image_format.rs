//! The formats of pixels, by OpenCL's names and codes.

use opencl_sys::*;
use serde::{Deserialize, Serialize};

/// The channels of a pixel and how they are stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageFormat {
    order: cl_channel_order,
    data_type: cl_channel_type,
}

impl ImageFormat {
    /// One `f32` to a pixel.
    pub const R_FLOAT: Self = Self { order: CL_R, data_type: CL_FLOAT };
    /// Four `f32` to a pixel, which every device with images supports.
    pub const RGBA_FLOAT: Self = Self { order: CL_RGBA, data_type: CL_FLOAT };

    /// Looks a format up by OpenCL's names without their `CL_`, such as `RGBA` and `UNORM_INT8`.
    pub fn from_names(order: &str, data_type: &str) -> Option<Self> {
        Some(Self {
            order: ORDERS.iter().find(|known| known.name == order)?.code,
            data_type: DATA_TYPES.iter().find(|known| known.name == data_type)?.code,
        })
    }

    /// Returns the size of a pixel. An unknown format gives `usize::MAX`, which fits in no row.
    pub fn pixel_bytes(self) -> usize {
        let order = ORDERS.iter().find(|known| known.code == self.order);
        let data_type = DATA_TYPES.iter().find(|known| known.code == self.data_type);
        match (order, data_type) {
            (Some(order), Some(data_type)) => order.channels * data_type.bytes,
            _ => usize::MAX,
        }
    }

    pub(super) fn to_raw(self) -> cl_image_format {
        cl_image_format { image_channel_order: self.order, image_channel_data_type: self.data_type }
    }
}

struct ChannelOrder {
    name: &'static str,
    code: cl_channel_order,
    channels: usize,
}

const ORDERS: [ChannelOrder; 9] = [
    ChannelOrder { name: "R", code: CL_R, channels: 1 },
    ChannelOrder { name: "A", code: CL_A, channels: 1 },
    ChannelOrder { name: "INTENSITY", code: CL_INTENSITY, channels: 1 },
    ChannelOrder { name: "LUMINANCE", code: CL_LUMINANCE, channels: 1 },
    ChannelOrder { name: "RG", code: CL_RG, channels: 2 },
    ChannelOrder { name: "RA", code: CL_RA, channels: 2 },
    ChannelOrder { name: "RGBA", code: CL_RGBA, channels: 4 },
    ChannelOrder { name: "BGRA", code: CL_BGRA, channels: 4 },
    ChannelOrder { name: "ARGB", code: CL_ARGB, channels: 4 },
];

struct ChannelType {
    name: &'static str,
    code: cl_channel_type,
    bytes: usize,
}

const DATA_TYPES: [ChannelType; 12] = [
    ChannelType { name: "SNORM_INT8", code: CL_SNORM_INT8, bytes: 1 },
    ChannelType { name: "SNORM_INT16", code: CL_SNORM_INT16, bytes: 2 },
    ChannelType { name: "UNORM_INT8", code: CL_UNORM_INT8, bytes: 1 },
    ChannelType { name: "UNORM_INT16", code: CL_UNORM_INT16, bytes: 2 },
    ChannelType { name: "SIGNED_INT8", code: CL_SIGNED_INT8, bytes: 1 },
    ChannelType { name: "SIGNED_INT16", code: CL_SIGNED_INT16, bytes: 2 },
    ChannelType { name: "SIGNED_INT32", code: CL_SIGNED_INT32, bytes: 4 },
    ChannelType { name: "UNSIGNED_INT8", code: CL_UNSIGNED_INT8, bytes: 1 },
    ChannelType { name: "UNSIGNED_INT16", code: CL_UNSIGNED_INT16, bytes: 2 },
    ChannelType { name: "UNSIGNED_INT32", code: CL_UNSIGNED_INT32, bytes: 4 },
    ChannelType { name: "HALF_FLOAT", code: CL_HALF_FLOAT, bytes: 2 },
    ChannelType { name: "FLOAT", code: CL_FLOAT, bytes: 4 },
];
