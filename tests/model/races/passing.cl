// launch 64 in groups of 32
kernel void through_local_memory(global float *y) {
    local float tile[32];
    int l = get_local_id(0);
    tile[l] = l;
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = tile[31 - l];
}

// launch 64 in groups of 32
kernel void through_global_memory(global float *x, global float *y) {
    int i = get_global_id(0);
    x[i] = i + 1;
    barrier(CLK_GLOBAL_MEM_FENCE);
    y[i] = x[i ^ 1];
}

// launch 64 in groups of 32
kernel void counts(global int *total, int n) {
    if (get_global_id(0) < n) atomic_inc(total);
}

// launch 64 in groups of 32
kernel void bytes_of_a_word(global uint *x, global uint *y) {
    int i = get_global_id(0);
    x[i] = i + 0x101;
    y[i] = ((global uchar *)x)[i * 4 + 1];
}

// launch 64 in groups of 32
kernel void two_copies(global const float *a, global const float *b, global float *y) {
    local float first[32], second[32];
    event_t events[2];
    events[0] = async_work_group_copy(first, a + get_group_id(0) * 32, 32, 0);
    events[1] = async_work_group_copy(second, b + get_group_id(0) * 32, 32, 0);
    wait_group_events(2, events);
    y[get_global_id(0)] = first[get_local_id(0)] + second[get_local_id(0)];
}

// launch 64 in groups of 32
kernel void copy_and_stores(global const float *a, global float *y) {
    local float copied[32], stored[32];
    int l = get_local_id(0);
    event_t event = async_work_group_strided_copy(copied, a, 32, 2, 0);
    stored[l] = l;
    wait_group_events(1, &event);
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = copied[l] + stored[31 - l];
}

// launch 64 in groups of 32
kernel void barrier_and_guard(global float *y) {
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = 1;
}

// A value has been read by the time of any barrier.
// launch 64 in groups of 32
kernel void swapped_in_place(global float *x) {
    int i = get_global_id(0);
    float other = x[i ^ 1] + 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    x[i] = other;
}
