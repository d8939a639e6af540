//! Command queues, and the copies that they make.
//!
//! Copies here block. Some drivers never perform a non-blocking copy that is only polled, so
//! overlap comes from threads instead.

use std::ptr::null_mut;
use std::slice;

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue, create_command_queue};
use opencl3::error_codes::CL_MAP_FAILURE;
use opencl3::memory::CL_MAP_READ;
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_command_queue_properties, cl_map_flags};

use super::buffer::Buffer;
use super::context::Context;
use super::error::{ClError, Result, during};
use super::event::Event;
use super::handle::Handle;
use crate::api::Region;

const WRITE_BUFFER: &str = "clEnqueueWriteBuffer";
const READ_BUFFER: &str = "clEnqueueReadBuffer";
const MAP_BUFFER: &str = "clEnqueueMapBuffer";

/// The dimensions of a launch that every device supports.
const WORK_DIMENSIONS: u32 = 3;

/// The origin of a rectangle in host memory, whose pointer is already that of its first byte.
const HOST_ORIGIN: [usize; 3] = [0; 3];
/// The slice pitch that has the driver work it out, since our rectangles have only one slice.
const ONE_SLICE: usize = 0;

/// A queue that runs its commands in order.
pub struct Queue(pub(super) Handle<CommandQueue>);

impl Context {
    pub fn queue(&self) -> Result<Queue> {
        self.create_queue(0)
    }

    /// Creates a queue whose events have durations, at a small cost to each command.
    pub fn timed_queue(&self) -> Result<Queue> {
        self.create_queue(CL_QUEUE_PROFILING_ENABLE)
    }

    /// opencl3's own constructors also query the device, and leak the queue if that fails.
    fn create_queue(&self, properties: cl_command_queue_properties) -> Result<Queue> {
        // SAFETY: the device belongs to the context, and every driver has this OpenCL 1.2 call.
        let raw = unsafe { create_command_queue(self.handle.get(), self.device.0, properties) };
        let raw = raw.map_err(during("clCreateCommandQueue"))?;
        Ok(Queue(Handle::new(CommandQueue::new(raw, WORK_DIMENSIONS))))
    }
}

impl Queue {
    pub fn as_opencl3(&self) -> &CommandQueue {
        &self.0
    }

    pub fn write(&self, buffer: &Buffer, host: &[u8]) -> Result<()> {
        self.write_at(buffer, 0, host)
    }

    /// Returns once the data is on the device.
    pub fn write_at(&self, buffer: &Buffer, offset: usize, host: &[u8]) -> Result<()> {
        let mut buffer = buffer.as_destination();
        // SAFETY: the call blocks until the driver has finished with `host`.
        Event::new(WRITE_BUFFER, unsafe {
            self.0.enqueue_write_buffer(&mut buffer, CL_BLOCKING, offset, host, &[])
        })?;
        // Some drivers end a blocking write as soon as they have taken their own copy.
        self.finish()
    }

    pub fn read(&self, buffer: &Buffer, host: &mut [u8]) -> Result<()> {
        self.read_at(buffer, 0, host)
    }

    pub fn read_at(&self, buffer: &Buffer, offset: usize, host: &mut [u8]) -> Result<()> {
        // SAFETY: the call blocks until the driver has finished with `host`.
        Event::new(READ_BUFFER, unsafe {
            self.0.enqueue_read_buffer(&buffer.0, CL_BLOCKING, offset, host, &[])
        })?;
        Ok(())
    }

    /// Returns once the data is on the device.
    ///
    /// # Safety
    /// `host` must point to the region's first byte, in initialised memory with that pitch.
    /// Nobody may write to those rows during the call.
    pub unsafe fn write_region(
        &self,
        buffer: &Buffer,
        region: Region,
        host: *const u8,
        host_pitch: usize,
    ) -> Result<()> {
        let (above, last, last_on_host) = split_last_row(region, host_pitch);
        if let Some(rows) = above {
            // SAFETY: the caller promises that the rows at `host` can be read, and the call blocks
            // until the driver has read them. It does not write through the pointer.
            Event::new(WRITE_BUFFER, unsafe {
                self.0.enqueue_write_buffer_rect(
                    &mut buffer.as_destination(),
                    CL_BLOCKING,
                    [rows.offset % rows.pitch, rows.offset / rows.pitch, 0].as_ptr(),
                    HOST_ORIGIN.as_ptr(),
                    [rows.width, rows.rows, 1].as_ptr(),
                    rows.pitch,
                    ONE_SLICE,
                    host_pitch,
                    ONE_SLICE,
                    host.cast_mut().cast(),
                    &[],
                )
            })?;
        }
        let start = host.wrapping_add(last_on_host);
        // SAFETY: the last row is part of the region, which the caller promises can be read.
        let row = unsafe { slice::from_raw_parts(start, last.width) };
        self.write_at(buffer, last.offset, row)
    }

