//! A back end for tests. Its buffers are host memory, and its copies take set times on the test
//! clock.

use parking_lot::{Mutex, MutexGuard};

use super::clock::TestClock;
use crate::api::{DeviceBuffer, DeviceError, HugePages, PinnedMemory, Transfers};

pub(super) const LATENCY_US: f64 = 10.0;
pub(super) const UP_MB_S: f64 = 8_000.0;
pub(super) const DOWN_MB_S: f64 = 12_000.0;
pub(super) const WITHIN_MB_S: f64 = 400_000.0;
pub(super) const LAUNCH_US: f64 = 7.0;

/// A way to lose data while reporting success.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Defect {
    SkipsUploads,
    SkipsDownloads,
    SkipsCopiesWithin,
    /// Each download has one wrong byte, far from both its ends.
    CorruptsTheMiddle,
}

pub(super) struct InMemoryDevice {
    pub defect: Option<Defect>,
}

fn contents(buffer: &DeviceBuffer) -> MutexGuard<'_, Vec<u8>> {
    buffer.get::<Mutex<Vec<u8>>>().lock()
}

impl InMemoryDevice {
    fn write(&self, host: &[u8], to: &DeviceBuffer) {
        if self.defect != Some(Defect::SkipsUploads) {
            contents(to)[..host.len()].copy_from_slice(host);
        }
    }

    fn read(&self, from: &DeviceBuffer, host: &mut [u8]) {
        if self.defect != Some(Defect::SkipsDownloads) {
            host.copy_from_slice(&contents(from)[..host.len()]);
        }
        if self.defect == Some(Defect::CorruptsTheMiddle) && host.len() > 2 {
            host[host.len() / 2] ^= 1;
        }
    }
}

impl PinnedMemory for Vec<u8> {
    fn bytes(&mut self) -> &mut [u8] {
        self
    }
}

impl Transfers for InMemoryDevice {
    fn allocate(&self, bytes: usize) -> Result<DeviceBuffer, DeviceError> {
        Ok(DeviceBuffer::new(Mutex::new(vec![0u8; bytes])))
    }

    fn pin(
        &self,
        bytes: usize,
        _: Option<HugePages>,
    ) -> Result<Box<dyn PinnedMemory>, DeviceError> {
        Ok(Box::new(vec![0; bytes]))
    }

    fn upload(&self, host: &[u8], to: &DeviceBuffer) -> Result<(), DeviceError> {
        self.write(host, to);
        TestClock::advance(LATENCY_US + host.len() as f64 / UP_MB_S);
        Ok(())
    }

    fn download(&self, from: &DeviceBuffer, host: &mut [u8]) -> Result<(), DeviceError> {
        self.read(from, host);
        TestClock::advance(LATENCY_US + host.len() as f64 / DOWN_MB_S);
        Ok(())
    }

    fn copy_within(
        &self,
        from: &DeviceBuffer,
        to: &DeviceBuffer,
        bytes: usize,
    ) -> Result<(), DeviceError> {
        if self.defect != Some(Defect::SkipsCopiesWithin) {
            contents(to)[..bytes].copy_from_slice(&contents(from)[..bytes]);
        }
        TestClock::advance(bytes as f64 / WITHIN_MB_S);
        Ok(())
    }

    fn map(&self, _: &DeviceBuffer, _: usize) -> Result<(), DeviceError> {
        Ok(())
    }

    fn prepare_launch(&self) -> Result<(), DeviceError> {
        Ok(())
    }

    fn launch_empty(&self) -> Result<(), DeviceError> {
        TestClock::advance(LAUNCH_US);
        Ok(())
    }
}
