//! Users' compiled kernels, and their launches.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use parking_lot::Mutex;

use super::calls::Handle;
use super::context::{Context, Stream};
use super::error::Result;

/// The options of the driver's compiler that give it a place for its errors, and that place's size.
const LOG_OPTIONS: [c_int; 2] = [5, 6];
const LOG_BYTES: usize = 16 << 10;
/// The attribute for the most shared memory that a launch of a kernel may ask for.
const MAX_DYNAMIC_SHARED_BYTES: c_int = 8;

pub struct Module {
    handle: Handle,
    context: Arc<Context>,
}

pub struct Function {
    handle: Handle,
    module: Arc<Module>,
    /// What its attribute allows. It only grows, since several threads may launch the kernel.
    allowed_shared_bytes: Mutex<u32>,
    /// The size of each parameter. Drivers tell that from CUDA 12.4 on.
    pub parameter_bytes: Option<Vec<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LaunchSize {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
}

impl Module {
    /// Loads PTX, a cubin or a fatbin. The error has the compiler's log.
    ///
    /// # Safety
    /// The driver is not told the length, so a binary image must be whole.
    pub unsafe fn load(
        context: &Arc<Context>,
        image: &[u8],
    ) -> std::result::Result<Arc<Self>, String> {
        let (image, mut log) = ([image, &[0]].concat(), vec![0u8; LOG_BYTES]);
        let (mut handle, mut options) = (Handle::default(), LOG_OPTIONS);
        let mut values = [log.as_mut_ptr().expose_provenance(), LOG_BYTES];
        // SAFETY: the image is whole or ends in a zero, and the log has the room that is stated.
        let loaded = context.call(|calls| unsafe {
            let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
            calls.cuModuleLoadDataEx(&mut handle, image.as_ptr(), 2, options, values)
        });
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        loaded.map_err(|error| format!("{error}\n{log}").trim_end().to_string())?;
        Ok(Arc::new(Self { handle, context: context.clone() }))
    }

    pub fn function(self: &Arc<Self>, name: &CStr) -> Result<Function> {
        let (mut handle, mut parameter_bytes) = (Handle::default(), None);
        self.context.call(|calls| {
            // SAFETY: the module is loaded, the name ends in a zero, and only the handle is
            // written.
            unsafe { calls.cuModuleGetFunction(&mut handle, self.handle, name.as_ptr()) }?;
            let (mut sizes, mut offset, mut bytes) = (Vec::new(), 0, 0);
            let end = loop {
                // SAFETY: the driver checks the index, and only writes the two numbers.
                match unsafe {
                    calls.cuFuncGetParamInfo(handle, sizes.len(), &mut offset, &mut bytes)
                } {
                    Ok(()) => sizes.push(bytes),
                    Err(error) => break error,
                }
            };
            parameter_bytes = end.is_invalid_value().then_some(sizes);
            Ok(())
        })?;
        Ok(Function {
            handle,
            module: self.clone(),
            allowed_shared_bytes: Mutex::new(0),
            parameter_bytes,
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: whoever launches a function keeps it, and so this, until the kernel has ended.
        _ = self.context.call(|calls| unsafe { calls.cuModuleUnload(self.handle) });
    }
}

impl Function {
    /// Enqueues the kernel. Its context must be the calling thread's.
    ///
    /// # Safety
    /// There must be a pointer to a value for each parameter. All that the kernel touches, and this
    /// function too, must last until it has ended.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        size: LaunchSize,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let LaunchSize { blocks: [x, y, z], threads: [width, height, depth], shared_bytes } = size;
        let (calls, arguments) = (self.module.context.device.calls, arguments.as_mut_ptr());
        // SAFETY: the caller answers for the arguments, and the driver checks the sizes.
        unsafe {
            let allowed = (shared_bytes > 0).then(|| self.allowed_shared_bytes.lock());
            if let Some(mut allowed) = allowed.filter(|allowed| **allowed < shared_bytes) {
                let bytes = shared_bytes.try_into().unwrap_or(c_int::MAX);
                calls.cuFuncSetAttribute(self.handle, MAX_DYNAMIC_SHARED_BYTES, bytes)?;
                *allowed = shared_bytes;
            }
            calls.cuLaunchKernel(
                self.handle,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared_bytes,
                stream.handle,
                arguments,
                null_mut(),
            )
        }
    }
}
