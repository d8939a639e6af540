// Transposes a height x width matrix through a padded local tile.
#define BLOCK_DIM 16

__kernel __attribute__((reqd_work_group_size(BLOCK_DIM, BLOCK_DIM, 1)))
void TransposeCoalesced(__global float* d_Out, __global const float* d_In,
                        int iWidth, int iHeight)
{
    __local float l_Tile[BLOCK_DIM][BLOCK_DIM + 1];

    const int tx = get_local_id(0);
    const int ty = get_local_id(1);
    int iCol = get_group_id(0) * BLOCK_DIM + tx;
    int iRow = get_group_id(1) * BLOCK_DIM + ty;

    if ((iCol < iWidth) && (iRow < iHeight))
    {
        l_Tile[ty][tx] = d_In[iRow * iWidth + iCol];
    }

    barrier(CLK_LOCAL_MEM_FENCE);

    // swap the block coordinates, keep the thread coordinates
    iCol = get_group_id(1) * BLOCK_DIM + tx;
    iRow = get_group_id(0) * BLOCK_DIM + ty;
    if ((iCol < iHeight) && (iRow < iWidth))
    {
        d_Out[iRow * iHeight + iCol] = l_Tile[tx][ty];
    }
}
