/* Assigns each point to its nearest centre and counts the points that moved. */
__kernel void
kmeans_assign(__global const float *feature,   /* [nfeatures][npoints] */
              __global const float *clusters,  /* [nclusters][nfeatures] */
              __global int *membership,
              __global int *delta,
              int npoints, int nclusters, int nfeatures)
{
    int point_id = get_global_id(0);
    if (point_id >= npoints) return;

    int index = 0;
    float min_dist = FLT_MAX;
    for (int c = 0; c < nclusters; c++) {
        float dist = 0.0f;
        for (int f = 0; f < nfeatures; f++) {
            float d = feature[f * npoints + point_id] - clusters[c * nfeatures + f];
            dist += d * d;
        }
        if (dist < min_dist) {
            min_dist = dist;
            index = c;
        }
    }
    if (membership[point_id] != index)
        atomic_inc(delta);
    membership[point_id] = index;
}
