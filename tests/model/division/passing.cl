// launch 64 in groups of 32
kernel void never_zero(global int *y) {
    int i = get_global_id(0);
    y[i] = i / (i + 1) + i % (i + 1);
}

// launch 64 in groups of 32
kernel void guarded(global const int *x, global int *y) {
    int i = get_global_id(0);
    if (i != 0) y[i] = 100 / i;
    y[i] += x[i] ? 100 % x[i] : 0;
    y[i] += i && 100 / i;
}

// launch 64 in groups of 32
kernel void by_argument(global int *y, int n) {
    int i = get_global_id(0);
    y[i] = i / n + i % n;
}

// launch 64 in groups of 32
kernel void three_lanes(global int3 *y) {
    int i = get_global_id(0);
    y[i] = y[i] / (int3)(1, 2, 3);
}

// A float may be divided by zero.
// launch 64 in groups of 32
kernel void floats(global float *y) {
    int i = get_global_id(0);
    y[i] = 1.0f / i;
}
