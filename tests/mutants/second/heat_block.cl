// Advances the temperature of a 3D block with insulated walls by one explicit diffusion step.
#define AT(x, y, z) (((z) * ny + (y)) * nx + (x))

__kernel void diffuse(__global const float *restrict T, __global const float *restrict source,
                      __global float *restrict Tnew, int nx, int ny, int nz, float alpha, float dt)
{
    int i = get_global_id(0);
    int j = get_global_id(1);
    int k = get_global_id(2);
    if (i >= nx || j >= ny || k >= nz)
        return;

    float c = T[AT(i, j, k)];
    float w = i > 0 ? T[AT(i - 1, j, k)] : c;
    float e = i < nx - 1 ? T[AT(i + 1, j, k)] : c;
    float s = j > 0 ? T[AT(i, j - 1, k)] : c;
    float n = j < ny - 1 ? T[AT(i, j + 1, k)] : c;
    float b = k > 0 ? T[AT(i, j, k - 1)] : c;
    float t = k < nz - 1 ? T[AT(i, j, k + 1)] : c;

    Tnew[AT(i, j, k)] = c + dt * (alpha * (w + e + s + n + b + t - 6.0f * c) + source[AT(i, j, k)]);
}
