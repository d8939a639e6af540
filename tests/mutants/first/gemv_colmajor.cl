// Computes y = alpha * A * x + beta * y for a column-major m x n matrix with leading dimension lda.
#define A_AT(r, c) a[a_offset + (c) * lda + (r)]

__kernel void sgemv_n(int m, int n, float alpha,
                      __global const float *a, int a_offset, int lda,
                      __global const float *x, int x_offset,
                      float beta, __global float *y, int y_offset)
{
    int r = get_global_id(0);
    if (r < m) {
        x += x_offset;
        y += y_offset;
        float t = 0.0f;
        for (int c = 0; c < n; c++)
            t = mad(A_AT(r, c), x[c], t);
        y[r] = alpha * t + beta * y[r];
    }
}
