//! Keeps the copies of data on the memory nodes in step, moving only what is out of date.
//!
//! A write is noted when its task takes the data, not when it ends: the graph keeps everyone else
//! away meanwhile, and the thread that runs kernels then never waits for a lock held by a copy.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use crate::grid::{Grid, Rect};
use crate::storage::{Access, Storage};
use crate::{Error, OpenDevice};
use starpu_machine::api::opencl::{Buffer, Queue, Region};

pub(crate) const HOST: u64 = 1;

pub(crate) struct Copies {
    /// The set of nodes that are up to date, never empty.
    valid: Grid<u64>,
    replicas: Vec<(Arc<Replica>, Instant)>,
}

/// A device's buffer for the bytes `window` of some data.
pub(crate) struct Replica {
    pub buffer: Arc<Buffer>,
    pub window: Range<usize>,
    device: Arc<OpenDevice>,
    /// Tasks in flight that use it.
    pins: AtomicUsize,
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.device.release_in_turn(&self.buffer);
        if !self.device.zero_copy {
            self.device.used.fetch_sub(self.window.len(), Ordering::Relaxed);
        }
    }
}

impl Replica {
    /// OpenCL leaves it undefined to use a buffer from two queues at once, even in different parts. So
    /// while more than `own` tasks hold this one, copies line up behind their kernels.
    fn queue<'a>(&'a self, own: usize, usual: &'a Queue) -> &'a Queue {
        if self.pins.load(Ordering::Acquire) > own { &self.device.compute } else { usual }
    }

    /// The region within the buffer, and its first byte on the host.
    fn locate(&self, storage: &Storage, rect: &Rect) -> (Region, *mut u8) {
        let region = storage.region(rect);
        (
            Region { offset: region.offset - self.window.start, ..region },
            storage.host(region.offset),
        )
    }
}

impl Copies {
    pub fn new(rows: usize, columns: usize) -> Self {
        Self { valid: Grid::new(rows, columns, HOST), replicas: Vec::new() }
    }

    /// The parts of `rect` whose set of nodes is `wanted`, joined where they can be.
    pub fn parts(&mut self, rect: &Rect, wanted: impl Fn(u64) -> bool) -> Vec<(Rect, u64)> {
        let mut parts: Vec<(Rect, u64)> = Vec::new();
        self.valid.visit(rect, |cell, &mut nodes| {
            if wanted(nodes)
                && !parts.last_mut().is_some_and(|(last, own)| *own == nodes && last.absorb(&cell))
            {
                parts.push((cell, nodes));
            }
        });
        parts
    }

    fn place_on(&self, nodes: u64) -> Option<usize> {
        self.replicas.iter().position(|(replica, _)| replica.device.bit & nodes != 0)
    }

    /// Returns the bytes moved.
    fn download(
        &mut self,
        storage: &Storage,
        rect: &Rect,
        wanted: impl Fn(u64) -> bool,
    ) -> Result<usize, Error> {
        let mut moved = 0;
        for (part, nodes) in self.parts(rect, |nodes| nodes & HOST == 0 && wanted(nodes)) {
            let replica =
                &self.replicas[self.place_on(nodes).expect("a valid node has a buffer")].0;
            let ((region, host), _turn) = (replica.locate(storage, &part), replica.device.turn());

            // SAFETY: the part is out of date on the host, so no task is using it there.
            unsafe {
                replica.queue(0, &replica.device.down).read_region(&replica.buffer, region, host)
            }?;
            self.valid.visit(&part, |_, nodes| *nodes |= HOST);
            moved += part.len() * storage.element_bytes;
        }
        Ok(moved)
    }

    /// Gives up a device's buffer, after saving what only it holds.
    fn evict(&mut self, storage: &Storage, bit: u64) -> Result<usize, Error> {
        let whole = self.valid.whole();
        let moved = self.download(storage, &whole, |nodes| nodes == bit)?;
        self.valid.visit(&whole, |_, nodes| *nodes &= !bit);
        self.replicas.retain(|(replica, _)| replica.device.bit != bit);
        Ok(moved)
    }
}

