kernel void left_of_the_first(global const float *x, global float *y, uint n) {
    uint i = get_global_id(0);
    if (i < n) y[i] = x[min(max(i - 1, 0u), n - 1)]; //~ suspect unsigned-wrap
}

kernel void all_but_eight(global float *x, uint n) {
    uint i = get_global_id(0);
    if (i < n - 8) x[i] = 0; //~ suspect unsigned-wrap
}

kernel void cut(global uchar *x, long rows, long columns) {
    long column = get_global_id(0), row = get_global_id(1);
    int at = row * columns + column; //~ suspect narrow-index
    if (column < columns && row < rows) x[at] = 0;
}

kernel void second_count(global int *starts, int rows, int entries) {
    int i = get_global_id(0);
    if (i >= entries) return;
    if (i == 0) starts[rows] = entries;
    else starts[i] = entries; //~ suspect wrong-count
}

kernel void one_count_for_two_axes(global float *x, int width, int height) {
    int column = get_global_id(0), row = get_global_id(1);
    if (column < width && row < width) x[row * width + column] = 0; //~ suspect wrong-count
}

kernel void at_the_count(global const __INT8_TYPE__ *x, global int *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = x[n]; //~ suspect off-by-one
}
