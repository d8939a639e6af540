typedef struct { long dims[4], strides[4], offset; } View;

kernel void copy(global float *to, View out, global const float *from, View in, int groups_across) {
    int z = get_group_id(0) / groups_across, y = get_global_id(1);
    int x = (get_group_id(0) - z * groups_across) * get_local_size(0) + get_local_id(0);
    if (x >= out.dims[0] || y >= out.dims[1] || z >= out.dims[2]) return;
    to[z * out.strides[2] + y * out.strides[1] + x] = from[in.offset + z * in.strides[2] + y * in.strides[1] + x];
}

kernel void in_bytes(global const char *from, ulong from_offset, global char *to, ulong to_offset, int length, int unused,
                     ulong a0, ulong a1, ulong a2, ulong a3, ulong b0, ulong b1, ulong b2, ulong b3) {
    from += from_offset + get_group_id(0) * a1 + get_group_id(1) * a2 + get_group_id(2) * a3;
    to += to_offset + get_group_id(0) * b1 + get_group_id(1) * b2 + get_group_id(2) * b3;
    for (int i = get_local_id(0); i < length; i += get_local_size(0))
        *(global float4 *)(to + i * b0) = *(global const float4 *)(from + i * a0);
}

kernel void step_in_bytes(global float *x, int step, int rows, int columns) {
    int column = get_global_id(0), row = get_global_id(1);
    if (column < columns && row < rows) x[row * (step >> 2) + column] = row;
}

kernel void along(global float *x, int n, int dim) {
    int by[4] = {[1] = 0}, i = get_global_id(0);
    by[dim] = 1;
    if (i < n) x[i] = by[1];
}

kernel void middles(global const uint *start, global const float *values, global float *middle, uint rows) {
    uint row = get_global_id(0);
    if (row >= rows) return;
    uint length = start[row + 1] - start[row];
    middle[row] = length ? values[start[row] + length / 2] : 0;
}