    /// # Safety
    /// `host` must point to the region's first byte, in initialised memory with that pitch.
    /// Nobody else may use those rows during the call.
    pub unsafe fn read_region(
        &self,
        buffer: &Buffer,
        region: Region,
        host: *mut u8,
        host_pitch: usize,
    ) -> Result<()> {
        let (above, last, last_on_host) = split_last_row(region, host_pitch);
        if let Some(rows) = above {
            // SAFETY: the caller promises that the rows at `host` are ours to write, and the call
            // blocks until the driver has written them.
            Event::new(READ_BUFFER, unsafe {
                self.0.enqueue_read_buffer_rect(
                    &buffer.0,
                    CL_BLOCKING,
                    [rows.offset % rows.pitch, rows.offset / rows.pitch, 0].as_ptr(),
                    HOST_ORIGIN.as_ptr(),
                    [rows.width, rows.rows, 1].as_ptr(),
                    rows.pitch,
                    ONE_SLICE,
                    host_pitch,
                    ONE_SLICE,
                    host.cast(),
                    &[],
                )
            })?;
        }
        let start = host.wrapping_add(last_on_host);
        // SAFETY: the last row is part of the region, which the caller promises is ours to write.
        let row = unsafe { slice::from_raw_parts_mut(start, last.width) };
        self.read_at(buffer, last.offset, row)
    }

    /// Does what [`Self::write`] does with a non-blocking call, which is the only kind that every
    /// driver runs beside the copies of other queues.
    pub fn write_concurrently(&self, buffer: &Buffer, host: &[u8]) -> Result<()> {
        // SAFETY: the queue is finished below, whatever fails, before `host` is given back.
        let write = Event::new(WRITE_BUFFER, unsafe {
            self.0.enqueue_write_buffer(&mut buffer.as_destination(), CL_NON_BLOCKING, 0, host, &[])
        });
        write.and(self.finish())
    }

    pub fn read_concurrently(&self, buffer: &Buffer, host: &mut [u8]) -> Result<()> {
        // SAFETY: the queue is finished below, whatever fails, before `host` is given back.
        let read = Event::new(READ_BUFFER, unsafe {
            self.0.enqueue_read_buffer(&buffer.0, CL_NON_BLOCKING, 0, host, &[])
        });
        read.and(self.finish())
    }

    /// Starts an upload and flushes the queue, but never waits, so that the caller can see whether
    /// the driver completes a copy that is only polled.
    pub fn start_write(&self, buffer: &Buffer, host: &'static [u8]) -> Result<Event> {
        let mut buffer = buffer.as_destination();
        // SAFETY: `host` is static, so it is still there, unchanged, whenever the driver reads it.
        let event = Event::new(WRITE_BUFFER, unsafe {
            self.0.enqueue_write_buffer(&mut buffer, CL_NON_BLOCKING, 0, host, &[])
        })?;
        self.0.flush().map_err(during("clFlush"))?;
        Ok(event)
    }

    /// Copies within the device, and waits.
    pub fn copy(&self, from: &Buffer, to: &Buffer, bytes: usize) -> Result<()> {
        // SAFETY: the driver checks the range against both buffers.
        Event::new("clEnqueueCopyBuffer", unsafe {
            self.0.enqueue_copy_buffer(&from.0, &mut to.as_destination(), 0, 0, bytes, &[])
        })?;
        self.finish()
    }

    /// Brings a buffer's host memory up to date, by mapping a range for reading and unmapping it.
    pub fn sync_to_host(&self, buffer: &Buffer, offset: usize, bytes: usize) -> Result<()> {
        let host = self.map(buffer, offset, bytes, CL_MAP_READ)?;
        // SAFETY: `host` is this buffer's mapping, and nobody has used it.
        unsafe { self.unmap(buffer, host) }
    }

    /// Waits until every command in the queue has ended.
    pub fn finish(&self) -> Result<()> {
        self.0.finish().map_err(during("clFinish"))
    }

    /// Maps a range of the buffer into host memory.
    pub(super) fn map(
        &self,
        buffer: &Buffer,
        offset: usize,
        bytes: usize,
        flags: cl_map_flags,
    ) -> Result<*mut u8> {
        let mut host = null_mut();
        // SAFETY: the driver checks the range against the buffer.
        Event::new(MAP_BUFFER, unsafe {
            self.0.enqueue_map_buffer(&buffer.0, CL_BLOCKING, flags, offset, bytes, &mut host, &[])
        })?;
        if host.is_null() {
            return Err(ClError::new(MAP_BUFFER, CL_MAP_FAILURE));
        }
        Ok(host.cast())
    }

    /// # Safety
    /// `host` must be a mapping of this buffer, and must not be used again.
    pub(super) unsafe fn unmap(&self, buffer: &Buffer, host: *mut u8) -> Result<()> {
        // SAFETY: the caller promises that the mapping is this buffer's, and is finished with.
        Event::new("clEnqueueUnmapMemObject", unsafe {
            self.0.enqueue_unmap_mem_object(buffer.raw(), host.cast(), &[])
        })?;
        self.finish()
    }
}

/// Splits a copy into the rows above the last, if any, and the last row with its offset on the
/// host. NVIDIA's driver wants the buffer to hold a whole pitch for every row of a rectangle, which
/// it may not do for the last.
fn split_last_row(region: Region, host_pitch: usize) -> (Option<Region>, Region, usize) {
    let (region, on_host) = region.joined_with(region.with_pitch(host_pitch));
    let rows = region.rows.saturating_sub(1);
    ((rows > 0).then_some(Region { rows, ..region }), region.row(rows), on_host.row(rows).offset)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_rectangle_reaches_past_the_last_byte_of_its_region() {
        let region = Region { offset: 108, width: 8, rows: 3, pitch: 100 };
        let (above, last, last_on_host) = split_last_row(region, 40);
        let span = |part: Region| part.offset..part.offset + part.rows * part.pitch;
        assert_eq!((above.map(span), span(last), last_on_host), (Some(108..308), 308..316, 80));
    }
}
