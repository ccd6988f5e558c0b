/* The variant for any processor. */
#define TARGET
#define LANES 4
#define ROW_PANELS 2
#define TILE_PANELS 1
#include "arithmetic.h"
#include "sifting.h"

typedef struct {
    uint16_t lanes[BLOCK];
} Sums;

INLINE Sums weigh_slice(Sums sums, const Yardstick *yardstick, size_t first, const uint8_t *codes) {
    for (int lane = 0; lane < BLOCK; lane++)
        for (size_t at = first; at < first + SLICE; at++) {
            uint8_t byte = codes[yardstick->offsets[at] + lane];
            const Nibbles *nibbles = &yardstick->nibbles[at];
            sums.lanes[lane] += nibbles->low[byte & 15] + nibbles->high[byte >> 4];
        }
    return sums;
}

INLINE uint64_t lanes_within(Sums sums, uint16_t limit) {
    uint64_t lanes = 0;
    for (int lane = 0; lane < BLOCK; lane++) lanes |= (uint64_t)(sums.lanes[lane] <= limit) << lane;
    return lanes;
}

INLINE bool any_within(Sums sums, uint16_t limit) { return lanes_within(sums, limit); }

INLINE uint64_t close_lanes(const Yardstick *yardstick, const uint8_t *codes, ptrdiff_t ahead,
                            uint16_t limit, uint16_t distances[BLOCK]) {
    (void)ahead;
    Sums sums = {0};
    for (size_t at = 0; at < yardstick->used; at += SLICE)
        sums = weigh_slice(sums, yardstick, at, codes);
    for (int lane = 0; lane < BLOCK; lane++) distances[lane] = sums.lanes[lane];
    return lanes_within(sums, limit);
}

DEFINE_NEXT_CLOSE(next_close_portable, TARGET, close_lanes)
DEFINE_SIFT(sift_portable, TARGET, Sums, weigh_slice, any_within)

static bool supported(void) { return true; }

const Variant PORTABLE = {"portable", supported, next_close_portable, sift_portable, ARITHMETIC};
