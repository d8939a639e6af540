//! The host memory behind a handle and all its pieces, with the records of who uses it and where.

use std::any::TypeId;
use std::mem;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::Pod;
use parking_lot::Mutex;
use starpu_machine::api::Region;
use starpu_machine::units;

use super::coherence::Copies;
use super::failures::Failures;
use super::host_memory::HostMemory;
use super::partials::Partials;
use super::rect::Rect;
use super::users::Users;
use crate::device::{Device, HostArea, Token};
use crate::error::Error;

/// Less data than this is copied about as fast without being pinned.
const LEAST_PINNED_BYTES: usize = 1 << 20;

pub(crate) struct Storage {
    /// This comes first, so that the memory is unpinned before it is freed.
    pinning: Mutex<Pinning>,
    /// Scratch space has none until its task is about to run in the host's memory.
    host: OnceLock<HostMemory>,
    /// The number of elements in the host's memory, with those between and after the rows.
    length: usize,
    pub element_type: TypeId,
    pub element_bytes: usize,
    element_alignment: usize,
    pub whole: Rect,
    /// The leading dimension, which is the number of elements from one row to the next.
    pub stride: usize,
    /// The leading dimension that codelets may expect. For a partial result, it is its total's.
    pub(super) expected_stride: usize,
    /// Whether it belongs to one task, so that nobody waits for it and it is never copied.
    pub is_scratch: bool,
    /// Whether a driver failed without saying that it had finished with the host's memory.
    is_left_to_driver: AtomicBool,
    /// The tasks that the next user of each part must wait for. Scratch space has none, and
    /// every queued task may have some, so they take no room until there is one.
    pub(super) users: Mutex<Option<Box<Users>>>,
    pub(super) failures: Failures,
    pub(super) partials: Partials,
    /// Where each part is up to date.
    pub copies: Mutex<Copies>,
}

/// Pinning costs about as much as one copy of all the memory, so it is done once that much has
/// moved.
enum Pinning {
    NotYet { copied_bytes: usize },
    Pinned { _token: Token },
    Refused,
}

/// How a matrix lies in a run of elements.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
}

impl Shape {
    pub fn vector(length: usize) -> Self {
        Self { rows: 1, columns: length, stride: length }
    }

    /// Returns the number of elements from the first to the last. No gap follows the last row.
    pub fn span(self) -> usize {
        match self.rows {
            0 => 0,
            rows => (rows - 1).saturating_mul(self.stride).saturating_add(self.columns),
        }
    }

    fn check(self, length: usize) -> Result<(), Error> {
        let Self { rows, columns, stride } = self;
        if columns > stride || length < self.span() {
            let shape = format!("{rows} rows of {columns} that start {stride} apart");
            return Err(Error::Misuse(format!("{length} values do not hold {shape}")));
        }
        Ok(())
    }
}

impl Storage {
    pub fn copy_of<T: Pod>(values: &[T], shape: Shape) -> Result<Self, Error> {
        shape.check(values.len())?;
        let values = &values[..shape.span()];
        Ok(Self::new::<T>(values.len(), shape, Some(HostMemory::copy_of(values))))
    }

    pub fn of_vec<T: Pod>(values: Vec<T>, shape: Shape) -> Result<Self, Error> {
        shape.check(values.len())?;
        Ok(Self::new::<T>(values.len(), shape, Some(HostMemory::of_vec(values))))
    }

    pub fn scratch<T: Pod>(count: usize) -> Result<Self, Error> {
        if std::alloc::Layout::array::<T>(count).is_err() {
            let message = format!("scratch space of {count} elements is larger than any memory");
            return Err(Error::Misuse(message));
        }
        Ok(Self::new::<T>(count, Shape::vector(count), None))
    }

    fn new<T: Pod>(length: usize, shape: Shape, host: Option<HostMemory>) -> Self {
        Self {
            pinning: Mutex::new(Pinning::NotYet { copied_bytes: 0 }),
            is_scratch: host.is_none(),
            host: host.map_or_else(OnceLock::new, OnceLock::from),
            length,
            element_type: TypeId::of::<T>(),
            element_bytes: size_of::<T>(),
            element_alignment: align_of::<T>(),
            whole: Rect::whole(shape.rows, shape.columns),
            stride: shape.stride,
            expected_stride: shape.stride,
            is_left_to_driver: AtomicBool::new(false),
            users: Mutex::default(),
            failures: Failures::default(),
            partials: Partials::default(),
            copies: Mutex::default(),
        }
    }

    /// Gives scratch space its memory on the host.
    pub(super) fn allocate_on_host(&self) -> Result<(), Error> {
        let bytes = self.length * self.element_bytes;
        let memory = HostMemory::zeroed(bytes, self.element_alignment).ok_or_else(|| {
            let size = units::size(bytes as u64);
            Error::Resource(format!("the system refused {size} of scratch space; ask for less"))
        })?;
        self.host.get_or_init(|| memory);
        Ok(())
    }

