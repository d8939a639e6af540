// Visits the unvisited neighbours of the current breadth-first level and appends them to the next frontier.
#define UNVISITED (-1)

__kernel void expand_level(__global const int *row_start, __global const int *adjacency,
                           __global const uchar *in_frontier, volatile __global int *depth,
                           __global int *next_queue, volatile __global uint *next_size,
                           const int num_vertices, const uint queue_capacity, const int level)
{
    const int v = get_global_id(0);
    if (v < num_vertices && in_frontier[v]) {
        const int last = row_start[v + 1];
        for (int e = row_start[v]; e < last; ++e) {
            const int w = adjacency[e];
            if (atomic_cmpxchg(&depth[w], UNVISITED, level + 1) == UNVISITED) {
                const uint slot = atomic_inc(next_size);
                if (slot < queue_capacity)
                    next_queue[slot] = w;
            }
        }
    }
}
