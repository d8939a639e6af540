// Copies a rectangle of floats between two surfaces whose pitches are given in bytes.
#define ROW(type, base, pitch, y) ((__global type *)((__global char *)(base) + (size_t)(y) * (pitch)))

__kernel void CopyRect(__global float *pSrc, uint srcPitch, uint srcX, uint srcY,
                       __global float *pDst, uint dstPitch, uint dstX, uint dstY,
                       uint uiWidth, uint uiHeight)
{
    const uint x = get_global_id(0);
    const uint y = get_global_id(1);
    if (x >= uiWidth) return;
    if (y >= uiHeight) return;

    const float value = ROW(float, pSrc, srcPitch, srcY + y)[srcX + x];
    ROW(float, pDst, dstPitch, dstY + y)[dstX + x] = value;
}
