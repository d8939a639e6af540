/* y := alpha*x + beta*y on strided vectors, for positive increments. */
#define TYPE float

__kernel void Saxpby_kernel(TYPE alpha, __global const TYPE *_X, TYPE beta,
                            __global TYPE *_Y, uint N,
                            uint offx, int incx, uint offy, int incy)
{
    __global const TYPE *X = _X + offx;
    __global TYPE *Y = _Y + offy;

    const uint gIdx = get_global_id(0);
    if (gIdx >= N) {
        return;
    }

    TYPE xv = X[gIdx * incx];
    TYPE yv = Y[gIdx * incy];
    Y[gIdx * incy] = mad(alpha, xv, beta * yv);
}
