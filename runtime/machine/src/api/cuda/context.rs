//! An open device, its streams, and its access to other devices.

use std::sync::Arc;

use parking_lot::Mutex;

use super::calls::{Calls, Handle};
use super::device::LoadedDevice;
use super::error::{PEER_ACCESS_ALREADY_ENABLED, Result, TOO_MANY_PEERS};

/// A stream with this flag does not wait for the default one.
const STREAM_NON_BLOCKING: u32 = 1;

/// Each context that has been given access to another's memory, with that other.
static PEER_GRANTS: Mutex<Vec<[Handle; 2]>> = Mutex::new(Vec::new());

/// A device's primary context, which is the one that CUDA's runtime, and so StarPU, would use.
pub(super) struct Context {
    pub handle: Handle,
    pub device: LoadedDevice,
}

impl Context {
    pub fn open(device: LoadedDevice) -> Result<Arc<Self>> {
        let mut handle = Handle::default();
        // SAFETY: the library has listed the device, and only writes the handle.
        unsafe { device.calls.cuDevicePrimaryCtxRetain(&mut handle, device.id) }?;
        Ok(Arc::new(Self { handle, device }))
    }

    /// Makes this the calling thread's context, which the calls that it returns then act on.
    pub fn enter(&self) -> Result<&'static Calls> {
        // SAFETY: the context is retained for as long as `self` lives.
        unsafe { self.device.calls.cuCtxSetCurrent(self.handle) }?;
        Ok(self.device.calls)
    }

    /// Lets this device reach the memory of `peer`, and returns whether the hardware allows that.
    pub fn allow_access_to(&self, peer: &Self) -> Result<bool> {
        let calls = self.enter()?;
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

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this balances the call in `open`, and every object of the context holds an `Arc`.
        _ = unsafe { self.device.calls.cuDevicePrimaryCtxRelease_v2(self.device.id) };
    }
}

/// A queue that runs its commands in order.
pub(super) struct Stream {
    handle: Handle,
    pub context: Arc<Context>,
}

impl Stream {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let mut handle = Handle::default();
        // SAFETY: the call only writes the handle.
        unsafe { context.enter()?.cuStreamCreate(&mut handle, STREAM_NON_BLOCKING) }?;
        Ok(Self { handle, context: context.clone() })
    }

    /// Has `enqueue` put a command on the stream, and waits for its end. CUDA's own blocking copies
    /// will not do for that, since they return once the data is staged.
    pub fn run(&self, enqueue: impl FnOnce(&Calls, Handle) -> Result<()>) -> Result<()> {
        let calls = self.context.enter()?;
        let enqueued = enqueue(calls, self.handle);
        // SAFETY: the stream exists for as long as `self` lives.
        enqueued.and(unsafe { calls.cuStreamSynchronize(self.handle) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is idle, and is not used again.
        _ = self.context.enter().and_then(|calls| unsafe { calls.cuStreamDestroy_v2(self.handle) });
    }
}
