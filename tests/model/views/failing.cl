typedef struct { long dims[4], strides[4], offset; } View;

kernel void offset(global float *to, View out, global const float *from, View in) {
    int i = get_global_id(0);
    if (i < out.dims[0]) to[out.offset + i] = from[i]; //~ suspect ignored-offset
}

kernel void swapped(global float *to, View out, global const float *from, View in) {
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    if (x >= out.dims[0] || y >= out.dims[1] || z >= out.dims[2]) return;
    float value = from[in.offset + z * in.strides[1] + y * in.strides[2] + x]; //~ suspect wrong-stride
    to[z * out.strides[2] + y * out.strides[1] + x] = value;
}

kernel void borrowed(global float *to, global const float *from, int rows, int columns, int t0, int t1, int s0, int s1) {
    int column = get_global_id(0), row = get_global_id(1);
    if (column < columns && row < rows) to[row * t0 + column * t1] = from[row * s0 + column * t1]; //~ suspect wrong-stride
}

kernel void only_the_store(global const float *x, global float *y, int rows) {
    int i = get_global_id(0), row = i / 100;
    float value = x[row * 100 + 99 - i % 100]; //~ suspect missing-guard
    if (row < rows) y[i] = value;
}
