//! Scales a million floats, in eight pieces that any worker may take.

use starpu_runtime::{Argument, Codelet, Error, Program, Runtime, Settings, WorkSize};

const KERNEL: &str = "
kernel void scale(global float *values, ulong offset, float factor) {
    values[offset + get_global_id(0)] *= factor;
}";

fn main() -> Result<(), Error> {
    let runtime = Runtime::start(&Settings::from_env()?)?;
    let program = Program::from_source(KERNEL);
    let scale = Codelet::new("scale")
        .cpu(|task| {
            let factor: f32 = *task.value()?;
            task.write::<f32>(0)?.iter_mut().for_each(|value| *value *= factor);
            Ok(())
        })
        .opencl(move |task| {
            let (piece, factor) = (task.piece(0)?, Argument::value::<f32>(*task.value()?));
            // SAFETY: one work-item for each element of the piece, which the task writes.
            unsafe {
                task.launch(
                    &program,
                    "scale",
                    WorkSize::new([piece.shape().1]),
                    &[piece.into(), factor],
                )
            }
        });

    let values: Vec<f32> = (0..1_000_000).map(|index| index as f32).collect();
    let vector = runtime.vector(&values);
    for piece in vector.split(8) {
        runtime.task(&scale).read_write(&piece).value(3.0f32).submit()?;
    }
    let scaled = vector.gather()?;

    assert!(scaled.iter().zip(&values).all(|(after, before)| *after == 3.0 * before));
    println!("{} values scaled; the last is {}", scaled.len(), scaled[scaled.len() - 1]);
    runtime.shutdown()
}
