// Sharpens an image with a 3x3 unsharp mask whose strength is scaled by a per-pixel opacity buffer.
constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void
sharpen_masked (read_only image2d_t in, write_only image2d_t out, global const float *opacity,
                const int width, const int height, const float amount)
{
  const int x = get_global_id(0);
  const int y = get_global_id(1);

  if(x >= width || y >= height) return;

  float4 blur = (float4)0.0f;
  for(int j = -1; j <= 1; j++)
    for(int i = -1; i <= 1; i++)
      blur += (float)((2 - abs(i)) * (2 - abs(j))) * read_imagef(in, nearest, (int2)(x + i, y + j));

  float4 pixel = read_imagef(in, nearest, (int2)(x, y));
  const float k = amount * opacity[mad24(y, width, x)];
  pixel.xyz += k * (pixel.xyz - blur.xyz / 16.0f);
  write_imagef(out, (int2)(x, y), pixel);
}
