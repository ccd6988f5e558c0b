/* Ruling out blocks by their first bytes.

   A shelf is worked through a slice at a time, and each pass keeps the blocks that still have a
   code within the limit. So no branch is mispredicted, and only the kept ones are fetched. */
#pragma once

#include "variant.h"

/* Defines a `sift` from a type for one block's sums, a function that adds to them a slice's worth
   of the yardstick's bytes, and one that says whether any is within the limit. */
#define DEFINE_SIFT(name, target, Type, add_slice, any_within)                                     \
    target static uint64_t name(const Yardstick *yardstick, const uint8_t *shelf, uint64_t blocks, \
                                uint16_t limit) {                                                  \
        const Yardstick own = *yardstick;                                                          \
        Type sums[SHELF];                                                                          \
        for (size_t at = 0; at < own.used && blocks; at += SLICE) {                                \
            uint64_t kept = 0;                                                                     \
            for (; blocks; blocks &= blocks - 1) {                                                 \
                size_t block = (size_t)__builtin_ctzll(blocks);                                    \
                const uint8_t *codes = shelf + block * SLICE * BLOCK;                              \
                sums[block] = add_slice(at ? sums[block] : (Type){0}, &own, at, codes);            \
                kept |= (uint64_t)any_within(sums[block], limit) << block;                         \
            }                                                                                      \
            blocks = kept;                                                                         \
        }                                                                                          \
        return blocks;                                                                             \
    }
