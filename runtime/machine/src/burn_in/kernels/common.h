// What all the kernels of burn-in share. It lets one source be both OpenCL C and CUDA C++.

#ifdef __CUDACC__
typedef unsigned int uint;
typedef unsigned long ulong;
#define KERNEL extern "C" __global__ __launch_bounds__(256) void
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define ITEM threadIdx.x
#define ITEMS blockDim.x
#define GROUP blockIdx.x
#define BARRIER() __syncthreads()
#define as_uint __float_as_uint
#define as_float __uint_as_float
#define as_ulong __double_as_longlong
#define as_double __longlong_as_double

FUNCTION uint compute_unit() {
    uint unit;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(unit));
    return unit;
}
#else
#define KERNEL kernel void
#define FUNCTION
#define GLOBAL global
#define LOCAL local
#define SHARED local
#define ITEM ((uint)get_local_id(0))
#define ITEMS ((uint)get_local_size(0))
#define GROUP ((uint)get_group_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)

// OpenCL does not say where a group runs.
#define compute_unit() GROUP
#endif

// A group has a power of two of items, up to this many.
#define MAX_ITEMS 256

// What each group writes. `Report` in launch.rs has the same fields.
typedef struct {
    // The launch's own number, which shows that the kernel ran at all.
    ulong nonce;
    ulong unit;
    // The sum of the bits of all results, or the number of vectors of memory that were visited.
    ulong tally;
    // The wrong words of memory: how many, their wrong bits, and the first and the last address.
    ulong errors, bits, first, last;
    ulong padding;
} Report;

#define ADD(first, second) ((first) + (second))
#define OR(first, second) ((first) | (second))
#define LEAST(first, second) ((first) < (second) ? (first) : (second))
#define GREATEST(first, second) ((first) > (second) ? (first) : (second))

// Defines a function that joins the values of a group's items, and gives item 0 the result.
#define ACROSS_GROUP(name, join)                                                       \
    FUNCTION ulong name(LOCAL ulong *scratch, ulong value) {                           \
        scratch[ITEM] = value;                                                         \
        BARRIER();                                                                     \
        if (ITEM == 0)                                                                 \
            _Pragma("unroll 4") for (uint item = 1; item < ITEMS; item++) value =      \
                join(value, scratch[item]);                                            \
        BARRIER();                                                                     \
        return value;                                                                  \
    }
ACROSS_GROUP(group_sum, ADD)

FUNCTION void report_tally(LOCAL ulong *scratch, GLOBAL Report *reports, ulong nonce, ulong tally) {
    tally = group_sum(scratch, tally);
    if (ITEM == 0) {
        reports[GROUP].nonce = nonce;
        reports[GROUP].unit = compute_unit();
        reports[GROUP].tally = tally;
    }
}

// Every kernel that computes does the same work in each round and each group, so its tally is a
// multiple of one round's. A round has `steps`. `zero` is 0, which the compiler cannot know: each
// round's input is mixed with `tally & zero`, so that no round can be left out.
#define COMPUTES(name, Word)                                                                 \
    KERNEL name(GLOBAL const Word *input, GLOBAL Report *reports, ulong nonce, ulong rounds, \
                ulong steps, ulong zero)
