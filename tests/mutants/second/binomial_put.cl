// Prices one American put per work-group on a 63-step binomial lattice.
#define STEPS 63
typedef struct { float spot, strike, years, sigma; } Contract;

__kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void american_put(__global const Contract *book, __global float *price, int nOptions, float rate)
{
    __local float value[STEPS + 1];
    const int node = get_local_id(0);
    const int opt = get_group_id(0);
    if (opt >= nOptions) return;

    const Contract c = book[opt];
    const float dt = fmax(c.years, 1e-4f) / STEPS;
    const float vs = fmax(c.sigma, 1e-2f) * sqrt(dt);
    const float pu = clamp((exp(rate * dt) - exp(-vs)) / (2.0f * sinh(vs)), 0.0f, 1.0f);
    const float df = exp(-rate * dt);

    value[node] = fmax(c.strike - c.spot * exp(vs * (2 * node - STEPS)), 0.0f);
    for (int t = STEPS - 1; t >= 0; --t) {
        barrier(CLK_LOCAL_MEM_FENCE);
        float hold = 0.0f;
        if (node <= t) hold = df * (pu * value[node + 1] + (1.0f - pu) * value[node]);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (node <= t) value[node] = fmax(hold, c.strike - c.spot * exp(vs * (2 * node - t)));
    }
    if (node == 0) price[opt] = value[node];
}
