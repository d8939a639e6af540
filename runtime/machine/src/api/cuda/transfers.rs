//! CUDA's implementation of [`Transfers`].

use std::any::Any;
use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use super::calls::Handle;
use super::context::{Context, Stream};
use super::describe::uses_host_page_tables;
use super::error::CudaError;
use super::memory::{Buffer, Pinned};
use crate::api::{
    DeviceBuffer, DeviceError, HugePages, Kernels, PeerPath, PinnedMemory, Slot, Transfers,
};

/// The driver compiles this for any GPU from Maxwell on. An old version of PTX suits old drivers.
const EMPTY_KERNEL: &CStr =
    c".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry nothing()\n{\nret;\n}\n";

pub(super) struct OpenDevice {
    /// Carries everything but downloads.
    stream: Stream,
    download_stream: Stream,
    /// Its module goes with the context. A failure is kept too, so that the compiler runs only
    /// once.
    empty_kernel: OnceLock<Result<Handle, CudaError>>,
    pub context: Arc<Context>,
}

/// Opens the device in `slot`.
pub(in crate::api) fn open(slot: Slot) -> Result<Box<dyn Kernels>, DeviceError> {
    let context = Context::in_slot(slot)?;
    Ok(Box::new(OpenDevice {
        stream: Stream::new(&context)?,
        download_stream: Stream::new(&context)?,
        empty_kernel: OnceLock::new(),
        context,
    }))
}

impl OpenDevice {
    fn of(peer: &dyn Transfers) -> Result<&Self, DeviceError> {
        (peer as &dyn Any).downcast_ref().ok_or(DeviceError::NoPeerCopy)
    }

    fn empty_kernel(&self) -> Result<Handle, CudaError> {
        *self.empty_kernel.get_or_init(|| {
            let calls = self.context.enter()?;
            let [mut module, mut function] = [Handle::default(); 2];
            // SAFETY: both texts end in a zero, and the calls only write the handles.
            unsafe {
                calls.cuModuleLoadData(&mut module, EMPTY_KERNEL.as_ptr())?;
                calls.cuModuleGetFunction(&mut function, module, c"nothing".as_ptr())?;
            }
            Ok(function)
        })
    }
}

impl Transfers for OpenDevice {
    fn allocate(&self, bytes: usize) -> Result<DeviceBuffer, DeviceError> {
        Ok(DeviceBuffer::new(Buffer::new(&self.context, bytes)?))
    }

    fn pin(
        &self,
        bytes: usize,
        spare: Option<HugePages>,
    ) -> Result<Box<dyn PinnedMemory>, DeviceError> {
        let allocate = || Pinned::allocate(&self.context, bytes);
        let device = self.context.device;
        // StarPU lets CUDA allocate. Registering is faster and gives the same kind of memory,
        // except where the card shares the host's page tables: there it locks no page.
        let pinned = if uses_host_page_tables(device.calls, device.id) {
            allocate()
        } else {
            let pages = HugePages::reuse_or_allocate(spare, bytes)?;
            Pinned::register(&self.context, pages, bytes).or_else(|_| allocate())
        };
        // To run out of memory here says nothing about the device's own.
        Ok(Box::new(pinned.map_err(DeviceError::driver)?))
    }

    fn upload(&self, host: &[u8], to: &DeviceBuffer) -> Result<(), DeviceError> {
        let to = to.get::<Buffer>().start_of(host.len());
        // SAFETY: the copy fits the buffer, and `run` waits for its end while `host` is borrowed.
        Ok(self.stream.run(|calls, stream| unsafe {
            calls.cuMemcpyHtoDAsync_v2(to, host.as_ptr(), host.len(), stream)
        })?)
    }

    fn download(&self, from: &DeviceBuffer, host: &mut [u8]) -> Result<(), DeviceError> {
        Ok(from.get::<Buffer>().download(host, &self.download_stream)?)
    }

    fn copy_within(
        &self,
        from: &DeviceBuffer,
        to: &DeviceBuffer,
        bytes: usize,
    ) -> Result<(), DeviceError> {
        let [from, to] = [from, to].map(|buffer| buffer.get::<Buffer>().start_of(bytes));
        // SAFETY: the copy fits both buffers.
        Ok(self
            .stream
            .run(|calls, stream| unsafe { calls.cuMemcpyDtoDAsync_v2(to, from, bytes, stream) })?)
    }

    /// Access is one-way, and StarPU too asks for it in both directions.
    fn connect_to_peer(&self, peer: &dyn Transfers) -> Result<PeerPath, DeviceError> {
        let peer = &Self::of(peer)?.context;
        let is_direct =
            self.context.allow_access_to(peer)? | peer.allow_access_to(&self.context)?;
        Ok(if is_direct { PeerPath::Direct } else { PeerPath::ThroughHost })
    }

    fn copy_to_peer(
        &self,
        from: &DeviceBuffer,
        peer: &dyn Transfers,
        to: &DeviceBuffer,
        bytes: usize,
    ) -> Result<(), DeviceError> {
        let to_context = Self::of(peer)?.context.handle;
        let [from, to] = [from, to].map(|buffer| buffer.get::<Buffer>().start_of(bytes));
        // SAFETY: the copy fits both buffers, and both contexts are retained.
        Ok(self.stream.run(|calls, stream| unsafe {
            calls.cuMemcpyPeerAsync(to, to_context, from, self.context.handle, bytes, stream)
        })?)
    }

    fn prepare_launch(&self) -> Result<(), DeviceError> {
        self.empty_kernel()?;
        Ok(())
    }

    fn launch_empty(&self) -> Result<(), DeviceError> {
        let kernel = self.empty_kernel()?;
        // SAFETY: the kernel has no argument and does nothing, so it touches no memory.
        Ok(self.stream.run(|calls, stream| unsafe {
            calls.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, null_mut(), null_mut())
        })?)
    }
}
