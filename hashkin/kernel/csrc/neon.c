/* The variant for 64-bit Arm processors: one byte of a block's codes a register. */
#if defined(__aarch64__)
#include <arm_neon.h>

#define TARGET
#define LANES 4
#define ROW_PANELS 4
#define TILE_PANELS 1
#include "arithmetic.h"

INLINE uint8x16_t entries_at(const Tables *tables, const uint8_t *block, size_t at) {
    uint8x16_t own = vld1q_u8(block + at);
    return vaddq_u8(vqtbl1q_u8(vld1q_u8(tables->low + at), vandq_u8(own, vdupq_n_u8(15))),
                    vqtbl1q_u8(vld1q_u8(tables->high + at), vshrq_n_u8(own, 4)));
}

INLINE void look_up(const Tables *tables, const uint8_t *block, Integers sums[4]) {
    uint16x8_t front = vdupq_n_u16(0), back = front;
#pragma GCC unroll 2
    for (size_t at = 0; at < BLOCK * tables->bytes; at += 2 * BLOCK) {
        uint8x16_t own =
            vaddq_u8(entries_at(tables, block, at), entries_at(tables, block, at + BLOCK));
        front = vaddw_u8(front, vget_low_u8(own));
        back = vaddw_high_u8(back, own);
    }
    sums[0] = (Integers)vmovl_u16(vget_low_u16(front));
    sums[1] = (Integers)vmovl_high_u16(front);
    sums[2] = (Integers)vmovl_u16(vget_low_u16(back));
    sums[3] = (Integers)vmovl_high_u16(back);
}

INLINE unsigned lanes_of(Integers truths) {
    return vaddvq_u32((uint32x4_t)(truths & (Integers){1, 2, 4, 8}));
}

INLINE FourIntegers dot_four(const int8_t *const rows[4], const int16_t *query, size_t count) {
    int32x4_t front[4] = {0}, back[4] = {0};
    for (size_t at = 0; at < count; at += 8) {
        int16x8_t own = vld1q_s16(query + at);
#pragma GCC unroll 4
        for (int row = 0; row < 4; row++) {
            int16x8_t wide = vmovl_s8(vld1_s8(rows[row] + at));
            front[row] = vmlal_s16(front[row], vget_low_s16(wide), vget_low_s16(own));
            back[row] = vmlal_high_s16(back[row], wide, own);
        }
    }
    return (FourIntegers)vpaddq_s32(vpaddq_s32(front[0] + back[0], front[1] + back[1]),
                                    vpaddq_s32(front[2] + back[2], front[3] + back[3]));
}

#include "measuring.h"

static bool supported(void) { return true; }

const Variant NEON = {"neon", supported, LOOPS};
#endif
