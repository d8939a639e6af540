// launch 64 in groups of 32
kernel void through_local_memory(global float *y) {
    local float tile[32];
    int l = get_local_id(0);
    tile[l] = l;
    barrier(CLK_GLOBAL_MEM_FENCE);
    y[get_global_id(0)] = tile[31 - l]; //~ suspect race, proven race
}

// launch 64 in groups of 32
kernel void through_global_memory(global float *x, global float *y) {
    int i = get_global_id(0);
    x[i] = i + 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = x[i ^ 1]; //~ suspect race, proven race
}

// launch 64 in groups of 32
kernel void counts(global int *total, int n) {
    if (get_global_id(0) < n) total[0]++; //~ suspect race, proven race
}

// launch 64 in groups of 32
kernel void bytes_of_a_word(global uint *x, global uint *y) {
    int i = get_global_id(0);
    x[i] = i + 0x101;
    y[i] = ((global uchar *)x)[(i ^ 1) * 4 + 1]; //~ suspect race, proven race
}

// launch 64 in groups of 32
kernel void two_copies(global const float *a, global const float *b, global float *y) {
    local float first[32], second[32];
    event_t events[2];
    events[0] = async_work_group_copy(first, a + get_group_id(0) * 32, 32, 0);
    events[1] = async_work_group_copy(second, b + get_group_id(0) * 32, 32, 0);
    wait_group_events(1, events);
    y[get_global_id(0)] = first[get_local_id(0)] + second[get_local_id(0)]; //~ suspect race, proven race
}

// launch 64 in groups of 32
kernel void copy_and_stores(global const float *a, global float *y) {
    local float copied[32], stored[32];
    int l = get_local_id(0);
    event_t event = async_work_group_strided_copy(copied, a, 32, 2, 0);
    stored[l] = l;
    wait_group_events(1, &event);
    y[get_global_id(0)] = copied[l] + stored[31 - l]; //~ suspect race, proven race
}

// launch 64 in groups of 32
kernel void barrier_and_guard(global float *y) {
    if (get_local_id(0) % 2) barrier(CLK_LOCAL_MEM_FENCE); //~ suspect divergent-barrier, proven divergent-barrier
    y[get_global_id(0)] = 1;
}