/// Makes the host's memory ready for these accesses, and returns the bytes moved.
pub(crate) fn take_on_host(accesses: &[Access]) -> Result<usize, Error> {
    let mut moved = 0;
    for access in accesses {
        let mut copies = access.storage.copies.lock();
        if !copies.replicas.is_empty() {
            moved += if access.reads() {
                copies.download(&access.storage, &access.rect, |_| true)?
            } else {
                0
            };
            if access.writes() {
                copies.valid.set(&access.rect, HOST);
            }
        }
    }
    Ok(moved)
}

/// A task's buffers on a device, one for each access. They stay there while this lives.
pub(crate) struct Lease {
    pub replicas: Vec<Arc<Replica>>,
    pub moved: usize,
    device: Arc<OpenDevice>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.replicas
            .drain(..)
            .for_each(|replica| _ = replica.pins.fetch_sub(1, Ordering::Release));
        *self.device.in_flight.lock() -= 1;
        self.device.task_left.notify_all();
    }
}

/// For each access, the bytes that its buffer must cover: all of the data if that fits, so that
/// pieces share a buffer, or else only what the task touches. `None` if neither fits.
pub(crate) fn windows(accesses: &[Access], device: &OpenDevice) -> Option<Vec<Range<usize>>> {
    let alike = |access: &Access| {
        accesses
            .iter()
            .enumerate()
            .filter(|(_, other)| Arc::ptr_eq(&other.storage, &access.storage))
            .collect::<Vec<_>>()
    };
    let touched = |access: &Access| {
        let spans = alike(access).into_iter().map(|(_, other)| other.span());
        let span = spans.fold(access.span(), |a, b| a.start.min(b.start)..a.end.max(b.end));
        // A strided piece starts at a whole row, or its rows would wrap in a rectangular copy.
        let pitch = access.region().pitch;
        let start = if access.storage.bytes() > pitch {
            span.start - span.start % pitch.max(1)
        } else {
            span.start
        };
        start..span.end.max(start + 1)
    };
    let fits = |windows: &Vec<Range<usize>>| {
        let distinct =
            windows.iter().enumerate().filter(|&(index, _)| alike(&accesses[index])[0].0 == index);
        windows.iter().all(|window| window.len() as u64 <= device.info.max_allocation_bytes)
            && (device.zero_copy
                || distinct.map(|(_, window)| window.len()).sum::<usize>() <= device.budget)
    };
    Some(accesses.iter().map(|access| 0..access.storage.bytes()).collect())
        .filter(fits)
        .or_else(|| Some(accesses.iter().map(touched).collect()).filter(fits))
}

impl Lease {
    /// Only one thread takes leases on a device.
    pub fn take(accesses: &[Access], device: &Arc<OpenDevice>) -> Result<Self, Error> {
        *device.in_flight.lock() += 1;
        let mut lease = Self { replicas: Vec::new(), moved: 0, device: device.clone() };
        let windows = windows(accesses, device)
            .ok_or_else(|| Error::Resource("the task's data does not fit on the device".into()))?;
        if device.zero_copy {
            lease.moved = take_on_host(accesses)?;
        } else {
            // A buffer of another extent could not be replaced once this task had pinned it.
            for (access, window) in accesses.iter().zip(&windows) {
                lease.drop_other_extent(&access.storage, window)?;
            }
        }
        for (index, (access, window)) in accesses.iter().zip(windows).enumerate() {
            let earlier = accesses[..index]
                .iter()
                .position(|other| Arc::ptr_eq(&other.storage, &access.storage));
            let replica = match earlier {
                Some(earlier) => lease.replicas[earlier].clone(),
                None if device.zero_copy => lease.over_host(&access.storage, window)?,
                None => lease.resident(&access.storage, window)?,
            };
            replica.pins.fetch_add(1, Ordering::Relaxed);
            lease.replicas.push(replica.clone());
            if !device.zero_copy {
                lease.fill(access, &replica)?;
            }
        }
        Ok(lease)
    }

    /// A new buffer for each task: OpenCL promises that it starts with the host's contents.
    fn over_host(&self, storage: &Storage, window: Range<usize>) -> Result<Arc<Replica>, Error> {
        // SAFETY: the task holds the storage until its queue is finished and this buffer released.
        let buffer =
            unsafe { self.device.context.buffer_over(storage.host(window.start), window.len()) }?;
        Ok(Arc::new(Replica {
            buffer: buffer.into(),
            window,
            device: self.device.clone(),
            pins: 0.into(),
        }))
    }

