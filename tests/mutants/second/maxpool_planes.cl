// Takes the maximum over 3x3 windows with stride 2 and padding 1 in every channel of a feature map.
typedef float Dtype;

__kernel void MaxPoolForward(__global const Dtype* bottom, __global Dtype* top,
                             const int channels, const int height, const int width) {
  const int pooled_h = (height + 1) / 2;
  const int pooled_w = (width + 1) / 2;
  const int total = channels * pooled_h * pooled_w;
  for (int index = get_global_id(0); index < total; index += get_global_size(0)) {
    const int pw = index % pooled_w;
    const int ph = (index / pooled_w) % pooled_h;
    const int c = index / (pooled_w * pooled_h);
    const int h_begin = max(2 * ph - 1, 0);
    const int w_begin = max(2 * pw - 1, 0);
    const int h_end = min(2 * ph + 2, height);
    const int w_end = min(2 * pw + 2, width);
    __global const Dtype* plane = bottom + c * height * width;
    Dtype peak = -FLT_MAX;
    for (int h = h_begin; h < h_end; ++h)
      for (int w = w_begin; w < w_end; ++w)
        peak = fmax(peak, plane[h * width + w]);
    top[index] = peak;
  }
}
