// Homework 3: tiled C = A * B, where A is M x K and B is K x N.
#define TS 8

__kernel __attribute__((reqd_work_group_size(TS, TS, 1)))
void matmul_tiled(int M, int N, int K, __global float *A, __global float *B, __global float *C)
{
    __local float As[TS][TS];
    __local float Bs[TS][TS];
    int c = get_local_id(0), r = get_local_id(1);
    int col = get_global_id(0), row = get_global_id(1);
    float sum = 0;

    for (int t = 0; t < (K + TS - 1) / TS; t++) {
        if (row < M && t*TS + c < K) As[r][c] = A[row*K + t*TS + c];
        else As[r][c] = 0;
        if (col < N && t*TS + r < K) Bs[r][c] = B[(t*TS + r)*N + col];
        else Bs[r][c] = 0;
        barrier(CLK_LOCAL_MEM_FENCE); // wait for the tiles

        for (int k = 0; k < TS; k++)
            sum += As[r][k] * Bs[k][c];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < M && col < N)
        C[row*N + col] = sum;
}
