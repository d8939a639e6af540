/* Evaluates a Chebyshev series of ncoef terms at npts points by Clenshaw's recurrence. */
__kernel void chebev(int npts, int ncoef, __global const float *coef,
                     __global const float *xs, __global float *fx)
{
    size_t ip = get_global_id(0);
    float b0, b1, b2, x;
    int m;

    if (ip >= (size_t) npts) return;

    x = xs[ip];
    b1 = 0.0f;
    b2 = 0.0f;
    for (m = ncoef - 1; m >= 1; m--) {
        b0 = 2.0f * x * b1 - b2 + coef[m];
        b2 = b1;
        b1 = b0;
    }
    fx[ip] = x * b1 - b2 + coef[0];
}
