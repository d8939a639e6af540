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

/// Which sizes a sweep copies, beside one byte.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sizes {
    /// Only the size of the buffers, which is known to take a bearable time.
    Given,
    /// The largest that takes a bearable time, and the few that lead to it.
    Largest,
    /// A whole curve. Its sizes grow fourfold, except that they double from 64 KiB up to this.
    Curve { doubling_until_bytes: usize },
}

/// The limits of one sweep over the sizes of a copy.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    /// The size of the buffers, which no copy exceeds.
    pub largest_bytes: usize,
    pub sizes: Sizes,
    /// Sizes stop growing once a copy takes this long.
    pub longest_copy_us: f64,
    /// Every sweep has this many rounds.
    pub least_rounds: usize,
    /// Further rounds are made for as long as they end within this time.
    pub time_us: f64,
}

impl Plan {
    /// The plan for a link whose ends have all the memory that is wanted.
    pub fn new(effort: Effort) -> Self {
        let normal = Self {
            largest_bytes: 32 * MIB,
            sizes: Sizes::Curve { doubling_until_bytes: usize::MAX },
            longest_copy_us: 8e3,
            least_rounds: 5,
            time_us: 130e3,
        };
        match effort {
            Effort::Quick => Self { sizes: Sizes::Largest, ..normal }.brief(),
            Effort::Normal => normal,
            Effort::Thorough => Self {
                largest_bytes: 256 * MIB,
                longest_copy_us: 100e3,
                least_rounds: 9,
                time_us: 4e6,
                ..normal
            },
        }
    }

    /// The plan for the link to a device, whose memory may be in use by other programs.
    pub fn for_device(effort: Effort, device: &DeviceInfo) -> Self {
        let mut plan = Self::new(effort);
        // Such a device crosses no bus, so it is worth less time. StarPU halves its size too.
        if device.kind == DeviceKind::Cpu {
            plan.largest_bytes /= 2;
            if effort == Effort::Normal {
                plan = Self { sizes: Sizes::Curve { doubling_until_bytes: MIB }, ..plan.brief() };
            }
        }
        let spare_bytes = (device.max_allocation_bytes / 2).min(device.memory_bytes / 8);
        let bytes = spare_bytes.clamp(SMALLEST_BUFFER_BYTES, plan.largest_bytes as u64);
        Self { largest_bytes: 1 << bytes.ilog2(), ..plan }
    }

    /// The plan for the copies from one device to another. Eight devices make 56 such pairs.
    pub fn between_devices(effort: Effort, largest_bytes: usize) -> Self {
        let plan = Self { largest_bytes, ..Self::new(effort) };
        match effort {
            Effort::Quick => Self { longest_copy_us: 2e3, ..plan },
            Effort::Normal => Self {
                sizes: Sizes::Curve { doubling_until_bytes: 0 },
                longest_copy_us: 2e3,
                ..plan.brief()
            },
            Effort::Thorough => Self { time_us: 0.0, ..plan },
        }
    }

    /// The plan for a link whose curve is inferred from another's.
    pub fn spot_check(self) -> Self {
        Self { sizes: Sizes::Given, time_us: 0.0, ..self }
    }

    /// The plan for a further card of a model, or a further view of a card. It leaves out every
    /// second large size, and half the time that the first had for further rounds.
    pub fn repeat(self) -> Self {
        let sizes = Sizes::Curve { doubling_until_bytes: 2 * MIB };
        Self { sizes, time_us: self.time_us / 2.0, ..self }
    }

    /// The same plan with the fewest rounds of which one can be ignored.
    pub fn brief(self) -> Self {
        Self { least_rounds: 3, time_us: 0.0, ..self }
    }
}
