// Computes an inclusive prefix sum within each work-group and saves the total of every group.
__kernel void scan_blocks(__global const uint *g_in, __global uint *g_out, __global uint *g_blockSums,
                          __local uint *s_data, const uint n)
{
    const uint gid = get_global_id(0);
    const uint tid = get_local_id(0);
    const uint len = get_local_size(0);

    uint running = 0;
    if (gid < n) running = g_in[gid];
    s_data[tid] = running;

    for (uint d = 1; d < len; d *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        running += (tid >= d) ? s_data[tid - d] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        s_data[tid] = running;
    }

    if (gid < n) g_out[gid] = running;
    if (tid == len - 1) g_blockSums[get_group_id(0)] = running;
}
