//! The job that asks NVIDIA's management library, NVML, about every card.

use std::convert::Infallible;
use std::ffi::OsString;
use std::sync::mpsc;

use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{
    self as kinds, Clock, EccCounter, GpuVirtualizationMode, MemoryError, TemperatureSensor,
    TemperatureThreshold,
};
use nvml_wrapper::enum_wrappers::nv_link::ErrorCounter;
use nvml_wrapper::enums::device::SampleValue;
use nvml_wrapper::error::{NvmlError, nvml_try};
use nvml_wrapper::structs::device::FieldId;
use nvml_wrapper::{Device, Nvml};
use nvml_wrapper_sys::bindings as sys;
use serde::{Deserialize, Serialize};

use super::card::{
    CardHealth, Clocks, ComputeMode, Fabric, LinkEnd, LinkErrors, Memory, Mig, NvLink, Recovery,
    RemappedRows, Slowdown,
};
use super::reading::{QueryError, Reading};
use crate::helper::{Job, State};
use crate::topology::pci::PciAddress;

/// No card has more NVLinks than this. NVML refuses the numbers that a card does not have.
const MAX_NVLINKS: u32 = 36;
/// A library that counts more cards than this is broken.
const MAX_CARDS: u32 = 256;

/// It reads every card, whatever `CUDA_VISIBLE_DEVICES` says.
#[derive(Serialize, Deserialize)]
pub struct ReadHealth {
    pub(super) library: OsString,
}

/// The cards are read side by side and sent one by one, so that one that hangs hides no other.
#[derive(Serialize, Deserialize)]
pub enum Answer {
    Started {
        cards: u32,
        release: Option<String>,
    },
    /// The card with this index, or the error for which it has no handle.
    Card(u32, Box<Result<CardHealth, QueryError>>),
}

#[derive(Serialize, Deserialize)]
pub enum StartError {
    /// The library is of another release than the kernel module.
    Mismatch,
    Other(QueryError),
}

impl Job for ReadHealth {
    type Error = Infallible;
    type Event = Answer;
    type Output = Result<(), StartError>;

    fn run(
        self,
        state: &mut State,
        emit: &mut dyn FnMut(Answer),
    ) -> Result<Self::Output, Infallible> {
        let started = start(&self.library, state).and_then(|nvml| Ok((nvml, nvml.device_count()?)));
        let (nvml, cards) = match started {
            Ok((nvml, cards)) => (nvml, cards.min(MAX_CARDS)),
            Err(NvmlError::LibRmVersionMismatch) => return Ok(Err(StartError::Mismatch)),
            Err(error) => return Ok(Err(StartError::Other(query_error(error)))),
        };
        emit(Answer::Started { cards, release: nvml.sys_driver_version().ok() });
        let (sender, answers) = mpsc::channel();
        for (index, sender) in (0..cards).zip(std::iter::repeat(sender)) {
            std::thread::spawn(move || {
                let card = nvml.device_by_index(index).map(|device| read(&device));
                sender.send(Answer::Card(index, Box::new(card.map_err(query_error))))
            });
        }
        answers.into_iter().for_each(emit);
        Ok(Ok(()))
    }
}

/// The library, which a helper starts only once.
fn start(library: &OsString, state: &mut State) -> Result<&'static Nvml, NvmlError> {
    let kept = state.get::<Option<&'static Nvml>>();
    match *kept {
        Some(nvml) => Ok(nvml),
        // Shutting the library down takes time, and panics if it lacks the function for that.
        None => Ok(kept.insert(Box::leak(Box::new(Nvml::builder().lib_path(library).init()?)))),
    }
}

fn query_error(error: NvmlError) -> QueryError {
    match error {
        NvmlError::GpuLost => QueryError::Lost,
        NvmlError::ResetRequired => QueryError::ResetRequired,
        NvmlError::InsufficientPower => QueryError::PowerCables,
        NvmlError::IrqIssue => QueryError::Interrupts,
        NvmlError::NoPermission | NvmlError::OperatingSystem => QueryError::NoPermission,
        NvmlError::UnexpectedVariant(code) => QueryError::Other(format!("error {code}")),
        other => QueryError::Other(other.to_string()),
    }
}

