//! The same GPUs through NVML, for a copy that is installed as `libnvidia-ml.so.1`.

use std::ffi::c_int;

use serde::{Deserialize, Serialize};

use crate::cuda::entry_points;
use crate::objects::{SPEC, misbehave, put};

const NOT_SUPPORTED: c_int = 3;
const INSUFFICIENT_SIZE: c_int = 7;

/// What NVML says of a GPU. The default is a healthy one with no NVLink.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Health {
    /// Whether it supports none of the queries about faults, as consumer cards do.
    pub is_unsupported: bool,
    pub uncorrected_errors: u64,
    pub corrected_errors: u64,
    pub remapping_is_pending: bool,
    pub remapping_has_failed: bool,
    pub throttle_reasons: u64,
    pub pcie_replays: u32,
    /// Whether each link is up.
    pub nvlinks: Vec<bool>,
    /// The bus of the GPU that its links lead to. Without one, they lead to switches.
    pub nvlinked_bus: Option<u32>,
    pub compute_mode: u32,
    pub is_partitioned: bool,
    pub process_id: Option<u32>,
}

/// A handle is the index of its GPU in the spec, plus one.
type Device = usize;

fn health(device: Device) -> &'static Health {
    &SPEC.devices[device - 1].health
}

unsafe fn answer<T>(device: Device, into: *mut T, value: impl FnOnce(&Health) -> T) -> c_int {
    let health = health(device);
    if health.is_unsupported { NOT_SUPPORTED } else { unsafe { put(into, value(health)) } }
}

unsafe fn write_text(into: *mut u8, text: &str) -> c_int {
    unsafe {
        into.copy_from(text.as_ptr(), text.len());
        put(into.add(text.len()), 0)
    }
}

entry_points! {
    fn nvmlInit_v2() {
        misbehave(SPEC.fault);
        SPEC.init_result.unwrap_or(0)
    }
    fn nvmlDeviceGetCount_v2(count: *mut u32) { put(count, SPEC.devices.len() as u32) }
    fn nvmlDeviceGetHandleByIndex_v2(index: u32, device: *mut Device) {
        put(device, index as usize + 1)
    }
    fn nvmlDeviceGetName(device: Device, into: *mut u8, _: u32) {
        write_text(into, &SPEC.devices[device - 1].name)
    }
    fn nvmlDeviceGetUUID(device: Device, into: *mut u8, _: u32) {
        let digits = format!("{:032x}", SPEC.devices[device - 1].uuid.unwrap_or(0));
        write_text(into, &format!("GPU-{}-{}", &digits[..8], &digits[8..]))
    }
    fn nvmlDeviceGetPciInfo_v3(device: Device, info: *mut [u32; 17]) {
        let gpu = &SPEC.devices[device - 1];
        let mut words = [0; 17];
        words[4..6].copy_from_slice(&[gpu.pci_domain, gpu.pci_bus.unwrap_or(0)]);
        put(info, words)
    }
    fn nvmlDeviceGetTotalEccErrors(device: Device, kind: u32, _: u32, count: *mut u64) {
        answer(device, count, |own| if kind == 0 { own.corrected_errors } else { own.uncorrected_errors })
    }
    fn nvmlDeviceGetRemappedRows(
        device: Device, _: *mut u32, _: *mut u32, is_pending: *mut u32, has_failed: *mut u32
    ) {
        answer(device, is_pending, |own| own.remapping_is_pending.into());
        answer(device, has_failed, |own| own.remapping_has_failed.into())
    }
    fn nvmlDeviceGetCurrentClocksThrottleReasons(device: Device, reasons: *mut u64) {
        answer(device, reasons, |own| own.throttle_reasons)
    }
    fn nvmlDeviceGetPcieReplayCounter(device: Device, count: *mut u32) {
        answer(device, count, |own| own.pcie_replays)
    }
    fn nvmlDeviceGetNvLinkState(device: Device, link: u32, state: *mut u32) {
        let is_up = health(device).nvlinks.get(link as usize);
        is_up.map_or(NOT_SUPPORTED, |&is_up| put(state, is_up.into()))
    }
    fn nvmlDeviceGetNvLinkRemoteDeviceType(device: Device, _: u32, kind: *mut u32) {
        answer(device, kind, |own| if own.nvlinked_bus.is_some() { 0 } else { 2 })
    }
    fn nvmlDeviceGetNvLinkRemotePciInfo_v2(device: Device, _: u32, info: *mut [u32; 17]) {
        let mut words = [0; 17];
        words[5] = health(device).nvlinked_bus.unwrap_or(0xff);
        put(info, words)
    }
    fn nvmlDeviceGetComputeMode(device: Device, mode: *mut u32) {
        answer(device, mode, |own| own.compute_mode)
    }
    fn nvmlDeviceGetMigMode(device: Device, current: *mut u32, pending: *mut u32) {
        answer(device, current, |own| own.is_partitioned.into());
        answer(device, pending, |own| own.is_partitioned.into())
    }
    fn nvmlDeviceGetComputeRunningProcesses_v3(device: Device, count: *mut u32, into: *mut u32) {
        let Some(id) = health(device).process_id else { return put(count, 0) };
        put(count, 1);
        if into.is_null() { INSUFFICIENT_SIZE } else { put(into, id) }
    }
}
