//! Keeps the copies of data on the memory nodes in step, moving only what is out of date.
//!
//! A write is noted when its task takes the data, not when it ends. The graph keeps everyone else
//! away meanwhile, and the thread that runs kernels then never waits for a lock held by a copy.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use starpu_machine::api::opencl::{Buffer, ClError, Queue, Region};

use super::access::Access;
use super::device::OpenDevice;
use super::grid::{Grid, Rect};
use super::memory_nodes::MemoryNodes;
use super::storage::Storage;

/// The copies of one storage.
pub(crate) struct Copies {
    /// For each part, the nodes on which it is up to date. There is always at least one.
    valid_on: Grid<MemoryNodes>,
    /// The buffers on devices, with at most one on each.
    resident: Vec<Resident>,
}

pub(super) struct Resident {
    pub replica: Arc<Replica>,
    pub last_used: Instant,
}

/// A rectangle of data, and the nodes on which it is up to date.
pub(crate) struct Part {
    pub rect: Rect,
    pub valid_on: MemoryNodes,
}

/// A device's buffer for all or part of one storage.
pub(super) struct Replica {
    pub buffer: Arc<Buffer>,
    /// The bytes of the storage that the buffer covers.
    pub window: Range<usize>,
    device: Arc<OpenDevice>,
    /// The number of its uses by tasks in flight. It may be evicted only when there is none.
    pins: AtomicUsize,
}

impl Replica {
    /// Allocates a buffer on the device, and charges it to the device's budget.
    pub fn allocate(device: &Arc<OpenDevice>, window: Range<usize>) -> Result<Arc<Self>, ClError> {
        let buffer = {
            let _driver = device.lock_driver();
            device.context.buffer(window.len())?
        };
        device.used_bytes.fetch_add(window.len(), Ordering::Relaxed);
        Ok(Self::new(device, buffer, window))
    }

    /// Makes a buffer that works in the host's memory, for a zero-copy device.
    ///
    /// # Safety
    /// `window` must lie within the storage, which must outlive every command that uses the buffer.
    pub unsafe fn over_host(
        device: &Arc<OpenDevice>,
        storage: &Storage,
        window: Range<usize>,
    ) -> Result<Arc<Self>, ClError> {
        let start = storage.host_pointer(window.start);
        // SAFETY: the caller promises that these bytes are the storage's, and live long enough.
        let buffer = unsafe { device.context.buffer_over(start, window.len()) }?;
        Ok(Self::new(device, buffer, window))
    }

