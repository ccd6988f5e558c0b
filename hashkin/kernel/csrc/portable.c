/* The variant for any processor. */
#define TARGET
#define LANES 4
#define ROW_PANELS 2
#define TILE_PANELS 1
#include "arithmetic.h"

INLINE uint64_t close_lanes(const Yardstick *yardstick, const uint8_t *codes, ptrdiff_t ahead,
                            uint16_t limit, uint16_t distances[BLOCK]) {
    (void)ahead;
    uint64_t lanes = 0;
    for (int lane = 0; lane < BLOCK; lane++) {
        unsigned sum = 0;
        for (size_t at = 0; at < yardstick->used; at++) {
            uint8_t byte = codes[yardstick->offsets[at] + lane];
            sum += yardstick->nibbles[at].low[byte & 15] + yardstick->nibbles[at].high[byte >> 4];
        }
        distances[lane] = (uint16_t)sum;
        lanes |= (uint64_t)(sum <= limit) << lane;
    }
    return lanes;
}

DEFINE_NEXT_CLOSE(next_close_portable, TARGET, close_lanes)

static bool supported(void) { return true; }

const Variant PORTABLE = {"portable", supported, next_close_portable, ARITHMETIC};
