// Sorts each run of 128 keys in ascending order with a bitonic network in local memory.
#define CHUNK 128u

__kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void sort_chunks(__global uint *keys, uint count)
{
    __local uint buf[CHUNK];
    uint t = get_local_id(0);
    uint g = get_global_id(0);

    buf[t] = g < count ? keys[g] : UINT_MAX;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint size = 2; size <= CHUNK; size <<= 1) {
        for (uint gap = size >> 1; gap > 0; gap >>= 1) {
            uint mate = t ^ gap;
            if (mate > t) {
                uint a = buf[t], b = buf[mate];
                bool up = (t & size) == 0;
                buf[t] = up ? min(a, b) : max(a, b);
                buf[mate] = up ? max(a, b) : min(a, b);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
    if (g < count) keys[g] = buf[t];
}
