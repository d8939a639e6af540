//! An open CUDA card: its streams, its buffers and its loaded programs.

use std::any::Any;
use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::CString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use starpu_machine::api::Slot;
use starpu_machine::api::cuda::{self, Context, CudaError, Event, Module, Registration, Stream};
use starpu_machine::inventory::{Machine, View};
use starpu_machine::settings::Settings;

use super::program::{CudaProgram, Source};
use super::task::CudaTask;
use crate::device::builds::Builds;
use crate::device::interface::DEFAULT_PIPELINE;
use crate::device::{
    Area, Buffer, Call, Description, Device, HostArea, Implementation, Kernel, Run, Streams, Token,
};
use crate::error::Error;
use crate::panics::catch_panic;
use crate::worker::WorkerKind;

type Function = Box<dyn Fn(&CudaTask) -> Result<(), Error> + Send + Sync>;

/// The host's memory that this process has pinned.
static PINNED_BYTES: AtomicU64 = AtomicU64::new(0);
/// The context of each card that this process has opened, by its slot.
static OPENED: LazyLock<Mutex<HashMap<Slot, Arc<Context>>>> = LazyLock::new(Mutex::default);

pub(super) struct CudaDevice {
    /// Each worker's kernels have a stream, and so have uploads and downloads, so that all overlap.
    compute_streams: Vec<Stream>,
    upload_stream: Stream,
    download_stream: Stream,
    idle_events: Mutex<Vec<Token>>,
    programs: Builds<Source, Loaded>,
    /// Whether each card that data has come from has a direct path to this one.
    peers: Mutex<HashMap<Slot, bool>>,
    context: Arc<Context>,
    options: Options,
}

#[derive(Clone)]
struct Options {
    slot: Slot,
    workers: usize,
    /// Pinned memory cannot be swapped out, so half of the host's is left alone.
    max_pinned_bytes: u64,
    program_dir: Option<PathBuf>,
}

struct Loaded {
    module: Arc<Module>,
    functions: BTreeMap<String, Arc<NamedFunction>>,
}

pub(super) struct NamedFunction {
    name: String,
    pub function: cuda::Function,
}

struct Pinned {
    _registration: Option<Registration>,
    bytes: u64,
}

pub(in crate::device) fn describe(
    view: &View,
    machine: &Machine,
    settings: &Settings,
) -> Description {
    let options = Options {
        slot: view.slot,
        workers: settings.cuda.workers_per_device.unwrap_or(1).max(1),
        max_pinned_bytes: machine.topology.hardware.memory_bytes / 2,
        program_dir: settings.program_dir.clone(),
    };
    let pipeline = if settings.blocking_copies { Some(1) } else { settings.cuda.pipeline };
    Description {
        kind: WorkerKind::Cuda,
        name: view.info.name.clone(),
        zero_copy: false,
        max_buffer_bytes: u64::MAX,
        keeps_layout: false,
        opens_on_demand: true,
        pipeline: pipeline.unwrap_or(DEFAULT_PIPELINE).max(1),
        looks_far_ahead: pipeline.is_none(),
        open: Box::new(move || Ok(Box::new(CudaDevice::open(options.clone())?))),
    }
}

pub(crate) fn implementation(
    run: impl Fn(&CudaTask) -> Result<(), Error> + Send + Sync + 'static,
) -> Implementation {
    Arc::new(Box::new(run) as Function)
}

pub(super) fn buffer_of(buffer: &Buffer) -> &cuda::Buffer {
    buffer.downcast_ref().expect("the buffer is a CUDA card's")
}

fn on_card(area: Area<'_>) -> cuda::Area<'_> {
    cuda::Area::Device(buffer_of(area.buffer), area.region)
}

fn on_host(host: HostArea, like: Area) -> cuda::Area<'static> {
    cuda::Area::Host(host.start, like.region.with_pitch(host.pitch))
}

fn event_of(mark: &Token) -> &Event {
    mark.downcast_ref().expect("the mark is this card's")
}

impl CudaDevice {
    fn open(options: Options) -> Result<Self, Error> {
        let context =
            Context::in_slot(options.slot).map_err(|error| Error::Resource(error.to_string()))?;
        // To let go of the primary context would reset it under the libraries that codelets have
        // used.
        OPENED.lock().entry(options.slot).or_insert_with(|| context.clone());
        let stream = || Stream::new(&context).map_err(Error::driver);
        Ok(Self {
            compute_streams: (0..options.workers).map(|_| stream()).collect::<Result<_, _>>()?,
            upload_stream: stream()?,
            download_stream: stream()?,
            idle_events: Mutex::default(),
            programs: Builds::new(),
            peers: Mutex::default(),
            context,
            options,
        })
    }

