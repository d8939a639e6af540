// Converts packed 8-bit BGR to grey, with steps and offsets in bytes.
#define scn 3
#define yuv_shift 14
#define DESCALE(x, n) (((x) + (1 << ((n) - 1))) >> (n))

__kernel void BGR2Gray(__global const uchar * srcptr, int src_step, int src_offset,
                       __global uchar * dstptr, int dst_step, int dst_offset,
                       int rows, int cols)
{
    int x = get_global_id(0);
    int y = get_global_id(1);

    if (x < cols && y < rows)
    {
        int src_index = mad24(y, src_step, mad24(x, scn, src_offset));
        int dst_index = mad24(y, dst_step, x + dst_offset);

        __global const uchar * src = srcptr + src_index;
        int lum = mad24((int)src[0], 1868, mad24((int)src[1], 9617, src[2] * 4899));
        dstptr[dst_index] = convert_uchar_sat(DESCALE(lum, yuv_shift));
    }
}
