// Extends the cheapest top-to-bottom paths through a cost grid by one row and records the step taken.
#define BLOCK 64
#define FAR 1.0e30f

__kernel __attribute__((reqd_work_group_size(BLOCK, 1, 1)))
void extend_paths(__global const float *wall, int wall_offset, __global const float *prev,
                  __global float *next, __global char *turn, int cols)
{
    __local float win[BLOCK + 2];
    int tx = get_local_id(0);
    int col = get_group_id(0) * BLOCK + tx;

    win[tx + 1] = (col < cols) ? prev[col] : FAR;
    if (tx == 0)
        win[0] = (col > 0 && col <= cols) ? prev[col - 1] : FAR;
    if (tx == BLOCK - 1)
        win[BLOCK + 1] = (col + 1 < cols) ? prev[col + 1] : FAR;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (col >= cols) return;
    float best = win[tx + 1];
    char dir = 0;
    if (win[tx] < best)     { best = win[tx];     dir = -1; }
    if (win[tx + 2] < best) { best = win[tx + 2]; dir = 1; }
    next[col] = best + wall[wall_offset + col];
    turn[col] = dir;
}
