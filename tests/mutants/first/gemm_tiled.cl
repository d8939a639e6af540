// Computes the row-major product C (M x N) = A (M x K) * B (K x N) with square tiles in local memory.
#define TS 8

__kernel __attribute__((reqd_work_group_size(TS, TS, 1)))
void gemm_tiled(const int M, const int N, const int K,
                const __global float *A, const __global float *B, __global float *C)
{
    __local float Asub[TS][TS];
    __local float Bsub[TS][TS];
    const int tx = get_local_id(0), ty = get_local_id(1);
    const int col = get_global_id(0), row = get_global_id(1);

    float acc = 0.0f;
    for (int k0 = 0; k0 < K; k0 += TS) {
        Asub[ty][tx] = (row < M && k0 + tx < K) ? A[row * K + k0 + tx] : 0.0f;
        Bsub[ty][tx] = (k0 + ty < K && col < N) ? B[(k0 + ty) * N + col] : 0.0f;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TS; k++)
            acc += Asub[ty][k] * Bsub[k][tx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < M && col < N)
        C[row * N + col] = acc;
}
