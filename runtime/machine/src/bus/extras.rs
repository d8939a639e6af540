//! Measures the rates of a device that have no curve: within it, both ways at once, and mapping.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::clock::{Clock, time_once, time_repeatedly};
use super::curve::Curve;
use super::device_link::{DeviceLink, HostEnd, RoundTrip};
use super::error::MeasureError;
use super::estimate::Estimate;
use super::figures::Extras;
use super::plan::{Effort, MIB};
use crate::api::{DeviceBuffer, DeviceError, DeviceKind, Memory};
use crate::os;
use crate::threads::side_by_side_with;

/// A copy within a device reaches its plateau once it takes this long.
const PLATEAU_US: f64 = 600.0;
const MAX_WITHIN_BYTES: u64 = 1024 * MIB as u64;
/// Each of the two buffers of that copy may take the device's memory divided by this.
const MEMORY_PER_BUFFER: u64 = 16;
/// The copies of the other measurements need take no longer than this.
const LONGEST_COPY_US: f64 = 4000.0;
const MAP_SAMPLES: usize = 3;
/// The first mapping has the driver pin memory, which takes long, so it gets a smaller size.
const MAX_MAP_BYTES: usize = 8 * MIB;
/// A mapping that takes less than this share of a download's time cannot have copied the data.
const ZERO_COPY_SHARE: f64 = 0.25;

impl<C: Clock> DeviceLink<C> {
    /// `pinned` has just made `trip`, so its data is in its buffer on the device.
    pub fn extras(&self, pinned: &mut HostEnd, trip: &RoundTrip) -> Result<Extras, MeasureError> {
        let is_thorough = self.effort == Effort::Thorough;
        let samples = if is_thorough { 15 } else { 5 };
        // A CPU device would only repeat the host's own copy rate, so it gets a smaller size.
        let divisor = if self.info.kind == DeviceKind::Cpu && !is_thorough { 4 } else { 1 };
        let bearable = trip.down.largest_within(LONGEST_COPY_US);
        let bytes = (trip.down.largest().bytes / divisor).min(bearable) as usize;
        let [source, target] = self.source_and_target();
        let small_us = self.time_within(source, target, bytes, samples)?;

        // This download comes from the other buffer, so it checks the copy within the device too.
        pinned.pattern.spoil_pages(&mut pinned.down[..bytes]);
        let [up, down] = self.time_both_ways(pinned, bytes, samples, trip)?;
        pinned.pattern.check(&pinned.down[..bytes])?;
        let map_mb_s = self.time_map(bytes.min(MAX_MAP_BYTES), &trip.down)?;

        // This comes last, because a GPU wipes freed memory with an engine that copies need.
        let plateau = self.plateau_within(pinned, bytes, small_us.median, samples)?;
        Ok(Extras {
            both_ways_mb_s: [up, down].into_iter().sum::<Estimate>().rounded(),
            both_ways_up_mb_s: Some(up.rounded()),
            both_ways_down_mb_s: Some(down.rounded()),
            within_device_mb_s: plateau.unwrap_or(small_us.rate(bytes as u64)).rounded(),
            map_mb_s,
        })
    }

    /// The buffer that pinned memory has filled, and the other one.
    fn source_and_target(&self) -> [&DeviceBuffer; 2] {
        [Memory::Pinned, Memory::Pageable].map(|memory| self.buffer_for(memory))
    }

    fn time_within(
        &self,
        from: &DeviceBuffer,
        to: &DeviceBuffer,
        bytes: usize,
        samples: usize,
    ) -> Result<Estimate, DeviceError> {
        time_repeatedly::<C, _>(samples, || self.device.copy_within(from, to, bytes))
    }

