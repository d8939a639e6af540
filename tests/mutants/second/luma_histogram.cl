// Accumulates a 256-bin histogram of the luma of packed RGB pixels.
#define BINS 256

__kernel void luma_histogram(__global const uchar *rgb, const unsigned int pixel_count,
                             __global unsigned int *histogram)
{
    __local unsigned int partial[BINS];
    const size_t me = get_local_id(0), team = get_local_size(0);

    for (size_t b = me; b < BINS; b += team)
        partial[b] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (size_t p = get_global_id(0); p < pixel_count; p += get_global_size(0)) {
        const uint3 c = convert_uint3(vload3(p, rgb));
        const uint luma = (77 * c.x + 150 * c.y + 29 * c.z) >> 8;
        atomic_inc(&partial[luma]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (size_t bin = me; bin < BINS; bin += team)
        if (partial[bin])
            atomic_add(&histogram[bin], partial[bin]);
}
