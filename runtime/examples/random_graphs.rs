//! `random_graphs COUNT`: runs random graphs of tasks on all the workers of this machine, under
//! each scheduler and with little memory on the devices, and compares each with a sequential run.

use std::sync::atomic::{AtomicU64, Ordering};

use starpu_runtime::{
    Argument, Codelet, CudaArgument, CudaProgram, Data, Error, Grid, Program, Reduction, Runtime,
    Settings, WorkSize, WorkerKind,
};

const KERNEL: &str = "
kernel void blend(global const uint *a, ulong a_at, ulong a_stride,
                  global uint *b, ulong b_at, ulong b_stride, uint factor, uint term) {
    size_t x = get_global_id(0), y = get_global_id(1);
    uint value = a[a_at + y * a_stride + x] + term;
    global uint *to = &b[b_at + y * b_stride + x];
    *to = factor == ~0u ? max(*to, value) : *to * factor + value;
}";

const ROWS: usize = 8;
const COLUMNS: usize = 12;
/// Wide gaps make few elements take much memory: the last matrix alone exceeds the devices' 1 MiB.
const STRIDES: [usize; 5] = [COLUMNS, 9_000, 11_000, 14_000, 40_000];
const TASKS: u32 = 300;
/// This factor asks for the greater of two values.
const GREATER: u32 = u32::MAX;

const KINDS: [WorkerKind; 3] = [WorkerKind::Cpu, WorkerKind::OpenCl, WorkerKind::Cuda];
/// How often the implementation of each kind has been called.
static CALLS: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];

/// How a task changes its target.
#[derive(Clone, Copy)]
enum Change {
    Replace,
    Scale,
    Commute,
    Sum,
    Greatest,
}

/// A block of one of the matrices.
#[derive(Clone, Copy)]
struct Place {
    matrix: usize,
    corner: (usize, usize),
    shape: (usize, usize),
}

struct Graph<'a> {
    runtime: &'a Runtime,
    random: fastrand::Rng,
    /// Whether it keeps nearly always to tiles of one shape, which share buffers.
    prefers_tiles: bool,
    data: Vec<Data<u32>>,
    model: Vec<Vec<u32>>,
    sum: Reduction<u32>,
    greatest: Reduction<u32>,
}

fn blend(old: u32, source: u32, (factor, term): (u32, u32)) -> u32 {
    let value = source.wrapping_add(term);
    if factor == GREATER { old.max(value) } else { old.wrapping_mul(factor).wrapping_add(value) }
}

/// Returns a codelet for each kind of worker alone, and one for all.
fn codelets() -> [Codelet; 4] {
    let on_cpus = |codelet: Codelet| {
        codelet.cpu(|task| {
            CALLS[0].fetch_add(1, Ordering::Relaxed);
            let (from, mut to, &step) =
                (task.read_rows::<u32>(0)?, task.write_rows::<u32>(1)?, task.value()?);
            let pairs = from.iter().flatten().zip(to.iter_mut().flatten());
            pairs.for_each(|(&source, old)| *old = blend(*old, source, step));
            Ok(())
        })
    };
    let source = Program::from_source(KERNEL);
    let on_opencl = |codelet: Codelet| {
        let program = source.clone();
        codelet.opencl(move |task| {
            CALLS[1].fetch_add(1, Ordering::Relaxed);
            let (a, b, &(factor, term)) =
                (task.piece(0)?, task.piece(1)?, task.value::<(u32, u32)>()?);
            let [a_stride, b_stride] =
                [a, b].map(|piece| Argument::value(piece.leading_dimension()));
            let [factor, term] = [factor, term].map(Argument::value);
            let size = WorkSize::new([b.shape().1, b.shape().0]).in_groups_of([1, 1]);
            // SAFETY: both pieces have the launch's shape.
            unsafe {
                task.launch(
                    &program,
                    "blend",
                    size,
                    &[a.into(), a_stride, b.into(), b_stride, factor, term],
                )
            }
        })
    };
    let ptx = CudaProgram::from_ptx(include_str!("kernels.ptx"));
    let on_cuda = |codelet: Codelet| {
        let program = ptx.clone();
        codelet.cuda(move |task| {
            CALLS[2].fetch_add(1, Ordering::Relaxed);
            let (a, b, &(factor, term)) =
                (task.piece(0)?, task.piece(1)?, task.value::<(u32, u32)>()?);
            let [a_stride, b_stride] =
                [a, b].map(|piece| CudaArgument::value(piece.leading_dimension()));
            let (height, width) = b.shape();
            let [rows, columns, factor, term] =
                [height as u32, width as u32, factor, term].map(CudaArgument::value);
            let arguments = [a.into(), a_stride, b.into(), b_stride, rows, columns, factor, term];
            // SAFETY: both pieces have the shape that the kernel keeps to.
            unsafe {
                task.launch(&program, "blend", Grid::covering([width, height], [8, 8]), &arguments)
            }
        })
    };
    let named = |kinds| Codelet::new(&format!("blend on {kinds}"));
    [
        on_cpus(named("cpu")),
        on_opencl(named("opencl")),
        on_cuda(named("cuda")),
        on_cuda(on_opencl(on_cpus(named("all")))).any_leading_dimension(),
    ]
}

