//! Times and checks the copies between the host and one open device, whichever API it belongs to.

use std::cell::Cell;
use std::marker::PhantomData;
use std::time::Instant;

use super::clock::{Clock, time_repeatedly};
use super::curve::Curve;
use super::error::MeasureError;
use super::estimate::{Estimate, least_spread};
use super::pattern::Pattern;
use super::plan::{Effort, Plan};
use super::sweep::{Channel, sweep};
use crate::api::{DeviceAddress, DeviceBuffer, DeviceError, DeviceInfo, Memory, Transfers};
use crate::threads::side_by_side;

const LAUNCH_SAMPLES: usize = 25;

/// An open device with buffers on it, whose copies are timed on the clock `C`.
pub(super) struct DeviceLink<C = Instant> {
    /// Each kind of host memory has its own, so that one kind's copies cannot hide the other's
    /// loss.
    pub buffers: [DeviceBuffer; 2],
    pub device: Box<dyn Transfers>,
    pub info: DeviceInfo,
    pub effort: Effort,
    pub plan: Plan,
    clock: PhantomData<C>,
}

/// Host memory of one kind. Uploads come from its first half, and downloads go to its second.
pub(super) struct HostEnd<'a> {
    pub memory: Memory,
    pub up: &'a mut [u8],
    pub down: &'a mut [u8],
    /// What `up` holds, and so what the device's buffer should.
    pub pattern: Pattern,
}

impl<'a> HostEnd<'a> {
    pub fn new(memory: Memory, buffer: &'a mut [u8]) -> Self {
        let (up, down) = buffer.split_at_mut(buffer.len() / 2);
        let pattern = Pattern::written_to(up);
        Self { memory, up, down, pattern }
    }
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
        let buffers = [device.allocate(plan.largest_bytes)?, device.allocate(plan.largest_bytes)?];
        Ok(Self { buffers, device, info: info.clone(), effort, plan, clock: PhantomData })
    }

    pub fn buffer_for(&self, memory: Memory) -> &DeviceBuffer {
        &self.buffers[usize::from(memory == Memory::Pinned)]
    }

    /// Has the buffers' pages made present, if they are the host's, so that a sweep need not.
    pub fn touch_buffers(&self, host: &[u8]) -> Result<(), DeviceError> {
        let mut buffers = self.buffers.iter().filter(|_| self.info.shares_host_memory);
        buffers.try_for_each(|buffer| self.device.upload(&host[..self.plan.largest_bytes], buffer))
    }

    pub fn upload(&self, host: &[u8]) -> Result<(), DeviceError> {
        self.device.upload(host, self.buffer_for(Memory::Pinned))
    }

    /// Measures the uploads and downloads of all the `ends` in one sweep. The same data makes the
    /// whole trip, so checking what comes back checks both directions.
    pub fn round_trips(
        &self,
        ends: &mut [HostEnd],
        plan: Plan,
        on_visit: &mut dyn FnMut(),
    ) -> Result<Vec<RoundTrip>, MeasureError> {
        let uploaded = vec![Cell::new(0); ends.len()];
        let mut directions = Vec::new();
        for (end, uploaded) in ends.iter_mut().zip(&uploaded) {
            end.pattern.spoil_pages(end.down);
            let buffer = self.buffer_for(end.memory);
            let route = Route { device: &*self.device, buffer, memory: end.memory, uploaded };
            let download = Download { route, host: end.down, pattern: end.pattern };
            directions.push((Upload { route, host: end.up }, download));
        }
        let channels = directions.iter_mut().flat_map(|(up, down)| [up as &mut dyn Channel, down]);
        let mut curves = sweep(channels.collect(), &C::start(), plan, on_visit)?.into_iter();

        let trips = Vec::from_iter(std::iter::from_fn(|| {
            Some(RoundTrip { up: curves.next()?, down: curves.next()? })
        }));
        let check = |(end, trip): (&HostEnd, &RoundTrip)| {
            end.pattern.check(&end.down[..trip.down.largest().bytes as usize])
        };
        side_by_side(ends.iter().zip(&trips), check).into_iter().collect::<Result<(), _>>()?;
        Ok(trips)
    }

    /// Times a kernel that does nothing, from its launch until the host sees it end.
    pub fn time_launch(&self) -> Result<Estimate, DeviceError> {
        time_repeatedly::<C, _>(LAUNCH_SAMPLES, || self.device.launch_empty())
    }
}

/// What the two directions of one kind of memory have in common.
#[derive(Clone, Copy)]
struct Route<'a> {
    device: &'a dyn Transfers,
    buffer: &'a DeviceBuffer,
    memory: Memory,
    /// The size of the largest upload so far.
    uploaded: &'a Cell<usize>,
}

struct Upload<'a> {
    route: Route<'a>,
    host: &'a [u8],
}

impl Channel for Upload<'_> {
    fn copy(&mut self, bytes: usize) -> Result<(), MeasureError> {
        Ok(self.route.device.upload(&self.host[..bytes], self.route.buffer)?)
    }

    fn capacity(&self) -> usize {
        self.host.len()
    }

    fn least_spread(&self) -> f64 {
        least_spread(self.route.memory)
    }

    fn prepare(&mut self, bytes: usize) {
        self.route.uploaded.update(|uploaded| uploaded.max(bytes));
    }
}

struct Download<'a> {
    route: Route<'a>,
    host: &'a mut [u8],
    pattern: Pattern,
}

impl Channel for Download<'_> {
    fn copy(&mut self, bytes: usize) -> Result<(), MeasureError> {
        Ok(self.route.device.download(self.route.buffer, &mut self.host[..bytes])?)
    }

    /// A slow link may not have uploaded the whole buffer, and only what went up can come down.
    fn capacity(&self) -> usize {
        self.route.uploaded.get()
    }

    fn least_spread(&self) -> f64 {
        least_spread(self.route.memory)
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
    use crate::bus::figures::Extras;
    use crate::bus::in_memory_device::{self as known, Defect, InMemoryDevice};

    fn link(defect: Option<Defect>) -> DeviceLink<TestClock> {
        let device = Box::new(InMemoryDevice { defect });
        DeviceLink::new(device, &DeviceInfo::example(), Effort::Normal).unwrap()
    }

    fn measure(link: &DeviceLink<TestClock>) -> Result<(RoundTrip, Extras), MeasureError> {
        let mut pinned = link.device.pin(2 * link.plan.largest_bytes, None)?;
        let mut ends = [HostEnd::new(Memory::Pinned, pinned.bytes())];
        let trip = link.round_trips(&mut ends, link.plan, &mut || ())?.remove(0);
        let extras = link.extras(&mut ends[0], &trip)?;
        Ok((trip, extras))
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
        assert_near(extras.both_ways_up_mb_s.unwrap(), known::UP_MB_S);
        assert_near(extras.both_ways_mb_s, known::UP_MB_S + known::DOWN_MB_S);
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
