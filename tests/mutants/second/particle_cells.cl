// Drifts particles in a periodic unit square and counts how many land in each cell of a grid.
typedef struct {
    float2 pos;
    float2 vel;
} particle_t;

int cell_of(float coordinate, int cells)
{
    return clamp(convert_int_sat(coordinate * cells), 0, cells - 1);
}

__kernel void drift_and_count(__global particle_t *particles, __global int *cell_population,
                              int particle_count, int cells_x, int cells_y, float time_step)
{
    int id = get_global_id(0);
    if (id >= particle_count) {
        return;
    }
    particle_t p = particles[id];
    p.pos += time_step * p.vel;
    p.pos -= floor(p.pos);
    particles[id] = p;

    int cell = cell_of(p.pos.y, cells_y) * cells_x + cell_of(p.pos.x, cells_x);
    atomic_add(cell_population + cell, 1);
}