impl Graph<'_> {
    fn random_place(&mut self, shape: Option<(usize, usize)>) -> Place {
        let Self { random, prefers_tiles, .. } = self;
        let is_tile = *prefers_tiles && random.u8(..20) > 0;
        let (down, across) = if is_tile { (2, 3) } else { (1, 1) };
        let any = || {
            if is_tile {
                (down, across)
            } else {
                (random.usize(1..=ROWS), random.usize(1..=COLUMNS))
            }
        };
        let shape = shape.unwrap_or_else(any);
        let corner = (
            random.usize(..=ROWS - shape.0) / down * down,
            random.usize(..=COLUMNS - shape.1) / across * across,
        );
        Place { matrix: random.usize(..STRIDES.len()), corner, shape }
    }

    fn block(
        &self,
        Place { matrix, corner: (y, x), shape: (height, width) }: Place,
    ) -> Result<Data<u32>, Error> {
        self.data[matrix].block(y..y + height, x..x + width)
    }

    /// A task that no worker can run, or whose pieces overlap, is left out of the model too.
    fn submit(
        &mut self,
        codelet: &Codelet,
        to: Place,
        change: Change,
        term: u32,
    ) -> Result<(), Error> {
        let (from, extra) = (self.random_place(Some(to.shape)), self.random_place(None));
        let (task, target) =
            (self.runtime.task(codelet).read(&self.block(from)?), &self.block(to)?);
        let (task, factor) = match change {
            Change::Replace => (task.write(target), 0u32),
            Change::Scale => (task.read_write(target), 3),
            Change::Commute => (task.commute(target), 1),
            Change::Sum => (task.reduce(target, &self.sum), 1),
            Change::Greatest => (task.reduce(target, &self.greatest), GREATER),
        };
        // The codelet leaves this piece alone, but it needs a place and a turn like the others.
        let task = match self.random.u8(..8) {
            0 => task.read(&self.block(extra)?),
            1 => task.commute(&self.block(extra)?),
            _ => task,
        };
        let worker =
            self.random.choice(self.runtime.workers()).filter(|_| self.random.u8(..3) == 0);
        let task = worker.into_iter().fold(task, |task, worker| task.on(worker.id));
        match task.value((factor, term)).priority(self.random.i32(-1..2)).submit() {
            Err(Error::Misuse(text)) if text.contains("overlap") => return Ok(()),
            Err(Error::NoWorker { .. }) => return Ok(()),
            submitted => submitted?,
        };
        for (y, x) in (0..to.shape.0).flat_map(|y| (0..to.shape.1).map(move |x| (y, x))) {
            let index = |place: Place| (place.corner.0 + y) * COLUMNS + place.corner.1 + x;
            let source = self.model[from.matrix][index(from)];
            let old = &mut self.model[to.matrix][index(to)];
            *old = blend(*old, source, (factor, term));
        }
        Ok(())
    }

    /// Tasks come in bursts on one target, which makes chains, reductions and teams that commute.
    fn run(&mut self, codelets: &[Codelet], seed: u64) -> Result<(), Error> {
        let changes =
            [Change::Replace, Change::Scale, Change::Commute, Change::Sum, Change::Greatest];
        let mut term = 0;
        while term < TASKS {
            let (to, change) =
                (self.random_place(None), changes[self.random.usize(..changes.len())]);
            let usual = self.random.usize(..codelets.len());
            for _ in 0..self.random.u8(1..8) {
                let which = if self.random.u8(..4) == 0 {
                    self.random.usize(..codelets.len())
                } else {
                    usual
                };
                term += 1;
                self.submit(&codelets[which], to, change, term)?;
            }
            if self.random.u8(..10) == 0 {
                assert_eq!(
                    self.data[to.matrix].gather()?,
                    self.model[to.matrix],
                    "seed {seed}, task {term}"
                );
            }
        }
        self.runtime.wait_all()?;
        for (data, model) in self.data.iter().zip(&self.model) {
            assert_eq!(data.gather()?, *model, "seed {seed}");
        }
        Ok(())
    }
}

