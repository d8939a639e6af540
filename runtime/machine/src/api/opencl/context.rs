//! Contexts, buffers, queues and events.
//!
//! Copies here block. Some drivers never perform a non-blocking copy that is only polled, so
//! overlap comes from threads instead.

use std::ptr::{null, null_mut};
use std::time::Duration;

use cl3::{command_queue as queue, memory};
use opencl_sys::*;

use super::query::query;
use super::{DeviceId, Owned, Result, during};

pub struct Context {
    pub(super) handle: Owned,
    pub(super) device: DeviceId,
}

/// A buffer or an image.
pub struct Buffer(pub(super) Owned);

pub struct Queue(pub(super) Owned);

pub struct Event(Owned);

/// `rows` runs of `width` bytes, `pitch` bytes apart, from `offset` in a buffer.
#[derive(Clone, Copy)]
pub struct Region {
    pub offset: usize,
    pub width: usize,
    pub rows: usize,
    pub pitch: usize,
}

impl Region {
    pub fn line(offset: usize, width: usize) -> Self {
        Self { offset, width, rows: 1, pitch: width }
    }

    /// The same bytes as one run, if they have no gaps.
    pub fn joined(self) -> Self {
        if self.rows == 1 || self.width == self.pitch {
            Self::line(self.offset, self.width * self.rows)
        } else {
            self
        }
    }

    /// What one call each can copy, with its distance from the first byte. The last row of a
    /// rectangle goes alone: NVIDIA's driver wants the buffer to have a whole pitch for every row.
    fn calls(self) -> impl Iterator<Item = (Self, usize)> {
        let whole = self.joined();
        let last = whole.rows.saturating_sub(1) * whole.pitch;
        let above = (whole.rows > 1).then(|| (Self { rows: whole.rows - 1, ..whole }, 0));
        above.into_iter().chain([(Self::line(whole.offset + last, whole.width), last)])
    }

    fn rectangle(&self) -> ([usize; 3], [usize; 3]) {
        ([self.offset % self.pitch, self.offset / self.pitch, 0], [self.width, self.rows, 1])
    }
}

impl Context {
    pub fn open(device: DeviceId) -> Result<Self> {
        let raw = cl3::context::create_context(&[device.0], null(), None, null_mut())
            .map_err(during("clCreateContext"))?;
        Ok(Self { handle: Owned { raw, release: cl3::context::release_context }, device })
    }

    /// An in-order queue. A `timed` one gives its events durations, at a small cost to each.
    pub fn queue(&self, timed: bool) -> Result<Queue> {
        let properties = if timed { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        // SAFETY: the device belongs to the context. Every driver has this OpenCL 1.2 call.
        let raw =
            unsafe { queue::create_command_queue(self.handle.raw, self.device.0, properties) };
        Ok(Queue(Owned {
            raw: raw.map_err(during("clCreateCommandQueue"))?,
            release: queue::release_command_queue,
        }))
    }

    pub fn buffer(&self, bytes: usize) -> Result<Buffer> {
        // SAFETY: no host memory is given.
        Buffer::new("clCreateBuffer", unsafe {
            memory::create_buffer(self.handle.raw, CL_MEM_READ_WRITE, bytes, null_mut())
        })
    }

    /// A buffer that works in the given host memory.
    ///
    /// # Safety
    /// The memory must outlive every command that uses the buffer.
    pub unsafe fn buffer_over(&self, host: *mut u8, bytes: usize) -> Result<Buffer> {
        let flags = CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR;
        // SAFETY: the caller's promise.
        Buffer::new("clCreateBuffer", unsafe {
            memory::create_buffer(self.handle.raw, flags, bytes, host.cast())
        })
    }

    /// Lends `work` zeroed host memory that the driver has pinned.
    pub fn with_pinned<T>(
        &self,
        queue: &Queue,
        bytes: usize,
        work: impl FnOnce(&mut [u8]) -> T,
    ) -> Result<T> {
        let flags = CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR;
        // SAFETY: no host memory is given.
        let buffer = Buffer::new("clCreateBuffer", unsafe {
            memory::create_buffer(self.handle.raw, flags, bytes, null_mut())
        })?;
        queue.mapped(&buffer, 0, bytes, CL_MAP_WRITE_INVALIDATE_REGION, |host| {
            // SAFETY: the driver mapped `bytes` bytes at `host`, and nobody else has the buffer.
            work(unsafe {
                host.write_bytes(0, bytes);
                std::slice::from_raw_parts_mut(host, bytes)
            })
        })
    }
}

impl Buffer {
    pub(super) fn new(call: &'static str, made: std::result::Result<cl_mem, i32>) -> Result<Self> {
        Ok(Self(Owned { raw: made.map_err(during(call))?, release: memory::release_mem_object }))
    }

