// Hopper's tensor cores at their full rate, through wgmma. common.h comes before this file.
//
// The input is 64 rows of A and then 256 of B, each of 128 bytes. In each round, each group of four
// warps adds up every product of a row of A and a row of B, `steps` times.

#define ROWS_OF_A 64
#define ROWS_OF_B 256
// A row has this many chunks of 16 bytes, and one instruction takes two of them.
#define CHUNKS 8
// Each of the 128 threads holds this many of the sums.
#define SUMS 128

#define SUM_REGISTERS \
    "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15," \
    "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31," \
    "%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47," \
    "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63," \
    "%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79," \
    "%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95," \
    "%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111," \
    "%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define FOUR(at) "+r"(c[at]), "+r"(c[at + 1]), "+r"(c[at + 2]), "+r"(c[at + 3])
#define SIXTEEN(at) FOUR(at), FOUR(at + 4), FOUR(at + 8), FOUR(at + 12)
#define ALL_SUMS \
    SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48), SIXTEEN(64), SIXTEEN(80), SIXTEEN(96), SIXTEEN(112)

// Describes rows in shared memory to wgmma: their address in chunks, 64 chunks from each eighth row
// to the next, and the swizzle of 128 bytes.
FUNCTION ulong describe(const uint4 *rows) {
    return (__cvta_generic_to_shared(rows) >> 4 & 0x3fff) | 1ul << 16 | 64ul << 32 | 1ul << 62;
}

// `options` are the instruction's last operands, which differ by type.
#define WIDE_PRODUCTS(name, shape, options)                                                     \
    COMPUTES(name, uint4) {                                                                     \
        __shared__ __align__(1024) uint4 rows[(ROWS_OF_A + ROWS_OF_B) * CHUNKS];                \
        SHARED ulong scratch[MAX_ITEMS];                                                        \
        for (uint chunk = ITEM; chunk < (ROWS_OF_A + ROWS_OF_B) * CHUNKS; chunk += ITEMS)       \
            rows[chunk ^ (chunk / CHUNKS % 8)] = input[chunk];                                  \
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");                            \
        BARRIER();                                                                              \
        ulong a = describe(rows), b = describe(rows + ROWS_OF_A * CHUNKS), tally = 0;           \
        uint c[SUMS] = {};                                                                      \
        for (uint round = 0; round < (uint)rounds; round++) {                                   \
            asm volatile("wgmma.fence.sync.aligned;" : ALL_SUMS::"memory");                     \
            _Pragma("unroll 1") for (uint step = 0; step < (uint)steps; step++)                 \
                _Pragma("unroll") for (uint chunk = 0; chunk < CHUNKS; chunk += 2)              \
                    asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %130, 0;\n"              \
                                 "wgmma.mma_async.sync.aligned." shape " {" SUM_REGISTERS       \
                                 "}, %128, %129, adds" options "; }"                            \
                                 : ALL_SUMS                                                     \
                                 : "l"(a + chunk), "l"(b + chunk), "r"(step | chunk));          \
            asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");                      \
            asm volatile("wgmma.wait_group.sync.aligned 0;" : ALL_SUMS::"memory");              \
            _Pragma("unroll") for (int sum = 0; sum < SUMS; sum++) tally += c[sum];             \
        }                                                                                       \
        report_tally(scratch, reports, nonce, tally);                                           \
    }

WIDE_PRODUCTS(wgmma_tf32, "m64n256k8.f32.tf32.tf32", ", 1, 1")
WIDE_PRODUCTS(wgmma_fp16, "m64n256k16.f32.f16.f16", ", 1, 1, 0, 0")
WIDE_PRODUCTS(wgmma_bf16, "m64n256k16.f32.bf16.bf16", ", 1, 1, 0, 0")
WIDE_PRODUCTS(wgmma_fp8, "m64n256k32.f32.e4m3.e4m3", ", 1, 1")
WIDE_PRODUCTS(wgmma_int8, "m64n256k32.s32.s8.s8", "")
