//! What a device allows a plan to ask of it.

use starpu_machine::api::opencl::{AddressSpace, Signature};
use starpu_machine::inventory::View;

use crate::kernel::source::BuildOptions;
use crate::kernel::spec::Suite;

/// OpenCL's full profile promises this much. Guesses stay within it, so that they are the same on
/// every device and the results can be compared.
const PROMISED_LOCAL_BYTES: u64 = 32 << 10;
const PROMISED_CONSTANT_BYTES: u64 = 64 << 10;
/// This much local memory is left free, for whatever the driver adds.
const SPARE_LOCAL_BYTES: u64 = 256;

#[derive(Clone, Copy)]
pub struct DeviceLimits {
    pub local_memory_bytes: u64,
    pub constant_memory_bytes: u64,
    /// From OpenCL C 2.0 on, the last work-group may be smaller than the others.
    pub allows_uneven_groups: bool,
}

impl DeviceLimits {
    pub fn new(device: &View, suite: &Suite) -> Self {
        let standard = BuildOptions::parse(&suite.build_options).standard;
        Self {
            local_memory_bytes: device.info.local_memory_bytes,
            constant_memory_bytes: device.info.constant_memory_bytes,
            allows_uneven_groups: standard.is_some_and(|standard| !standard.starts_with("CL1")),
        }
    }

    /// Returns the most bytes that a guessed buffer may take. The parameters in one address space
    /// share it equally.
    pub(super) fn max_guessed_bytes(self, kernel: &Signature, space: AddressSpace) -> u64 {
        let shared = match space {
            AddressSpace::Local => {
                let free = self.local_memory_bytes.saturating_sub(kernel.local_bytes);
                free.min(PROMISED_LOCAL_BYTES).saturating_sub(SPARE_LOCAL_BYTES)
            }
            // A quarter is left for the program's own constants.
            AddressSpace::Constant => {
                self.constant_memory_bytes.min(PROMISED_CONSTANT_BYTES) / 4 * 3
            }
            _ => return u64::MAX,
        };
        shared
            / kernel.parameters.iter().filter(|parameter| parameter.space == space).count() as u64
    }
}