    /// A buffer that is part of this one. `origin` must meet the device's alignment.
    pub fn part(&self, origin: usize, size: usize) -> Result<Self> {
        let region = cl_buffer_region { origin, size };
        // SAFETY: `region` is the structure that this kind of creation reads.
        Self::new("clCreateSubBuffer", unsafe {
            memory::create_sub_buffer(
                self.0.raw,
                CL_MEM_READ_WRITE,
                CL_BUFFER_CREATE_TYPE_REGION,
                (&raw const region).cast(),
            )
        })
    }
}

/// The blocking calls that copy a region one way: `$line` for a run of bytes, `$rectangle` for rows.
macro_rules! copy_region {
    ($line:ident, $rectangle:ident, $queue:ident, $buffer:ident, $region:ident, $host:ident) => {
        $region.calls().map(|(at, skip)| {
            let (own, buffer, host) =
                ($queue.0.raw, $buffer.0.raw, $host.wrapping_add(skip).cast());
            if at.rows == 1 {
                return queue::$line(
                    own,
                    buffer,
                    CL_BLOCKING,
                    at.offset,
                    at.width,
                    host,
                    0,
                    null(),
                );
            }
            let ((origin, size), zero) = (at.rectangle(), [0; 3]);
            let (origin, zero, size) = (origin.as_ptr(), zero.as_ptr(), size.as_ptr());
            queue::$rectangle(
                own,
                buffer,
                CL_BLOCKING,
                origin,
                zero,
                size,
                at.pitch,
                0,
                at.pitch,
                0,
                host,
                0,
                null(),
            )
        })
    };
}

impl Queue {
    pub fn write(&self, buffer: &Buffer, host: &[u8]) -> Result<()> {
        self.write_at(buffer, 0, host)
    }

    pub fn write_at(&self, buffer: &Buffer, offset: usize, host: &[u8]) -> Result<()> {
        // SAFETY: the region is the slice's length.
        unsafe { self.write_region(buffer, Region::line(offset, host.len()), host.as_ptr()) }
    }

    pub fn read(&self, buffer: &Buffer, host: &mut [u8]) -> Result<()> {
        self.read_at(buffer, 0, host)
    }

    pub fn read_at(&self, buffer: &Buffer, offset: usize, host: &mut [u8]) -> Result<()> {
        // SAFETY: the region is the slice's length.
        unsafe { self.read_region(buffer, Region::line(offset, host.len()), host.as_mut_ptr()) }
    }

    /// Returns once the data is on the device. Some drivers end a blocking write as soon as they
    /// have taken their own copy.
    ///
    /// # Safety
    /// `host` is the region's first byte, in memory of the same pitch that nobody is writing.
    pub unsafe fn write_region(
        &self,
        buffer: &Buffer,
        region: Region,
        host: *const u8,
    ) -> Result<()> {
        // SAFETY: the caller's promise, which holds until these blocking calls return.
        Event::all("clEnqueueWriteBuffer", unsafe {
            copy_region!(
                enqueue_write_buffer,
                enqueue_write_buffer_rect,
                self,
                buffer,
                region,
                host
            )
        })?;
        self.finish()
    }

    /// # Safety
    /// `host` is the region's first byte, in memory of the same pitch that nobody else is using.
    pub unsafe fn read_region(&self, buffer: &Buffer, region: Region, host: *mut u8) -> Result<()> {
        // SAFETY: the caller's promise, which holds until these blocking calls return.
        Event::all("clEnqueueReadBuffer", unsafe {
            copy_region!(enqueue_read_buffer, enqueue_read_buffer_rect, self, buffer, region, host)
        })
    }

    /// Uploads `up` here while `other` downloads into `down`, and waits for both.
    pub fn exchange(
        &self,
        to: &Buffer,
        up: &[u8],
        other: &Self,
        from: &Buffer,
        down: &mut [u8],
    ) -> Result<()> {
        // SAFETY: both queues are finished below, whatever fails, before the slices are given back.
        let (write, read) = unsafe {
            let write = queue::enqueue_write_buffer(
                self.0.raw,
                to.0.raw,
                CL_NON_BLOCKING,
                0,
                up.len(),
                up.as_ptr().cast(),
                0,
                null(),
            );
            _ = queue::flush(self.0.raw);
            (
                write,
                queue::enqueue_read_buffer(
                    other.0.raw,
                    from.0.raw,
                    CL_NON_BLOCKING,
                    0,
                    down.len(),
                    down.as_mut_ptr().cast(),
                    0,
                    null(),
                ),
            )
        };
        let finished = other.finish().and(self.finish());
        Event::new("clEnqueueWriteBuffer", write)
            .and(Event::new("clEnqueueReadBuffer", read))
            .and(finished)
    }

