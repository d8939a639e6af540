// Reduces the dot product of two vectors to one partial sum per work-group.
#define LSIZE 64
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)

__kernel __attribute__((reqd_work_group_size(LSIZE, 1, 1)))
void sdot_stage1(uint N, __global const float *u, uint u_start,
                 __global const float *v, uint v_start, __global float *partials)
{
    __local float red[LSIZE];
    const uint l = get_local_id(0);

    float s = 0.f;
    for (uint i = get_global_id(0); i < N; i += get_global_size(0))
        s = fma(u[u_start + i], v[v_start + i], s);
    red[l] = s;
    SYNC();

    for (uint h = LSIZE / 2; h; h >>= 1) {
        if (l < h) red[l] += red[l + h];
        SYNC();
    }
    if (!l) partials[get_group_id(0)] = red[0];
}
