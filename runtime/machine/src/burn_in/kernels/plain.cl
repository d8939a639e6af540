// The kernels that any device can run. common.h comes before this file.

// An item runs this many chains of fused multiply-adds. The input has a row for each of `LANES`
// items: the chains' starts, and two factors and terms. The factors are nearly each other's inverse,
// so an error neither fades nor overflows. inputs.rs does the same sums.
#define CHAINS 16
#define LANES 32
#define ROW (CHAINS + 4)

#define CHAINS_OF_FMA(name, Real, Word, to_real, to_word)                              \
    COMPUTES(name, Word) {                                                             \
        SHARED ulong scratch[MAX_ITEMS];                                               \
        GLOBAL const Word *row = input + ITEM % LANES * ROW;                           \
        Real up = to_real(row[CHAINS]), first_term = to_real(row[CHAINS + 1]);         \
        Real down = to_real(row[CHAINS + 2]), second_term = to_real(row[CHAINS + 3]);  \
        ulong tally = 0;                                                               \
        for (uint round = 0; round < (uint)rounds; round++) {                          \
            Real x[CHAINS];                                                            \
            _Pragma("unroll") for (int chain = 0; chain < CHAINS; chain++) x[chain] =  \
                to_real(row[chain] ^ (Word)(tally & zero));                            \
            _Pragma("unroll 8") for (uint step = 0; step < (uint)steps; step++) {      \
                _Pragma("unroll") for (int chain = 0; chain < CHAINS; chain++)         \
                    x[chain] = fma(x[chain], up, first_term);                          \
                _Pragma("unroll") for (int chain = 0; chain < CHAINS; chain++)         \
                    x[chain] = fma(x[chain], down, second_term);                       \
            }                                                                          \
            _Pragma("unroll") for (int chain = 0; chain < CHAINS; chain++) tally +=    \
                to_word(x[chain]);                                                     \
        }                                                                              \
        report_tally(scratch, reports, nonce, tally);                                  \
    }

CHAINS_OF_FMA(fma_fp32, float, uint, as_float, as_uint)
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#if defined(__CUDACC__) || defined(cl_khr_fp64)
CHAINS_OF_FMA(fma_fp64, double, ulong, as_double, as_ulong)
#endif

ACROSS_GROUP(group_or, OR)
ACROSS_GROUP(group_least, LEAST)
ACROSS_GROUP(group_greatest, GREATEST)

// The word that a pattern has at an address. A multiplier of 0 gives a constant, 1 the word's own
// address, and a large odd one noise.
FUNCTION ulong pattern(ulong address, ulong multiplier, ulong mask) {
    ulong word = address * multiplier;
    return word ^ (word >> 32) ^ mask;
}

#define READS 1
#define WRITES 2
#define DESCENDS 4
// An item has this many loads in flight.
#define BATCH 4

// Checks that the `count` vectors of `memory` hold one pattern, and writes another, as `mode` says.
// The first has the address `base`. An item visits `visits` vectors, which lie `stride` apart, and
// starts `spacing` after the item before it.
KERNEL sweep(GLOBAL ulong2 *memory, GLOBAL Report *reports, ulong nonce, ulong count, ulong base,
             ulong visits, ulong stride, ulong spacing, ulong mode, ulong old_multiplier,
             ulong old_mask, ulong new_multiplier, ulong new_mask) {
    SHARED ulong scratch[MAX_ITEMS];
    ulong visited = 0, errors = 0, bits = 0, first = ~(ulong)0, last = 0;
    ulong start = ((ulong)GROUP * ITEMS + ITEM) * spacing;
    for (ulong visit = 0; visit < visits; visit += BATCH) {
        ulong2 seen[BATCH];
        ulong index[BATCH];
#pragma unroll
        for (int each = 0; each < BATCH; each++) {
            ulong place = start + (visit + each) * stride;
            // Counted from the top, a place past the end wraps to one that is past the end too.
            index[each] = mode & DESCENDS ? count - 1 - place : place;
            if (index[each] < count && mode & READS) seen[each] = memory[index[each]];
        }
#pragma unroll
        for (int each = 0; each < BATCH; each++) {
            if (index[each] >= count) continue;
            ulong address = base + 16 * index[each];
            visited++;
            if (mode & READS) {
                ulong low = seen[each].x ^ pattern(address, old_multiplier, old_mask);
                ulong high = seen[each].y ^ pattern(address + 8, old_multiplier, old_mask);
                if (low | high) {
                    errors += (low != 0) + (high != 0);
                    bits |= low | high;
                    first = LEAST(first, low ? address : address + 8);
                    last = GREATEST(last, high ? address + 8 : address);
                }
            }
            if (mode & WRITES) {
                ulong2 words;
                words.x = pattern(address, new_multiplier, new_mask);
                words.y = pattern(address + 8, new_multiplier, new_mask);
                memory[index[each]] = words;
            }
        }
    }
    errors = group_sum(scratch, errors);
    bits = group_or(scratch, bits);
    first = group_least(scratch, first);
    last = group_greatest(scratch, last);
    if (ITEM == 0) {
        reports[GROUP].errors = errors;
        reports[GROUP].bits = bits;
        reports[GROUP].first = first;
        reports[GROUP].last = last;
    }
    report_tally(scratch, reports, nonce, visited);
}
