// Updates the out-of-plane electric field of a 2D Yee grid from the curl of the magnetic field.
__kernel void update_ez(__global float *ez, __global const float *hx, __global const float *hy,
                        __global const float *eps, const float courant, const int ni, const int nj)
{
    const int j = get_global_id(0);
    const int i = get_global_id(1);

    if ((i < ni) && (j < nj)) {
        const int p = i * nj + j;
        float curl = hy[p] - hx[p];
        if (i > 0) curl -= hy[p - nj];
        if (j > 0) curl += hx[p - 1];
        ez[p] += courant * curl / fmax(eps[p], 1.0f);
    }
}
