//! The memory on the host that holds a handle's values.

use std::any::Any;

use bytemuck::Pod;

/// Data of at least a page starts on one, which drivers want in order to use it without a copy.
const PAGE_BYTES: usize = 4096;
/// Smaller data is aligned for OpenCL's widest type, a vector of 16 doubles.
const SMALL_ALIGNMENT: usize = 128;

pub(super) struct HostMemory {
    /// The first element. The memory is only ever reached through this, never through its owner.
    start: *mut u8,
    owner: Owner,
}

enum Owner {
    Runtime {
        _bytes: Vec<u8>,
    },
    /// The `Vec` that a user registered.
    User(Box<dyn Any>),
}

// SAFETY: the owner is a `Vec` of plain data, so any thread may free it.
unsafe impl Send for HostMemory {}
// SAFETY: a shared reference gives only a raw pointer, whose users answer for what they do with it.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    /// Returns `None` if the system refuses. The pages are not touched, so those that stay unused
    /// cost nothing.
    pub fn zeroed(bytes: usize, element_alignment: usize) -> Option<Self> {
        let wanted = if bytes >= PAGE_BYTES { PAGE_BYTES } else { SMALL_ALIGNMENT };
        let alignment = wanted.max(element_alignment);
        let mut memory = bytemuck::try_zeroed_vec::<u8>(bytes.checked_add(alignment)?).ok()?;
        let unaligned = memory.as_mut_ptr();
        let start = unaligned.wrapping_add(unaligned.align_offset(alignment));
        Some(Self { start, owner: Owner::Runtime { _bytes: memory } })
    }

    /// # Panics
    /// If the system has no memory for the copy.
    pub fn copy_of<T: Pod>(values: &[T]) -> Self {
        let memory = Self::zeroed(size_of_val(values), align_of::<T>())
            .expect("there is no memory for a copy of the data");
        // SAFETY: the memory is new, is aligned for `T`, and has room for `values`.
        unsafe { memory.start.cast::<T>().copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        memory
    }

    pub fn of_vec<T: Pod>(mut values: Vec<T>) -> Self {
        Self { start: values.as_mut_ptr().cast(), owner: Owner::User(Box::new(values)) }
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn is_users_vec(&self) -> bool {
        matches!(self.owner, Owner::User(_))
    }

    /// Returns the `Vec` that this was made of, if it was.
    pub fn into_vec<T: Pod>(self) -> Option<Vec<T>> {
        match self.owner {
            Owner::User(values) => values.downcast().ok().map(|values| *values),
            Owner::Runtime { .. } => None,
        }
    }
}
