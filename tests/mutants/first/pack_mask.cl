// Packs one bit per element, set where the element is positive, into 32-bit words by way of local memory.
#define GROUP 128
#define WORDS (GROUP / 32)

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void pack_positive(__global const float *vals, __global uint *mask, const uint size)
{
    __local uint words[WORDS];
    const uint t = get_local_id(0);
    const uint e = get_global_id(0);

    if (t < WORDS) words[t] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (e < size && vals[e] > 0.0f)
        atomic_or(&words[t >> 5], 1u << (t & 31));
    barrier(CLK_LOCAL_MEM_FENCE);

    const uint w = get_group_id(0) * WORDS + t;
    if (t < WORDS && w < (size + 31) / 32)
        mask[w] = words[t];
}
