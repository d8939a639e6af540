//! Times and checks the copies of one open device, whichever API it belongs to.

use std::marker::PhantomData;
use std::time::Instant;

use super::clock::{Clock, time_once, time_repeatedly};
use super::curve::{Curve, Point};
use super::error::MeasureError;
use super::estimate::Estimate;
use super::figures::Extras;
use super::pattern::Pattern;
use super::plan::{Effort, Plan};
use super::sweep::{Channel, sweep};
use crate::api::{DeviceAddress, DeviceBuffer, DeviceError, DeviceInfo, DeviceKind, Transfers};

const LAUNCH_SAMPLES: usize = 25;
const MAP_SAMPLES: usize = 3;
/// A mapping that takes less than this share of a download's time cannot have copied the data.
const ZERO_COPY_SHARE: f64 = 0.25;

/// An open device with a buffer on it, whose copies are timed on the clock `C`.
pub(super) struct DeviceLink<C = Instant> {
    buffer: DeviceBuffer,
    device: Box<dyn Transfers>,
    kind: DeviceKind,
    effort: Effort,
    plan: Plan,
    clock: PhantomData<C>,
}

/// The curves of both directions, for one kind of host memory.
pub(super) struct RoundTrip {
    pub up: Curve,
    pub down: Curve,
}

impl DeviceLink {
    pub fn open(address: DeviceAddress, effort: Effort) -> Result<Self, DeviceError> {
        Self::new(address.open()?, address.info()?, effort)
    }
}

impl<C: Clock> DeviceLink<C> {
    pub fn new(
        device: Box<dyn Transfers>,
        info: &DeviceInfo,
        effort: Effort,
    ) -> Result<Self, DeviceError> {
        let plan = Plan::for_device(effort, info);
        let buffer = device.allocate(plan.largest_bytes)?;
        Ok(Self { buffer, device, kind: info.kind, effort, plan, clock: PhantomData })
    }

    /// Lends `work` pinned host memory. The error is about the pinning, not about the work.
    pub fn with_pinned<T>(
        &self,
        bytes: usize,
        mut work: impl FnMut(&mut [u8]) -> T,
    ) -> Result<T, DeviceError> {
        let mut result = None;
        self.device.with_pinned(bytes, &mut |host| result = Some(work(host)))?;
        Ok(result.expect("a back end that has pinned the memory calls the work"))
    }

    pub fn upload(&self, host: &[u8]) -> Result<(), DeviceError> {
        self.device.upload(host, &self.buffer)
    }

    /// Measures uploads from `host` and then downloads into it. The same data makes the whole trip,
    /// so checking what comes back checks both directions.
    pub fn round_trip(
        &self,
        host: &mut [u8],
        on_batch: &mut dyn FnMut(),
    ) -> Result<RoundTrip, MeasureError> {
        let clock = C::start();
        let pattern = Pattern::random();
        pattern.fill(host);
        let up = sweep(&mut Upload { link: self, host }, &clock, self.plan, on_batch)?;

        // A slow link may not have uploaded the whole buffer, and only what went up can come down.
        let plan = Plan { largest_bytes: up.largest().bytes as usize, ..self.plan };
        pattern.spoil_pages(&mut host[..plan.largest_bytes]);
        let down = sweep(&mut Download { link: self, host, pattern }, &clock, plan, on_batch)?;
        pattern.check(&host[..down.largest().bytes as usize])?;
        Ok(RoundTrip { up, down })
    }

    /// Measures the figures that have no curve. `download` is the largest download into `pinned`,
    /// whose size is thus known to take a bearable time.
    pub fn extras(&self, pinned: &mut [u8], download: &Point) -> Result<Extras, MeasureError> {
        let is_thorough = self.effort == Effort::Thorough;
        let samples = if is_thorough { 15 } else { 3 };
        // A CPU device would only repeat the host's own copy rate, so it gets a smaller size.
        let divisor = if self.kind == DeviceKind::Cpu && !is_thorough { 4 } else { 1 };
        let bytes = download.bytes as usize / divisor;
        let download_us = download.median_us / divisor as f64;
        let host = &mut pinned[..bytes];

        let second = self.device.allocate(bytes)?;
        let pattern = Pattern::random();
        pattern.fill(host);
        self.upload(host)?;
        let within_us = time_repeatedly::<C, _>(samples, || {
            self.device.copy_within(&self.buffer, &second, bytes)
        })?;

        // The download comes from the second buffer, so it checks the copy within the device too.
        let (down, up) = host.split_at_mut(bytes / 2);
        pattern.spoil_pages(down);
        let both_ways_us = time_repeatedly::<C, _>(samples, || {
            self.device.copy_both_ways(up, &self.buffer, &second, down)
        })?;
        pattern.check(down)?;

        let map_us = self.time_map(&second, bytes)?;
        let map_copies = map_us.median > ZERO_COPY_SHARE * download_us;
        let rate = |time_us: Estimate| time_us.rate(bytes as u64).rounded();
        Ok(Extras {
            both_ways_mb_s: rate(both_ways_us),
            within_device_mb_s: rate(within_us),
            map_mb_s: map_copies.then(|| rate(map_us)),
        })
    }