impl<T> From<Result<T, NvmlError>> for Reading<T> {
    fn from(result: Result<T, NvmlError>) -> Self {
        use NvmlError::{FailedToLoadSymbol, FunctionNotFound, NotSupported, UnexpectedVariant};
        match result {
            Ok(value) => Self::Value(value),
            // A library of another age than this program lacks some questions, or their form.
            Err(
                NotSupported
                | FailedToLoadSymbol(_)
                | FunctionNotFound
                | UnexpectedVariant(
                    sys::nvmlReturn_enum_NVML_ERROR_ARGUMENT_VERSION_MISMATCH
                    | sys::nvmlReturn_enum_NVML_ERROR_DEPRECATED,
                ),
            ) => Self::NotSupported,
            Err(error) => Self::Failed(query_error(error)),
        }
    }
}

/// For a question that names a link or a field. NVML calls one that it does not have invalid.
fn if_it_exists<T>(result: Result<T, NvmlError>) -> Reading<T> {
    match result {
        Err(NvmlError::InvalidArg) => Reading::NotSupported,
        other => other.into(),
    }
}

/// Calls a function that the wrapper lacks, with the card's handle and then the arguments.
macro_rules! ask {
    ($device:expr, $function:ident($($argument:expr),+)) => {
        match &$device.nvml().lib().$function {
            // SAFETY: the handle is the library's own, and each of the functions that are called
            // so only writes through references of the types that its header declares.
            Ok(function) => nvml_try(unsafe { function($device.handle(), $($argument),+) }),
            Err(_) => Err(NvmlError::FunctionNotFound),
        }
    };
}

/// One of NVML's structs, with every field 0.
macro_rules! blank {
    ($type:ident) => {
        // SAFETY: these structs hold only integers.
        unsafe { std::mem::zeroed::<sys::$type>() }
    };
}

/// The value of the `version` field of a struct.
fn struct_version<T>(of: &T, version: u32) -> u32 {
    size_of_val(of) as u32 | version << 24
}

fn read(device: &Device) -> CardHealth {
    let address = device.pci_info().ok();
    let processes = device.running_compute_processes();
    let mode = Reading::from(device.virtualization_mode());
    CardHealth {
        name: device.name().unwrap_or("NVIDIA GPU".into()),
        uuid: device.uuid().ok().map(|uuid| uuid.trim_start_matches("GPU-").replace('-', "")),
        pci_address: address.map(|pci| PciAddress::new(pci.domain, pci.bus, pci.device, 0)),
        serial: device.serial().into(),
        vbios: device.vbios_version().into(),
        is_passed_through: mode.clone().map(|mode| mode == GpuVirtualizationMode::PassThrough),
        is_licensed: mode.and_then(|mode| {
            if mode == GpuVirtualizationMode::Vgpu {
                is_licensed(device)
            } else {
                Reading::NotSupported
            }
        }),
        has_ecc_on: device.is_ecc_enabled().map(|mode| mode.currently_enabled).into(),
        uncorrected_errors: device
            .total_ecc_errors(MemoryError::Uncorrected, EccCounter::Volatile)
            .into(),
        corrected_errors: device
            .total_ecc_errors(MemoryError::Corrected, EccCounter::Volatile)
            .into(),
        remapped_rows: remapped_rows(device),
        has_worn_sram: has_worn_sram(device),
        recovery: recovery(device),
        slowdowns: device.current_throttle_reasons().map(slowdowns).into(),
        power_limit_w: device.enforced_power_limit().map(|milliwatts| milliwatts / 1000).into(),
        clocks: Clocks {
            now: device.clock_info(Clock::SM).into(),
            applications: device.applications_clock(Clock::SM).into(),
            highest: device.max_clock_info(Clock::SM).into(),
        },
        temperature_c: device.temperature(TemperatureSensor::Gpu).into(),
        slowdown_temperature_c: if_it_exists(
            device.temperature_threshold(TemperatureThreshold::Slowdown),
        ),
        shutdown_temperature_c: if_it_exists(
            device.temperature_threshold(TemperatureThreshold::Shutdown),
        ),
        power_w: device.power_usage().map(|milliwatts| milliwatts / 1000).into(),
        pcie_replays: device.pcie_replay_counter().into(),
        nvlinks: nvlinks(device),
        fabric: fabric(device),
        compute_mode: Reading::from(device.compute_mode()).map(|mode| match mode {
            kinds::ComputeMode::Default => ComputeMode::Shared,
            kinds::ComputeMode::Prohibited => ComputeMode::Prohibited,
            _ => ComputeMode::Exclusive,
        }),
        mig: Reading::from(device.mig_mode()).map(|mode| Mig {
            is_on: mode.current != 0,
            has_pending_change: mode.current != mode.pending,
            partitions: if mode.current != 0 { partitions(device) } else { Reading::Value(0) },
        }),
        process_ids: processes.map(|all| all.iter().map(|process| process.pid).collect()).into(),
        memory: memory(device),
        busy_percent: device.utilization_rates().map(|rates| rates.gpu).into(),
    }
}

