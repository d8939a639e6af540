// A sub-group's barrier does not hold the others of the group.
__attribute__((intel_reqd_sub_group_size(8)))
kernel void across(global float *x) {
    local float t[64];
    int l = get_local_id(0);
    t[l] = x[get_global_id(0)];
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = t[get_local_size(0) - 1 - l]; //~ suspect race
}

kernel void some_of_a_group(global float *x, int n) {
    int i = get_global_id(0);
    if (i < n) x[i] = work_group_reduce_add(x[i]); //~ suspect divergent-barrier
}

// launch 64 in groups of 32
kernel void counted_from_one(global int *x) {
    x[work_group_scan_inclusive_add(1) + get_group_id(0) * 32] = 1; //~ proven out-of-bounds
}

kernel void one_for_the_group(global const float *x, global float *sums) { //~ needs get_sub_group_size() >= get_local_size(0)
    float sum = sub_group_reduce_add(x[get_global_id(0)]);
    if (get_sub_group_local_id() == 0) sums[get_group_id(0)] = sum;
}
