// Takes the maximum of each 2x2 window of a CHW tensor, keeping partial windows at the edges.
__kernel void max_pool_2x2(__global const float *input, __global float *output,
                           const int channels, const int in_h, const int in_w)
{
    const int out_w = (in_w + 1) / 2, out_h = (in_h + 1) / 2;
    const int index = get_global_id(0);
    if (index >= channels * out_h * out_w) return;

    const int ow = index % out_w;
    const int oh = (index / out_w) % out_h;
    const int ch = index / (out_w * out_h);
    const int h_end = min(2 * oh + 2, in_h);
    const int w_end = min(2 * ow + 2, in_w);
    __global const float *plane = input + ch * in_h * in_w;

    float best = -FLT_MAX;
    for (int h = 2 * oh; h < h_end; ++h)
        for (int w = 2 * ow; w < w_end; ++w)
            best = fmax(best, plane[h * in_w + w]);
    output[index] = best;
}