    fn new(device: &Arc<OpenDevice>, buffer: Buffer, window: Range<usize>) -> Arc<Self> {
        Arc::new(Self {
            buffer: Arc::new(buffer),
            window,
            device: device.clone(),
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

    /// Moves a region of the storage to where it is within the buffer.
    pub fn locate(&self, in_storage: Region) -> Region {
        Region { offset: in_storage.offset - self.window.start, ..in_storage }
    }

    /// Chooses the queue for a copy, whose caller holds `callers_pins` of the pins.
    ///
    /// OpenCL leaves it undefined to use a buffer from two queues at once, even in different parts.
    /// So while any other task has pinned this one, copies line up behind that task's kernels.
    fn queue_for_copy<'a>(&'a self, usual: &'a Queue, callers_pins: usize) -> &'a Queue {
        let is_used_by_others = self.pins.load(Ordering::Acquire) > callers_pins;
        if is_used_by_others { &self.device.compute_queue } else { usual }
    }

    /// # Safety
    /// Nobody may be using the elements of `rect` on the host.
    unsafe fn download(&self, storage: &Storage, rect: &Rect) -> Result<(), ClError> {
        let region = storage.region(rect);
        let host = storage.host_pointer(region.offset);
        let _driver = self.device.lock_driver();
        let queue = self.queue_for_copy(&self.device.download_queue, 0);
        // SAFETY: `host` is the region's first byte, and the caller promises that it is unused.
        unsafe { queue.read_region(&self.buffer, self.locate(region), host) }
    }

    /// The task that needs the data must have pinned this replica.
    ///
    /// # Safety
    /// Nobody may be writing the elements of `rect` on the host.
    unsafe fn upload(&self, storage: &Storage, rect: &Rect) -> Result<(), ClError> {
        let region = storage.region(rect);
        let host = storage.host_pointer(region.offset);
        let _driver = self.device.lock_driver();
        let queue = self.queue_for_copy(&self.device.upload_queue, 1);
        // SAFETY: `host` is the region's first byte, and the caller promises that it is not
        // written.
        unsafe { queue.write_region(&self.buffer, self.locate(region), host) }
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.device.defer_release(&self.buffer);
        if !self.device.zero_copy {
            self.device.used_bytes.fetch_sub(self.window.len(), Ordering::Relaxed);
        }
    }
}

impl Copies {
    /// New data is only on the host.
    pub(super) fn new(rows: usize, columns: usize) -> Self {
        Self { valid_on: Grid::new(rows, columns, MemoryNodes::HOST), resident: Vec::new() }
    }

    /// Returns the parts of `rect` that are out of date on `node`.
    pub fn missing_on(&mut self, rect: &Rect, node: MemoryNodes) -> Vec<Part> {
        self.parts(rect, |valid_on| !valid_on.contains(node))
    }

    /// Returns the buffer on the first of `nodes` that has one.
    pub(super) fn resident_on(&mut self, nodes: MemoryNodes) -> Option<&mut Resident> {
        self.resident.iter_mut().find(|resident| nodes.contains(resident.replica.device.node))
    }

    pub(super) fn add(&mut self, replica: Arc<Replica>) {
        self.resident.push(Resident { replica, last_used: Instant::now() });
    }

    /// Gives up the buffer on a device, after saving what only it holds. Returns the bytes moved.
    pub(super) fn evict(&mut self, storage: &Storage, node: MemoryNodes) -> Result<usize, ClError> {
        let whole = self.valid_on.whole();
        let bytes_moved = self.download(storage, &whole, |valid_on| valid_on == node)?;
        self.valid_on.visit(&whole, |_, valid_on| valid_on.remove(node));
        self.resident.retain(|resident| resident.replica.device.node != node);
        Ok(bytes_moved)
    }

    /// Returns the parts of `rect` whose set of nodes is `wanted`. Neighbours with the same set are
    /// joined, so that they take fewer copies.
    fn parts(&mut self, rect: &Rect, wanted: impl Fn(MemoryNodes) -> bool) -> Vec<Part> {
        let mut parts: Vec<Part> = Vec::new();
        self.valid_on.visit(rect, |cell, &mut valid_on| {
            if !wanted(valid_on) {
                return;
            }
            let was_joined = parts
                .last_mut()
                .is_some_and(|last| last.valid_on == valid_on && last.rect.try_extend(&cell));
            if !was_joined {
                parts.push(Part { rect: cell, valid_on });
            }
        });
        parts
    }

    /// Brings to the host the parts of `rect` that it lacks and whose set of nodes is `wanted`.
    /// Returns the bytes moved.
    fn download(
        &mut self,
        storage: &Storage,
        rect: &Rect,
        wanted: impl Fn(MemoryNodes) -> bool,
    ) -> Result<usize, ClError> {
        let is_needed = |nodes: MemoryNodes| !nodes.contains(MemoryNodes::HOST) && wanted(nodes);
        let mut bytes_moved = 0;
        for part in self.parts(rect, is_needed) {
            let source = self.resident_on(part.valid_on).expect("a valid node has a buffer");
            // SAFETY: the part is out of date on the host, so no task is using it there.
            unsafe { source.replica.download(storage, &part.rect) }?;
            self.valid_on.visit(&part.rect, |_, valid_on| valid_on.insert(MemoryNodes::HOST));
            bytes_moved += storage.bytes_of(&part.rect);
        }
        Ok(bytes_moved)
    }
}

/// Makes the host's memory ready for accesses whose turn has come, and returns the bytes moved.
pub(crate) fn take_on_host(accesses: &[Access]) -> Result<usize, ClError> {
    let mut bytes_moved = 0;
    for access in accesses {
        let mut copies = access.storage.copies.lock();
        if copies.resident.is_empty() {
            continue;
        }
        if access.reads() {
            bytes_moved += copies.download(&access.storage, &access.rect, |_| true)?;
        }
        if access.writes() {
            copies.valid_on.set(&access.rect, MemoryNodes::HOST);
        }
    }
    Ok(bytes_moved)
}

/// Makes a pinned replica ready for an access whose turn has come, and returns the bytes moved.
pub(super) fn take_on_device(access: &Access, replica: &Replica) -> Result<usize, ClError> {
    let storage = &access.storage;
    let node = replica.device.node;
    let mut copies = storage.copies.lock();
    let mut bytes_moved = 0;
    if access.reads() {
        // What only another device holds comes by way of the host.
        bytes_moved += copies.download(storage, &access.rect, |nodes| !nodes.contains(node))?;
        for part in copies.missing_on(&access.rect, node) {
            // SAFETY: it is this task's turn to read the part, so nobody is writing it.
            unsafe { replica.upload(storage, &part.rect) }?;
            copies.valid_on.visit(&part.rect, |_, valid_on| valid_on.insert(node));
            bytes_moved += storage.bytes_of(&part.rect);
        }
    }
    if access.writes() {
        copies.valid_on.set(&access.rect, node);
    }
    Ok(bytes_moved)
}
