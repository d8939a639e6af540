// Computes the softmax of each row of a matrix, with the work-items of a group sharing a row.
static float group_fold(__local float *buf, float mine, bool take_max)
{
    buf[get_local_id(0)] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    float r = buf[0];
    for (uint t = 1; t < get_local_size(0); t++)
        r = take_max ? fmax(r, buf[t]) : r + buf[t];
    barrier(CLK_LOCAL_MEM_FENCE); /* buf is reused by the next call */
    return r;
}

__kernel void softmax(__global const float *logits, ulong logits_offset,
                      __global float *probs, int nrows, int ncols, __local float *buf)
{
    const int lane = get_local_id(0), step = get_local_size(0);
    for (int row = get_group_id(0); row < nrows; row += get_num_groups(0)) {
        __global const float *in = logits + logits_offset + row * ncols;
        float top = -INFINITY, total = 0.0f;
        for (int c = lane; c < ncols; c += step) top = fmax(top, in[c]);
        top = group_fold(buf, top, true);
        for (int c = lane; c < ncols; c += step) total += exp(in[c] - top);
        total = group_fold(buf, total, false);
        for (int c = lane; c < ncols; c += step)
            probs[row * ncols + c] = exp(in[c] - top) / total;
    }
}