    fn time_map(&self, source: &DeviceBuffer, bytes: usize) -> Result<Estimate, DeviceError> {
        let mut samples_us = Vec::with_capacity(MAP_SAMPLES);
        for _ in 0..MAP_SAMPLES {
            // The device must hold the newest data, or the driver may skip the transfer.
            self.device.copy_within(source, &self.buffer, bytes)?;
            samples_us.push(time_once::<C, _>(|| self.device.map(&self.buffer, bytes))?);
        }
        Ok(Estimate::of(&samples_us))
    }

    /// Builds the kernel of [`Self::time_launch`] ahead of time.
    pub fn prepare_launch(&self) -> Result<(), DeviceError> {
        self.device.prepare_launch()
    }

    /// Times a kernel that does nothing, from its launch until the host sees it end.
    pub fn time_launch(&self) -> Result<Estimate, DeviceError> {
        time_repeatedly::<C, _>(LAUNCH_SAMPLES, || self.device.launch_empty())
    }
}

struct Upload<'a, C> {
    link: &'a DeviceLink<C>,
    host: &'a [u8],
}

impl<C: Clock> Channel for Upload<'_, C> {
    fn copy(&mut self, bytes: usize) -> Result<(), MeasureError> {
        Ok(self.link.upload(&self.host[..bytes])?)
    }
}

struct Download<'a, C> {
    link: &'a DeviceLink<C>,
    host: &'a mut [u8],
    /// What the device's buffer should hold.
    pattern: Pattern,
}

impl<C> Channel for Download<'_, C> {
    fn copy(&mut self, bytes: usize) -> Result<(), MeasureError> {
        Ok(self.link.device.download(&self.link.buffer, &mut self.host[..bytes])?)
    }

    fn prepare(&mut self, bytes: usize) {
        self.pattern.spoil_ends(&mut self.host[..bytes]);
    }

    fn check(&mut self, bytes: usize) -> Result<(), MeasureError> {
        self.pattern.check_ends(&self.host[..bytes])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bus::clock::TestClock;
    use crate::bus::in_memory_device::{self as known, Defect, InMemoryDevice};

    fn link(defect: Option<Defect>) -> DeviceLink<TestClock> {
        let device = Box::new(InMemoryDevice { defect });
        DeviceLink::new(device, &DeviceInfo::example(), Effort::Normal).unwrap()
    }

    fn measure(link: &DeviceLink<TestClock>) -> Result<(RoundTrip, Extras), MeasureError> {
        link.with_pinned(link.plan.largest_bytes, |host| {
            let trip = link.round_trip(host, &mut || ())?;
            let extras = link.extras(host, trip.down.largest())?;
            Ok((trip, extras))
        })?
    }

    #[track_caller]
    fn assert_near(measured: Estimate, expected: f64) {
        assert!((measured.median / expected - 1.0).abs() < 1e-3, "{measured:?} is not {expected}");
    }

    #[test]
    fn a_back_ends_speeds_come_back_as_its_figures() {
        let link = link(None);
        let (trip, extras) = measure(&link).unwrap();
        assert_near(trip.up.latency_us(), known::LATENCY_US);
        assert_near(trip.up.bandwidth_mb_s(), known::UP_MB_S);
        assert_near(trip.down.bandwidth_mb_s(), known::DOWN_MB_S);
        assert_near(extras.within_device_mb_s, known::WITHIN_MB_S);
        assert_near(extras.both_ways_mb_s, 2.0 * known::UP_MB_S);
        assert_eq!(extras.map_mb_s, None);
        assert_near(link.time_launch().unwrap(), known::LAUNCH_US);
    }

    #[test]
    fn a_back_end_that_loses_data_gets_no_figures() {
        for defect in [
            Defect::SkipsUploads,
            Defect::SkipsDownloads,
            Defect::SkipsCopiesWithin,
            Defect::CorruptsTheMiddle,
        ] {
            let result = measure(&link(Some(defect)));
            assert!(matches!(result, Err(MeasureError::WrongBytes { .. })), "{defect:?}");
        }
    }
}
