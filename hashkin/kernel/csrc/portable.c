/* The variant for any processor. */
#define TARGET
#define LANES 4
#define ROW_PANELS 2
#define TILE_PANELS 1
#include "arithmetic.h"

INLINE void look_up(const Tables *tables, const uint8_t *block, Integers sums[4]) {
    for (int lane = 0; lane < BLOCK; lane++) {
        int32_t sum = 0;
        for (size_t at = 0; at < BLOCK * tables->bytes; at += BLOCK) {
            uint8_t byte = block[at + lane];
            sum += tables->low[at + (byte & 15)] + tables->high[at + (byte >> 4)];
        }
        sums[lane / LANES][lane % LANES] = sum;
    }
}

INLINE unsigned lanes_of(Integers truths) {
    return (unsigned)((truths[0] & 1) | (truths[1] & 2) | (truths[2] & 4) | (truths[3] & 8));
}

INLINE FourIntegers dot_four(const int8_t *const rows[4], const int16_t *query, size_t count) {
    FourIntegers sums;
    for (int row = 0; row < 4; row++) {
        int32_t sum = 0;
        for (size_t at = 0; at < count; at++) sum += rows[row][at] * query[at];
        sums[row] = sum;
    }
    return sums;
}

#include "measuring.h"

static bool supported(void) { return true; }

const Variant PORTABLE = {"portable", supported, LOOPS};
