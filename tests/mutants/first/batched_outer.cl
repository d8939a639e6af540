// Adds the outer product of two complex vectors to a matrix, for each member of a batch.
static inline float2 cmul(float2 p, float2 q)
{
    return (float2)(p.x * q.x - p.y * q.y, p.x * q.y + p.y * q.x);
}

__kernel void cgeru_batched(const uint M, const uint N, const uint batchCount,
                            __global const float2 *X, __global const float2 *Y,
                            __global float2 *C, const uint offC, const uint ldc)
{
    const size_t j = get_global_id(0), i = get_global_id(1), b = get_global_id(2);

    if (j < N && i < M && b < batchCount) {
        __global float2 *mat = C + offC;
        mat += b * M * ldc;
        mat[i * ldc + j] += cmul(X[b * M + i], Y[b * N + j]);
    }
}
