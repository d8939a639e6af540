/* Sums the input to one partial result per work-group, for any work-group size. */
__kernel void reduceSum(__global const float* input, __global float* partialSums,
                        __local float* scratch, unsigned int numElements)
{
    unsigned int tid = get_local_id(0);
    float mySum = 0.0f;
    for (size_t i = get_global_id(0); i < numElements; i += get_global_size(0))
        mySum += input[i];
    scratch[tid] = mySum;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (unsigned int active = get_local_size(0); active > 1; ) {
        unsigned int upper = (active + 1) / 2;
        if (tid + upper < active) {
            scratch[tid] += scratch[tid + upper];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        active = upper;
    }
    if (tid == 0)
        partialSums[get_group_id(0)] = scratch[0];
}
