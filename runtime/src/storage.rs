//! The memory behind a handle and all its pieces.

use std::alloc::{self, Layout};
use std::any::TypeId;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;
use parking_lot::Mutex;

use crate::coherence::Copies;
use crate::graph::Users;
use crate::grid::{Grid, Rect};
use starpu_machine::api::opencl::Region;

pub(crate) struct Storage {
    host: NonNull<u8>,
    layout: Layout,
    pub element: TypeId,
    pub element_bytes: usize,
    /// The leading dimension: elements from one row to the next.
    pub stride: usize,
    /// Who uses each part, in the order of submission.
    pub users: Mutex<Grid<Users>>,
    /// Where each part is up to date.
    pub copies: Mutex<Copies>,
}

// SAFETY: the memory holds plain data, and is reached only under the rule that the graph keeps.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

impl Storage {
    /// `values`, then zeros. Drivers want page-aligned memory to work in it without a copy.
    ///
    /// # Panics
    /// If the size overflows, as a `Vec` does.
    pub fn new<T: Pod>(values: &[T], rows: usize, columns: usize, stride: usize) -> Self {
        let bytes = rows
            .saturating_mul(stride)
            .saturating_mul(size_of::<T>())
            .max(size_of_val(values))
            .max(1);
        let alignment = if bytes >= 4096 { 4096 } else { 128 };
        let layout = Layout::from_size_align(bytes, align_of::<T>().max(alignment))
            .expect("the data's size overflows");
        // SAFETY: the layout is not empty, and has room for `values`.
        let host = unsafe {
            let host = NonNull::new(alloc::alloc_zeroed(layout))
                .unwrap_or_else(|| alloc::handle_alloc_error(layout));
            host.cast().copy_from_nonoverlapping(NonNull::from(values).cast::<T>(), values.len());
            host
        };
        let (users, copies) =
            (Grid::new(rows, columns, Users::default()).into(), Copies::new(rows, columns).into());
        Self {
            host,
            layout,
            element: TypeId::of::<T>(),
            element_bytes: size_of::<T>(),
            stride,
            users,
            copies,
        }
    }

    pub fn bytes(&self) -> usize {
        self.layout.size()
    }

    pub fn host(&self, offset: usize) -> *mut u8 {
        self.host.as_ptr().wrapping_add(offset)
    }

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
        // SAFETY: allocated with this layout. Every task that used it held a reference until done.
        unsafe { alloc::dealloc(self.host.as_ptr(), self.layout) };
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    Read,
    Write,
    ReadWrite,
}

/// One task's use of one piece of data.
pub(crate) struct Access {
    pub storage: Arc<Storage>,
    pub rect: Rect,
    pub mode: Mode,
}

impl Access {
    pub fn reads(&self) -> bool {
        self.mode != Mode::Write
    }

    pub fn writes(&self) -> bool {
        self.mode != Mode::Read
    }

    pub fn bytes(&self) -> usize {
        self.rect.len() * self.storage.element_bytes
    }

    pub fn region(&self) -> Region {
        self.storage.region(&self.rect)
    }

    /// From its first byte to its last, gaps included.
    pub fn span(&self) -> Range<usize> {
        let region = self.region();
        region.offset..region.offset + region.rows.saturating_sub(1) * region.pitch + region.width
    }
}
