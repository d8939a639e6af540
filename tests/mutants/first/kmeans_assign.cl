// Labels each point with its nearest centroid and counts the members of each cluster.
float sqdist(__global const float *p, __global const float *q, int dim)
{
    float s = 0;
    for (int f = 0; f < dim; f++)
        s += (p[f] - q[f]) * (p[f] - q[f]);
    return s;
}

__kernel void assign_clusters(__global const float *points, __global const float *centroids,
                              __global int *labels, __global int *cluster_sizes,
                              int npoints, int nclusters, int nfeatures)
{
    int pt = get_global_id(0);
    if (pt >= npoints) return;

    int nearest = 0;
    float nearest_d = sqdist(points + pt * nfeatures, centroids, nfeatures);
    for (int c = 1; c < nclusters; c++) {
        float d = sqdist(points + pt * nfeatures, centroids + c * nfeatures, nfeatures);
        if (d < nearest_d) { nearest_d = d; nearest = c; }
    }
    labels[pt] = nearest;
    atomic_inc(cluster_sizes + nearest);
}
