//! Kernels: their signatures, their arguments and their launches.

use std::collections::HashMap;
use std::ptr::null;

use opencl_sys::*;
use opencl3::kernel::set_kernel_arg;
use serde::{Deserialize, Serialize};

use super::buffer::Buffer;
use super::context::Context;
use super::device::DeviceId;
use super::error::{ClError, Result, during};
use super::event::Event;
use super::handle::Handle;
use super::program::Program;
use super::query::{Reply, query};
use super::queue::Queue;
use super::sampler::Sampler;

const CREATE_KERNEL: &str = "clCreateKernel";
const SET_ARGUMENT: &str = "clSetKernelArg";
const LAUNCH: &str = "clEnqueueNDRangeKernel";

/// One kernel of a program, with the arguments that have been set so far.
pub struct Kernel {
    handle: Handle<opencl3::kernel::Kernel>,
    device: DeviceId,
    /// The samplers among its arguments, by index. The driver does not keep them alive.
    samplers: HashMap<usize, Handle<opencl3::memory::Sampler>>,
}

/// What a kernel declares, as its driver reports it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signature {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// The work-group size that a `reqd_work_group_size` attribute demands.
    pub required_group: Option<[usize; 3]>,
    /// The most work-items that one group of this kernel may have on the device.
    pub max_group: usize,
    /// The local memory that the kernel declares for itself, apart from its arguments.
    pub local_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    /// The type as the driver spells it, with typedefs left unresolved.
    pub type_name: String,
    pub space: AddressSpace,
    pub read_only: bool,
    /// Only images and pipes have an access qualifier, so it reveals them behind a typedef.
    pub has_access_qualifier: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum AddressSpace {
    Global,
    Constant,
    Local,
    Private,
}

/// The work-items of a launch, in one, two or three dimensions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkSize {
    pub global: Vec<usize>,
    /// The size of a work-group. Without it, the driver chooses.
    pub local: Option<Vec<usize>>,
    /// The first global ID in each dimension. Without it, they start at 0.
    pub offset: Option<Vec<usize>>,
}

impl WorkSize {
    /// Asks for this many work-items in each dimension, grouped as the driver likes.
    pub fn new(global: impl Into<Vec<usize>>) -> Self {
        Self { global: global.into(), local: None, offset: None }
    }

    /// Asks for the same work-items, in work-groups of this size.
    #[must_use]
    pub fn in_groups_of(self, local: impl Into<Vec<usize>>) -> Self {
        Self { local: Some(local.into()), ..self }
    }
}

impl Program {
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        // opencl3 would panic on such a name.
        if name.contains('\0') {
            return Err(ClError::new(CREATE_KERNEL, CL_INVALID_KERNEL_NAME));
        }
        let kernel =
            opencl3::kernel::Kernel::create(&self.handle, name).map_err(during(CREATE_KERNEL))?;
        Ok(Kernel { handle: Handle::new(kernel), device: self.device, samplers: HashMap::new() })
    }
}

impl Kernel {
    pub fn parameter_count(&self) -> Result<usize> {
        Ok(query!(clGetKernelInfo(self.handle.get(), CL_KERNEL_NUM_ARGS))?.number() as usize)
    }

