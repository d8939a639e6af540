//! The host memory behind a handle and all its pieces, with the records of who uses it and where.

use std::alloc::{self, Layout};
use std::any::TypeId;
use std::ptr::NonNull;

use bytemuck::Pod;
use parking_lot::Mutex;
use starpu_machine::api::opencl::Region;

use super::coherence::Copies;
use super::graph::Users;
use super::grid::{Grid, Rect};

/// Data of at least a page starts on one, which drivers want in order to use it without a copy.
const PAGE_BYTES: usize = 4096;
/// Smaller data is aligned for OpenCL's widest type, a vector of 16 doubles.
const SMALL_ALIGNMENT: usize = 128;

pub(crate) struct Storage {
    host: NonNull<u8>,
    layout: Layout,
    pub element_type: TypeId,
    pub element_bytes: usize,
    /// The leading dimension, which is the number of elements from one row to the next.
    pub stride: usize,
    /// The tasks that the next user of each part must wait for.
    pub users: Mutex<Grid<Users>>,
    /// Where each part is up to date.
    pub copies: Mutex<Copies>,
}

// SAFETY: `host` is an allocation of plain data that this value owns, so any thread may free it.
unsafe impl Send for Storage {}
// SAFETY: threads reach the memory only when the graph lets them, and it never lets one write an
// element that another is using. The rest is behind locks or never changes.
unsafe impl Sync for Storage {}

impl Storage {
    /// Allocates a matrix that starts with `values` and is zero after them.
    ///
    /// # Panics
    /// If the size overflows, as a `Vec` does.
    pub fn new<T: Pod>(values: &[T], rows: usize, columns: usize, stride: usize) -> Self {
        let matrix_bytes = rows.saturating_mul(stride).saturating_mul(size_of::<T>());
        // Neither Rust nor OpenCL can allocate nothing.
        let bytes = matrix_bytes.max(size_of_val(values)).max(1);
        let alignment = if bytes >= PAGE_BYTES { PAGE_BYTES } else { SMALL_ALIGNMENT };
        let layout = Layout::from_size_align(bytes, align_of::<T>().max(alignment))
            .expect("the data's size overflows");
        // SAFETY: the layout's size is at least 1.
        let host = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })
            .unwrap_or_else(|| alloc::handle_alloc_error(layout));
        // SAFETY: the allocation is new, is aligned for `T`, and has room for `values`.
        unsafe {
            host.cast::<T>().as_ptr().copy_from_nonoverlapping(values.as_ptr(), values.len())
        };
        Self {
            host,
            layout,
            element_type: TypeId::of::<T>(),
            element_bytes: size_of::<T>(),
            stride,
            users: Mutex::new(Grid::new(rows, columns, Users::default())),
            copies: Mutex::new(Copies::new(rows, columns)),
        }
    }

    pub fn bytes(&self) -> usize {
        self.layout.size()
    }

    /// Returns the size of the elements of `rect`, without the gaps between its rows.
    pub fn bytes_of(&self, rect: &Rect) -> usize {
        rect.len() * self.element_bytes
    }

    /// Returns the address on the host of the byte at `offset`.
    pub fn host_pointer(&self, offset: usize) -> *mut u8 {
        self.host.as_ptr().wrapping_add(offset)
    }

    /// Returns the bytes that hold the elements of `rect`.
    pub fn region(&self, rect: &Rect) -> Region {
        let pitch = self.stride * self.element_bytes;
        Region {
            offset: rect.rows.start * pitch + rect.columns.start * self.element_bytes,
            width: rect.columns.len() * self.element_bytes,
            rows: rect.rows.len(),
            pitch,
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: `host` was allocated with this layout. No task is using it, because each holds a
        // reference to this storage until it is done.
        unsafe { alloc::dealloc(self.host.as_ptr(), self.layout) };
    }
}