    /// The rate of a larger copy within the device, if one of `bytes` was too short to show it and
    /// there is room for a larger one.
    fn plateau_within(
        &self,
        pinned: &mut HostEnd,
        bytes: usize,
        took_us: f64,
        samples: usize,
    ) -> Result<Option<Estimate>, MeasureError> {
        let spare =
            (self.info.memory_bytes / MEMORY_PER_BUFFER).min(self.info.max_allocation_bytes);
        let wanted = ((bytes as f64 * PLATEAU_US / took_us) as u64).next_power_of_two();
        let mut large = 1 << wanted.min(spare).clamp(1, MAX_WITHIN_BYTES).ilog2();
        let checked = &mut pinned.down[..bytes.min(MIB)];
        pinned.pattern.spoil_pages(checked);
        // Another program may have most of the memory, so ever less is asked for.
        while large > bytes && !self.info.shares_host_memory {
            let mut time_large = || {
                let [from, to] = [self.device.allocate(large)?, self.device.allocate(large)?];
                self.device.copy_within(self.buffer_for(Memory::Pinned), &from, bytes)?;
                let time_us = self.time_within(&from, &to, large, samples)?;
                self.device.download(&to, checked).map(|()| time_us)
            };
            match time_large() {
                Err(DeviceError::NoMemory(_)) => large /= 2,
                time_us => {
                    let rate = time_us?.rate(large as u64);
                    return pinned.pattern.check(checked).map(|()| Some(rate));
                }
            }
        }
        Ok(None)
    }

    /// Returns the rate up and the rate down. Each direction has a thread, which goes on copying
    /// until the other has its samples too, so that no sample is taken with the link to itself.
    fn time_both_ways(
        &self,
        pinned: &mut HostEnd,
        bytes: usize,
        samples: usize,
        trip: &RoundTrip,
    ) -> Result<[Estimate; 2], DeviceError> {
        let [source, target] = self.source_and_target();
        let start = Barrier::new(2);
        let finished = AtomicUsize::new(0);
        let time = |copy: &mut dyn FnMut() -> Result<(), DeviceError>, alone: &Curve| {
            let prepared = copy();
            start.wait();
            let time_us = prepared.and_then(|()| time_repeatedly::<C, _>(samples, &mut *copy));
            finished.fetch_add(1, Ordering::Relaxed);
            while time_us.is_ok() && finished.load(Ordering::Relaxed) < 2 {
                copy()?;
            }
            // Noise may make a copy seem to take no longer than the latency alone.
            let latency_us = alone.latency_us().median;
            let moving_us = |time_us: f64| (time_us - latency_us).max(time_us / 2.0);
            Ok::<_, DeviceError>(time_us?.map(moving_us).rate(bytes as u64))
        };
        let downloading_cpu = os::current_cpu();
        let (device, HostEnd { up, down, .. }) = (&*self.device, pinned);
        let (mut up, down) = side_by_side_with(
            [&up[..bytes]],
            |up| {
                // Drivers wait by spinning, so two threads on one CPU would take turns.
                os::avoid_cpu(downloading_cpu);
                time(&mut || device.upload_concurrently(up, source), &trip.up)
            },
            || time(&mut || device.download_concurrently(target, &mut down[..bytes]), &trip.down),
        );
        Ok([up.remove(0)?, down?])
    }

    /// The rate of mapping, unless the API has none or the mapping copies nothing.
    fn time_map(&self, bytes: usize, download: &Curve) -> Result<Option<Estimate>, DeviceError> {
        let [source, target] = self.source_and_target();
        let mut samples_us = Vec::with_capacity(MAP_SAMPLES);
        for _ in 0..MAP_SAMPLES {
            // The device must hold the newest data, or the driver may skip the transfer.
            self.device.copy_within(source, target, bytes)?;
            match time_once::<C, _>(|| self.device.map(target, bytes)) {
                Err(DeviceError::NoMapping) => return Ok(None),
                time_us => samples_us.push(time_us?),
            }
        }
        let map_us = Estimate::of(&samples_us);
        let has_copied = map_us.median > ZERO_COPY_SHARE * download.time_us(bytes as u64).median;
        Ok(has_copied.then(|| map_us.rate(bytes as u64).rounded()))
    }
}
