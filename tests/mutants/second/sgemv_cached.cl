// Computes y = alpha * A * x + beta * y for a column-major matrix, caching pieces of x in local memory.
#define WGS 32

__kernel __attribute__((reqd_work_group_size(WGS, 1, 1)))
void sgemv_n(const int M, const int N, const float alpha,
             const __global float* restrict a, const int a_offset, const int a_ld,
             const __global float* restrict x, const int x_offset, const int x_inc,
             const float beta, __global float* y, const int y_offset, const int y_inc) {
  __local float xs[WGS];
  const int row = get_global_id(0);
  const int lane = get_local_id(0);
  float acc = 0.0f;

  for (int k0 = 0; k0 < N; k0 += WGS) {
    const int len = min(WGS, N - k0);
    if (lane < len) { xs[lane] = x[(k0 + lane) * x_inc + x_offset]; }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (row < M) {
      for (int k = 0; k < len; ++k) { acc += a[(k0 + k) * a_ld + row + a_offset] * xs[k]; }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (row < M) {
    const int iy = row * y_inc + y_offset;
    y[iy] = alpha * acc + beta * y[iy];
  }
}
