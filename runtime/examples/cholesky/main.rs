//! `cholesky [SIDE [TILES]]`: factors a matrix of `SIDE` rows as `Uᵀ U`, in `TILES` by `TILES`
//! tiles, and checks the factor against the matrix. CPU workers call BLAS, and devices share the
//! updates, which are most of the work.

mod blas;

use std::process::ExitCode;
use std::time::Instant;

use blas::Blas;
use starpu_runtime::{Argument, Codelet, Data, Error, Program, Runtime, Settings, WorkSize};

const KERNEL: &str = "
kernel void update(global const float *a, ulong a_at, global const float *b, ulong b_at,
                   global float *tile, ulong tile_at, ulong stride, ulong depth) {
    size_t column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (ulong k = 0; k < depth; k++) sum += a[a_at + k * stride + row] * b[b_at + k * stride + column];
    tile[tile_at + row * stride + column] -= sum;
}";

/// Rounding gives about a hundredth of this, and one missed update more than ten times as much.
const TOLERANCE: f64 = 1e-4;

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<(), Error> {
    let sizes: Result<Vec<usize>, _> = std::env::args().skip(1).map(|word| word.parse()).collect();
    let (side, tile_count) = match sizes.as_deref() {
        Ok([]) => (1024, 8),
        Ok(&[side]) if side > 0 => (side, side.div_ceil(128)),
        Ok(&[side, tiles]) if (1..=side).contains(&tiles) => (side, tiles),
        _ => {
            return Err(Error::Misuse(
                "usage: cholesky [SIDE [TILES]], with 1 to SIDE tiles".into(),
            ));
        }
    };
    let blas = Blas::load()
        .map_err(|error| Error::Resource(format!("libblas.so.3 is needed (libblas3): {error}")))?;
    let runtime = Runtime::start(&Settings::from_env()?)?;
    let input = positive_definite(side);
    let matrix = runtime.matrix_from(input.clone(), side, side, side)?;

    let start = Instant::now();
    submit_tasks(&runtime, blas, &matrix.tiles(tile_count, tile_count))?;
    let factor = matrix.into_vec()?;
    let seconds = start.elapsed().as_secs_f64();

    let gigaflops = (side as f64).powi(3) / 3e9 / seconds;
    println!("Factored in {:.1} ms: {gigaflops:.1} GFlop/s", seconds * 1e3);
    for (worker, profile) in runtime.workers().iter().zip(runtime.profile()) {
        println!("{}: {} tasks", worker.name, profile.tasks);
    }
    let error = relative_error(&input, &factor, side);
    if error.is_nan() || error > TOLERANCE {
        return Err(Error::codelet(format!("the factor is wrong by {error:.1e}")));
    }
    println!("The factor is right to {error:.1e}");
    runtime.shutdown()
}

/// The loops are those of the sequential algorithm. The runtime finds what can run side by side.
fn submit_tasks(runtime: &Runtime, blas: Blas, tiles: &[Vec<Data<f32>>]) -> Result<(), Error> {
    let factor = Codelet::new("factor").cpu(move |task| blas.factor(task.write_rows(0)?));
    let solve = Codelet::new("solve").cpu(move |task| {
        blas.solve(task.read_rows(0)?, task.write_rows(1)?);
        Ok(())
    });
    let update = update_codelet(blas);
    for (step, band) in tiles.iter().enumerate() {
        // What the next step waits for goes first, so that workers never run out of tasks.
        runtime.task(&factor).read_write(&band[step]).priority(2).submit()?;
        for tile in &band[step + 1..] {
            runtime.task(&solve).read(&band[step]).read_write(tile).priority(1).submit()?;
        }
        for row in step + 1..tiles.len() {
            for column in row..tiles.len() {
                let task = runtime.task(&update).read(&band[row]).read(&band[column]);
                task.read_write(&tiles[row][column]).priority((row == step + 1).into()).submit()?;
            }
        }
    }
    Ok(())
}

fn update_codelet(blas: Blas) -> Codelet {
    let program = Program::from_source(KERNEL);
    Codelet::new("update")
        .cpu(move |task| {
            blas.update(task.read_rows(0)?, task.read_rows(1)?, task.write_rows(2)?);
            Ok(())
        })
        .opencl(move |task| {
            let (a, b, tile) = (task.piece(0)?, task.piece(1)?, task.piece(2)?);
            let (rows, columns) = tile.shape();
            let [stride, depth] =
                [tile.leading_dimension(), a.shape().0].map(|size| Argument::value(size as u64));
            let arguments = [a.into(), b.into(), tile.into(), stride, depth];
            // SAFETY: there is one work-item for each element of the tile. `a` has a column for
            // each of its rows and `b` for each of its columns, and all three are of one matrix.
            unsafe { task.launch(&program, "update", WorkSize::new([columns, rows]), &arguments) }
        })
}

/// Returns a random symmetric matrix, whose diagonal outweighs the eigenvalues of the rest.
fn positive_definite(side: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut matrix = vec![2.0 * (side as f32).sqrt(); side * side];
    for row in 0..side {
        for column in 0..row {
            let value = 2.0 * random.f32() - 1.0;
            (matrix[row * side + column], matrix[column * side + row]) = (value, value);
        }
    }
    matrix
}

/// Compares `A x` with `Uᵀ U x` for a random `x`, which is much cheaper than forming `Uᵀ U`.
fn relative_error(matrix: &[f32], factor: &[f32], side: usize) -> f64 {
    let mut random = fastrand::Rng::with_seed(2);
    let x: Vec<f64> = (0..side).map(|_| 1.0 + random.f64()).collect();
    let dot =
        |row: &[f32], x: &[f64]| row.iter().zip(x).map(|(&a, x)| f64::from(a) * x).sum::<f64>();
    let expected: Vec<f64> = matrix.chunks(side).map(|row| dot(row, &x)).collect();
    let mut differences = expected.clone();
    for (index, row) in factor.chunks(side).enumerate() {
        let product = dot(&row[index..], &x[index..]);
        for (difference, &u) in differences[index..].iter_mut().zip(&row[index..]) {
            *difference -= f64::from(u) * product;
        }
    }
    let largest = |values: &[f64]| values.iter().map(|value| value.abs()).max_by(f64::total_cmp);
    largest(&differences).unwrap_or(0.0) / largest(&expected).unwrap_or(1.0)
}
