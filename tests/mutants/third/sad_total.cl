// Adds the sum of absolute differences of two byte arrays to a running total.
__kernel void sumAbsDiff(__global const uchar* lhs,
                         __global const uchar* rhs,
                         __global uint* total,
                         __local uint* scratch,
                         const uint length)
{
    const uint lid = get_local_id(0);
    const uint first = 4 * get_global_id(0);

    uint mine = 0;
    if (first + 4 <= length) {
        const uint4 d = convert_uint4(abs_diff(vload4(0, lhs + first), vload4(0, rhs + first)));
        mine = d.x + d.y + d.z + d.w;
    } else {
        for (uint i = first; i < length; ++i)
            mine += abs_diff(lhs[i], rhs[i]);
    }
    scratch[lid] = mine;

    for (uint step = 1; step < get_local_size(0); step <<= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid % (2 * step) == 0 && lid + step < get_local_size(0))
            scratch[lid] += scratch[lid + step];
    }

    if (lid == 0)
        atomic_add(total, scratch[0]);
}
