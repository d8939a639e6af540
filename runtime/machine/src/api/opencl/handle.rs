//! Ownership of a driver's objects, without the panic that opencl3 raises when a release fails.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ops::Deref;

use opencl3::memory::ClMem;
use opencl3::{command_queue, context, event, kernel, memory, program};

type ReleaseFn = unsafe fn(*mut c_void) -> Result<(), i32>;

/// One of opencl3's owning wrappers.
pub(super) trait Object {
    /// The OpenCL call that gives up a reference to this kind of object.
    const RELEASE: ReleaseFn;

    fn raw(&self) -> *mut c_void;
}

macro_rules! impl_object {
    ($wrapper:ty, $release:path) => {
        impl Object for $wrapper {
            const RELEASE: ReleaseFn = $release;

            fn raw(&self) -> *mut c_void {
                self.get()
            }
        }
    };
}

impl_object!(command_queue::CommandQueue, command_queue::release_command_queue);
impl_object!(context::Context, cl3::context::release_context);
impl_object!(event::Event, event::release_event);
impl_object!(kernel::Kernel, kernel::release_kernel);
impl_object!(memory::Buffer<u8>, memory::release_mem_object);
impl_object!(memory::Sampler, cl3::sampler::release_sampler);
impl_object!(program::Program, program::release_program);

/// Owns an opencl3 object, and ignores a failure to release it.
///
/// A driver whose device is lost may fail every call, and that must not hide the error that
/// showed the loss. So the wrapper's `drop` never runs. This leaks the few bytes that a wrapper
/// keeps beside the driver's handle, which only a context has: its list of one device.
pub(super) struct Handle<T: Object>(ManuallyDrop<T>);

impl<T: Object> Handle<T> {
    pub(super) fn new(object: T) -> Self {
        Self(ManuallyDrop::new(object))
    }
}

impl<T: Object> Deref for Handle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Object> Drop for Handle<T> {
    fn drop(&mut self) {
        // SAFETY: this handle owns one reference, and nothing else releases it, because the
        // wrapper's `drop` never runs. If the call fails, the object is merely leaked.
        _ = unsafe { T::RELEASE(self.0.raw()) };
    }
}

// SAFETY: every OpenCL call is thread-safe except clSetKernelArg, and our `Kernel` makes that
// call only through `&mut self`.
unsafe impl<T: Object> Sync for Handle<T> {}
