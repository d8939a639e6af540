//! `cuda_blas [SIDE [TILE]]`: a product and a Cholesky factorisation in FP64 on one CUDA card, by
//! cuBLAS and cuSOLVER on tiles, beside one call of each on the whole matrices. Every result is
//! spot-checked.

mod libraries;

use std::time::Instant;

use starpu_runtime::{Data, Error, Runtime, Settings};

const USAGE: &str = "usage: cuda_blas [SIDE [TILE]], where TILE divides SIDE";
/// Each figure is the best of this many rounds.
const ROUNDS: usize = 2;
/// This many bands of the product are worked on at a time, so that each tile of B serves them all
/// while it is on the card.
const BANDS_AT_ONCE: usize = 8;
const SPOT_CHECKS: usize = 20;

type Matrix = Data<f64>;

#[derive(Clone, Copy)]
struct Sizes {
    side: usize,
    tiles: usize,
}

/// A symmetric matrix of values that look random, with a diagonal that makes it positive definite.
fn element(seed: u64, side: usize, row: usize, column: usize) -> f64 {
    let place = (row.min(column) * side + row.max(column)) as u64;
    fastrand::Rng::with_seed(place ^ seed << 48).f64() - 0.5
        + if row == column { side as f64 } else { 0.0 }
}

fn values(seed: u64, side: usize) -> Vec<f64> {
    let mut values = vec![0.0; side * side];
    let rows_each = side.div_ceil(std::thread::available_parallelism().map_or(1, usize::from));
    std::thread::scope(|scope| {
        for (band, part) in values.chunks_mut(rows_each * side).enumerate() {
            scope.spawn(move || {
                for (row, values) in (band * rows_each..).zip(part.chunks_mut(side)) {
                    (0..)
                        .zip(values)
                        .for_each(|(column, value)| *value = element(seed, side, row, column));
                }
            });
        }
    });
    values
}

fn register(runtime: &Runtime, values: [Vec<f64>; 3], side: usize) -> Result<[Matrix; 3], Error> {
    let [a, b, c] = values.map(|values| runtime.matrix_from(values, side, side, side));
    let matrices = [a?, b?, c?];
    if !matrices.iter().all(Data::pin) {
        eprintln!("note: the matrices could not be pinned, so copies will be slow");
    }
    Ok(matrices)
}

