// Applies a leaky ReLU to n floats, four per work-item with a scalar tail.
inline float4 leaky4(float4 v, float slope)
{
    return fmax(v, 0.0f) + slope * fmin(v, 0.0f);
}

__kernel void leaky_relu(__global const float *src, __global float *dst, float slope, int n)
{
    int v = get_global_id(0);
    int first = v * 4;
    if (first + 3 < n) {
        vstore4(leaky4(vload4(v, src), slope), v, dst);
    } else {
        for (int t = first; t < n; t++)
            dst[t] = src[t] > 0.0f ? src[t] : slope * src[t];
    }
}
