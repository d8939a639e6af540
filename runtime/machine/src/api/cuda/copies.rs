//! Copies of rectangles between the host and a device, and between two devices.

use super::calls::{Calls, Copy2d, CopyEnd, DevicePointer, Handle};
use super::context::Stream;
use super::error::Result;
use super::memory::Buffer;
use crate::api::Region;

// These are values of `CUmemorytype`.
const HOST_MEMORY: u32 = 1;
const DEVICE_MEMORY: u32 = 2;
/// Every card refuses a rectangle whose rows lie farther apart.
const MAX_PITCH: usize = i32::MAX as usize;

/// One end of a copy.
#[derive(Clone, Copy)]
pub enum Area<'a> {
    Host(*mut u8, Region),
    Device(&'a Buffer, Region),
}

impl Area<'_> {
    fn region(self) -> Region {
        let (Self::Host(_, region) | Self::Device(_, region)) = self;
        region
    }

    fn with(self, region: Region) -> Self {
        match self {
            Self::Host(start, _) => Self::Host(start, region),
            Self::Device(buffer, _) => Self::Device(buffer, region),
        }
    }

    fn as_end(self) -> CopyEnd {
        let end = CopyEnd { pitch: self.region().pitch, ..CopyEnd::default() };
        match self {
            Self::Host(start, region) => {
                let host = start.wrapping_add(region.offset).expose_provenance();
                CopyEnd { memory_type: HOST_MEMORY, host, ..end }
            }
            Self::Device(buffer, region) => {
                CopyEnd { memory_type: DEVICE_MEMORY, device: address_of(buffer, region), ..end }
            }
        }
    }
}

impl Stream {
    /// Copies one area to another of the same shape, and waits for the end.
    ///
    /// # Safety
    /// An area on the host must be valid, and nobody else may write either area or read `to`.
    pub unsafe fn copy(&self, from: Area, to: Area) -> Result<()> {
        let (source, target) = from.region().joined_with(to.region());
        let _visit = self.context.visit()?;
        self.run(|calls, stream| {
            if source.rows > 1 && source.pitch.max(target.pitch) <= MAX_PITCH {
                let (width_bytes, rows) = (source.width, source.rows);
                let copy = Copy2d { from: from.as_end(), to: to.as_end(), width_bytes, rows };
                // SAFETY: the caller answers for the areas, and `run` waits for the copy's end.
                return unsafe { calls.cuMemcpy2DAsync_v2(&copy, stream) };
            }
            (0..source.rows).try_for_each(|row| {
                let (from, to) = (from.with(source.row(row)), to.with(target.row(row)));
                // SAFETY: each row lies within its area.
                unsafe { copy_line(calls, stream, from, to) }
            })
        })
    }
}

/// # Safety
/// The areas must be single rows of one length, which stay valid until the stream is idle.
unsafe fn copy_line(calls: &Calls, stream: Handle, from: Area, to: Area) -> Result<()> {
    let bytes = from.region().width;
    // SAFETY: the caller answers for the areas, and `address_of` checks those on devices.
    unsafe {
        match (from, to) {
            (Area::Host(host, from), Area::Device(buffer, to)) => {
                let host = host.add(from.offset);
                calls.cuMemcpyHtoDAsync_v2(address_of(buffer, to), host, bytes, stream)
            }
            (Area::Device(buffer, from), Area::Host(host, to)) => {
                let host = host.add(to.offset);
                calls.cuMemcpyDtoHAsync_v2(host, address_of(buffer, from), bytes, stream)
            }
            (Area::Device(source, from), Area::Device(target, to)) => calls.cuMemcpyPeerAsync(
                address_of(target, to),
                target.context.handle,
                address_of(source, from),
                source.context.handle,
                bytes,
                stream,
            ),
            (Area::Host(..), Area::Host(..)) => unreachable!("one end of a copy is a device"),
        }
    }
}

fn address_of(buffer: &Buffer, region: Region) -> DevicePointer {
    let last = region.row(region.rows.saturating_sub(1));
    buffer.start_of(last.offset + last.width) + region.offset as DevicePointer
}
