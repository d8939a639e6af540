//! Programs and kernels.

use std::collections::HashMap;
use std::ffi::CString;
use std::ptr::{null, null_mut};

use opencl_sys::*;
use serde::{Deserialize, Serialize};

use super::query::{Reply, query};
use super::{Buffer, Context, DeviceId, Event, Owned, Queue, Result, Sampler, during};

pub struct Program {
    handle: Owned,
    device: DeviceId,
}

pub struct Kernel {
    handle: Owned,
    device: DeviceId,
    /// The samplers that its arguments are set to, by their places.
    samplers: HashMap<usize, Owned>,
}

/// The work-items of a launch, in one, two or three dimensions.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkSize {
    pub global: Vec<usize>,
    pub local: Option<Vec<usize>>,
    pub offset: Option<Vec<usize>>,
}

impl WorkSize {
    /// This many work-items in each dimension, grouped as the driver likes.
    pub fn new(global: impl Into<Vec<usize>>) -> Self {
        Self { global: global.into(), local: None, offset: None }
    }

    /// The same, in work-groups of this size.
    #[must_use]
    pub fn in_groups_of(self, local: impl Into<Vec<usize>>) -> Self {
        Self { local: Some(local.into()), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum AddressSpace {
    Global,
    Constant,
    Local,
    Private,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    /// As the driver spells it: typedefs are not resolved.
    pub type_name: String,
    pub space: AddressSpace,
    pub read_only: bool,
    /// Only images and pipes have one, whatever their types are called.
    pub has_access_qualifier: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signature {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub required_group: Option<[usize; 3]>,
    pub max_group: usize,
    /// Local memory that the kernel declares for itself.
    pub local_bytes: u64,
}

impl Context {
    /// On failure, the compiler's log, or the failed call if there is none.
    pub fn build(&self, source: &str, options: &str) -> std::result::Result<Program, String> {
        let options = CString::new(options).map_err(|_| "the build options hold a NUL byte")?;
        // A length of 0 would have the driver look for a terminator.
        let source = if source.is_empty() { "\n" } else { source };
        let raw = cl3::program::create_program_with_source(self.handle.raw, &[source])
            .map_err(during("clCreateProgramWithSource"))?;
        let program = Program {
            handle: Owned { raw, release: cl3::program::release_program },
            device: self.device,
        };
        match cl3::program::build_program(raw, &[self.device.0], &options, None, null_mut()) {
            Ok(()) => Ok(program),
            Err(code) => Err(Some(program.log())
                .filter(|log| !log.is_empty())
                .unwrap_or(during("clBuildProgram")(code).into())),
        }
    }
}

impl Program {
    pub fn log(&self) -> String {
        query!(clGetProgramBuildInfo(self.handle.raw, self.device.0, CL_PROGRAM_BUILD_LOG))
            .map(Reply::text)
            .unwrap_or_default()
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let names = query!(clGetProgramInfo(self.handle.raw, CL_PROGRAM_KERNEL_NAMES))?.text();
        Ok(names.split(';').filter(|name| !name.is_empty()).map(Into::into).collect())
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let name = CString::new(name).map_err(|_| CL_INVALID_KERNEL_NAME);
        let raw = name
            .and_then(|name| cl3::kernel::create_kernel(self.handle.raw, &name))
            .map_err(during("clCreateKernel"))?;
        Ok(Kernel {
            handle: Owned { raw, release: cl3::kernel::release_kernel },
            device: self.device,
            samplers: HashMap::new(),
        })
    }
}

impl Kernel {
    pub fn parameter_count(&self) -> Result<usize> {
        Ok(query!(clGetKernelInfo(self.handle.raw, CL_KERNEL_NUM_ARGS))?.number() as usize)
    }

    /// Needs a program built with `-cl-kernel-arg-info`.
    pub fn signature(&self, name: String) -> Result<Signature> {
        let group = |name| query!(clGetKernelWorkGroupInfo(self.handle.raw, self.device.0, name));
        let parameter = |index| {
            let ask = |name| query!(clGetKernelArgInfo(self.handle.raw, index, name));
            let access = ask(CL_KERNEL_ARG_ACCESS_QUALIFIER)?.number() as u32;
            Ok(Parameter {
                name: ask(CL_KERNEL_ARG_NAME)?.text(),
                type_name: ask(CL_KERNEL_ARG_TYPE_NAME)?.text(),
                space: match ask(CL_KERNEL_ARG_ADDRESS_QUALIFIER)?.number() as u32 {
                    CL_KERNEL_ARG_ADDRESS_GLOBAL => AddressSpace::Global,
                    CL_KERNEL_ARG_ADDRESS_CONSTANT => AddressSpace::Constant,
                    CL_KERNEL_ARG_ADDRESS_LOCAL => AddressSpace::Local,
                    _ => AddressSpace::Private,
                },
                read_only: ask(CL_KERNEL_ARG_TYPE_QUALIFIER)?.number() as u32
                    & CL_KERNEL_ARG_TYPE_CONST
                    != 0
                    || access == CL_KERNEL_ARG_ACCESS_READ_ONLY,
                has_access_qualifier: access != CL_KERNEL_ARG_ACCESS_NONE,
            })
        };
        Ok(Signature {
            name,
            parameters: (0..self.parameter_count()? as u32)
                .map(parameter)
                .collect::<Result<_>>()?,
            required_group: group(CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?
                .array()
                .filter(|sizes: &[usize; 3]| !sizes.contains(&0)),
            max_group: group(CL_KERNEL_WORK_GROUP_SIZE)?.number() as usize,
            local_bytes: group(CL_KERNEL_LOCAL_MEM_SIZE).map_or(0, Reply::number),
        })
    }

    /// With no `value`, `size` bytes of local memory, or a null buffer.
    ///
    /// # Safety
    /// Where the parameter is a driver's object, the value must be a handle of that kind.
    pub unsafe fn set(&mut self, index: usize, size: usize, value: Option<&[u8]>) -> Result<()> {
        let (size, value) = value.map_or((size, null()), |value| (value.len(), value.as_ptr()));
        // SAFETY: the driver reads `size` bytes at `value`; the rest is the caller's promise.
        unsafe { cl3::kernel::set_kernel_arg(self.handle.raw, index as u32, size, value.cast()) }
            .map_err(during("clSetKernelArg"))
    }

    /// # Safety
    /// The parameter must be a buffer or an image, as `buffer` is.
    pub unsafe fn set_buffer(&mut self, index: usize, buffer: &Buffer) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.set(index, 0, Some(bytemuck::bytes_of(&buffer.0.raw.expose_provenance()))) }
    }

    /// # Safety
    /// The parameter must be a sampler.
    pub unsafe fn set_sampler(
        &mut self,
        index: usize,
        context: &Context,
        sampler: Sampler,
    ) -> Result<()> {
        let sampler = context.sampler(sampler)?;
        let handle = sampler.raw.expose_provenance();
        self.samplers.insert(index, sampler);
        // SAFETY: the caller's promise.
        unsafe { self.set(index, 0, Some(bytemuck::bytes_of(&handle))) }
    }
}

impl Queue {
    /// # Safety
    /// The kernel must keep to its arguments, which must outlive the launch.
    pub unsafe fn launch(&self, kernel: &Kernel, size: &WorkSize) -> Result<Event> {
        let dimensions = size.global.len();
        let sizes = |sizes: &Option<Vec<usize>>| match sizes {
            None => Ok(null()),
            Some(sizes) if sizes.len() == dimensions => Ok(sizes.as_ptr()),
            Some(_) => Err(during("clEnqueueNDRangeKernel")(CL_INVALID_WORK_DIMENSION)),
        };
        let (offset, local) = (sizes(&size.offset)?, sizes(&size.local)?);
        // SAFETY: each array holds `dimensions` sizes; the rest is the caller's promise.
        Event::new("clEnqueueNDRangeKernel", unsafe {
            cl3::command_queue::enqueue_nd_range_kernel(
                self.0.raw,
                kernel.handle.raw,
                dimensions as u32,
                offset,
                size.global.as_ptr(),
                local,
                0,
                null(),
            )
        })
    }
}
