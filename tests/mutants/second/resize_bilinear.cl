// Resamples an RGBA8 picture to a new size with bilinear interpolation.
static float4 texel(global const uchar4 *p, int x, int y, int w)
{
  return convert_float4(p[y * w + x]);
}

kernel void
resize_rgba(global const uchar4 *src, int src_w, int src_h,
            global uchar4 *dst, int dst_w, int dst_h)
{
  const int2 p = (int2)(get_global_id(0), get_global_id(1));
  if (p.x >= dst_w || p.y >= dst_h) return;

  const float fx = fmax((p.x + 0.5f) * src_w / dst_w - 0.5f, 0.0f);
  const float fy = fmax((p.y + 0.5f) * src_h / dst_h - 0.5f, 0.0f);
  const int xa = min((int)fx, src_w - 1);
  const int ya = min((int)fy, src_h - 1);
  const int xb = min(xa + 1, src_w - 1);
  const int yb = min(ya + 1, src_h - 1);

  const float4 upper = mix(texel(src, xa, ya, src_w), texel(src, xb, ya, src_w), fx - xa);
  const float4 lower = mix(texel(src, xa, yb, src_w), texel(src, xb, yb, src_w), fx - xa);
  dst[p.y * dst_w + p.x] = convert_uchar4_sat_rte(mix(upper, lower, fy - ya));
}
