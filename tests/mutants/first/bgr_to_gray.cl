// Converts a region of a packed 8-bit BGR image to grey, with steps and offsets given in bytes.
#define SCN 3
#define DESCALE(v, s) (((v) + (1 << ((s) - 1))) >> (s))

__kernel void bgr2gray(__global const uchar *srcptr, int src_step, int src_offset,
                       __global uchar *dstptr, int dst_step, int dst_offset,
                       int rows, int cols)
{
    int x = get_global_id(0);
    int y = get_global_id(1);

    if (x < cols && y < rows)
    {
        __global const uchar *px = srcptr + mad24(y, src_step, mad24(x, SCN, src_offset));
        uchar3 bgr = vload3(0, px);
        int lum = bgr.x * 29 + bgr.y * 150 + bgr.z * 77;
        dstptr[mad24(y, dst_step, x + dst_offset)] = (uchar)DESCALE(lum, 8);
    }
}
