// Appends the indices of all odd keys to a list, reserving room once per work-group.
__kernel void select_odd(__global const int *keys, __global uint *selected,
                         __global uint *num_selected, const uint num_keys, const uint capacity)
{
    __local uint group_count, group_base;
    const uint i = get_global_id(0);
    const bool leader = get_local_id(0) == 0;

    if (leader) group_count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    const bool keep = i < num_keys && (keys[i] & 1);
    uint slot = 0;
    if (keep) slot = atomic_inc(&group_count);
    barrier(CLK_LOCAL_MEM_FENCE);

    if (leader) group_base = atomic_add(num_selected, group_count);
    barrier(CLK_LOCAL_MEM_FENCE);

    if (keep && group_base + slot < capacity)
        selected[group_base + slot] = i;
}
