//! `workloads PATTERN N`: runs a common pattern of tasks at size `N`, checks its result, and prints
//! its time, the bytes moved and its memory. The codelets do next to nothing, so the cost is the
//! runtime's.

use std::time::Instant;

use starpu_runtime::{Codelet, Data, Error, Program, Runtime, Settings, WorkSize};

const USAGE: &str = "usage: workloads swap|alternate|forward|reverse|shuffled|diagonal|scratch|handles|tiles|crossed N";

const KERNELS: &str = "
kernel void increment(global uint *data, ulong at) { data[at + get_global_id(0)] += 1; }
kernel void multiply_add(global const uint *a, ulong a_at, global const uint *b, ulong b_at,
                         global uint *c, ulong c_at) {
    size_t at = get_global_id(1) * 2048 + get_global_id(0);
    c[c_at + at] += a[a_at + at] * b[b_at + at];
}";

/// The side of a matrix of 16 MiB, which `multiply_add` assumes.
const MATRIX_SIDE: usize = 2048;
const PIECE_LENGTH: usize = 16;
const HANDLE_LENGTH: usize = 1024;
const SCRATCH_BYTES: usize = 1_000_000;

fn main() -> Result<(), Error> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [pattern, count] = &arguments[..] else { return Err(Error::Misuse(USAGE.into())) };
    let count = count.parse().map_err(|_| Error::Misuse(USAGE.into()))?;
    let settings = Settings::from_env()?;
    let uses_device = matches!(pattern.as_str(), "handles" | "tiles");
    let runtime = Runtime::start(&settings.opencl_workers(uses_device.into()).cuda_devices(0))?;
    let increment = increment_codelet(uses_device);
    // This builds the program.
    runtime.task(&increment).read_write(&runtime.vector(&[0u32; HANDLE_LENGTH])).run()?;

    let start = Instant::now();
    match pattern.as_str() {
        "swap" => swap(&runtime, count)?,
        "alternate" => alternate(&runtime, &increment, count)?,
        "forward" => pieces(&runtime, &increment, count, |_| {})?,
        "reverse" => pieces(&runtime, &increment, count, <[_]>::reverse)?,
        "shuffled" => pieces(&runtime, &increment, count, fastrand::shuffle)?,
        "diagonal" => diagonal(&runtime, &increment, count)?,
        "crossed" => crossed(&runtime, count)?,
        "scratch" => scratch(&runtime, count)?,
        "handles" => handles(&runtime, &increment, count)?,
        "tiles" => tiles(&runtime, count)?,
        _ => return Err(Error::Misuse(USAGE.into())),
    }
    let bytes_moved: u64 = runtime.profile().iter().map(|worker| worker.bytes_moved).sum();
    println!("{:.6} s, {bytes_moved} bytes moved", start.elapsed().as_secs_f64());
    let status = std::fs::read_to_string("/proc/self/status").map_err(Error::codelet)?;
    if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
        println!("{} at the peak", peak.trim());
    }
    runtime.shutdown()
}

fn increment_codelet(on_device: bool) -> Codelet {
    let codelet = Codelet::new("increment");
    if !on_device {
        return codelet.cpu(|task| {
            task.write::<u32>(0)?.iter_mut().for_each(|value| *value += 1);
            Ok(())
        });
    }
    let program = Program::from_source(KERNELS);
    codelet.opencl(move |task| {
        let piece = task.piece(0)?;
        // SAFETY: there is one work-item for each element of the piece, which the task writes.
        unsafe {
            task.launch(&program, "increment", WorkSize::new([piece.shape().1]), &[piece.into()])
        }
    })
}

fn assert_all(data: &Data<u32>, expected: u32) -> Result<(), Error> {
    data.view(|rows| assert!(rows.iter().flatten().all(|&value| value == expected)))
}

/// Each task reads all of one vector and writes a piece of the other, and then the two swap.
fn swap(runtime: &Runtime, count: usize) -> Result<(), Error> {
    const ROUNDS: u32 = 4;
    let step = Codelet::new("step").cpu(|task| {
        let last = task.read::<u32>(0)?.last().copied().unwrap_or(0);
        task.write::<u32>(1)?.fill(last + 1);
        Ok(())
    });
    let [mut from, mut to] =
        [(); 2].map(|()| runtime.vector_from(vec![0u32; count * PIECE_LENGTH]));
    for _ in 0..ROUNDS {
        for piece in to.split(count) {
            runtime.task(&step).read(&from).write(&piece).submit()?;
        }
        std::mem::swap(&mut from, &mut to);
    }
    assert_all(&from, ROUNDS)
}

