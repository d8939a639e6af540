//! The same GPUs through CUDA's driver API, for a copy that is installed as `libcuda.so.1`.
//!
//! `cuda_streams` has its streams and events, and `cuda_kernels` its modules.

use std::cell::Cell;
use std::ffi::c_int;
use std::fs::File;
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

use crate::clock::spend;
use crate::commands::{PINNED, move_bytes};
use crate::cuda_streams::{Stream, enqueue};
use crate::objects::{SPEC, claim, misbehave, put};
use crate::{Fault, Gpu};

pub const SUCCESS: c_int = 0;
const OUT_OF_MEMORY: c_int = 2;
const DEVICE_UNAVAILABLE: c_int = 46;
const NO_DEVICE: c_int = 100;
const PEER_ACCESS_ALREADY_ENABLED: c_int = 704;
const TOO_MANY_PEERS: c_int = 711;
const NOT_SUPPORTED: c_int = 801;
const MAX_PEERS: usize = 8;
/// An allocation keeps its size in the page before it, so that its own start is page-aligned.
const PAGE_BYTES: usize = 4096;

/// A context is the index of its GPU in the spec, plus one.
pub type Context = usize;

/// One end of a rectangle's copy, as NVIDIA's header has it.
#[repr(C)]
struct CopyEnd {
    x_bytes: usize,
    y: usize,
    memory_type: u32,
    host: *mut u8,
    device: *mut u8,
    array: usize,
    pitch: usize,
}

#[repr(C)]
struct Copy2d {
    from: CopyEnd,
    to: CopyEnd,
    width_bytes: usize,
    rows: usize,
}

impl CopyEnd {
    fn is_on_host(&self) -> bool {
        self.memory_type == 1
    }

    fn row(&self, index: usize) -> *mut u8 {
        let start = if self.is_on_host() { self.host } else { self.device };
        start.wrapping_add((self.y + index) * self.pitch + self.x_bytes)
    }
}

static VISIBLE: LazyLock<Vec<usize>> = LazyLock::new(|| SPEC.visible_devices());
/// An entry for each time that a context was retained, with the lock of an exclusive GPU.
static RETAINED: Mutex<Vec<(Context, Option<File>)>> = Mutex::new(Vec::new());
static PEERS: Mutex<Vec<(Context, Context)>> = Mutex::new(Vec::new());

thread_local! {
    pub static CURRENT: Cell<Context> = const { Cell::new(0) };
}

fn context_of(device: c_int) -> Context {
    VISIBLE[device as usize] + 1
}

pub fn gpu_of(context: Context) -> &'static Gpu {
    &SPEC.devices[context - 1]
}

unsafe fn allocate(bytes: usize) -> *mut u8 {
    unsafe {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_POPULATE;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let page = libc::mmap(std::ptr::null_mut(), PAGE_BYTES + bytes, access, flags, -1, 0);
        page.cast::<usize>().write(bytes);
        page.cast::<u8>().add(PAGE_BYTES)
    }
}

macro_rules! entry_points {
    ($(fn $name:ident($($argument:tt: $type:ty),*) $body:block)+) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, reason = "only some of the bodies need it")]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            unsafe { $body }
        }
    )+};
}
pub(crate) use entry_points;

