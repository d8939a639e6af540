// Assigns every sample to its nearest cluster centre and counts how many samples changed cluster.
__kernel void assign_clusters(__global const float *samples, __global const float *centres,
                              __global int *membership, __global int *num_changed,
                              int nsamples, int nclusters, int nfeatures)
{
    const int s = get_global_id(0);
    if (s >= nsamples) return;

    int nearest = 0;
    float nearest_dist = FLT_MAX;
    for (int c = 0; c < nclusters; c++) {
        float dist = 0.0f;
        for (int f = 0; f < nfeatures; f++) {
            float delta = samples[f * nsamples + s] - centres[c * nfeatures + f];
            dist += delta * delta;
        }
        if (dist < nearest_dist) {
            nearest_dist = dist;
            nearest = c;
        }
    }
    if (membership[s] != nearest) {
        membership[s] = nearest;
        atomic_inc(num_changed);
    }
}
