// Only the branch that a compiler takes has the bug.
#if defined(TILE) && 64 % TILE != 0
#define STEP 0
#elif -1 < 0u || 1 << 40 == 0 || '\101' != 'A'
#define STEP 0
#elif !defined TILE || 64 / TILE
#define STEP (__LINE__ / __LINE__)
#endif

kernel void k(global float *x, global float *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = x[i + STEP]; //~ suspect off-by-one
}