    /// Returns the size of the elements of `rect`, without the gaps between its rows.
    pub fn bytes_of(&self, rect: &Rect) -> usize {
        rect.len() * self.element_bytes
    }

    /// Returns the size of `rect` from its first byte to its last, with the gaps between its rows.
    pub fn span_of(&self, rect: &Rect) -> usize {
        let (rows, columns) = rect.shape();
        Shape { rows, columns, stride: self.stride }.span() * self.element_bytes
    }

    pub(super) fn whole_bytes(&self) -> usize {
        self.span_of(&self.whole)
    }

    /// Returns the address on the host of the first element of `rect`. An empty one may lie beyond
    /// the memory's end, and gets the memory's start.
    pub(super) fn host_pointer(&self, rect: &Rect) -> *mut u8 {
        let start = self.host.get().expect("a task's data is taken before it is used").start();
        if rect.is_empty() {
            start
        } else {
            start.wrapping_add(self.region(rect, &self.whole, self.stride).offset)
        }
    }

    /// Returns where `part` lies on the host, which is about to be copied to or from `device`.
    pub(super) fn host_area_for_copy(&self, part: &Rect, device: &dyn Device) -> HostArea {
        let mut pinning = self.pinning.lock();
        if let Pinning::NotYet { copied_bytes } = &mut *pinning {
            *copied_bytes = copied_bytes.saturating_add(self.bytes_of(part));
            if *copied_bytes > self.whole_bytes()
                && self.whole_bytes() >= LEAST_PINNED_BYTES
                && device.can_pin()
            {
                *pinning = self.pinned_by(device);
            }
        }
        HostArea {
            start: self.host_pointer(part),
            pitch: self.stride.saturating_mul(self.element_bytes),
        }
    }

    /// Pins the host's memory now, and tells whether it is pinned.
    pub fn pin(&self, device: &dyn Device) -> bool {
        let (_no_copy_is_under_way, mut pinning) = (self.copies.lock(), self.pinning.lock());
        if !matches!(*pinning, Pinning::Pinned { .. }) {
            *pinning = self.pinned_by(device);
        }
        matches!(*pinning, Pinning::Pinned { .. })
    }

    /// This does not wait while the memory is being pinned.
    pub fn is_pinned(&self) -> bool {
        self.pinning.try_lock().is_none_or(|pinning| matches!(*pinning, Pinning::Pinned { .. }))
    }

    fn pinned_by(&self, device: &dyn Device) -> Pinning {
        // SAFETY: these are the storage's bytes, and the token is dropped before they are.
        let token = unsafe { device.pin(self.host_pointer(&self.whole), self.whole_bytes()) };
        token.map_or(Pinning::Refused, |token| Pinning::Pinned { _token: token })
    }

    /// Returns the bytes that hold `rect`, counted from the first element of `outer`, where rows
    /// start `stride` elements apart.
    pub(super) fn region(&self, rect: &Rect, outer: &Rect, stride: usize) -> Region {
        // The stride of a single row may be any number.
        let pitch = stride.saturating_mul(self.element_bytes);
        let rows_above = rect.rows.start - outer.rows.start;
        let columns_before = rect.columns.start - outer.columns.start;
        Region {
            offset: rows_above * pitch + columns_before * self.element_bytes,
            width: rect.columns.len() * self.element_bytes,
            rows: rect.rows.len(),
            pitch,
        }
    }

    /// Keeps the host's memory from ever being freed.
    pub(super) fn leave_to_driver(&self) {
        self.is_left_to_driver.store(true, Ordering::Relaxed);
    }

    /// Takes out the `Vec` that this was made of, if it was, and if no driver may still use it.
    pub fn take_vec<T: Pod>(&mut self) -> Option<Vec<T>> {
        let is_free = self.host.get()?.is_users_vec() && !*self.is_left_to_driver.get_mut();
        *self.pinning.get_mut() = Pinning::Refused;
        if is_free { self.host.take()?.into_vec() } else { None }
    }

    /// Copies all of the host's memory, with the elements between and after the rows.
    ///
    /// # Safety
    /// The elements must be `T`, and nobody may be writing any.
    pub unsafe fn to_vec<T: Pod>(&self) -> Vec<T> {
        let start = self.host_pointer(&self.whole).cast::<T>();
        // SAFETY: the memory holds `length` elements, and the caller promises the rest.
        unsafe { std::slice::from_raw_parts(start, self.length) }.to_vec()
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if *self.is_left_to_driver.get_mut() {
            mem::forget(self.host.take());
        }
    }
}
