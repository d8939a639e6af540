//! How much is measured: the effort that the user asks for, and the limits that follow from it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{DeviceInfo, DeviceKind};

pub(super) const KIB: usize = 1 << 10;
pub(super) const MIB: usize = 1 << 20;
/// A buffer is never smaller than this, however little memory a device claims to have.
const SMALLEST_BUFFER_BYTES: u64 = 4096;

/// How much is measured.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    /// Only what StarPU's files need.
    Quick,
    Normal,
    Thorough,
}

/// The limits of one sweep over the sizes of a copy.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    /// The size of the buffers, which no copy exceeds.
    pub largest_bytes: usize,
    /// Whether the sizes between the smallest and the largest are wanted too.
    pub wants_curve: bool,
    /// Above this size, sizes grow fourfold again instead of doubling.
    pub doubling_until_bytes: usize,
    /// Sizes stop growing once a copy takes this long.
    pub longest_copy_us: f64,
    /// The time for the second pass, which adds sizes at bends and samples to noisy points.
    pub second_pass_us: f64,
    /// A point needs no more samples once its spread is below this.
    pub target_spread: f64,
}

impl Plan {
    /// The plan for a link whose ends have all the memory that is wanted.
    pub fn new(effort: Effort) -> Self {
        let normal = Self {
            largest_bytes: 32 * MIB,
            wants_curve: true,
            doubling_until_bytes: usize::MAX,
            longest_copy_us: 8e3,
            second_pass_us: 24e3,
            target_spread: 0.01,
        };
        match effort {
            Effort::Quick => {
                Self { wants_curve: false, second_pass_us: 0.0, target_spread: 0.05, ..normal }
            }
            Effort::Normal => normal,
            Effort::Thorough => Self {
                largest_bytes: 256 * MIB,
                longest_copy_us: 100e3,
                second_pass_us: 1000e3,
                target_spread: 0.005,
                ..normal
            },
        }
    }

    /// The plan for the link to a device, whose memory may be in use by other programs.
    pub fn for_device(effort: Effort, device: &DeviceInfo) -> Self {
        let plan = if device.kind == DeviceKind::Cpu {
            Self::without_bus(effort)
        } else {
            Self::new(effort)
        };
        let spare_bytes = (device.max_allocation_bytes / 2).min(device.memory_bytes / 8);
        let bytes = spare_bytes.clamp(SMALLEST_BUFFER_BYTES, plan.largest_bytes as u64);
        Self { largest_bytes: 1 << bytes.ilog2(), ..plan }
    }

    /// The plan for copies that cross no bus, and so are worth less time. It has half the size, as
    /// in StarPU, and unless the effort is thorough, fewer large sizes and no second pass.
    pub fn without_bus(effort: Effort) -> Self {
        let mut plan = Self::new(effort);
        plan.largest_bytes /= 2;
        if effort < Effort::Thorough {
            plan.doubling_until_bytes = MIB;
            plan.second_pass_us = 0.0;
        }
        plan
    }
}