/// Prints the best time of `work`. `prepare` comes before each round, and is not timed.
fn time(
    label: &str,
    runtime: &Runtime,
    prepare: impl Fn() -> Result<(), Error>,
    work: impl Fn() -> Result<(), Error>,
) -> Result<(), Error> {
    let mut best = f64::INFINITY;
    for _ in 0..ROUNDS {
        prepare().and(runtime.wait_all())?;
        let start = Instant::now();
        work().and(runtime.wait_all())?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{label}: {best:.4} s");
    Ok(())
}

/// With one tile, this is one call.
fn multiply_add(runtime: &Runtime, matrices: &[Matrix; 3], tiles: usize) -> Result<(), Error> {
    let ([a, b, c], gemm) =
        (matrices.each_ref().map(|matrix| matrix.tiles(tiles, tiles)), libraries::multiply_add());
    for first in (0..tiles).step_by(BANDS_AT_ONCE) {
        for (j, i) in
            (0..tiles).flat_map(|j| (first..tiles.min(first + BANDS_AT_ONCE)).map(move |i| (j, i)))
        {
            for (left, band) in a[i].iter().zip(&b) {
                runtime.task(&gemm).read(left).read(&band[j]).read_write(&c[i][j]).submit()?;
            }
        }
    }
    Ok(())
}

/// Each band comes home as soon as it is done.
fn multiply_add_and_fetch(
    runtime: &Runtime,
    matrices: &[Matrix; 3],
    tiles: usize,
) -> Result<(), Error> {
    multiply_add(runtime, matrices, tiles)?;
    matrices[2].split_rows(tiles).iter().try_for_each(|band| band.view(|_| ()))
}

/// C must be what it was, plus the product this many times.
fn check_product(c: &Matrix, times: usize, side: usize) -> Result<(), Error> {
    for _ in 0..SPOT_CHECKS {
        let (i, j) = (fastrand::usize(..side), fastrand::usize(..side));
        let product: f64 = (0..side).map(|k| element(0, side, i, k) * element(1, side, k, j)).sum();
        assert_near(
            c.block(i..i + 1, j..j + 1)?.gather()?[0],
            element(2, side, i, j) + times as f64 * product,
        );
    }
    Ok(())
}

fn assert_near(found: f64, expected: f64) {
    assert!(
        (found - expected).abs() <= 1e-7 * expected.abs().max(1.0),
        "{found} is not {expected}"
    );
}

fn cholesky(
    runtime: &Runtime,
    matrix: &Matrix,
    tiles: usize,
    space: &Matrix,
    status: &Data<i32>,
) -> Result<(), Error> {
    let (factor, solve) = (libraries::factor(), libraries::solve());
    let (update, update_diagonal, a) =
        (libraries::update(), libraries::update_diagonal(), matrix.tiles(tiles, tiles));
    for (k, status) in status.split(tiles).iter().enumerate() {
        runtime.task(&factor).read_write(&a[k][k]).write(space).write(status).submit()?;
        for tile in &a[k][k + 1..] {
            runtime.task(&solve).read(&a[k][k]).read_write(tile).submit()?;
        }
        for i in k + 1..tiles {
            runtime.task(&update_diagonal).read(&a[k][i]).read_write(&a[i][i]).submit()?;
            for j in i + 1..tiles {
                runtime
                    .task(&update)
                    .read(&a[k][i])
                    .read(&a[k][j])
                    .read_write(&a[i][j])
                    .submit()?;
            }
        }
    }
    Ok(())
}

/// Factors copies of `source`, which must be the matrix of seed 0, in `target`.
fn time_cholesky(
    label: &str,
    runtime: &Runtime,
    [source, target]: [&Matrix; 2],
    Sizes { side, tiles }: Sizes,
) -> Result<(), Error> {
    let (sender, answer) = std::sync::mpsc::channel();
    runtime
        .task(&libraries::ask_for_space(sender))
        .read(&source.tiles(tiles, tiles)[0][0])
        .run()?;
    let space = runtime.vector_from(vec![0.0; answer.recv().map_err(Error::codelet)?.max(1)]);
    let status = runtime.vector(&vec![-1; tiles]);
    let copy = || runtime.task(&libraries::copy()).read(source).write(target).submit().map(drop);
    time(label, runtime, copy, || cholesky(runtime, target, tiles, &space, &status))?;

    assert_eq!(status.gather()?, vec![0; tiles]);
    for _ in 0..SPOT_CHECKS {
        let (i, j) = (fastrand::usize(..side), fastrand::usize(..side));
        let [left, right] =
            [i, j].map(|column| target.block(0..i.min(j) + 1, column..column + 1)?.gather());
        assert_near(left?.iter().zip(right?).map(|(a, b)| a * b).sum(), element(0, side, i, j));
    }
    Ok(())
}

fn main() -> Result<(), Error> {
    let number = |index, default| {
        std::env::args().nth(index).map_or(Some(default), |text| text.parse().ok())
    };
    let sizes = number(1, 32_768usize)
        .zip(number(2, 2048))
        .filter(|&(side, tile)| side > 0 && side.is_multiple_of(tile));
    let Some((side, tiles)) = sizes.map(|(side, tile)| (side, side / tile)) else {
        return Err(Error::Misuse(USAGE.into()));
    };
    let settings = Settings::from_env()?.opencl_workers(0).cuda_devices(1).cpu_workers(1);

    // A budget of one matrix is a third of the data.
    let third_mib = (side * side * size_of::<f64>()).div_ceil(1 << 20);
    let short =
        Runtime::start(&settings.clone().with("STARPU_LIMIT_CUDA_MEM", third_mib.to_string())?)?;
    let matrices = register(&short, [0, 1, 2].map(|seed| values(seed, side)), side)?;
    time(
        "Product in tiles, in a third of the memory",
        &short,
        || Ok(()),
        || multiply_add_and_fetch(&short, &matrices, tiles),
    )?;
    check_product(&matrices[2], ROUNDS, side)?;
    let [a, b, c] = matrices.map(Data::into_vec);
    short.shutdown()?;

    let runtime = Runtime::start(&settings)?;
    let matrices = register(&runtime, [a?, b?, c?], side)?;
    let [a, _, c] = &matrices;
    // A task that may have written a matrix on the host puts the card's copy out of date.
    let touch = starpu_runtime::Codelet::new("touch").cpu(|_| Ok(()));
    let take_home = || {
        matrices
            .iter()
            .try_for_each(|matrix| runtime.task(&touch).read_write(matrix).run().map(drop))
    };
    for (how, tiles) in [("one call", 1), ("tiles", tiles)] {
        time(&format!("Product in {how}, from the host and back"), &runtime, take_home, || {
            multiply_add_and_fetch(&runtime, &matrices, tiles)
        })?;
        time(
            &format!("Product in {how}, on the card"),
            &runtime,
            || Ok(()),
            || multiply_add(&runtime, &matrices, tiles),
        )?;
    }
    check_product(c, 5 * ROUNDS, side)?;
    for (how, tiles) in [("one call", 1), ("tiles", tiles)] {
        time_cholesky(
            &format!("Cholesky in {how}, on the card"),
            &runtime,
            [a, c],
            Sizes { side, tiles },
        )?;
    }
    runtime.shutdown()
}
