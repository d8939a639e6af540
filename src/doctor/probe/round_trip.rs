//! Sends data to a device and reads it back.

use starpu_machine::api::Transfers;

use super::data::{distinct_values, verify};
use super::error::ProbeError;

const VALUE_COUNT: usize = 1 << 16;

pub(super) fn run(device: &dyn Transfers) -> Result<(), ProbeError> {
    let sent = distinct_values(VALUE_COUNT);
    let mut returned = vec![0; VALUE_COUNT];
    let buffer = device.allocate(size_of_val(sent.as_slice()))?;
    device.upload(bytemuck::cast_slice(&sent), &buffer)?;
    device.download(&buffer, bytemuck::cast_slice_mut(&mut returned))?;
    verify(&returned, &sent)
}
