//! The things that a device is asked to do.

use serde::{Deserialize, Serialize};
use starpu_machine::api::{Api, DeviceKind};
use starpu_machine::inventory::View;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Ability {
    /// Data that is uploaded can be downloaded unchanged.
    RoundTrip,
    /// A kernel that does nothing loads and runs, which is all that is asked outside OpenCL.
    Launch,
    /// A kernel builds and computes the right values.
    Kernel,
    /// A kernel works on parts of a buffer that start at unaligned offsets.
    Pieces,
    /// A device that uses the host's memory in place sees what the host writes between kernels.
    ZeroCopy,
    /// A buffer's contents can be read as an image.
    Image,
    /// A non-blocking copy finishes although nobody waits for it.
    PolledCopy,
}

impl Ability {
    /// The abilities that this device should have, in the order in which to try them.
    pub fn expected_of(view: &View) -> Vec<Self> {
        if view.api != Api::OpenCl {
            return vec![Self::RoundTrip, Self::Launch];
        }
        let device = &view.info;
        let mut abilities = vec![Self::RoundTrip, Self::Kernel, Self::Pieces];
        if device.kind == DeviceKind::Cpu {
            abilities.push(Self::ZeroCopy);
        }
        if device.images {
            abilities.push(Self::Image);
        }
        abilities.push(Self::PolledCopy);
        abilities
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::RoundTrip => "data there and back",
            Self::Launch => "an empty kernel",
            Self::Kernel => "a built kernel",
            Self::Pieces => "pieces at odd offsets",
            Self::ZeroCopy => "zero-copy coherence",
            Self::Image => "buffer to image",
            Self::PolledCopy => "a polled asynchronous copy",
        }
    }
}
