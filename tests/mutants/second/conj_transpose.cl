// Writes the conjugate transpose of a row-major complex matrix, going through a padded local tile.
#define DIM 16
typedef float2 cplx;

__kernel __attribute__((reqd_work_group_size(DIM, DIM, 1)))
void comatcopy_ct(uint rows, uint cols, __global const cplx *in, uint in_off, uint ld_in,
                  __global cplx *out, uint out_off, uint ld_out)
{
    __local cplx tile[DIM * (DIM + 1)];
    uint tx = get_local_id(0), ty = get_local_id(1);
    uint bx = get_group_id(0) * DIM, by = get_group_id(1) * DIM;

    in += in_off;
    out += out_off;

    if (by + ty < rows && bx + tx < cols)
        tile[ty * (DIM + 1) + tx] = in[(by + ty) * ld_in + bx + tx];

    barrier(CLK_LOCAL_MEM_FENCE);

    if (bx + ty < cols && by + tx < rows) {
        cplx z = tile[tx * (DIM + 1) + ty];
        out[(bx + ty) * ld_out + by + tx] = (cplx)(z.x, -z.y);
    }
}
