// Inclusive running sum within each work-group's block of a sub-range of an array.
__kernel void block_cumsum(__global const uint* input, uint input_offset,
                           __global uint* output, uint count, __local uint* tmp)
{
  const uint gid = get_global_id(0);
  const uint lid = get_local_id(0);

  tmp[lid] = gid < count ? input[input_offset + gid] : 0u;
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint d = 1; d < get_local_size(0); d *= 2) {
    const uint left = lid >= d ? tmp[lid - d] : 0u;
    barrier(CLK_LOCAL_MEM_FENCE);
    tmp[lid] += left;
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  if (gid < count)
    output[gid] = tmp[lid];
}
