//! The three steps of a tiled Cholesky factorisation, by the system's BLAS.
//!
//! BLAS stores a matrix by columns, and so sees each tile transposed: the upper triangle here is
//! its lower one.

use std::ffi::{c_char, c_int};

use libloading::Library;
use starpu_runtime::{Error, Rows, RowsMut};

// Fortran takes every argument by reference, and then the length of each string.
type Flag = *const c_char;
type Int = *const c_int;
type In = *const f32;
type Out = *mut f32;
type Scal = unsafe extern "C" fn(Int, In, Out, Int);
type Syr = unsafe extern "C" fn(Flag, Int, In, In, Int, Out, Int, usize);
#[rustfmt::skip]
type Trsm = unsafe extern "C" fn(
    Flag, Flag, Flag, Flag, Int, Int, In, In, Int, Out, Int, usize, usize, usize, usize,
);
#[rustfmt::skip]
type Gemm = unsafe extern "C" fn(
    Flag, Flag, Int, Int, Int, In, In, Int, In, Int, In, Out, Int, usize, usize,
);

const LOWER: Flag = c"L".as_ptr();
const RIGHT: Flag = c"R".as_ptr();
const TRANSPOSED: Flag = c"T".as_ptr();
const PLAIN: Flag = c"N".as_ptr();

#[derive(Clone, Copy)]
pub struct Blas {
    scal: Scal,
    syr: Syr,
    trsm: Trsm,
    gemm: Gemm,
}

impl Blas {
    /// Loads the library for good. An application would link to it instead.
    pub fn load() -> Result<Self, libloading::Error> {
        // SAFETY: loading BLAS has no conditions, and these are its routines' signatures.
        unsafe {
            let library = Box::leak(Box::new(Library::new("libblas.so.3")?));
            Ok(Self {
                scal: *library.get("sscal_")?,
                syr: *library.get("ssyr_")?,
                trsm: *library.get("strsm_")?,
                gemm: *library.get("sgemm_")?,
            })
        }
    }

    /// Replaces the upper triangle of a square tile with `U`, where the tile was `Uᵀ U`.
    pub fn factor(self, mut tile: RowsMut<f32>) -> Result<(), Error> {
        let ((side, columns), stride) = (tile.shape(), tile.leading_dimension());
        assert_eq!(side, columns);
        for step in 0..side {
            if tile[step][step] <= 0.0 {
                return Err(Error::codelet("the matrix is not positive definite"));
            }
            let pivot = tile[step][step].sqrt();
            tile[step][step] = pivot;
            let rest = int(side - step - 1);
            let row = tile.as_mut_ptr().wrapping_add(step * stride + step + 1);
            let corner = row.wrapping_add(stride);
            // SAFETY: the tile has `rest` elements after the pivot, and a square of them below.
            unsafe {
                (self.scal)(&rest, &pivot.recip(), row, &1);
                (self.syr)(LOWER, &rest, &-1.0, row, &1, corner, &int(stride), 1);
            }
        }
        Ok(())
    }

    /// Replaces `tile` with `X`, where `Uᵀ X` was the tile.
    pub fn solve(self, u: Rows<f32>, mut tile: RowsMut<f32>) {
        let (rows, columns) = tile.shape();
        assert_eq!(u.shape(), (rows, rows));
        let [m, n, u_stride, stride] =
            [columns, rows, u.leading_dimension(), tile.leading_dimension()].map(int);
        let (u, x) = (u.as_ptr(), tile.as_mut_ptr());
        // SAFETY: the sizes and strides are those of the two tiles.
        unsafe {
            (self.trsm)(
                RIGHT, LOWER, TRANSPOSED, PLAIN, &m, &n, &1.0, u, &u_stride, x, &stride, 1, 1, 1, 1,
            )
        };
    }

    /// Subtracts `Aᵀ B` from `tile`.
    pub fn update(self, a: Rows<f32>, b: Rows<f32>, mut tile: RowsMut<f32>) {
        let ((rows, columns), (depth, _)) = (tile.shape(), a.shape());
        assert_eq!((a.shape(), b.shape()), ((depth, rows), (depth, columns)));
        let [m, n, k] = [columns, rows, depth].map(int);
        let [a_stride, b_stride, stride] =
            [a.leading_dimension(), b.leading_dimension(), tile.leading_dimension()].map(int);
        let (a, b, c) = (a.as_ptr(), b.as_ptr(), tile.as_mut_ptr());
        // SAFETY: the sizes and strides are those of the three tiles.
        unsafe {
            (self.gemm)(
                PLAIN, TRANSPOSED, &m, &n, &k, &-1.0, b, &b_stride, a, &a_stride, &1.0, c, &stride,
                1, 1,
            )
        };
    }
}

fn int(size: usize) -> c_int {
    size.try_into().expect("BLAS takes sizes of 32 bits")
}
