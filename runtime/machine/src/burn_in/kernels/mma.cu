// The tensor cores of NVIDIA's cards from Turing on, through mma.sync. common.h comes before this file.
//
// The input is 32 rows of A and then 32 of B, each of 8 words. A word is one double, or 32 bits of
// smaller numbers. In each round, each warp adds up every product of a row of A and a row of B,
// `steps` times.

#define TILES_DOWN 2
#define TILES_ACROSS 4

// `multiply(c, a, b)` adds the product of 16 rows of A and 8 of B to their sums.
#define PRODUCTS(name, Word, multiply)                                                        \
    COMPUTES(name, Word) {                                                                    \
        SHARED ulong scratch[MAX_ITEMS];                                                      \
        const Word *own = input + ITEM % 32 / 4 * 8 + ITEM % 4;                               \
        Word a[TILES_DOWN][4], b[TILES_ACROSS][2];                                            \
        _Pragma("unroll") for (int part = 0; part < 4 * TILES_DOWN; part++) a[part / 4][part % 4] = \
            own[(part / 4 * 16 + part % 2 * 8) * 8 + part % 4 / 2 * 4];                       \
        _Pragma("unroll") for (int part = 0; part < 2 * TILES_ACROSS; part++) b[part / 2][part % 2] = \
            own[(32 + part / 2 * 8) * 8 + part % 2 * 4];                                      \
        ulong tally = 0;                                                                      \
        for (uint round = 0; round < (uint)rounds; round++) {                                 \
            Word c[TILES_DOWN * TILES_ACROSS][4];                                             \
            _Pragma("unroll") for (int part = 0; part < 4 * TILES_DOWN * TILES_ACROSS; part++) \
                c[part / 4][part % 4] = tally & zero;                                         \
            _Pragma("unroll 2") for (uint step = 0; step < (uint)steps; step++)               \
                _Pragma("unroll") for (int tile = 0; tile < TILES_DOWN * TILES_ACROSS; tile++) \
                    multiply(c[tile], a[tile / TILES_ACROSS], b[tile % TILES_ACROSS]);        \
            _Pragma("unroll") for (int part = 0; part < 4 * TILES_DOWN * TILES_ACROSS; part++) \
                tally += c[part / 4][part % 4];                                               \
        }                                                                                     \
        report_tally(scratch, reports, nonce, tally);                                         \
    }

// One instruction for the whole tile. `type` is the constraint for a register that holds a word.
#define WHOLE(shape, type, c, a, b)                                                             \
    asm volatile("mma.sync.aligned." shape " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
                 : "+" type(c[0]), "+" type(c[1]), "+" type(c[2]), "+" type(c[3])               \
                 : type(a[0]), type(a[1]), type(a[2]), type(a[3]), type(b[0]), type(b[1]))

// Four instructions, each for half of the rows and half of the words.
#define QUARTERS(shape, type, c, a, b)                                                       \
    _Pragma("unroll") for (int part = 0; part < 4; part++)                                   \
        asm volatile("mma.sync.aligned." shape " {%0,%1}, {%2}, {%3}, {%0,%1};"              \
                     : "+" type(c[part % 2 * 2]), "+" type(c[part % 2 * 2 + 1])              \
                     : type(a[part]), type(b[part / 2]))

#if __CUDA_ARCH__ == 750
#define FP16(c, a, b)                                                                           \
    _Pragma("unroll") for (int half = 0; half < 2; half++)                                      \
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"                         \
                     " {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"                            \
                     : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])                           \
                     : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(b[half]))
#define INT8(c, a, b) QUARTERS("m8n8k16.row.col.s32.s8.s8.s32", "r", c, a, b)
PRODUCTS(mma_fp16, uint, FP16)
PRODUCTS(mma_int8, uint, INT8)

#elif __CUDA_ARCH__ == 800
#define FP64(c, a, b) QUARTERS("m8n8k4.row.col.f64.f64.f64.f64", "l", c, a, b)
#define TF32(c, a, b) WHOLE("m16n8k8.row.col.f32.tf32.tf32.f32", "r", c, a, b)
#define FP16(c, a, b) WHOLE("m16n8k16.row.col.f32.f16.f16.f32", "r", c, a, b)
#define BF16(c, a, b) WHOLE("m16n8k16.row.col.f32.bf16.bf16.f32", "r", c, a, b)
#define INT8(c, a, b) WHOLE("m16n8k32.row.col.s32.s8.s8.s32", "r", c, a, b)
PRODUCTS(mma_fp64, ulong, FP64)
PRODUCTS(mma_tf32, uint, TF32)
PRODUCTS(mma_fp16, uint, FP16)
PRODUCTS(mma_bf16, uint, BF16)
PRODUCTS(mma_int8, uint, INT8)

#elif __CUDA_ARCH__ == 890
#define FP8(c, a, b) WHOLE("m16n8k32.row.col.f32.e4m3.e4m3.f32", "r", c, a, b)
PRODUCTS(mma_fp8, uint, FP8)

#elif __CUDA_ARCH__ == 900
// Hopper has its full rate only in this shape.
#define FP64(c, a, b) WHOLE("m16n8k8.row.col.f64.f64.f64.f64", "l", c, a, b)
PRODUCTS(mma_fp64, ulong, FP64)
#endif
