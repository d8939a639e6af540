// Writes the central-difference gradient magnitude of an image's first channel to a dense buffer.
__constant sampler_t smp = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

static float tap(read_only image2d_t img, int x, int y)
{
    return read_imagef(img, smp, (int2)(x, y)).x;
}

__kernel void gradientMagnitude(read_only image2d_t image, __global float *magnitude)
{
    const int w = get_image_width(image);
    const int h = get_image_height(image);
    const int2 p = (int2)(get_global_id(0), get_global_id(1));
    if (p.x >= w || p.y >= h)
        return;

    const float gx = tap(image, p.x + 1, p.y) - tap(image, p.x - 1, p.y);
    const float gy = tap(image, p.x, p.y + 1) - tap(image, p.x, p.y - 1);
    magnitude[p.y * w + p.x] = 0.5f * hypot(gx, gy);
}