fn remapped_rows(device: &Device) -> Reading<RemappedRows> {
    let [mut corrected, mut uncorrected, mut pending, mut failed] = [0; 4];
    let asked = ask!(
        device,
        nvmlDeviceGetRemappedRows(&mut corrected, &mut uncorrected, &mut pending, &mut failed)
    );
    let rows = Reading::from(asked).map(|()| RemappedRows {
        after_corrected_errors: corrected,
        after_uncorrected_errors: uncorrected,
        is_pending: pending != 0,
        has_failed: failed != 0,
    });
    rows.or_else(|| {
        Reading::from(device.are_pages_pending_retired())
            .map(|is_pending| RemappedRows { is_pending, ..RemappedRows::default() })
    })
}

fn has_worn_sram(device: &Device) -> Reading<bool> {
    let mut status = blank!(nvmlEccSramErrorStatus_t);
    status.version = struct_version(&status, 1);
    Reading::from(ask!(device, nvmlDeviceGetSramEccErrorStatus(&mut status)))
        .map(|()| status.bThresholdExceeded != 0)
}

fn is_licensed(device: &Device) -> Reading<bool> {
    let mut all = blank!(nvmlGridLicensableFeatures_t);
    Reading::from(ask!(device, nvmlDeviceGetGridLicensableFeatures_v4(&mut all))).map(|()| {
        let mut features =
            all.gridLicensableFeatures.iter().take(all.licensableFeaturesCount as usize);
        all.isGridLicenseSupported == 0 || features.any(|feature| feature.featureState != 0)
    })
}

