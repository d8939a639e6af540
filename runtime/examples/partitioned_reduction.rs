//! Sums a hundred 2s with a work-group reduction: whole, then in ten pieces of the same handle.

use starpu_runtime::{Argument, Codelet, Error, Program, Runtime, Settings, WorkSize};

const GROUP: usize = 32;
const KERNEL: &str = "
kernel void sum(global const int *values, ulong values_at, ulong count,
                global int *total, ulong total_at, local int *partial) {
    size_t own = get_local_id(0);
    partial[own] = 0;
    for (size_t i = own; i < count; i += get_local_size(0))
        partial[own] += values[values_at + i];
    for (size_t reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own < reach)
            partial[own] += partial[own + reach];
    }
    if (own == 0)
        total[total_at] = partial[0];
}";

fn main() -> Result<(), Error> {
    let runtime = Runtime::start(&Settings::from_env()?)?;
    let program = Program::from_source(KERNEL);
    let sum = Codelet::new("sum")
        .cpu(|task| {
            task.write::<i32>(1)?[0] = task.read::<i32>(0)?.iter().sum();
            Ok(())
        })
        .opencl(move |task| {
            let (values, total) = (task.piece(0)?, task.piece(1)?);
            let count = Argument::value(values.shape().1 as u64);
            let arguments = [values.into(), count, total.into(), Argument::local::<i32>(GROUP)];
            // SAFETY: the kernel reads `count` values and writes one total, each from its offset.
            unsafe {
                task.launch(
                    &program,
                    "sum",
                    WorkSize::new([GROUP]).in_groups_of([GROUP]),
                    &arguments,
                )
            }
        });
    // Any worker could take these tasks. Dealing them out shows that all agree.
    let mut workers = runtime.workers().iter().map(|worker| worker.id).cycle();
    let mut task =
        || workers.next().into_iter().fold(runtime.task(&sum), |task, worker| task.on(worker));

    let (values, total) = (runtime.vector(&[2; 100]), runtime.variable(0));
    task().read(&values).write(&total).submit()?;
    let whole: i32 = total.gather()?[0];
    println!("whole: {whole}");

    let totals = runtime.vector(&[0; 10]);
    for (piece, total) in values.split(10).iter().zip(&totals.split(10)) {
        task().read(piece).write(total).submit()?;
    }
    let totals: Vec<i32> = totals.gather()?;
    println!("in 10 pieces: {}", totals.iter().sum::<i32>());

    assert_eq!((whole, totals), (200, vec![20; 10]));
    runtime.shutdown()
}
