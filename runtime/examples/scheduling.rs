//! A benchmark for a GPU: what `dmda` gains over `eager` on mixed large and small tasks, what its
//! stored costs save in the first round of a later process, and what overlapping transfers with
//! kernels gains.

use std::time::Instant;

use starpu_runtime::{
    Argument, Codelet, CudaArgument, CudaProgram, Error, Grid, Program, Runtime, Settings, WorkSize,
};

const KERNEL: &str = "
kernel void churn(global uint *values, ulong offset, uint rounds) {
    uint value = values[offset + get_global_id(0)];
    for (uint round = 0; round < rounds; round++)
        value = (value ^ value >> 7) * 2654435761u + 1;
    values[offset + get_global_id(0)] = value;
}";

fn churn(value: u32, rounds: u32) -> u32 {
    (0..rounds)
        .fold(value, |value, _| (value ^ value >> 7).wrapping_mul(2_654_435_761).wrapping_add(1))
}

/// Milliseconds: of the first round, and the median of five more.
struct Times {
    first: f64,
    later: f64,
    trials: u64,
}

fn churn_codelet(name: &str, programs: &(Program, CudaProgram), rounds: u32) -> Codelet {
    let (program, ptx) = programs.clone();
    Codelet::new(name)
        .cpu(move |task| {
            task.write::<u32>(0)
                .map(|values| values.iter_mut().for_each(|value| *value = churn(*value, rounds)))
        })
        .opencl(move |task| {
            let piece = task.piece(0)?;
            // SAFETY: one work-item for each element of the piece, which the task writes.
            unsafe {
                task.launch(
                    &program,
                    "churn",
                    WorkSize::new([piece.shape().1]),
                    &[piece.into(), Argument::value(rounds)],
                )
            }
        })
        .cuda(move |task| {
            let (piece, length) = (task.piece(0)?, task.piece(0)?.shape().1);
            let arguments =
                [piece.into(), CudaArgument::value(length), CudaArgument::value(rounds)];
            // SAFETY: the kernel keeps to `length` elements of the piece, which the task writes.
            unsafe { task.launch(&ptx, "churn", Grid::covering([length], [256]), &arguments) }
        })
}

/// Times rounds of tasks with these lengths.
fn time(variables: &[(&str, &str)], lengths: &[usize], rounds: u32) -> Result<Times, Error> {
    let settings = variables
        .iter()
        .try_fold(Settings::from_env()?, |settings, (name, value)| settings.with(name, value))?;
    let runtime = Runtime::start(&settings)?;
    let programs =
        (Program::from_source(KERNEL), CudaProgram::from_ptx(include_str!("kernels.ptx")));
    // Opening a card and building a program are no part of a round. Another name keeps that from
    // teaching the scheduler anything.
    let (codelet, warm_up) =
        (churn_codelet("churn", &programs, rounds), churn_codelet("warm up", &programs, 1));
    for worker in runtime.workers() {
        runtime
            .task(&warm_up)
            .read_write(&runtime.vector(&vec![0u32; lengths[0]]))
            .on(worker.id)
            .run()?;
    }
    let mut times = Vec::new();
    for _ in 0..6 {
        let data: Vec<_> =
            lengths.iter().map(|&length| runtime.vector(&vec![7u32; length])).collect();
        let start = Instant::now();
        data.iter()
            .try_for_each(|data| runtime.task(&codelet).read_write(data).submit().map(drop))?;
        runtime.wait_all()?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
        let expected = churn(7, rounds);
        data.iter().try_for_each(|data| {
            data.gather().map(|values| assert!(values.iter().all(|&value| value == expected)))
        })?;
    }
    times[1..].sort_by(f64::total_cmp);
    runtime.notes().iter().for_each(|note| eprintln!("note: {note}"));
    let trials = runtime.profile().iter().map(|worker| worker.trials).sum();
    Ok(Times { first: times[0], later: times[3], trials })
}

fn main() -> Result<(), Error> {
    let mixed: Vec<_> = (0..2000).map(|task| if task % 100 == 0 { 1 << 20 } else { 64 }).collect();
    let [eager, dmda] = ["eager", "dmda"].map(|name| time(&[("STARPU_SCHED", name)], &mixed, 100));
    let (eager, Times { first, later: dmda, trials }) = (eager?.later, dmda?);
    println!(
        "20 large and 1,980 small tasks: eager {eager:.1} ms, dmda {dmda:.1} ms, a gain of {:.2}x",
        eager / dmda
    );
    println!("dmda's first round: {first:.1} ms, with {trials} trials");

    let [serial, overlapped] = ["0", "2"].map(|depth| {
        time(
            &[
                ("STARPU_NCPU", "0"),
                ("STARPU_OPENCL_PIPELINE", depth),
                ("STARPU_CUDA_PIPELINE", depth),
            ],
            &[4 << 20; 24],
            4000,
        )
    });
    let (serial, overlapped) = (serial?.later, overlapped?.later);
    println!(
        "24 tasks of 16 MiB: one by one {serial:.1} ms, overlapped {overlapped:.1} ms, a gain of {:.2}x",
        serial / overlapped
    );
    Ok(())
}
