// Multiplies a sparse matrix in CSR form by a dense vector, one row per work-item.
__kernel void spmv_csr(const int num_rows,
                       __global const int *row_ptr,
                       __global const int *col_idx,
                       __global const float *values,
                       __global const float *x,
                       __global float *y)
{
    const int row = get_global_id(0);
    if (row >= num_rows)
        return;

    float dotp = 0.0f;
    const int end = row_ptr[row + 1];
    for (int jj = row_ptr[row]; jj < end; ++jj)
        dotp += values[jj] * x[col_idx[jj]];
    y[row] = dotp;
}