entry_points! {
    fn cuInit(_: u32) {
        libc::sleep(SPEC.start_s as u32);
        let pipes = std::env::var_os("CUDA_MPS_PIPE_DIRECTORY");
        if SPEC.has_mps_server && pipes.is_none_or(|folder| std::path::Path::new(&folder).exists()) {
            misbehave(Some(Fault::Hang));
        }
        misbehave(SPEC.fault);
        SPEC.init_result.unwrap_or(if VISIBLE.is_empty() { NO_DEVICE } else { SUCCESS })
    }
    fn cuGetExportTable(_: *mut usize, _: *const u8) { NOT_SUPPORTED }
    fn cuDriverGetVersion(version: *mut c_int) { put(version, 12_040) }
    fn cuDeviceGetCount(count: *mut c_int) { put(count, VISIBLE.len() as c_int) }
    fn cuDeviceGet(device: *mut c_int, ordinal: c_int) { put(device, ordinal) }
    fn cuDeviceGetName(into: *mut u8, room: c_int, device: c_int) {
        let name = format!("{}\0", gpu_of(context_of(device)).name);
        into.copy_from(name.as_ptr(), name.len().min(room as usize));
        SUCCESS
    }
    fn cuDeviceTotalMem_v2(bytes: *mut u64, device: c_int) {
        put(bytes, gpu_of(context_of(device)).memory_bytes)
    }
    fn cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: c_int) {
        put(uuid, gpu_of(context_of(device)).uuid.unwrap_or(0).to_be_bytes())
    }
    fn cuDeviceGetAttribute(value: *mut u32, attribute: c_int, device: c_int) {
        let gpu = gpu_of(context_of(device));
        put(value, match attribute {
            14 => 512,
            20 => gpu.health.compute_mode,
            33 => gpu.pci_bus.unwrap_or(0),
            50 => gpu.pci_domain,
            75 => 9,
            100 => SPEC.uses_host_page_tables.into(),
            _ => 0,
        })
    }

    fn cuDevicePrimaryCtxRetain(into: *mut Context, device: c_int) {
        let context = context_of(device);
        if let Some((file, text)) = gpu_of(context).on_load.as_ref() {
            std::fs::write(file, text).unwrap();
        }
        let mut retained = RETAINED.lock().unwrap();
        let is_open = retained.iter().any(|(open, _)| *open == context);
        let Ok(lock) = (if is_open { Ok(None) } else { claim(context - 1) }) else {
            return DEVICE_UNAVAILABLE;
        };
        retained.push((context, lock));
        put(into, context)
    }
    fn cuDevicePrimaryCtxRelease_v2(device: c_int) {
        let context = context_of(device);
        let mut retained = RETAINED.lock().unwrap();
        let last = retained.iter().rposition(|(open, _)| *open == context).unwrap();
        retained.remove(last);
        PEERS.lock().unwrap().retain(|&(from, to)| from != context && to != context);
        SUCCESS
    }
    fn cuCtxSetCurrent(context: Context) { CURRENT.set(context); SUCCESS }
    fn cuCtxGetCurrent(context: *mut Context) { put(context, CURRENT.get()) }

    fn cuMemAlloc_v2(pointer: *mut *mut u8, bytes: usize) {
        if gpu_of(CURRENT.get()).fault == Some(Fault::Full) {
            return OUT_OF_MEMORY;
        }
        put(pointer, allocate(bytes))
    }
    fn cuMemFree_v2(pointer: *mut u8) {
        let page = pointer.sub(PAGE_BYTES);
        libc::munmap(page.cast(), PAGE_BYTES + page.cast::<usize>().read())
    }
    fn cuMemHostRegister_v2(host: *mut u8, bytes: usize, _: u32) {
        if SPEC.cannot_register {
            return NOT_SUPPORTED;
        }
        if !SPEC.uses_host_page_tables {
            PINNED.lock().unwrap().push(host.addr()..host.addr() + bytes);
        }
        SUCCESS
    }
    fn cuMemHostUnregister(host: *mut u8) {
        PINNED.lock().unwrap().retain(|range| range.start != host.addr());
        SUCCESS
    }
    fn cuMemHostAlloc(into: *mut *mut u8, bytes: usize, _: u32) {
        let host = allocate(bytes);
        PINNED.lock().unwrap().push(host.addr()..host.addr() + bytes);
        put(into, host)
    }
    fn cuMemFreeHost(host: *mut u8) { cuMemHostUnregister(host) + cuMemFree_v2(host) }

    fn cuMemcpyHtoDAsync_v2(device: *mut u8, host: *mut u8, bytes: usize, stream: *mut Stream) {
        enqueue(stream, move |gpu| move_bytes(gpu, true, device, host, bytes, false))
    }
    fn cuMemcpyDtoHAsync_v2(host: *mut u8, device: *mut u8, bytes: usize, stream: *mut Stream) {
        enqueue(stream, move |gpu| move_bytes(gpu, false, device, host, bytes, false))
    }
    fn cuMemcpy2DAsync_v2(copy: *const Copy2d, stream: *mut Stream) {
        let Copy2d { from, to, width_bytes, rows } = copy.read();
        assert!(width_bytes <= from.pitch.min(to.pitch), "rows overlap");
        enqueue(stream, move |gpu| {
            let start = Instant::now();
            (0..rows).for_each(|row| to.row(row).copy_from(from.row(row), width_bytes));
            spend(start, gpu.copy_us((rows * width_bytes) as u64, from.is_on_host(), false));
        })
    }
    fn cuMemcpyDtoDAsync_v2(to: *mut u8, from: *const u8, bytes: usize, stream: *mut Stream) {
        enqueue(stream, move |gpu| {
            let start = Instant::now();
            to.copy_from(from, bytes);
            spend(start, gpu.copy_within_us(bytes));
        })
    }

    fn cuDeviceCanAccessPeer(can: *mut c_int, device: c_int, peer: c_int) {
        put(can, SPEC.peer(context_of(device) - 1, context_of(peer) - 1).is_some().into())
    }
    fn cuCtxEnablePeerAccess(peer: Context, _: u32) {
        let mut peers = PEERS.lock().unwrap();
        if peers.contains(&(CURRENT.get(), peer)) {
            return PEER_ACCESS_ALREADY_ENABLED;
        }
        // Access in either direction takes a place on both cards.
        let is_full_without = |card, other| {
            let is_joined = |third| peers.contains(&(card, third)) || peers.contains(&(third, card));
            (1..=SPEC.devices.len()).filter(|&third| third != other && is_joined(third)).count() >= MAX_PEERS
        };
        if is_full_without(CURRENT.get(), peer) || is_full_without(peer, CURRENT.get()) {
            return TOO_MANY_PEERS;
        }
        peers.push((CURRENT.get(), peer));
        SUCCESS
    }
    fn cuCtxDisablePeerAccess(peer: Context) {
        PEERS.lock().unwrap().retain(|&pair| pair != (CURRENT.get(), peer));
        SUCCESS
    }
    fn cuMemcpyPeerAsync(
        to: *mut u8, target: Context, from: *const u8, source: Context, bytes: usize,
        stream: *mut Stream
    ) {
        let is_enabled = PEERS.lock().unwrap().contains(&(source, target));
        let peer = SPEC.peer(source - 1, target - 1).filter(|_| is_enabled);
        enqueue(stream, move |gpu| {
            let start = Instant::now();
            to.copy_from(from, bytes);
            if peer.is_some_and(|peer| peer.corrupts) {
                *to.add(bytes / 3) ^= 0x10;
            }
            let staged_us = gpu.copy_us(bytes as u64, false, true)
                + gpu_of(target).copy_us(bytes as u64, true, true);
            spend(start, peer.map_or(staged_us, |peer| gpu.latency_us + bytes as f64 / peer.mb_s));
        })
    }
}

/// Tells a test how much of the host's memory is pinned.
#[unsafe(no_mangle)]
extern "C" fn fake_pinned_bytes() -> usize {
    PINNED.lock().unwrap().iter().map(|range| range.len()).sum()
}
