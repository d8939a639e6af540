// Mean and mean square of each channel of an NCHW tensor.
#define Dtype float

__kernel void ChannelMoments(const int num, const int channels, const int spatial_dim,
                             __global const Dtype* bottom_data, const int bottom_off,
                             __global Dtype* mean, __global Dtype* mean_sq) {
  for (int c = get_global_id(0); c < channels; c += get_global_size(0)) {
    Dtype s1 = 0, s2 = 0;
    for (int n = 0; n < num; ++n) {
      __global const Dtype* plane =
          bottom_data + bottom_off + (n * channels + c) * spatial_dim;
      for (int s = 0; s < spatial_dim; ++s) {
        s1 += plane[s];
        s2 += plane[s] * plane[s];
      }
    }
    mean[c] = s1 / (num * spatial_dim);
    mean_sq[c] = s2 / (num * spatial_dim);
  }
}