    /// The program must have been built with `-cl-kernel-arg-info`, or the driver may refuse.
    pub fn signature(&self, name: String) -> Result<Signature> {
        let group_info =
            |info| query!(clGetKernelWorkGroupInfo(self.handle.get(), self.device.0, info));
        let indexes = 0..self.parameter_count()? as u32;
        Ok(Signature {
            name,
            parameters: indexes.map(|index| self.parameter(index)).collect::<Result<_>>()?,
            required_group: group_info(CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?
                .array()
                .filter(|sizes: &[usize; 3]| !sizes.contains(&0)),
            max_group: group_info(CL_KERNEL_WORK_GROUP_SIZE)?.number() as usize,
            local_bytes: group_info(CL_KERNEL_LOCAL_MEM_SIZE).map_or(0, Reply::number),
        })
    }

    fn parameter(&self, index: u32) -> Result<Parameter> {
        let ask = |info| query!(clGetKernelArgInfo(self.handle.get(), index, info));
        let access = ask(CL_KERNEL_ARG_ACCESS_QUALIFIER)?.number() as u32;
        let name = ask(CL_KERNEL_ARG_NAME)?.text();
        let type_name = ask(CL_KERNEL_ARG_TYPE_NAME)?.text();
        let space = match ask(CL_KERNEL_ARG_ADDRESS_QUALIFIER)?.number() as u32 {
            CL_KERNEL_ARG_ADDRESS_GLOBAL => AddressSpace::Global,
            CL_KERNEL_ARG_ADDRESS_CONSTANT => AddressSpace::Constant,
            CL_KERNEL_ARG_ADDRESS_LOCAL => AddressSpace::Local,
            _ => AddressSpace::Private,
        };
        let qualifiers = ask(CL_KERNEL_ARG_TYPE_QUALIFIER)?.number() as u32;
        let is_const = qualifiers & CL_KERNEL_ARG_TYPE_CONST != 0;
        Ok(Parameter {
            name,
            type_name,
            space,
            read_only: is_const || access == CL_KERNEL_ARG_ACCESS_READ_ONLY,
            has_access_qualifier: access != CL_KERNEL_ARG_ACCESS_NONE,
        })
    }

    /// Passes a scalar, a vector or a struct by value.
    ///
    /// # Safety
    /// The parameter must not be a buffer, an image or a sampler: the driver would take the bytes
    /// for a pointer.
    pub unsafe fn set_value(&mut self, index: usize, value: &[u8]) -> Result<()> {
        // SAFETY: the driver copies exactly the slice, and the caller promises that it is not
        // taken for a pointer.
        unsafe {
            set_kernel_arg(self.handle.get(), index as u32, value.len(), value.as_ptr().cast())
        }
        .map_err(during(SET_ARGUMENT))
    }

    /// Passes a size and no value. That is `bytes` of memory for a `__local` parameter, and a null
    /// pointer for a `__global` one.
    ///
    /// # Safety
    /// The parameter must be a pointer.
    pub unsafe fn set_size_only(&mut self, index: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller promises a pointer parameter, for which a null value is allowed.
        unsafe { self.handle.set_arg_local_buffer(index as u32, bytes) }
            .map_err(during(SET_ARGUMENT))
    }

    /// # Safety
    /// The parameter must be a buffer if `buffer` is one, and an image if `buffer` is an image.
    pub unsafe fn set_buffer(&mut self, index: usize, buffer: &Buffer) -> Result<()> {
        // SAFETY: the caller promises that the parameter takes this kind of object.
        unsafe { self.handle.set_arg(index as u32, &buffer.raw()) }.map_err(during(SET_ARGUMENT))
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
        let raw = sampler.get();
        self.samplers.insert(index, sampler);
        // SAFETY: the caller promises that the parameter is a sampler, and `self` keeps it alive.
        unsafe { self.handle.set_arg(index as u32, &raw) }.map_err(during(SET_ARGUMENT))
    }
}

impl Queue {
    /// Enqueues the kernel with the arguments that it has now, and does not wait for it.
    ///
    /// # Safety
    /// The kernel must access no memory outside its arguments, which must outlive the launch.
    pub unsafe fn launch(&self, kernel: &Kernel, size: &WorkSize) -> Result<Event> {
        let dimensions = size.global.len();
        let pointer_to = |sizes: &Option<Vec<usize>>| match sizes {
            None => Ok(null()),
            Some(sizes) if sizes.len() == dimensions => Ok(sizes.as_ptr()),
            Some(_) => Err(ClError::new(LAUNCH, CL_INVALID_WORK_DIMENSION)),
        };
        let offset = pointer_to(&size.offset)?;
        let local = pointer_to(&size.local)?;
        // SAFETY: each array is null or holds `dimensions` sizes, and the caller answers for what
        // the kernel does.
        Event::new(LAUNCH, unsafe {
            self.0.enqueue_nd_range_kernel(
                kernel.handle.get(),
                dimensions as u32,
                offset,
                size.global.as_ptr(),
                local,
                &[],
            )
        })
    }
}
