/* Advances a cheapest-path table by one row, each cell taking the best of the three above it. */
#define MIN(a, b) ((a) <= (b) ? (a) : (b))

__kernel void seam_step(int cols,
                        __global const int* gpuCost,
                        __global int* gpuPrev,
                        __global int* gpuNext)
{
	int tx = get_global_id(0);

	if (tx < cols) {
		int best = gpuPrev[tx];
		if (tx > 0)
			best = MIN(best, gpuPrev[tx - 1]);
		if (tx < cols - 1)
			best = MIN(best, gpuPrev[tx + 1]);
		gpuNext[tx] = add_sat(best, gpuCost[tx]);
	}
}
