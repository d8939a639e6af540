// Computes an inclusive prefix sum within each work-group and records each group's total.
kernel void scan_blocks(global const uint *in, global uint *out,
                        global uint *block_totals, local uint *tmp, uint count)
{
    const uint g = get_global_id(0);
    const uint l = get_local_id(0);
    const uint wg = get_local_size(0);

    tmp[l] = g < count ? in[g] : 0u;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint d = 1; d < wg; d <<= 1) {
        const uint left = l >= d ? tmp[l - d] : 0u;
        barrier(CLK_LOCAL_MEM_FENCE); // all have read
        tmp[l] += left;
        barrier(CLK_LOCAL_MEM_FENCE); // all have written
    }
    if (g < count) out[g] = tmp[l];
    if (l == wg - 1) block_totals[get_group_id(0)] = tmp[l];
}
