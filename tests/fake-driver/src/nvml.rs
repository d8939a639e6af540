//! The same GPUs through NVML, for a copy that is installed as `libnvidia-ml.so.1`.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::{Deserialize, Serialize};

use crate::Fault;
use crate::cuda::entry_points;
use crate::objects::{SPEC, misbehave, put};

const MEMORY_BYTES: u64 = 80 << 30;
const NOT_SUPPORTED: c_int = 3;
const NOT_FOUND: c_int = 6;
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
    /// A process comes to it once this file exists.
    pub job_arrives_with: Option<std::path::PathBuf>,
    pub partitions: u32,
    /// What it answers to every query about faults, if not success.
    pub error: Option<i32>,
    /// The same, but only once it has answered them all once.
    pub later_error: Option<i32>,
    pub handle_error: Option<i32>,
    pub hangs: bool,
    /// Whether its links that are down say that they lead to a switch.
    pub down_links_know_their_end: bool,
    pub nvlink_recoveries: u64,
    /// The state and the status.
    pub fabric: (u8, i32),
    pub recovery_action: Option<u32>,
    pub remapped_rows: u32,
    pub power_limit_w: Option<u32>,
    pub clock_mhz: Option<u32>,
    pub has_ecc_off: bool,
    pub vbios: String,
    pub serial: String,
    pub used_bytes: u64,
    pub busy_percent: u32,
    pub temperature_c: u32,
    /// Whether it is a virtual GPU, and if so whether it has a licence.
    pub licence: Option<bool>,
}

/// How often the cards have been counted, which each reading begins with.
static READINGS: AtomicU32 = AtomicU32::new(0);

/// A handle is the index of its GPU in the spec, plus one.
type Device = usize;

fn health(device: Device) -> &'static Health {
    &SPEC.devices[device - 1].health
}

unsafe fn answer<T>(device: Device, into: *mut T, value: impl FnOnce(&Health) -> T) -> c_int {
    let health = health(device);
    misbehave(health.hangs.then_some(Fault::Hang));
    if let Some(error) =
        health.error.or(health.later_error.filter(|_| READINGS.load(Ordering::Relaxed) > 1))
    {
        return error;
    }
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
    fn nvmlSystemGetDriverVersion(into: *mut u8, _: u32) { write_text(into, &SPEC.driver_version) }
    fn nvmlDeviceGetCount_v2(count: *mut u32) {
        READINGS.fetch_add(1, Ordering::Relaxed);
        put(count, SPEC.devices.len() as u32)
    }
    fn nvmlDeviceGetHandleByIndex_v2(index: u32, device: *mut Device) {
        health(index as usize + 1).handle_error.unwrap_or_else(|| put(device, index as usize + 1))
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
        device: Device, _: *mut u32, rows: *mut u32, is_pending: *mut u32, has_failed: *mut u32
    ) {
        answer(device, rows, |own| own.remapped_rows);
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
    fn nvmlDeviceGetNvLinkRemoteDeviceType(device: Device, link: u32, kind: *mut u32) {
        if !health(device).nvlinks[link as usize] && !health(device).down_links_know_their_end {
            return put(kind, 0xff);
        }
        answer(device, kind, |own| if own.nvlinked_bus.is_some() { 0 } else { 2 })
    }
    fn nvmlDeviceGetNvLinkRemotePciInfo_v2(device: Device, _: u32, info: *mut [u32; 17]) {
        let mut words = [0; 17];
        words[5] = health(device).nvlinked_bus.unwrap_or(0xff);
        put(info, words)
    }
    fn nvmlDeviceGetNvLinkErrorCounter(device: Device, _: u32, counter: u32, count: *mut u64) {
        answer(device, count, |own| if counter == 1 { own.nvlink_recoveries } else { 0 })
    }
    fn nvmlDeviceGetGpuFabricInfo(device: Device, info: *mut [i32; 7]) {
        answer(device, info, |own| [0, 0, 0, 0, own.fabric.1, 0, own.fabric.0.into()])
    }
    fn nvmlDeviceGetFieldValues(device: Device, _: c_int, field: *mut [u32; 10]) {
        let Some(action) = health(device).recovery_action else { return NOT_SUPPORTED };
        put(field, [230, 0, 0, 0, 0, 0, 1, 0, action, 0])
    }
    fn nvmlDeviceGetEnforcedPowerLimit(device: Device, milliwatts: *mut u32) {
        answer(device, milliwatts, |own| own.power_limit_w.unwrap_or(700) * 1000)
    }
    fn nvmlDeviceGetMaxClockInfo(device: Device, _: u32, mhz: *mut u32) { answer(device, mhz, |_| 1980) }
    fn nvmlDeviceGetApplicationsClock(device: Device, _: u32, mhz: *mut u32) {
        answer(device, mhz, |own| own.clock_mhz.unwrap_or(1980))
    }
    fn nvmlDeviceGetEccMode(device: Device, current: *mut u32, _: *mut u32) {
        answer(device, current, |own| (!own.has_ecc_off).into())
    }
    fn nvmlDeviceGetVbiosVersion(device: Device, into: *mut u8, _: u32) { write_text(into, &health(device).vbios) }
    fn nvmlDeviceGetSerial(device: Device, into: *mut u8, _: u32) { write_text(into, &health(device).serial) }
    fn nvmlDeviceGetMemoryInfo(device: Device, sizes: *mut [u64; 3]) {
        answer(device, sizes, |own| [MEMORY_BYTES, MEMORY_BYTES - own.used_bytes, own.used_bytes])
    }
    fn nvmlDeviceGetUtilizationRates(device: Device, percent: *mut [u32; 2]) {
        answer(device, percent, |own| [own.busy_percent; 2])
    }
    fn nvmlDeviceGetTemperature(device: Device, _: u32, degrees: *mut u32) {
        answer(device, degrees, |own| own.temperature_c)
    }
    fn nvmlDeviceGetTemperatureThreshold(device: Device, kind: u32, degrees: *mut u32) {
        answer(device, degrees, |_| if kind == 0 { 95 } else { 90 })
    }
    fn nvmlDeviceGetVirtualizationMode(device: Device, mode: *mut u32) {
        answer(device, mode, |own| if own.licence.is_some() { 2 } else { 0 })
    }
    fn nvmlDeviceGetGridLicensableFeatures_v4(device: Device, features: *mut [u32; 4]) {
        answer(device, features, |own| [1, 1, 1, own.licence.unwrap().into()])
    }
    fn nvmlDeviceGetMaxMigDeviceCount(_: Device, count: *mut u32) { put(count, 7) }
    fn nvmlDeviceGetMigDeviceHandleByIndex(device: Device, index: u32, partition: *mut Device) {
        if index < health(device).partitions { put(partition, device) } else { NOT_FOUND }
    }
    fn nvmlDeviceGetComputeMode(device: Device, mode: *mut u32) {
        answer(device, mode, |own| own.compute_mode)
    }
    fn nvmlDeviceGetMigMode(device: Device, current: *mut u32, pending: *mut u32) {
        answer(device, current, |own| own.is_partitioned.into());
        answer(device, pending, |own| own.is_partitioned.into())
    }
    fn nvmlDeviceGetComputeRunningProcesses_v3(device: Device, count: *mut u32, into: *mut u32) {
        let has_arrived = health(device).job_arrives_with.as_ref().is_some_and(|file| file.exists());
        let Some(id) = health(device).process_id.or(has_arrived.then_some(4242)) else { return put(count, 0) };
        put(count, 1);
        if into.is_null() { INSUFFICIENT_SIZE } else { put(into, id) }
    }
}
