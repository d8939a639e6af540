// Resizes an RGBA8 picture with bilinear interpolation.
#define TEXEL(X, Y) convert_float4(src[(Y) * srcWidth + (X)])

__kernel void resize_rgba(__global const uchar4 *src, int srcWidth, int srcHeight,
                          __global uchar4 *dst, int dstWidth, int dstHeight)
{
    const int dx = get_global_id(0), dy = get_global_id(1);
    if (dx >= dstWidth || dy >= dstHeight) return;

    const float fx = clamp((dx + 0.5f) * srcWidth / dstWidth - 0.5f, 0.0f, srcWidth - 1.0f);
    const float fy = clamp((dy + 0.5f) * srcHeight / dstHeight - 0.5f, 0.0f, srcHeight - 1.0f);
    const int x0 = (int)fx, y0 = (int)fy;
    const int x1 = min(x0 + 1, srcWidth - 1);
    const int y1 = min(y0 + 1, srcHeight - 1);

    const float4 top = mix(TEXEL(x0, y0), TEXEL(x1, y0), fx - x0);
    const float4 bottom = mix(TEXEL(x0, y1), TEXEL(x1, y1), fx - x0);
    dst[dy * dstWidth + dx] = convert_uchar4_sat_rte(mix(top, bottom, fy - y0));
}
