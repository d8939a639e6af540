//! Codelets that call cuBLAS and cuSOLVER on their tasks' pieces.
//!
//! The libraries store a matrix by columns, and so see each piece transposed.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use libloading::Library;
use starpu_runtime::{Codelet, CudaTask, Error};

type Handle = *mut c_void;
type Int = c_int;
type Doubles = *mut f64;
type Create = unsafe extern "C" fn(&mut Handle) -> Int;
type SetStream = unsafe extern "C" fn(Handle, Handle) -> Int;
type Copy = unsafe extern "C" fn(Handle, Int, Doubles, Int, Doubles, Int) -> Int;
type Gemm = unsafe extern "C" fn(
    Handle,
    Int,
    Int,
    Int,
    Int,
    Int,
    &f64,
    Doubles,
    Int,
    Doubles,
    Int,
    &f64,
    Doubles,
    Int,
) -> Int;
type Syrk =
    unsafe extern "C" fn(Handle, Int, Int, Int, Int, &f64, Doubles, Int, &f64, Doubles, Int) -> Int;
type Trsm = unsafe extern "C" fn(
    Handle,
    Int,
    Int,
    Int,
    Int,
    Int,
    Int,
    &f64,
    Doubles,
    Int,
    Doubles,
    Int,
) -> Int;
type PotrfSize = unsafe extern "C" fn(Handle, Int, Int, Doubles, Int, &mut Int) -> Int;
type Potrf = unsafe extern "C" fn(Handle, Int, Int, Doubles, Int, Doubles, Int, *mut Int) -> Int;

const PLAIN: Int = 0;
const TRANSPOSED: Int = 1;
const LOWER: Int = 0;
const RIGHT: Int = 1;
const NON_UNIT: Int = 0;

// An application would link to them instead.
static CUBLAS: LazyLock<Library> = LazyLock::new(|| load(["libcublas.so.12", "libcublas.so.13"]));
static CUSOLVER: LazyLock<Library> =
    LazyLock::new(|| load(["libcusolver.so.11", "libcusolver.so.12"]));

thread_local! {
    // A worker calls its codelets on one thread, with its card's context, so each gets its own.
    static BLAS: Handle = create("cublasCreate_v2");
    static SOLVER: Handle = create("cusolverDnCreate");
}

/// A piece as the libraries take it.
struct Matrix {
    start: Doubles,
    rows: Int,
    columns: Int,
    stride: Int,
}

fn load(names: [&str; 2]) -> Library {
    // SAFETY: loading these libraries has no conditions.
    let open = |name| unsafe { Library::new(name) };
    let loaded = open(names[0]).or_else(|first| open(names[1]).map_err(|second| [first, second]));
    loaded.unwrap_or_else(|errors| panic!("add the toolkit to LD_LIBRARY_PATH: {errors:?}"))
}

/// # Safety
/// `F` must be the function's type.
unsafe fn function<F: Clone>(name: &str) -> F {
    let library = if name.starts_with("cublas") { &CUBLAS } else { &CUSOLVER };
    // SAFETY: the caller promises the type, and the libraries are never unloaded.
    F::clone(&*unsafe { library.get::<F>(name) }.unwrap_or_else(|_| panic!("there is no {name}")))
}

fn check(status: Int) -> Result<(), Error> {
    if status == 0 {
        Ok(())
    } else {
        Err(Error::codelet(format!("the library gave status {status}")))
    }
}

fn create(name: &str) -> Handle {
    let mut handle = null_mut();
    // SAFETY: both libraries make a handle in this way.
    assert_eq!(unsafe { function::<Create>(name)(&mut handle) }, 0, "{name} failed");
    handle
}

/// Returns this worker's handle, set to the task's stream.
fn blas(task: &CudaTask) -> Result<Handle, Error> {
    let handle = BLAS.with(|handle| *handle);
    // SAFETY: the handle and the stream belong to the current context.
    check(unsafe { function::<SetStream>("cublasSetStream_v2")(handle, task.stream()) })
        .map(|()| handle)
}

fn solver(task: &CudaTask) -> Result<Handle, Error> {
    let handle = SOLVER.with(|handle| *handle);
    // SAFETY: the handle and the stream belong to the current context.
    check(unsafe { function::<SetStream>("cusolverDnSetStream")(handle, task.stream()) })
        .map(|()| handle)
}

fn matrix(task: &CudaTask, index: usize) -> Result<Matrix, Error> {
    let (piece, int) =
        (task.piece(index)?, |size: usize| Int::try_from(size).map_err(Error::codelet));
    let (columns, rows) = piece.shape();
    Ok(Matrix {
        start: piece.pointer(),
        rows: int(rows)?,
        columns: int(columns)?,
        stride: int(piece.leading_dimension())?,
    })
}

