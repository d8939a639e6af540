// launch 64 in groups of 32
kernel void next_within_the_count(global float *x, global float *y, int n) {
    int i = get_global_id(0);
    if (i + 1 < n) y[i] = x[i + 1];
}

// launch 64 in groups of 32
kernel void signed_below_zero(global const float *x, global float *y, int n) {
    int i = get_global_id(0);
    global const float *second = x + 1;
    if (i < n) y[i] = second[i - 1];
}

kernel void mask_of_a_comparison(global const float *x, global float *y, int n) {
    int i = get_global_id(0);
    int2 j = select((int2)(i - 1, i), (int2)(0), (int2)(i) == 0);
    if (i < n) y[i] = x[j.x];
}

kernel void rows_a_width_apart(global float *x, int width, int height) {
    int column = get_global_id(0), row = get_global_id(1);
    if (column < width && row < height) x[row * width + column] = 1;
}

kernel void counts_from_one(global const float *x, global float *y, int n) {
    float sum = 0;
    for (int k = 1; k <= n; k++) sum += x[k];
    if (get_global_id(0) < n) y[get_global_id(0)] = sum;
}
