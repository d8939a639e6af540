// Transposes a matrix of height rows and width columns through a padded local tile.
#define BLOCK 16

__attribute__((reqd_work_group_size(BLOCK, BLOCK, 1)))
__kernel void transpose(__global float *dst, __global const float *src, int width, int height)
{
    __local float tile[BLOCK * (BLOCK + 1)];
    int lx = get_local_id(0), ly = get_local_id(1);
    int bx = get_group_id(0) * BLOCK, by = get_group_id(1) * BLOCK;

    if (bx + lx < width && by + ly < height)
        tile[ly * (BLOCK + 1) + lx] = src[(by + ly) * width + bx + lx];

    barrier(CLK_LOCAL_MEM_FENCE);

    int ox = by + lx, oy = bx + ly;
    if (ox < height && oy < width)
        dst[oy * height + ox] = tile[lx * (BLOCK + 1) + ly];
}
