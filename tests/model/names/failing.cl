kernel void like_a_level(global float *x, int level_size) {
    int i = get_global_id(0);
    if (i <= level_size) x[i] *= 2; //~ suspect off-by-one
}

kernel void like_an_offset(global float *x, int base_count) {
    int i = get_global_id(0);
    if (i <= base_count) x[i] *= 2; //~ suspect off-by-one
}

kernel void like_a_minimum(global float *x, int min_len) {
    int i = get_global_id(0);
    if (i <= min_len) x[i] *= 2; //~ suspect off-by-one
}

kernel void like_a_stride(global float *x, int stride) {
    int i = get_global_id(0);
    if (i <= stride) x[i] *= 2; //~ suspect off-by-one
}

kernel void like_a_radius(global float *x, int radius) {
    int i = get_global_id(0);
    if (i <= radius) x[i] *= 2; //~ suspect off-by-one
}

kernel void like_nothing(global float *x, int größe) {
    int i = get_global_id(0);
    if (i <= größe) x[i] *= 2; //~ suspect off-by-one
}
