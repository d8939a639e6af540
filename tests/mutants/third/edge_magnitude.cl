// Sobel gradient magnitude with the border pixels replicated.
float px(__global const float *img, int x, int y, int w, int h)
{
    x = clamp(x, 0, w - 1);
    y = clamp(y, 0, h - 1);
    return img[y * w + x];
}

#define P(dx, dy) px(in, u + (dx), v + (dy), w, h)

__kernel void edges(__global const float *in, __global float *out, int w, int h)
{
    int u = get_global_id(0), v = get_global_id(1);
    if (u >= w || v >= h) return;

    float gx = P(1,-1) + 2 * P(1,0) + P(1,1) - P(-1,-1) - 2 * P(-1,0) - P(-1,1);
    float gy = P(-1,1) + 2 * P(0,1) + P(1,1) - P(-1,-1) - 2 * P(0,-1) - P(1,-1);
    out[v * w + u] = hypot(gx, gy);
}
