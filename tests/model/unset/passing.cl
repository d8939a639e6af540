// launch 64 in groups of 32
kernel void output(global float *y) {
    float sum = 0;
    for (int k = 0; k < 4; k++) sum += k;
    y[get_global_id(0)] = sum;
}

// launch 64 in groups of 32
kernel void branch(global float *y) {
    int i = get_global_id(0), is_odd;
    is_odd = i % 2;
    if (is_odd) y[i] = 1;
    y[i] += 1;
}

kernel void lane(global float4 *y) {
    float4 colour;
    colour.xyz = (float3)(1, 2, 3);
    y[get_global_id(0)] = colour;
}
