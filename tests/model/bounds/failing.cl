// launch 64 in groups of 32
kernel void one_past_the_count(global float *x, global float *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = x[i + 1]; //~ suspect off-by-one, proven out-of-bounds
}

// launch 64 in groups of 32
kernel void before_the_start(global const float *x, global float *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = x[i - 1]; //~ suspect out-of-bounds, proven out-of-bounds
}

// launch 64 in groups of 32
kernel void private_array(global float *y) {
    float sums[4] = {0};
    for (int k = 0; k <= 4; k++) sums[k] += k; //~ suspect out-of-bounds, proven out-of-bounds
    y[get_global_id(0)] = sums[0];
}

// An unsigned index does not come back into the buffer, as a signed one would.
// launch 64 in groups of 32
kernel void unsigned_below_zero(global const float *x, global float *y, uint n) {
    uint i = get_global_id(0);
    global const float *second = x + 1;
    if (i < n) y[i] = second[i - 1]; //~ suspect out-of-bounds, proven out-of-bounds
}

// A vector's `select` looks only at the top bit.
kernel void mask_of_ones(global const float *x, global float *y, int n) {
    int i = get_global_id(0);
    int2 j = select((int2)(i - 1, i), (int2)(0), (int2)(i == 0, 0));
    if (i < n) y[i] = x[j.x]; //~ suspect out-of-bounds
}

kernel void abs_is_never_negative(global const float *x, global float *y, int n) {
    int i = get_global_id(0);
    if (i < n && abs(i) - 2 >= 0) y[i] = x[i - 2]; //~ suspect out-of-bounds
}

kernel void no_guard(global float *x, int n) {
    x[get_global_id(0)] *= 2; //~ suspect missing-guard
}

kernel void rows_a_height_apart(global float *x, int width, int height) {
    int column = get_global_id(0), row = get_global_id(1);
    if (column < width && row < height) x[row * height + column] = 1; //~ suspect wrong-stride
}

kernel void offset_left_out(global float *x, int x_offset, int n) {
    int i = get_global_id(0);
    if (i < n) x[i] = x[i + x_offset] + 1; //~ suspect ignored-offset
}
