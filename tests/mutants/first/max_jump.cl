// Folds the largest absolute difference between neighbouring samples of a slice into a global maximum.
__kernel void max_abs_diff(__global const short *samples, const int start, const int nsamples,
                           __global uint *peak)
{
    __local uint wg_peak;
    const int i = get_global_id(0);
    __global const short *s = samples + start;

    if (get_local_id(0) == 0)
        wg_peak = 0u;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (i + 1 < nsamples)
        atomic_max(&wg_peak, (uint)abs_diff(s[i + 1], s[i]));
    barrier(CLK_LOCAL_MEM_FENCE);

    if (get_local_id(0) == 0)
        atomic_max(peak, wg_peak);
}
