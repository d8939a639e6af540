// Log-softmax over the classes of each sample, one work-group to a sample.
#define LSZ 32

__attribute__((reqd_work_group_size(LSZ, 1, 1)))
__kernel void log_softmax_fwd(__global const float* logits, __global float* logp,
                              int batch, int num_classes) {
  __local float red[LSZ];
  const int b = get_group_id(0), t = get_local_id(0);
  if (b >= batch) return;
  logits += b * num_classes;
  logp += b * num_classes;

  float top = logits[min(t, num_classes - 1)];
  for (int c = t + LSZ; c < num_classes; c += LSZ) top = fmax(top, logits[c]);
  red[t] = top;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int k = 0; k < LSZ; ++k) top = fmax(top, red[k]);
  barrier(CLK_LOCAL_MEM_FENCE);  // red is reused below

  float part = 0.f;
  for (int c = t; c < num_classes; c += LSZ) part += exp(logits[c] - top);
  red[t] = part;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (t == 0) {
    for (int k = 1; k < LSZ; ++k) red[0] += red[k];
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const float lse = top + log(red[0]);
  for (int c = t; c < num_classes; c += LSZ) logp[c] = logits[c] - lse;
}