    /// Finds a kernel, and adds the time that went into loading its program to `build_time`.
    ///
    /// # Safety
    /// A cubin must be whole.
    pub unsafe fn function(
        &self,
        program: &CudaProgram,
        name: &str,
        build_time: &Cell<Duration>,
    ) -> Result<Arc<NamedFunction>, Error> {
        let load = || {
            let (start, folder) = (Instant::now(), self.options.program_dir.as_deref());
            let image = program.0.image(self.context.capability(), folder)?;
            // SAFETY: the caller promises that the image is whole.
            let module = unsafe { Module::load(&self.context, &image) }.map_err(Error::Build)?;
            build_time.update(|spent| spent + start.elapsed());
            Ok(Loaded { module, functions: BTreeMap::new() })
        };
        self.programs.with(&program.0, load, |Loaded { module, functions }| {
            if let Some(known) = functions.get(name) {
                return Ok(known.clone());
            }
            let missing = |cause: &dyn std::fmt::Display| {
                Error::Build(format!("it has no kernel {name:?} ({cause}); is that extern \"C\"?"))
            };
            let text = CString::new(name).map_err(|error| missing(&error))?;
            let function = module.function(&text).map_err(|error| {
                if error.is_not_found() {
                    missing(&error)
                } else {
                    Error::driver(error).in_kernels([name])
                }
            })?;
            let named = Arc::new(NamedFunction { name: name.into(), function });
            Ok(functions.entry(name.into()).or_insert(named).clone())
        })
    }

    /// Access is one-way, and the driver may have either card do the copying.
    fn connect_to(&self, peer: &Self) -> Result<bool, CudaError> {
        let mut peers = self.peers.lock();
        if let Some(&is_direct) = peers.get(&peer.options.slot) {
            return Ok(is_direct);
        }
        let is_direct = self.context.allow_access_to(&peer.context)?
            && peer.context.allow_access_to(&self.context)?;
        Ok(*peers.entry(peer.options.slot).or_insert(is_direct))
    }
}

impl Device for CudaDevice {
    fn allocate(&self, bytes: usize) -> Result<Buffer, Error> {
        Ok(Arc::new(cuda::Buffer::new(&self.context, bytes).map_err(Error::driver)?))
    }

    unsafe fn upload(&self, from: HostArea, to: Area) -> Result<(), Error> {
        // SAFETY: the caller answers for the host's area.
        unsafe { self.upload_stream.copy(on_host(from, to), on_card(to)) }.map_err(Error::driver)
    }

    unsafe fn download(&self, from: Area, to: HostArea) -> Result<(), Error> {
        // SAFETY: the caller answers for the host's area.
        unsafe { self.download_stream.copy(on_card(from), on_host(to, from)) }
            .map_err(Error::driver)
    }

    fn copy_from(&self, peer: &dyn Device, from: Area, to: Area) -> Result<bool, Error> {
        let Some(peer) = (peer as &dyn Any).downcast_ref::<Self>() else { return Ok(false) };
        if !self.connect_to(peer).map_err(Error::driver)? {
            return Ok(false);
        }
        // SAFETY: neither area is the host's.
        match unsafe { self.upload_stream.copy(on_card(from), on_card(to)) } {
            // Between cards, a driver may refuse rectangles whose pitch it has not chosen itself.
            Err(error) if error.is_invalid_value() => Ok(false),
            copied => copied.map(|()| true).map_err(Error::driver),
        }
    }

    fn can_pin(&self) -> bool {
        true
    }

    unsafe fn pin(&self, host: *mut u8, bytes: usize) -> Option<Token> {
        let mut pinned = Pinned { _registration: None, bytes: bytes as u64 };
        let total = PINNED_BYTES.fetch_add(pinned.bytes, Ordering::Relaxed) + pinned.bytes;
        (total <= self.options.max_pinned_bytes).then_some(())?;
        // SAFETY: the caller promises that the memory outlives the result.
        pinned._registration = Some(unsafe { Registration::new(&self.context, host, bytes) }.ok()?);
        Some(Box::new(pinned))
    }

    fn run(&self, rank: usize, implementation: &Implementation, call: &dyn Call) -> Run {
        let function: &Function = implementation.downcast_ref().expect("it is for CUDA");
        let task = CudaTask::new(call, self, &self.compute_streams[rank]);
        // The thread is the worker's own, and keeps the context for the destructors of its
        // libraries.
        let called = self.context.stay().map_err(Error::driver);
        let called = called.and_then(|()| catch_panic(|| function(&task)));
        task.into_run(called)
    }

    fn streams(&self) -> Option<&dyn Streams> {
        Some(self)
    }
}

impl Streams for CudaDevice {
    fn mark(&self, rank: usize) -> Result<Token, Error> {
        let idle = self.idle_events.lock().pop();
        let mark = match idle {
            Some(mark) => mark,
            None => Box::new(Event::new(&self.context).map_err(Error::driver)?),
        };
        event_of(&mark).record(&self.compute_streams[rank]).map_err(Error::driver)?;
        Ok(mark)
    }

    fn wait(&self, start: Token, end: Token) -> Result<Duration, Error> {
        let time = event_of(&end).wait_since(event_of(&start)).map_err(Error::driver)?;
        self.idle_events.lock().extend([start, end]);
        Ok(time)
    }
}

impl Kernel for NamedFunction {
    fn name(&self) -> &str {
        &self.name
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        PINNED_BYTES.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
