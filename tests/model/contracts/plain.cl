kernel void last_stage(global float *parts, global float *total) { //~ needs get_num_groups(0) == 1
    int l = get_local_id(0), i = get_global_id(0);
    for (int half_size = get_local_size(0) / 2; half_size > 0; half_size /= 2) {
        if (l < half_size) parts[i] = parts[l] + parts[l + half_size];
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
    if (i == 0) *total = parts[0];
}

kernel void padded(global int *x, int n, int n_padded, local int *t) { //~ needs get_local_size(0) == n_padded && n <= n_padded
    int l = get_local_id(0);
    if (l >= n_padded) return;
    t[l] = l < n ? x[get_group_id(0) * n + l] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (l < n) x[get_group_id(0) * n + l] = t[n_padded - 1 - l];
}

kernel void in_steps(global const float *x, global float *y, int depth) { //~ needs depth % 4 == 0
    float4 sum = 0;
    for (int k = 0; k < depth; k += 4) sum += vload4(0, x + k);
    y[get_global_id(0)] = sum.x;
}

__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void fast(global float *x, int n) { //~ needs get_global_size(0) == n
    x[get_global_id(0)] *= 2;
}
