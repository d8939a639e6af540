// Computes the softened gravitational acceleration on each body, staging the other bodies through local memory.
inline float3 pull(float4 me, float4 other, float eps)
{
    float3 r = other.xyz - me.xyz;
    float inv = rsqrt(dot(r, r) + eps * eps + 1e-12f);
    return r * (other.w * inv * inv * inv);
}

kernel void accelerations(global const float4 *posMass, global float4 *accel,
                          local float4 *cache, const uint numBodies, const float softening)
{
    const uint gid = get_global_id(0), lid = get_local_id(0), wg = get_local_size(0);
    const float4 me = gid < numBodies ? posMass[gid] : (float4)(0.0f);
    float3 a = (float3)(0.0f);

    for (uint first = 0; first < numBodies; first += wg) {
        const uint j = first + lid;
        cache[lid] = j < numBodies ? posMass[j] : (float4)(0.0f);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < wg; ++k)
            a += pull(me, cache[k], softening);
        barrier(CLK_LOCAL_MEM_FENCE); // tile consumed
    }
    if (gid < numBodies)
        accel[gid] = (float4)(a, 0.0f);
}
