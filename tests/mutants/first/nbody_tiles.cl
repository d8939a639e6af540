// Computes the softened gravitational acceleration of every body, staging the others in local memory.
#define SOFTENING 1e-3f

__kernel void accelerations(__global const float4 *posMass, __global float4 *accel,
                            __local float4 *cache, int numBodies)
{
    int me = get_global_id(0), lane = get_local_id(0), tileSize = get_local_size(0);
    float3 here = posMass[min(me, numBodies - 1)].xyz;
    float3 a = (float3)(0.0f);

    for (int start = 0; start < numBodies; start += tileSize) {
        int other = start + lane;
        cache[lane] = other < numBodies ? posMass[other] : (float4)(0.0f);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < tileSize; j++) {
            float3 d = cache[j].xyz - here;
            float inv = rsqrt(dot(d, d) + SOFTENING);
            a += d * (cache[j].w * inv * inv * inv);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me < numBodies)
        accel[me] = (float4)(a, 0.0f);
}
