// launch 64 in groups of 32
kernel void k(global const float *x, global float *y) {
    y[get_global_id(0)] = x[(int)1e20f & 7]; //~ unsure
}
