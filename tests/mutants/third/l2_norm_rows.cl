// Scales each row to unit length, one work-group to a row.
#define WG 64

__attribute__((reqd_work_group_size(WG, 1, 1)))
kernel void kernel_l2_norm_f32(
        global void * src0,
        ulong offset0,
        global float * dst,
        ulong offsetd,
        int ne00,
        int ne01,
        float eps
) {
    src0 = (global void *)((global char *)src0 + offset0);
    dst  = (global float *)((global char *)dst + offsetd);

    local float buf[WG];

    const int i01 = get_group_id(0);
    const int tid = get_local_id(0);
    if (i01 >= ne01) return;

    global const float * x = (global const float *)src0 + i01*ne00;

    buf[tid] = 0.0f;
    for (int i00 = tid; i00 < ne00; i00 += WG) {
        buf[tid] += x[i00]*x[i00];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int s = WG/2; s > 0; s /= 2) {
        if (tid < s) {
            buf[tid] += buf[tid + s];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    const float scale = rsqrt(fmax(buf[0], eps));
    for (int i00 = tid; i00 < ne00; i00 += WG) {
        dst[i01*ne00 + i00] = x[i00]*scale;
    }
}
