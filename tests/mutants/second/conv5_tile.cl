// Convolves a pitched grey image with a 5x5 mask, replicating the edge pixels.
#define TS 8
#define RAD 2
#define SPAN (TS + 2 * RAD)

__attribute__((reqd_work_group_size(TS, TS, 1)))
__kernel void Convolve5x5(__global const float* pSrc, __global float* pDst, __constant float* pMask,
                          int iWidth, int iHeight, int iPitch)
{
    __local float apron[SPAN][SPAN];
    const int lx = get_local_id(0), ly = get_local_id(1);
    const int x0 = get_group_id(0) * TS, y0 = get_group_id(1) * TS;

    for (int v = ly; v < SPAN; v += TS)
        for (int u = lx; u < SPAN; u += TS)
        {
            int sx = clamp(x0 + u - RAD, 0, iWidth - 1);
            int sy = clamp(y0 + v - RAD, 0, iHeight - 1);
            apron[v][u] = pSrc[sy * iPitch + sx];
        }
    barrier(CLK_LOCAL_MEM_FENCE);

    float fSum = 0.0f;
    for (int dy = 0; dy < 5; dy++)
        for (int dx = 0; dx < 5; dx++)
            fSum = mad(apron[ly + dy][lx + dx], pMask[dy * 5 + dx], fSum);

    if (x0 + lx < iWidth && y0 + ly < iHeight)
        pDst[(y0 + ly) * iPitch + x0 + lx] = fSum;
}
