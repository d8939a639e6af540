// launch 64 in groups of 32
kernel void quotient_by_id(global int *y) {
    int i = get_global_id(0);
    y[i] = 100 / i; //~ suspect division-by-zero, proven division-by-zero
}

// launch 64 in groups of 32
kernel void remainder_by_id(global uint *y) {
    y[get_global_id(0)] = 100 % get_local_id(0); //~ suspect division-by-zero, proven division-by-zero
}

// launch 64 in groups of 32
kernel void quotient_in_place(global int *y) {
    int i = get_global_id(0);
    y[i] /= i; //~ suspect division-by-zero, proven division-by-zero
}

// launch 64 in groups of 32
kernel void remainder_in_place(global int *y) {
    int i = get_global_id(0);
    y[i] %= i; //~ suspect division-by-zero, proven division-by-zero
}

// launch 64 in groups of 32
kernel void last_lane(global int4 *y) {
    int i = get_global_id(0);
    y[i] = y[i] / (int4)(1, 2, 3, i); //~ suspect division-by-zero, proven division-by-zero
}

// Made-up data gives no suspicion, but the actual launch has zeros.
// launch 64 in groups of 32
kernel void by_data(global const int *x, global int *y) {
    int i = get_global_id(0);
    y[i] = 100 / x[i]; //~ proven division-by-zero
}
