//! `histogram [FILE]`: counts bytes with a reduction, on CPU workers and CUDA cards side by side.
//!
//! The kernel is built in as PTX. FILE takes its place: `kernels.cu`, or a cubin of that.

use starpu_runtime::{
    Codelet, CudaArgument, CudaProgram, Error, Grid, Reduction, Runtime, Settings, WorkerKind,
};

const BINS: usize = 256;
const EACH: usize = 10_000;

fn main() -> Result<(), Error> {
    let runtime = Runtime::start(&Settings::from_env()?)?;
    let built_in = || CudaProgram::from_ptx(include_str!("kernels.ptx"));
    let program = std::env::args_os().nth(1).map_or_else(built_in, CudaProgram::from_file);
    let count = Codelet::new("histogram")
        .cpu(|task| {
            let bins = task.write::<u32>(1)?;
            task.read::<u8>(0)?.iter().for_each(|&value| bins[usize::from(value)] += 1);
            Ok(())
        })
        .cuda(move |task| {
            let (values, bins) = (task.piece(0)?, task.piece(1)?);
            let length = values.shape().1;
            let arguments = [values.into(), CudaArgument::value(length), bins.into()];
            // SAFETY: the kernel reads `length` bytes, and there is a bin for every byte.
            unsafe {
                task.launch(&program, "histogram", Grid::covering([length], [256]), &arguments)
            }
        });

    let values = runtime.vector_from((0..BINS * EACH).map(|index| (index * 7) as u8).collect());
    let (bins, sum) = (runtime.vector(&[0u32; BINS]), Reduction::new(0u32, |a, b| a + b));
    // Any worker could take these tasks. Dealing them out shows that all contribute.
    for (piece, worker) in values.split(100).iter().zip(runtime.workers().iter().cycle()) {
        let task = runtime.task(&count).read(piece).reduce(&bins, &sum);
        let is_able = [WorkerKind::Cpu, WorkerKind::Cuda].into_iter().any(|kind| worker.runs(kind));
        if is_able { task.on(worker.id) } else { task }.submit()?;
    }
    assert_eq!(bins.gather()?, [EACH as u32; BINS]);
    println!("Each of the {BINS} bins holds {EACH}.");
    for (worker, profile) in runtime.workers().iter().zip(runtime.profile()) {
        println!("{}: {} tasks", worker.name, profile.tasks);
    }
    runtime.shutdown()
}
