// Adds the number of non-zero pixels in a region of an 8-bit image to a counter.
__kernel void count_non_zero(__global const uchar * srcptr, int src_step, int src_offset,
                             int rows, int cols, __global int * result)
{
    __local int lcount;
    int x = get_global_id(0), y = get_global_id(1);
    bool leader = get_local_id(0) == 0 && get_local_id(1) == 0;

    if (leader)
        lcount = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (x < cols && y < rows)
    {
        if (srcptr[mad24(y, src_step, src_offset + x)] != 0)
            atomic_inc(&lcount);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (leader)
        atomic_add(result, lcount);
}
