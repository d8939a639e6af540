// Advances the 3D heat equation one explicit step, holding the boundary cells fixed.
#define IDX(i, j, k) ((i) + nx * ((j) + ny * (k)))

__kernel void heat_step(__global const float *restrict u, __global float *restrict unew,
                        const int nx, const int ny, const int nz, const float r)
{
    const int i = get_global_id(0);
    const int j = get_global_id(1);
    const int k = get_global_id(2);
    if (i >= nx || j >= ny || k >= nz) return;

    const float c = u[IDX(i, j, k)];
    float lap = 0.0f;
    if (i > 0 && i < nx - 1 && j > 0 && j < ny - 1 && k > 0 && k < nz - 1) {
        lap = u[IDX(i - 1, j, k)] + u[IDX(i + 1, j, k)]
            + u[IDX(i, j - 1, k)] + u[IDX(i, j + 1, k)]
            + u[IDX(i, j, k - 1)] + u[IDX(i, j, k + 1)] - 6.0f * c;
    }
    unew[IDX(i, j, k)] = c + r * lap;
}