fn recovery(device: &Device) -> Reading<Recovery> {
    let field = FieldId(sys::field_id::NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
    let value = device.field_values_for(&[field]).and_then(|mut samples| samples.remove(0)?.value);
    if_it_exists(value).map(|value| {
        let action = match value {
            SampleValue::U32(action) => action,
            SampleValue::U64(action) => action as u32,
            SampleValue::I64(action) => action as u32,
            // A library that leaves the type at 0 has still written an integer.
            SampleValue::F64(action) => action.to_bits() as u32,
        };
        match action {
            sys::nvmlDeviceGpuRecoveryAction_s_NVML_GPU_RECOVERY_ACTION_NONE => Recovery::Nothing,
            sys::nvmlDeviceGpuRecoveryAction_s_NVML_GPU_RECOVERY_ACTION_NODE_REBOOT => {
                Recovery::Reboot
            }
            _ => Recovery::Reset,
        }
    })
}

fn slowdowns(reasons: ThrottleReasons) -> Vec<Slowdown> {
    let mut found = Vec::new();
    for (reason, slowdown) in [
        (ThrottleReasons::HW_THERMAL_SLOWDOWN, Slowdown::HardwareThermal),
        (ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, Slowdown::PowerBrake),
        (ThrottleReasons::HW_SLOWDOWN, Slowdown::Hardware),
        (ThrottleReasons::SW_THERMAL_SLOWDOWN, Slowdown::SoftwareThermal),
    ] {
        // The first two set the third as well, and a card that is too hot sets the last.
        if reasons.contains(reason) && (found.is_empty() || slowdown == Slowdown::PowerBrake) {
            found.push(slowdown);
        }
    }
    found
}

fn nvlinks(device: &Device) -> Reading<Vec<NvLink>> {
    let mut links = Vec::new();
    for number in 0..MAX_NVLINKS {
        match if_it_exists(device.link_wrapper_for(number).is_active()) {
            Reading::Value(is_up) => {
                let errors =
                    if is_up { link_errors(device, number) } else { Reading::NotSupported };
                links.push(NvLink { number, is_up, end: link_end(device, number), errors });
            }
            Reading::NotSupported => {}
            Reading::Failed(error) => return Reading::Failed(error),
        }
    }
    if links.is_empty() { Reading::NotSupported } else { Reading::Value(links) }
}

fn link_end(device: &Device, number: u32) -> LinkEnd {
    // A library from before the switches cannot be asked for the kind.
    let mut kind = sys::nvmlIntNvLinkDeviceType_enum_NVML_NVLINK_DEVICE_TYPE_GPU;
    _ = ask!(device, nvmlDeviceGetNvLinkRemoteDeviceType(number, &mut kind));
    match kind {
        sys::nvmlIntNvLinkDeviceType_enum_NVML_NVLINK_DEVICE_TYPE_SWITCH => LinkEnd::Switch,
        sys::nvmlIntNvLinkDeviceType_enum_NVML_NVLINK_DEVICE_TYPE_GPU => {
            match device.link_wrapper_for(number).remote_pci_info() {
                Ok(pci) => LinkEnd::Gpu(PciAddress::new(pci.domain, pci.bus, pci.device, 0)),
                Err(_) => LinkEnd::Other,
            }
        }
        _ => LinkEnd::Other,
    }
}

fn link_errors(device: &Device, number: u32) -> Reading<LinkErrors> {
    let count = |counter| if_it_exists(device.link_wrapper_for(number).error_counter(counter));
    count(ErrorCounter::DlRecovery).and_then(|recoveries| {
        let mut corrected: u64 = 0;
        for counter in [ErrorCounter::DlReplay, ErrorCounter::DlCrcFlit, ErrorCounter::DlCrcData] {
            match count(counter) {
                Reading::Value(errors) => corrected = corrected.saturating_add(errors),
                Reading::NotSupported => {}
                Reading::Failed(error) => return Reading::Failed(error),
            }
        }
        Reading::Value(LinkErrors { corrected, recoveries })
    })
}

fn fabric(device: &Device) -> Reading<Fabric> {
    let mut newer = blank!(nvmlGpuFabricInfoV_t);
    // The second version is the first with the mask of health, and later ones only add to it.
    newer.version = struct_version(&blank!(nvmlGpuFabricInfo_v2_t), 2);
    let info = Reading::from(ask!(device, nvmlDeviceGetGpuFabricInfoV(&mut newer)))
        .map(|()| (newer.state, newer.status, newer.healthMask));
    let info = info.or_else(|| {
        let mut older = blank!(nvmlGpuFabricInfo_t);
        Reading::from(ask!(device, nvmlDeviceGetGpuFabricInfo(&mut older)))
            .map(|()| (older.state, older.status, 0))
    });
    info.and_then(|(state, status, mask)| {
        // Each aspect has two bits of the mask, in which 1 means that it is so.
        let is_set = |shift: u32| mask >> shift & 3 == 1;
        Reading::Value(match (u32::from(state), Reading::from(nvml_try(status))) {
            (sys::NVML_GPU_FABRIC_STATE_NOT_STARTED, _) => Fabric::NotStarted,
            (sys::NVML_GPU_FABRIC_STATE_IN_PROGRESS, _) => Fabric::InProgress,
            (sys::NVML_GPU_FABRIC_STATE_COMPLETED, Reading::Failed(error)) => {
                Fabric::Failed(error.to_string())
            }
            (sys::NVML_GPU_FABRIC_STATE_COMPLETED, Reading::Value(())) => Fabric::Joined {
                is_degraded: is_set(sys::NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW),
                has_bad_route: is_set(sys::NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY),
            },
            _ => return Reading::NotSupported,
        })
    })
}

fn partitions(device: &Device) -> Reading<u32> {
    Reading::from(device.mig_device_count()).and_then(|places| {
        let mut found = 0;
        for place in 0..places.min(MAX_CARDS) {
            match device.mig_device_by_index(place) {
                Ok(_) => found += 1,
                Err(NvmlError::NotFound) => {}
                Err(error) => return Err(error).into(),
            }
        }
        Reading::Value(found)
    })
}

/// The older call counts what the driver reserves as used.
fn memory(device: &Device) -> Reading<Memory> {
    let newer = Reading::from(device.memory_info()).map(|info| (info.total, info.free, info.used));
    let sizes = newer.or_else(|| {
        let mut info = blank!(nvmlMemory_t);
        Reading::from(ask!(device, nvmlDeviceGetMemoryInfo(&mut info)))
            .map(|()| (info.total, info.free, info.used))
    });
    sizes.map(|(total_bytes, free_bytes, used_bytes)| Memory {
        total_bytes,
        free_bytes,
        used_bytes,
    })
}
