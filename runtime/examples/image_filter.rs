//! Copies a matrix into an image on the device, blurs it through a sampler, and prints the profile.

use starpu_runtime::{
    Argument, Codelet, Error, ImageFormat, Program, Runtime, Sampler, Settings, WorkSize,
};

const ROWS: usize = 24;
const COLUMNS: usize = 30;
const LEADING_DIMENSION: usize = 32;
const KERNEL: &str = "
kernel void blur(read_only image2d_t image, sampler_t sampler,
                 global float *out, ulong offset, ulong stride) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            sum += read_imagef(image, sampler, (int2)(x + dx, y + dy)).x;
    out[offset + y * stride + x] = sum;
}";

fn main() -> Result<(), Error> {
    let runtime = Runtime::start(&Settings::from_env()?)?;
    let program = Program::from_source(KERNEL);
    let blur = Codelet::new("blur").opencl(move |task| {
        let (image, out) = (task.image(task.piece(0)?, ImageFormat::R_FLOAT)?, task.piece(1)?);
        let stride = Argument::value(out.leading_dimension() as u64);
        let arguments = [(&image).into(), Sampler::default().into(), out.into(), stride];
        // SAFETY: one work-item for each element of `out`; the sampler keeps reads in the image.
        unsafe { task.launch(&program, "blur", WorkSize::new([COLUMNS, ROWS]), &arguments) }
    });

    let values: Vec<f32> =
        (0..ROWS * LEADING_DIMENSION).map(|index| (index * 7 % 13) as f32).collect();
    let input = runtime.matrix(&values, ROWS, COLUMNS, LEADING_DIMENSION)?;
    let output = runtime.matrix(&[0f32; ROWS * COLUMNS], ROWS, COLUMNS, COLUMNS)?;
    let profile = runtime.task(&blur).read(&input).write(&output).run()?;

    let around = |at: usize, size: usize| [at.saturating_sub(1), at, (at + 1).min(size - 1)];
    for (index, blurred) in output.gather()?.into_iter().enumerate() {
        let row = |y| around(index % COLUMNS, COLUMNS).map(|x| values[y * LEADING_DIMENSION + x]);
        assert_eq!(
            blurred,
            around(index / COLUMNS, ROWS).map(row).as_flattened().iter().sum::<f32>()
        );
    }
    println!(
        "delay {:.2?}, length {:.2?}, {} bytes moved",
        profile.delay, profile.length, profile.bytes_moved
    );
    for (worker, done) in runtime.workers().iter().zip(runtime.profile()) {
        println!("{}: {} tasks, {:.2} % occupied", worker.name, done.tasks, done.occupancy * 100.0);
    }
    runtime.shutdown()
}