/// Adds the product of pieces 0 and 1 to piece 2.
pub fn multiply_add() -> Codelet {
    Codelet::new("dgemm").cuda(|task| {
        let (a, b, c, gemm) =
            (matrix(task, 0)?, matrix(task, 1)?, matrix(task, 2)?, "cublasDgemm_v2");
        // SAFETY: the sizes and strides are those of the pieces, of which the task writes the last.
        check(unsafe {
            function::<Gemm>(gemm)(
                blas(task)?,
                PLAIN,
                PLAIN,
                c.rows,
                c.columns,
                b.columns,
                &1.0,
                b.start,
                b.stride,
                a.start,
                a.stride,
                &1.0,
                c.start,
                c.stride,
            )
        })
    })
}

/// Copies piece 0 to piece 1. Neither may have gaps.
pub fn copy() -> Codelet {
    Codelet::new("dcopy").cuda(|task| {
        let (from, to) = (matrix(task, 0)?, matrix(task, 1)?);
        // SAFETY: both pieces have that many elements in a row, and the task writes the second.
        check(unsafe {
            function::<Copy>("cublasDcopy_v2")(
                blas(task)?,
                from.rows * from.columns,
                from.start,
                1,
                to.start,
                1,
            )
        })
    })
}

/// Sends the number of elements that [`factor`] needs as its space for piece 0.
pub fn ask_for_space(answer: std::sync::mpsc::Sender<usize>) -> Codelet {
    Codelet::new("dpotrf's space").cuda(move |task| {
        let (a, mut count) = (matrix(task, 0)?, 0);
        // SAFETY: the call only writes the count.
        check(unsafe {
            function::<PotrfSize>("cusolverDnDpotrf_bufferSize")(
                solver(task)?,
                LOWER,
                a.rows,
                a.start,
                a.stride,
                &mut count,
            )
        })?;
        answer.send(count as usize).map_err(Error::codelet)
    })
}

/// Replaces the upper triangle of piece 0 with `U`, where it was `Uᵀ U`. Piece 1 is space to work
/// in, and piece 2 gets 0 if the matrix was positive definite.
pub fn factor() -> Codelet {
    Codelet::new("dpotrf").cuda(|task| {
        let (a, space, status) = (matrix(task, 0)?, matrix(task, 1)?, task.piece(2)?.pointer());
        // SAFETY: the sizes and strides are those of the pieces, all of which the task writes.
        check(unsafe {
            function::<Potrf>("cusolverDnDpotrf")(
                solver(task)?,
                LOWER,
                a.rows,
                a.start,
                a.stride,
                space.start,
                space.rows,
                status,
            )
        })
    })
}

/// Replaces piece 1 with `X`, where it was `Uᵀ X` and `U` is piece 0.
pub fn solve() -> Codelet {
    Codelet::new("dtrsm").cuda(|task| {
        let (u, x) = (matrix(task, 0)?, matrix(task, 1)?);
        // SAFETY: the sizes and strides are those of the pieces, of which the task writes the last.
        check(unsafe {
            function::<Trsm>("cublasDtrsm_v2")(
                blas(task)?,
                RIGHT,
                LOWER,
                TRANSPOSED,
                NON_UNIT,
                x.rows,
                x.columns,
                &1.0,
                u.start,
                u.stride,
                x.start,
                x.stride,
            )
        })
    })
}

/// Subtracts `Aᵀ A` from the upper triangle of piece 1, where `A` is piece 0.
pub fn update_diagonal() -> Codelet {
    Codelet::new("dsyrk").cuda(|task| {
        let (a, c) = (matrix(task, 0)?, matrix(task, 1)?);
        // SAFETY: the sizes and strides are those of the pieces, of which the task writes the last.
        check(unsafe {
            function::<Syrk>("cublasDsyrk_v2")(
                blas(task)?,
                LOWER,
                PLAIN,
                c.rows,
                a.columns,
                &-1.0,
                a.start,
                a.stride,
                &1.0,
                c.start,
                c.stride,
            )
        })
    })
}

/// Subtracts `Aᵀ B` from piece 2, where those are pieces 0 and 1.
pub fn update() -> Codelet {
    Codelet::new("dgemm, transposed").cuda(|task| {
        let (a, b, c, gemm) =
            (matrix(task, 0)?, matrix(task, 1)?, matrix(task, 2)?, "cublasDgemm_v2");
        // SAFETY: the sizes and strides are those of the pieces, of which the task writes the last.
        check(unsafe {
            function::<Gemm>(gemm)(
                blas(task)?,
                PLAIN,
                TRANSPOSED,
                c.rows,
                c.columns,
                a.columns,
                &-1.0,
                b.start,
                b.stride,
                a.start,
                a.stride,
                &1.0,
                c.start,
                c.stride,
            )
        })
    })
}
