//! A buffer on a device, and the rectangles of data that lie in it.

use std::mem;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use starpu_machine::api::Region;

use super::card::Spare;
use super::memory_node::MemoryNode;
use super::rect::Rect;
use super::storage::Storage;
use crate::device::{Area, Buffer};
use crate::error::Error;

/// A buffer, which is evicted as a whole.
pub(super) struct Allocation {
    pub buffer: Buffer,
    pub node: Arc<MemoryNode>,
    pub storage: Weak<Storage>,
    /// The rectangles of that storage which have been given a place here.
    pub rects: Mutex<Vec<Rect>>,
    /// The number of elements from one row to the next. It is the storage's, unless this is packed.
    pub stride: usize,
    /// What it takes of the card's budget.
    pub charged_bytes: usize,
    /// Its key among the card's residents, or 0 if it is not one.
    pub last_use: AtomicU64,
    /// The number of the lease that has last pinned it.
    pub last_lease: AtomicU64,
    /// The number of tasks in flight that use it. It may be evicted only when there is none.
    pins: AtomicUsize,
}

/// The place of a rectangle of data on a device.
#[derive(Clone)]
pub(super) struct Replica {
    pub allocation: Arc<Allocation>,
    pub rect: Rect,
    /// The bytes of the buffer that come before the rectangle's first element.
    pub offset: usize,
}

impl Allocation {
    /// Allocates a buffer for parts of `storage`, and charges it to the card's budget.
    pub fn on_device(
        node: &Arc<MemoryNode>,
        storage: &Arc<Storage>,
        stride: usize,
        bytes: usize,
    ) -> Result<Arc<Self>, Error> {
        let allocate = || node.device().allocate(bytes);
        let buffer = match node.card.take_spare(node.index, bytes).map_or_else(allocate, Ok) {
            Err(error) if error.is_lack_of_memory() && node.card.free_spares_beyond(0) => {
                allocate()
            }
            result => result,
        };
        Ok(Self::new(node, buffer?, Arc::downgrade(storage), stride, bytes))
    }

    /// Makes a buffer that works in the host's memory of `rect`, for a zero-copy device.
    ///
    /// # Safety
    /// `rect` must lie within the storage, which must outlive every command that uses the buffer.
    pub unsafe fn over_host(
        node: &Arc<MemoryNode>,
        storage: &Storage,
        rect: &Rect,
    ) -> Result<Arc<Self>, Error> {
        let (start, bytes) = (storage.host_pointer(rect), storage.span_of(rect));
        // SAFETY: the caller promises that these bytes are the storage's, and live long enough.
        let buffer = unsafe { node.device().buffer_over(start, bytes) }?;
        Ok(Self::new(node, buffer, Weak::new(), storage.stride, 0))
    }

    /// Makes a buffer to stand for an empty piece, since drivers have no empty buffers.
    pub fn placeholder(node: &Arc<MemoryNode>, storage: &Storage) -> Result<Arc<Self>, Error> {
        Ok(Self::new(node, node.device().allocate(1)?, Weak::new(), storage.stride, 0))
    }

    fn new(
        node: &Arc<MemoryNode>,
        buffer: Buffer,
        storage: Weak<Storage>,
        stride: usize,
        charged_bytes: usize,
    ) -> Arc<Self> {
        node.card.used_bytes.fetch_add(charged_bytes, Ordering::Relaxed);
        Arc::new(Self {
            buffer,
            node: node.clone(),
            storage,
            rects: Mutex::default(),
            stride,
            charged_bytes,
            last_use: AtomicU64::new(0),
            last_lease: AtomicU64::new(0),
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
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let (card, bytes) = (&self.node.card, self.charged_bytes);
        card.residents.forget(self);
        if bytes > 0 && Arc::strong_count(&self.buffer) == 1 {
            let spare = Spare { node: self.node.index, bytes, buffer: self.buffer.clone() };
            card.keep_spare(spare, self.storage.strong_count() > 0);
        }
        card.used_bytes.fetch_sub(bytes, Ordering::Relaxed);
    }
}

impl Replica {
    /// Returns the bytes of the buffer that hold `part`, which must lie within this rectangle.
    pub fn locate(&self, storage: &Storage, part: &Rect) -> Region {
        let region = storage.region(part, &self.rect, self.allocation.stride);
        Region { offset: self.offset + region.offset, ..region }
    }

    /// # Safety
    /// Nobody may be using the elements of `part` on the host.
    pub unsafe fn download(&self, storage: &Storage, part: &Rect) -> Result<(), Error> {
        let device = self.allocation.node.device();
        let host = storage.host_area_for_copy(part, device);
        // SAFETY: the area is the part's, and the caller promises that it is unused.
        unsafe { device.download(self.area(storage, part, 0), host) }
            .inspect_err(|_| storage.leave_to_driver())
    }

    /// The task that needs the data must have pinned the allocation.
    ///
    /// # Safety
    /// Nobody may be writing the elements of `part` on the host.
    pub unsafe fn upload(&self, storage: &Storage, part: &Rect) -> Result<(), Error> {
        let device = self.allocation.node.device();
        let host = storage.host_area_for_copy(part, device);
        // SAFETY: the area is the part's, and the caller promises that it is not written.
        unsafe { device.upload(host, self.area(storage, part, 1)) }
            .inspect_err(|_| storage.leave_to_driver())
    }

    /// Copies `part` straight from another device, and returns whether there is a way to. The task
    /// that needs the data must have pinned the allocation.
    pub fn copy_from(&self, source: &Self, storage: &Storage, part: &Rect) -> Result<bool, Error> {
        let (from, to) = (source.area(storage, part, 0), self.area(storage, part, 1));
        self.allocation.node.device().copy_from(source.allocation.node.device(), from, to)
    }

    /// The caller holds `callers_pins` of the allocation's pins.
    fn area(&self, storage: &Storage, part: &Rect, callers_pins: usize) -> Area<'_> {
        Area {
            buffer: &self.allocation.buffer,
            region: self.locate(storage, part),
            is_in_use: self.allocation.pins.load(Ordering::Acquire) > callers_pins,
        }
    }
}