    fn drop_other_extent(&mut self, storage: &Storage, window: &Range<usize>) -> Result<(), Error> {
        let copies = storage.copies.lock();
        let other = copies
            .place_on(self.device.bit)
            .is_some_and(|place| copies.replicas[place].0.window != *window);
        drop(copies);
        if other {
            self.wait_until_alone();
            self.moved += storage.copies.lock().evict(storage, self.device.bit)?;
        }
        Ok(())
    }

    /// Returns whether there was anyone to wait for.
    fn wait_until_alone(&self) -> bool {
        let mut in_flight = self.device.in_flight.lock();
        let waited = *in_flight > 1;
        self.device.task_left.wait_while(&mut in_flight, |count| *count > 1);
        waited
    }

    fn resident(
        &mut self,
        storage: &Arc<Storage>,
        window: Range<usize>,
    ) -> Result<Arc<Replica>, Error> {
        let device = self.device.clone();
        let mut copies = storage.copies.lock();
        if let Some(place) = copies.place_on(device.bit) {
            copies.replicas[place].1 = Instant::now();
            return Ok(copies.replicas[place].0.clone());
        }
        drop(copies);
        // What is left when nothing can go is on its way out: this task's windows fit the budget.
        while device.used.load(Ordering::Relaxed) + window.len() > device.budget {
            let alone = *device.in_flight.lock() == 1;
            if !self.evict_oldest()? && !self.wait_until_alone() && alone {
                break;
            }
        }
        let buffer = (device.turn(), device.context.buffer(window.len())).1?;
        device.used.fetch_add(window.len(), Ordering::Relaxed);
        let replica = Arc::new(Replica {
            buffer: buffer.into(),
            window,
            device: device.clone(),
            pins: 0.into(),
        });
        storage.copies.lock().replicas.push((replica.clone(), Instant::now()));
        let mut residents = device.residents.lock();
        residents
            .retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(storage));
        residents.push(Arc::downgrade(storage));
        Ok(replica)
    }

    /// Returns whether a buffer could go.
    fn evict_oldest(&mut self) -> Result<bool, Error> {
        let residents: Vec<_> =
            self.device.residents.lock().iter().filter_map(std::sync::Weak::upgrade).collect();
        let idle_since = |storage: &Storage| {
            let copies = storage.copies.lock();
            let (replica, used) = &copies.replicas[copies.place_on(self.device.bit)?];
            (replica.pins.load(Ordering::Acquire) == 0).then_some(*used)
        };
        let idle = residents.iter().filter_map(|storage| Some((idle_since(storage)?, storage)));
        let Some((_, oldest)) = idle.min_by_key(|&(used, _)| used) else { return Ok(false) };
        self.moved += oldest.copies.lock().evict(oldest, self.device.bit)?;
        Ok(true)
    }

    fn fill(&mut self, access: &Access, replica: &Replica) -> Result<(), Error> {
        let (storage, bit) = (&access.storage, self.device.bit);
        let mut copies = storage.copies.lock();
        if access.reads() {
            self.moved += copies.download(storage, &access.rect, |nodes| nodes & bit == 0)?;
            for (part, _) in copies.parts(&access.rect, |nodes| nodes & bit == 0) {
                let ((region, host), _turn) = (replica.locate(storage, &part), self.device.turn());

                // SAFETY: this task reads the part, so nobody is writing it.
                unsafe {
                    replica.queue(1, &self.device.up).write_region(&replica.buffer, region, host)
                }?;
                copies.valid.visit(&part, |_, nodes| *nodes |= bit);
                self.moved += part.len() * storage.element_bytes;
            }
        }
        if access.writes() {
            copies.valid.set(&access.rect, bit);
        }
        Ok(())
    }

    /// After the kernels: a driver may have cached host memory, and must give back what was
    /// written. Row by row, since the gaps belong to other tasks.
    pub fn publish(&self, accesses: &[Access]) -> Result<(), Error> {
        let written = accesses
            .iter()
            .zip(&self.replicas)
            .filter(|(access, _)| self.device.zero_copy && access.writes() && access.bytes() > 0);
        for (access, replica) in written {
            let region = replica.locate(&access.storage, &access.rect).0.joined();
            (0..region.rows).try_for_each(|row| {
                self.device.compute.sync_to_host(
                    &replica.buffer,
                    region.offset + row * region.pitch,
                    region.width,
                )
            })?;
        }
        Ok(())
    }
}
