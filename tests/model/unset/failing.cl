// launch 64 in groups of 32
kernel void output(global float *y) {
    float sum;
    for (int k = 0; k < 4; k++) sum += k; //~ suspect uninitialised, proven uninitialised
    y[get_global_id(0)] = sum;
}

// launch 64 in groups of 32
kernel void branch(global float *y) {
    int i = get_global_id(0), is_odd;
    if (i % 2) is_odd = 1;
    if (is_odd) y[i] = 1; //~ suspect uninitialised, proven uninitialised
    y[i] += 1;
}

kernel void lane(global float4 *y) {
    float4 colour;
    colour.xyw = (float3)(1, 2, 3);
    y[get_global_id(0)] = colour; //~ suspect uninitialised
}
