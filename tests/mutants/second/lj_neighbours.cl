// Sums the Lennard-Jones force and energy on each atom over its fixed-length neighbour list in a periodic box.
typedef float4 vec_t;

inline float3 minimum_image(float3 d, float box) { return d - box * rint(d / box); }

__kernel void lj_force(__global vec_t *force, __global const vec_t *position,
                       __global const int *neighList, const int nAtoms, const int maxNeighbors,
                       const float cutsq, const float box, const float lj1, const float lj2)
{
    int ia = get_global_id(0);
    if (ia >= nAtoms) return;

    float3 ri = position[ia].xyz;
    vec_t f = (vec_t)(0.0f);
    int jj = 0;
    while (jj < maxNeighbors) {
        int ja = neighList[jj * nAtoms + ia];
        float3 d = minimum_image(ri - position[ja].xyz, box);
        float r2 = dot(d, d);
        if (r2 > 0.0f && r2 < cutsq) {
            float r6i = 1.0f / (r2 * r2 * r2);
            f.xyz += d * (r6i * (12.0f * lj1 * r6i - 6.0f * lj2) / r2);
            f.w += 0.5f * r6i * (lj1 * r6i - lj2);
        }
        jj++;
    }
    force[ia] = f;
}