/// A task changes one piece of a vector and the next reads all of it, all queued before any runs.
fn alternate(runtime: &Runtime, increment: &Codelet, count: usize) -> Result<(), Error> {
    let look = Codelet::new("look").cpu(|task| task.read::<u32>(0).map(drop));
    let vector = runtime.vector_from(vec![0u32; count * PIECE_LENGTH]);
    runtime.pause();
    for piece in vector.split(count) {
        runtime.task(increment).read_write(&piece).submit()?;
        runtime.task(&look).read(&vector).submit()?;
    }
    runtime.resume();
    assert_all(&vector, 1)
}

/// One task for each piece of a vector, in the order that `arrange` gives.
fn pieces(
    runtime: &Runtime,
    increment: &Codelet,
    count: usize,
    arrange: fn(&mut [Data<u32>]),
) -> Result<(), Error> {
    let vector = runtime.vector_from(vec![0u32; count * PIECE_LENGTH]);
    let mut pieces = vector.split(count);
    arrange(&mut pieces);
    for piece in &pieces {
        runtime.task(increment).read_write(piece).submit()?;
    }
    assert_all(&vector, 1)
}

/// One task for each element on the diagonal of a matrix.
fn diagonal(runtime: &Runtime, increment: &Codelet, side: usize) -> Result<(), Error> {
    let matrix = runtime.matrix_from(vec![1u32; side * side], side, side, side)?;
    for index in 0..side {
        let block = matrix.block(index..index + 1, index..index + 1)?;
        runtime.task(increment).read_write(&block).submit()?;
    }
    matrix.view(|rows| assert!((0..side).all(|index| rows[index][index] == 2)))
}

/// A task for each row of a matrix and then for each column, twice, all queued before any runs. The
/// elements take no room, so the tasks alone do.
fn crossed(runtime: &Runtime, side: usize) -> Result<(), Error> {
    let nothing = Codelet::new("nothing").cpu(|_| Ok(()));
    let matrix = runtime.matrix_from(vec![(); side * side], side, side, side)?;
    runtime.pause();
    for strips in [matrix.split_rows(side), matrix.split(side)].iter().cycle().take(4) {
        for strip in strips {
            runtime.task(&nothing).read_write(strip).submit()?;
        }
    }
    runtime.resume();
    runtime.wait_all()?;
    assert_eq!(
        runtime.profile().iter().map(|worker| worker.tasks).sum::<u64>(),
        4 * side as u64 + 1
    );
    Ok(())
}

/// Tasks that each fill a megabyte of scratch space, and are all queued before the first runs.
fn scratch(runtime: &Runtime, count: usize) -> Result<(), Error> {
    let fill = Codelet::new("fill").cpu(|task| task.write::<u8>(0).map(|space| space.fill(1)));
    runtime.pause();
    for _ in 0..count {
        runtime.task(&fill).scratch::<u8>(SCRATCH_BYTES).submit()?;
    }
    runtime.resume();
    runtime.wait_all()
}

/// Two passes over many handles of 4 KiB, on a device.
fn handles(runtime: &Runtime, increment: &Codelet, count: usize) -> Result<(), Error> {
    let handles: Vec<_> = (0..count).map(|_| runtime.vector(&[0u32; HANDLE_LENGTH])).collect();
    for handle in handles.iter().chain(&handles) {
        runtime.task(increment).read_write(handle).submit()?;
    }
    handles.iter().try_for_each(|handle| assert_all(handle, 2))
}

/// The tasks of a product of matrices in `count` by `count` tiles, on a device. Two tiles are
/// multiplied element by element, which needs the same data as their true product.
fn tiles(runtime: &Runtime, count: usize) -> Result<(), Error> {
    if !MATRIX_SIDE.is_multiple_of(count) {
        return Err(Error::Misuse(format!("the number of tiles must divide {MATRIX_SIDE}")));
    }
    let program = Program::from_source(KERNELS);
    let multiply_add = Codelet::new("multiply_add").opencl(move |task| {
        let arguments = [task.piece(0)?.into(), task.piece(1)?.into(), task.piece(2)?.into()];
        let size = WorkSize::new([MATRIX_SIDE / count; 2]);
        // SAFETY: all three tiles have the launch's shape, and the leading dimension it assumes.
        unsafe { task.launch(&program, "multiply_add", size, &arguments) }
    });
    let filled = |value: u32| {
        runtime.matrix_from(
            vec![value; MATRIX_SIDE * MATRIX_SIDE],
            MATRIX_SIDE,
            MATRIX_SIDE,
            MATRIX_SIDE,
        )
    };
    let matrices = [filled(2)?, filled(3)?, filled(0)?];
    let [a, b, c] = matrices.each_ref().map(|matrix| matrix.tiles(count, count));
    for (a_band, c_band) in a.iter().zip(&c) {
        for (column, c_tile) in c_band.iter().enumerate() {
            for (a_tile, b_band) in a_band.iter().zip(&b) {
                runtime
                    .task(&multiply_add)
                    .read(a_tile)
                    .read(&b_band[column])
                    .read_write(c_tile)
                    .submit()?;
            }
        }
    }
    assert_all(&matrices[2], 6 * count as u32)
}
