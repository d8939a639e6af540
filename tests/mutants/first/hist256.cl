// Adds the byte values of a buffer into a 256-bin histogram by way of per-group local bins.
#define NUM_BINS 256

__kernel void histogram256(__global const uchar *data, const uint length,
                           __global uint *histogram)
{
    __local uint bins[NUM_BINS];
    const uint lid = get_local_id(0), lsz = get_local_size(0);

    for (uint b = lid; b < NUM_BINS; b += lsz)
        bins[b] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint p = get_global_id(0); p < length; p += get_global_size(0))
        atomic_inc(&bins[data[p]]);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint b = lid; b < NUM_BINS; b += lsz)
        if (bins[b] != 0)
            atomic_add(&histogram[b], bins[b]);
}
