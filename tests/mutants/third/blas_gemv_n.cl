// Column-major y = alpha * A * x + beta * y with one work-item to a row.
typedef float real;
#define ZERO 0.0f
#define MultiplyAdd(c, a, b) c += (a) * (b)

__kernel void XgemvPlain(const int m, const int n, const real alpha, const real beta,
                         const __global real* restrict agm, const int a_offset, const int a_ld,
                         const __global real* restrict xgm, const int x_offset, const int x_inc,
                         __global real* ygm, const int y_offset, const int y_inc) {
  for (int row = get_global_id(0); row < m; row += get_global_size(0)) {
    real acc;
    acc = ZERO;
    for (int k = 0; k < n; ++k) {
      const real aval = agm[k*a_ld + row + a_offset];
      MultiplyAdd(acc, aval, xgm[k*x_inc + x_offset]);
    }
    const int yi = row*y_inc + y_offset;
    ygm[yi] = alpha*acc + beta*ygm[yi];
  }
}
