// Counts the particles of one species, stored from a given offset, in each cell of a periodic line.
int wrap_cell(float x, float inv_dx, int n_cells)
{
    int c = convert_int_sat_rtn(x * inv_dx) % n_cells;
    return c < 0 ? c + n_cells : c;
}

__kernel void count_in_cells(__global const float *x_pos, int species_offset, int n_part,
                             __global int *cell_of, __global int *occupancy,
                             int n_cells, float inv_dx)
{
    const int ip = get_global_id(0);
    if (ip < n_part) {
        const int cell = wrap_cell(x_pos[species_offset + ip], inv_dx, n_cells);
        cell_of[ip] = cell;
        atomic_inc(occupancy + cell);
    }
}