    /// Starts an upload and never waits for it, so that the caller can see whether polling is enough.
    pub fn start_write(&self, buffer: &Buffer, host: &'static [u8]) -> Result<Event> {
        // SAFETY: the bytes live, unchanged, for ever.
        Event::new("clEnqueueWriteBuffer", unsafe {
            queue::enqueue_write_buffer(
                self.0.raw,
                buffer.0.raw,
                CL_NON_BLOCKING,
                0,
                host.len(),
                host.as_ptr().cast(),
                0,
                null(),
            )
        })
    }

    /// Copies within the device, and waits.
    pub fn copy(&self, from: &Buffer, to: &Buffer, bytes: usize) -> Result<()> {
        // SAFETY: the driver checks the range against both buffers.
        Event::new("clEnqueueCopyBuffer", unsafe {
            queue::enqueue_copy_buffer(self.0.raw, from.0.raw, to.0.raw, 0, 0, bytes, 0, null())
        })?;
        self.finish()
    }

    /// Maps a range for reading and unmaps it, which brings a buffer's host memory up to date.
    pub fn sync_to_host(&self, buffer: &Buffer, offset: usize, bytes: usize) -> Result<()> {
        self.mapped(buffer, offset, bytes, CL_MAP_READ, |_| ())
    }

    fn mapped<T>(
        &self,
        buffer: &Buffer,
        offset: usize,
        bytes: usize,
        flags: cl_map_flags,
        work: impl FnOnce(*mut u8) -> T,
    ) -> Result<T> {
        let mut host = null_mut();
        // SAFETY: the driver checks the range against the buffer.
        Event::new("clEnqueueMapBuffer", unsafe {
            queue::enqueue_map_buffer(
                self.0.raw,
                buffer.0.raw,
                CL_BLOCKING,
                flags,
                offset,
                bytes,
                &mut host,
                0,
                null(),
            )
        })?;
        if host.is_null() {
            return Err(during("clEnqueueMapBuffer")(CL_MAP_FAILURE));
        }
        let result = work(host.cast());
        // SAFETY: `host` is the mapping made above, and `work` is done with it.
        Event::new("clEnqueueUnmapMemObject", unsafe {
            queue::enqueue_unmap_mem_object(self.0.raw, buffer.0.raw, host, 0, null())
        })?;
        self.finish().map(|()| result)
    }

    pub fn finish(&self) -> Result<()> {
        queue::finish(self.0.raw).map_err(during("clFinish"))
    }
}

impl Event {
    pub(super) fn new(
        call: &'static str,
        made: std::result::Result<cl_event, i32>,
    ) -> Result<Self> {
        Ok(Self(Owned { raw: made.map_err(during(call))?, release: cl3::event::release_event }))
    }

    /// Stops at the first command that is refused.
    fn all(
        call: &'static str,
        mut made: impl Iterator<Item = std::result::Result<cl_event, i32>>,
    ) -> Result<()> {
        made.try_for_each(|made| Self::new(call, made).map(drop))
    }

    fn status(&self) -> Result<i32> {
        match query!(clGetEventInfo(self.0.raw, CL_EVENT_COMMAND_EXECUTION_STATUS))?.number() as i32
        {
            code @ ..0 => Err(during("a command on the device")(code)),
            status => Ok(status),
        }
    }

    /// PoCL compiles a kernel after it is enqueued, and says it has started only after that.
    pub fn has_started(&self) -> Result<bool> {
        Ok(self.status()? <= CL_RUNNING)
    }

    pub fn is_complete(&self) -> Result<bool> {
        Ok(self.status()? == CL_COMPLETE)
    }

    /// How long the command ran, by the device's clock.
    pub fn duration(&self) -> Option<Duration> {
        let at = |moment| {
            query!(clGetEventProfilingInfo(self.0.raw, moment)).ok().map(|reply| reply.number())
        };
        at(CL_PROFILING_COMMAND_END)?
            .checked_sub(at(CL_PROFILING_COMMAND_START)?)
            .map(Duration::from_nanos)
    }
}

#[cfg(test)]
mod tests {
    use super::Region;

    #[test]
    fn no_rectangle_reaches_past_the_last_byte_of_its_region() {
        let copies = Region { offset: 108, width: 8, rows: 3, pitch: 100 }.calls();
        let spans: Vec<_> = copies
            .map(|(own, skip)| (own.offset, own.offset + own.rows * own.pitch, skip))
            .collect();
        assert_eq!(spans, [(108, 308, 0), (308, 316, 200)]);
    }
}
