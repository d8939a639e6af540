kernel void in_range_by_one_test(global float *x, uint first, uint n) {
    uint i = get_global_id(0);
    if (i - first < n) x[i - first] = 0;
}

kernel void all_but_eight(global float *x, uint n) {
    uint i = get_global_id(0);
    if (i + 8 < n) x[i] = 0;
}

kernel void wide(global uchar *x, long rows, long columns) {
    long column = get_global_id(0), row = get_global_id(1);
    if (column < columns && row < rows) x[row * columns + column] = 0;
}

kernel void own_count(global int *starts, int rows, int entries) {
    int i = get_global_id(0);
    if (i == 0) starts[rows] = entries;
    if (i < rows) starts[i] = 0;
}

// The guessed sizes are to blame if one is less than the other.
kernel void ratio(global int *x, int n, int heads, int groups) {
    int i = get_global_id(0);
    if (i < n) x[i] = i / (groups / heads);
}
