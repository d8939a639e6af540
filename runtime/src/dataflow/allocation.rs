//! A buffer on a device, and the rectangles of data that lie in it.

use std::mem;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use starpu_machine::api::opencl::{Buffer, ClError, Queue, Region};

use super::device::OpenDevice;
use super::rect::Rect;
use super::storage::Storage;

/// A buffer, which is evicted as a whole.
pub(super) struct Allocation {
    pub buffer: Arc<Buffer>,
    pub device: Arc<OpenDevice>,
    pub storage: Weak<Storage>,
    /// The rectangles of that storage which have been given a place here.
    pub rects: Mutex<Vec<Rect>>,
    /// What it takes of the device's budget.
    pub charged_bytes: usize,
    /// Its key among the device's residents, or 0 if it is not one.
    pub last_use: AtomicU64,
    /// The number of tasks in flight that use it. It may be evicted only when there is none.
    pins: AtomicUsize,
}

/// The place of a rectangle of data on a device. Its rows are as far apart as on the host, since
/// kernels may rely on the leading dimension that a matrix was registered with.
#[derive(Clone)]
pub(super) struct Replica {
    pub allocation: Arc<Allocation>,
    pub rect: Rect,
    /// The bytes of the buffer that come before the rectangle's first element.
    pub offset: usize,
}

impl Allocation {
    /// Allocates a buffer for parts of `storage`, and charges it to the device's budget.
    pub fn on_device(
        device: &Arc<OpenDevice>,
        storage: &Arc<Storage>,
        bytes: usize,
    ) -> Result<Arc<Self>, ClError> {
        let _driver = device.lock_driver();
        let buffer = device.context.buffer(bytes)?;
        // Drivers find the memory when a buffer is first used. A lack of it must show now, while
        // something else can still be evicted, and not when the kernel is launched.
        device.upload_queue.write(&buffer, &[0])?;
        Ok(Self::new(device, buffer, Arc::downgrade(storage), bytes))
    }

    /// Makes a buffer that works in the host's memory of `rect`, for a zero-copy device.
    ///
    /// # Safety
    /// `rect` must lie within the storage, which must outlive every command that uses the buffer.
    pub unsafe fn over_host(
        device: &Arc<OpenDevice>,
        storage: &Storage,
        rect: &Rect,
    ) -> Result<Arc<Self>, ClError> {
        let (start, bytes) = (storage.host_pointer(rect), storage.span_of(rect));
        // SAFETY: the caller promises that these bytes are the storage's, and live long enough.
        let buffer = unsafe { device.context.buffer_over(start, bytes) }?;
        Ok(Self::new(device, buffer, Weak::new(), 0))
    }

    /// Makes a buffer to stand for an empty piece, since OpenCL has no empty buffers.
    pub fn placeholder(device: &Arc<OpenDevice>) -> Result<Arc<Self>, ClError> {
        let _driver = device.lock_driver();
        Ok(Self::new(device, device.context.buffer(1)?, Weak::new(), 0))
    }

    fn new(
        device: &Arc<OpenDevice>,
        buffer: Buffer,
        storage: Weak<Storage>,
        charged_bytes: usize,
    ) -> Arc<Self> {
        device.used_bytes.fetch_add(charged_bytes, Ordering::Relaxed);
        Arc::new(Self {
            buffer: Arc::new(buffer),
            device: device.clone(),
            storage,
            rects: Mutex::default(),
            charged_bytes,
            last_use: AtomicU64::new(0),
            pins: AtomicUsize::new(0),
        })
    }

    pub fn pin(&self) {
        self.pins.fetch_add(1, Ordering::Relaxed);
    }

    pub fn unpin(&self) {
        self.pins.fetch_sub(1, Ordering::Release);
    }

    pub fn is_pinned(&self) -> bool {
        self.pins.load(Ordering::Acquire) > 0
    }

    /// Keeps the buffer from ever being released.
    pub fn leave_to_driver(&self) {
        mem::forget(self.buffer.clone());
    }

    /// Chooses the queue for a copy, whose caller holds `callers_pins` of the pins.
    ///
    /// OpenCL leaves it undefined to use a buffer from two queues at once, even in different parts.
    /// So while any other task has pinned this one, copies line up behind that task's kernels.
    fn queue_for_copy<'a>(&'a self, usual: &'a Queue, callers_pins: usize) -> &'a Queue {
        let is_used_by_others = self.pins.load(Ordering::Acquire) > callers_pins;
        if is_used_by_others { &self.device.compute_queue } else { usual }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.device.residents.forget(self);
        self.device.defer_release(&self.buffer);
        self.device.used_bytes.fetch_sub(self.charged_bytes, Ordering::Relaxed);
    }
}

impl Replica {
    /// Returns the bytes of the buffer that hold `part`, which must lie within this rectangle.
    pub fn locate(&self, storage: &Storage, part: &Rect) -> Region {
        let region = storage.region(part, &self.rect);
        Region { offset: self.offset + region.offset, ..region }
    }

    /// # Safety
    /// Nobody may be using the elements of `part` on the host.
    pub unsafe fn download(&self, storage: &Storage, part: &Rect) -> Result<(), ClError> {
        let Allocation { buffer, device, .. } = &*self.allocation;
        let (region, host) = (self.locate(storage, part), storage.host_pointer(part));
        let _driver = device.lock_driver();
        let queue = self.allocation.queue_for_copy(&device.download_queue, 0);
        // SAFETY: `host` is the region's first byte, and the caller promises that it is unused.
        unsafe { queue.read_region(buffer, region, host) }
            .inspect_err(|_| storage.leave_to_driver())
    }

    /// The task that needs the data must have pinned the allocation.
    ///
    /// # Safety
    /// Nobody may be writing the elements of `part` on the host.
    pub unsafe fn upload(&self, storage: &Storage, part: &Rect) -> Result<(), ClError> {
        let Allocation { buffer, device, .. } = &*self.allocation;
        let (region, host) = (self.locate(storage, part), storage.host_pointer(part));
        let _driver = device.lock_driver();
        let queue = self.allocation.queue_for_copy(&device.upload_queue, 1);
        // SAFETY: `host` is the region's first byte, and the caller promises that it is not
        // written.
        unsafe { queue.write_region(buffer, region, host) }
            .inspect_err(|_| storage.leave_to_driver())
    }
}
