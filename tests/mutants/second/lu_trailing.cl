/* Applies the rank-one update of LU step k to the trailing part of a column-major m by n matrix. */
typedef float real_t;

__kernel void getf2_update(const int m, const int n, const int k,
                           __global real_t *A, const int offA, const int lda)
{
    const int i = k + 1 + (int)get_global_id(0);
    const int j = k + 1 + (int)get_global_id(1);

    if (i < m && j < n) {
        const real_t l = A[offA + k * lda + i];
        const real_t u = A[offA + j * lda + k];
        A[offA + j * lda + i] -= l * u;
    }
}
