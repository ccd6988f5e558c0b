/* The variant for 64-bit Arm processors: a quarter of a block a register. */
#if defined(__aarch64__)
#include <arm_neon.h>

#define TARGET
#define LANES 4
#define ROW_PANELS 4
#define TILE_PANELS 1
#include "arithmetic.h"
#include "sifting.h"

enum { QUARTERS = 4, EIGHTHS = 8 };

typedef struct {
    uint16x8_t parts[EIGHTHS];
} Sums;

INLINE bool any_within(Sums sums, uint16_t limit) {
    uint16x8_t least = sums.parts[0];
#pragma GCC unroll 8
    for (int part = 1; part < EIGHTHS; part++) least = vminq_u16(least, sums.parts[part]);
    return vminvq_u16(least) <= limit;
}

INLINE uint64_t lanes_within(Sums sums, uint16_t limit, uint16_t distances[BLOCK]) {
    if (!any_within(sums, limit)) return 0;
    const uint16x8_t places = {1, 2, 4, 8, 16, 32, 64, 128};
    uint64_t lanes = 0;
#pragma GCC unroll 8
    for (int part = 0; part < EIGHTHS; part++) {
        uint16x8_t close = vcleq_u16(sums.parts[part], vdupq_n_u16(limit));
        lanes |= (uint64_t)vaddvq_u16(vandq_u16(close, places)) << 8 * part;
        vst1q_u16(distances + 8 * part, sums.parts[part]);
    }
    return lanes;
}

INLINE Sums weigh_slice(Sums sums, const Yardstick *yardstick, size_t first, const uint8_t *codes) {
    for (size_t at = first; at < first + SLICE; at++) {
        const uint8_t *place = codes + yardstick->offsets[at];
        uint8x16_t low = vld1q_u8(yardstick->nibbles[at].low);
        uint8x16_t high = vld1q_u8(yardstick->nibbles[at].high);
#pragma GCC unroll 4
        for (int part = 0; part < QUARTERS; part++) {
            uint8x16_t bytes = vld1q_u8(place + 16 * part);
            uint8x16_t weights = vaddq_u8(vqtbl1q_u8(low, vandq_u8(bytes, vdupq_n_u8(15))),
                                          vqtbl1q_u8(high, vshrq_n_u8(bytes, 4)));
            sums.parts[2 * part] = vaddw_u8(sums.parts[2 * part], vget_low_u8(weights));
            sums.parts[2 * part + 1] = vaddw_high_u8(sums.parts[2 * part + 1], weights);
        }
    }
    return sums;
}

INLINE uint64_t close_lanes(const Yardstick *yardstick, const uint8_t *codes, ptrdiff_t ahead,
                            uint16_t limit, uint16_t distances[BLOCK]) {
    Sums sums = {0};
    for (size_t at = 0; at < yardstick->used; at += SLICE) {
        prefetch_slice(yardstick, at, codes, ahead);
        sums = weigh_slice(sums, yardstick, at, codes);
    }
    return lanes_within(sums, limit, distances);
}

DEFINE_NEXT_CLOSE(next_close_neon, TARGET, close_lanes)
DEFINE_SIFT(sift_neon, TARGET, Sums, weigh_slice, any_within)

static bool supported(void) { return true; }

const Variant NEON = {"neon", supported, next_close_neon, sift_neon, ARITHMETIC};
#endif
