/* Softened gravitational acceleration by direct summation, with the sources staged in local memory. */
inline float3 pair_acc(float4 pi, float4 pj, float eps2)
{
  float3 dr = pj.xyz - pi.xyz;
  float rinv = rsqrt(dot(dr, dr) + eps2);
  return dr * (pj.w * rinv * rinv * rinv);
}

__kernel void grav_accel(__global const float4 *posm, __global float4 *acc,
                         const int nbody, const float eps2, __local float4 *jcache)
{
  const int i = get_global_id(0);
  const int il = get_local_id(0);
  const int nl = get_local_size(0);

  const float4 pi = posm[min(i, nbody - 1)];
  float3 a = (float3)(0.0f);

  for (int j0 = 0; j0 < nbody; j0 += nl) {
    const int nj = min(nl, nbody - j0);
    if (il < nj) jcache[il] = posm[j0 + il];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 0; j < nj; j++)
      if (j0 + j != i) a += pair_acc(pi, jcache[j], eps2);
    barrier(CLK_LOCAL_MEM_FENCE); /* done with this block */
  }

  if (i < nbody) acc[i] = (float4)(a, 0.0f);
}
