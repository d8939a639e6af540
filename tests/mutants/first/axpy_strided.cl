// Computes y = alpha * x + y on vectors with BLAS-style offsets and positive increments.
__kernel void saxpy_strided(const int n, const float alpha,
                            __global const float *x, const int offx, const int incx,
                            __global float *y, const int offy, const int incy)
{
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) {
        const float xv = x[offx + i * incx];
        const int iy = offy + i * incy;
        y[iy] = fma(alpha, xv, y[iy]);
    }
}
