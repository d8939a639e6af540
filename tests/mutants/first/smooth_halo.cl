// Smooths a signal with a five-tap binomial filter, staging it and a zero-padded halo in local memory.
#define WG 64
#define RADIUS 2
__constant float taps[2 * RADIUS + 1] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};

__kernel __attribute__((reqd_work_group_size(WG, 1, 1)))
void smooth5(__global const float *signal, __global float *result, const int len)
{
    __local float window[WG + 2 * RADIUS];
    const int lid = get_local_id(0);
    const int gid = get_global_id(0);
    const int origin = (int)get_group_id(0) * WG - RADIUS;

    for (int s = lid; s < WG + 2 * RADIUS; s += WG) {
        const int at = origin + s;
        window[s] = (at >= 0 && at < len) ? signal[at] : 0.0f;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (gid >= len) return;

    float v = 0.0f;
    for (int t = 0; t <= 2 * RADIUS; t++)
        v += taps[t] * window[lid + t];
    result[gid] = v;
}
