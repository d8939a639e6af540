//! An open device, its streams, and its access to other devices.

use std::sync::Arc;

use parking_lot::Mutex;

use super::calls::{Calls, Handle};
use super::describe;
use super::device::{LoadedDevice, device};
use super::error::{PEER_ACCESS_ALREADY_ENABLED, Result, TOO_MANY_PEERS};
use crate::api::{DeviceError, Slot};

/// A stream with this flag does not wait for the default one.
const STREAM_NON_BLOCKING: u32 = 1;

/// Each context that has been given access to another's memory, with that other.
static PEER_GRANTS: Mutex<Vec<[Handle; 2]>> = Mutex::new(Vec::new());

/// A device's primary context, which is the one that CUDA's runtime, and so StarPU, would use.
pub struct Context {
    pub(super) handle: Handle,
    pub(super) device: LoadedDevice,
}

/// Gives the thread its former context back when it is dropped.
pub(super) struct Visit {
    calls: &'static Calls,
    former: Option<Handle>,
}

impl Context {
    /// Opens the device in `slot`.
    pub fn in_slot(slot: Slot) -> std::result::Result<Arc<Self>, DeviceError> {
        let device = device(slot)?;
        if !device.info.available {
            return Err(DeviceError::Prohibited);
        }
        Ok(Self::open(device)?)
    }

    fn open(device: LoadedDevice) -> Result<Arc<Self>> {
        let mut handle = Handle::default();
        // SAFETY: the library has listed the device, and only writes the handle.
        unsafe { device.calls.cuDevicePrimaryCtxRetain(&mut handle, device.id) }?;
        Ok(Arc::new(Self { handle, device }))
    }

    /// Makes this the calling thread's context, which the calls that it returns then act on.
    pub(super) fn enter(&self) -> Result<&'static Calls> {
        // SAFETY: the context is retained for as long as `self` lives.
        unsafe { self.device.calls.cuCtxSetCurrent(self.handle) }?;
        Ok(self.device.calls)
    }

    /// Makes this the calling thread's context for a while. The thread may be a user's, with a
    /// context of its own.
    pub(super) fn visit(&self) -> Result<Visit> {
        let (calls, mut current) = (self.device.calls, Handle::default());
        // SAFETY: the call only writes the handle.
        _ = unsafe { calls.cuCtxGetCurrent(&mut current) };
        if current == self.handle {
            return Ok(Visit { calls, former: None });
        }
        Ok(Visit { calls: self.enter()?, former: Some(current) })
    }

    /// Makes this the calling thread's context from now on.
    pub fn stay(&self) -> Result<()> {
        self.visit()?.former = None;
        Ok(())
    }

    /// Makes one call, or several, during a visit.
    pub(super) fn call(&self, work: impl FnOnce(&Calls) -> Result<()>) -> Result<()> {
        work(self.visit()?.calls)
    }

    /// Returns the card's compute capability, such as `(9, 0)`.
    pub fn capability(&self) -> (u32, u32) {
        describe::chip(self.device.calls, self.device.id).capability.unwrap_or_default()
    }

    /// Lets this device reach the memory of `peer`, and returns whether the hardware allows that.
    pub fn allow_access_to(&self, peer: &Self) -> Result<bool> {
        let _visit = self.visit()?;
        let calls = self.device.calls;
        let mut is_possible = 0;
        // SAFETY: the library has listed both devices, and only writes the answer.
        unsafe { calls.cuDeviceCanAccessPeer(&mut is_possible, self.device.id, peer.device.id) }?;
        if is_possible == 0 {
            return Ok(false);
        }
        let mut grants = PEER_GRANTS.lock();
        let pair = [self.handle, peer.handle];
        // SAFETY: the peer's context is retained, and the flags must be 0.
        let enable = || unsafe { calls.cuCtxEnablePeerAccess(peer.handle, 0) };
        let mut result = enable();
        // Without NVSwitch a card has eight peers at a time, and access in either direction takes a
        // place on both cards. So what these two have with any third card makes room.
        if result.is_err_and(|error| error.code == Some(TOO_MANY_PEERS)) {
            let is_in_the_way =
                |[from, to]: &mut [Handle; 2]| pair.contains(from) != pair.contains(to);
            for [from, to] in grants.extract_if(.., is_in_the_way) {
                // SAFETY: a primary context's handle stays valid, and no copy is under way.
                _ = unsafe {
                    calls.cuCtxSetCurrent(from).and_then(|()| calls.cuCtxDisablePeerAccess(to))
                };
            }
            self.enter()?;
            result = enable();
        }
        match result {
            Ok(()) => grants.push(pair),
            Err(error) if error.code == Some(PEER_ACCESS_ALREADY_ENABLED) => {}
            Err(error) if error.code == Some(TOO_MANY_PEERS) => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        if let Some(former) = self.former {
            // SAFETY: the handle is what the library gave, and a null one leaves no context
            // current.
            _ = unsafe { self.calls.cuCtxSetCurrent(former) };
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this balances the call in `open`, and every object of the context holds an `Arc`.
        _ = unsafe { self.device.calls.cuDevicePrimaryCtxRelease_v2(self.device.id) };
    }
}

/// A queue that runs its commands in order.
pub struct Stream {
    pub(super) handle: Handle,
    pub(super) context: Arc<Context>,
}

impl Stream {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let mut handle = Handle::default();
        // SAFETY: the call only writes the handle.
        context.call(|calls| unsafe { calls.cuStreamCreate(&mut handle, STREAM_NON_BLOCKING) })?;
        Ok(Self { handle, context: context.clone() })
    }

    /// Returns the `CUstream`, which CUDA's runtime and libraries call a `cudaStream_t`.
    pub fn as_raw(&self) -> *mut std::ffi::c_void {
        std::ptr::with_exposed_provenance_mut(self.handle.0)
    }

    /// Has `enqueue` put a command on the stream, and waits for its end. CUDA's own blocking copies
    /// will not do for that, since they return once the data is staged.
    pub(super) fn run(&self, enqueue: impl FnOnce(&Calls, Handle) -> Result<()>) -> Result<()> {
        let calls = self.context.enter()?;
        let enqueued = enqueue(calls, self.handle);
        // SAFETY: the stream exists for as long as `self` lives.
        enqueued.and(unsafe { calls.cuStreamSynchronize(self.handle) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is idle, and is not used again.
        _ = self.context.call(|calls| unsafe { calls.cuStreamDestroy_v2(self.handle) });
    }
}
