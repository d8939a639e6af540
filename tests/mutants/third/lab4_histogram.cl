// Lab 4: adds the grey levels of a picture to a 256-bin histogram.
#define LEVELS 256

kernel void greyHistogram(global const uchar *pixels, int numPixels, global uint *histogram) {
  local uint myBins[LEVELS];
  int me = get_local_id(0);
  int groupSize = get_local_size(0);

  // step 1: clear
  for (int b = me; b < LEVELS; b += groupSize) myBins[b] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);

  // step 2: count
  for (int p = get_global_id(0); p < numPixels; p += get_global_size(0))
    atomic_inc(&myBins[pixels[p]]);
  barrier(CLK_LOCAL_MEM_FENCE);

  // step 3: merge
  for (int b = me; b < LEVELS; b += groupSize)
    atomic_add(&histogram[b], myBins[b]);
}
