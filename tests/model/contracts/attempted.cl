// Adding to a total shows that several groups were meant.
kernel void total(global const float *x, global float *sum, local float *t) {
    t[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) *sum += t[1]; //~ suspect race
}

kernel void first_of_four(global float *x, int n) {
    int i = 4 * get_global_id(0);
    if (i < n) vstore4((float4)0, 0, x + i); //~ suspect missing-guard
}

// One race does not hide the next.
kernel void twice(global float *x) {
    local float a[64], b[64];
    int l = get_local_id(0), i = get_global_id(0);
    a[l] = x[i];
    float first = a[l ^ 1]; //~ suspect race
    barrier(CLK_LOCAL_MEM_FENCE);
    b[l] = first;
    x[i] = b[l ^ 2]; //~ suspect race
}
