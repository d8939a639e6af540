// Performs one damped Jacobi sweep on an ELLPACK sparse system whose padding slots hold column -1.
__kernel void jacobi_ell(const int num_rows, const int slots_per_row, const int pitch,
                         __global const int *col_idx, __global const float *coeff,
                         __global const float *rhs, __global const float *x_old,
                         __global float *x_new, const float omega)
{
    const int r = get_global_id(0);
    if (r < num_rows) {
        float diag = 1.0f;
        float residual = rhs[r];
        for (int s = 0; s < slots_per_row; s++) {
            const int at = s * pitch + r;
            const int c = col_idx[at];
            if (c < 0) continue;
            if (c == r) diag = coeff[at];
            residual -= coeff[at] * x_old[c];
        }
        x_new[r] = x_old[r] + omega * residual / diag;
    }
}
