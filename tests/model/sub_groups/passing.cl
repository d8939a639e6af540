kernel void within(global float *x) {
    local float t[64];
    int l = get_local_id(0);
    t[l] = x[get_global_id(0)];
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = t[l ^ 1];
}

// launch 64 in groups of 32
kernel void counted_from_zero(global int *x) {
    x[work_group_scan_exclusive_add(1) + get_group_id(0) * 32] = 1;
}

// Each index is 0 only if the functions give what the specification says.
// launch 64 in groups of 32
__attribute__((intel_reqd_sub_group_size(32)))
kernel void values(global int *x) {
    int l = get_local_id(0), zero[1] = {1};
    x[get_global_linear_id()] = zero[sub_group_reduce_add(l) - 496] + zero[sub_group_reduce_max(l) - 31]
        + zero[sub_group_broadcast(l, 5) - 5] + zero[sub_group_shuffle_xor(l, 3) - (l ^ 3)]
        + zero[sub_group_any(l == 7) - 1] + zero[work_group_all(l < 31)]
        + zero[sub_group_scan_inclusive_min(40 - l) - (40 - l)];
}

kernel void two_stages(global const half *x, global float *sums, local float *parts) {
    float sum = sub_group_reduce_add((float)x[get_global_id(0)]);
    if (get_sub_group_local_id() == 0) parts[get_sub_group_id()] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) > 0) return;
    for (uint part = 1; part < get_num_sub_groups(); part++) sum += parts[part];
    sums[get_group_id(0)] = sum;
}

kernel void newer_atomics(global atomic_int *count, global atomic_int *most, global int *list, int n) {
    int i = get_global_id(0), seen = atomic_load(most);
    if (i >= n) return;
    list[atomic_fetch_add_explicit(count, 1, memory_order_relaxed, memory_scope_device)] = i;
    while (seen < i && !atomic_compare_exchange_strong(most, &seen, i)) {}
}
