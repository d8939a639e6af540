kernel void lower_limit(global float *x, int min_len, int n) {
    int i = get_global_id(0);
    if (i >= min_len && i < n) x[i] *= 2;
}

kernel void taps(global const float *weights, global float *x, int radius, int n) {
    float sum = 0;
    for (int k = 0; k <= radius; k++) sum += weights[k];
    if (get_global_id(0) < n) x[get_global_id(0)] = sum;
}
