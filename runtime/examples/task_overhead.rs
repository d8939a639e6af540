//! `task_overhead N [chain]`: what an empty task costs on the CPU workers. With `chain`, every
//! task changes one handle, and so waits for the one before.

use std::time::Instant;

use starpu_runtime::{Codelet, Error, Runtime, Settings};

fn main() -> Result<(), Error> {
    let mut arguments = std::env::args().skip(1);
    let count = arguments
        .next()
        .map_or(Some(100_000), |count| count.parse().ok().filter(|&count: &u64| count > 0));
    let count = count.ok_or(Error::Misuse("usage: task_overhead N [chain]".into()))?;
    let chained = arguments.next().is_some_and(|word| word == "chain");

    let runtime = Runtime::start(&Settings::from_env()?.opencl_workers(0).cuda_devices(0))?;
    let (empty, handle) = (Codelet::new("empty").cpu(|_| Ok(())), runtime.variable(0u8));
    let start = Instant::now();
    for _ in 0..count {
        let task = runtime.task(&empty);
        if chained { task.read_write(&handle) } else { task }.submit()?;
    }
    runtime.wait_all()?;
    println!("Per task: {:.3} usecs", start.elapsed().as_secs_f64() * 1e6 / count as f64);

    assert_eq!(runtime.profile().iter().map(|worker| worker.tasks).sum::<u64>(), count);
    runtime.shutdown()
}
