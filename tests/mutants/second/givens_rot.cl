// Applies a Givens plane rotation to a pair of strided vectors.
#define FOR_EACH(i, n) for (int i = get_global_id(0); i < (n); i += get_global_size(0))

__kernel void srot(int n, __global float *X, int offx, int incx,
                   __global float *Y, int offy, int incy, float c, float s)
{
    FOR_EACH(k, n) {
        __global float *px = X + offx + k * incx;
        __global float *py = Y + offy + k * incy;
        const float t = c * *px + s * *py;
        *py = c * *py - s * *px;
        *px = t;
    }
}