fn settings_for(seed: u64) -> Result<Settings, Error> {
    let pick = |bit: u64, values: [&'static str; 2]| values[(seed >> bit & 1) as usize];
    let mut settings = Settings::from_env()?.cpu_workers(2);
    for (name, value) in [
        ("STARPU_SCHED", ["eager", "dmda", "lws"][seed as usize % 3]),
        ("STARPU_OPENCL_ZERO_COPY", pick(0, ["0", "1"])),
        ("STARPU_OPENCL_PIPELINE", pick(1, ["3", "0"])),
        ("STARPU_NWORKER_PER_CUDA", pick(2, ["1", "2"])),
        ("STARPU_LIMIT_OPENCL_MEM", pick(3, ["1", "8"])),
        ("STARPU_LIMIT_CUDA_MEM", pick(3, ["1", "8"])),
    ] {
        settings = settings.with(name, value)?;
    }
    Ok(settings)
}

fn main() -> Result<(), Error> {
    let count = std::env::args().nth(1).and_then(|count| count.parse().ok());
    let count: u64 = count.ok_or(Error::Misuse("usage: random_graphs COUNT".into()))?;
    let codelets = codelets();
    for seed in 0..count {
        let runtime = Runtime::start(&settings_for(seed)?)?;
        let matrix =
            |&stride: &usize| runtime.matrix(&vec![1; ROWS * stride], ROWS, COLUMNS, stride);
        let mut graph = Graph {
            runtime: &runtime,
            random: fastrand::Rng::with_seed(seed),
            prefers_tiles: seed % 5 >= 3,
            data: STRIDES.iter().map(matrix).collect::<Result<_, _>>()?,
            model: vec![vec![1; ROWS * COLUMNS]; STRIDES.len()],
            sum: Reduction::new(0, u32::wrapping_add),
            greatest: Reduction::new(0, u32::max),
        };
        graph.data.iter().filter(|_| seed % 7 >= 4).for_each(|data| _ = data.pin());
        graph.run(&codelets, seed)?;
        for (kind, calls) in KINDS.into_iter().zip(&CALLS) {
            let is_there = runtime.workers().iter().any(|worker| worker.runs(kind));
            assert_eq!(calls.load(Ordering::Relaxed) > 0, is_there, "calls on {kind} workers");
        }
    }
    println!("{count} graphs match sequential execution.");
    KINDS
        .iter()
        .zip(&CALLS)
        .for_each(|(kind, calls)| println!("{calls:?} tasks on {kind} workers"));
    Ok(())
}
