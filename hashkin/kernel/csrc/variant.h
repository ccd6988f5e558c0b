/* The inner loops, of which each instruction set has its own version. All give the same bits. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "blocks.h"

enum {
    PANEL = 16, /* columns a panel of a matrix */
    /* A byte's eight weights are summed in 8 bits, and a code's in 16. */
    MAX_WEIGHT = 31,
    MAX_DISTANCE = 65535,
    BLOCKS_AHEAD = 4, /* between the block being measured and the one being fetched */
    ABREAST = 4,      /* vectors that are measured together */
    FLOATS_A_LINE = 16,
};

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define INLINE static inline __attribute__((always_inline))

/* What each value of one byte of a code adds to the distance from a query. */
typedef struct {
    uint8_t low[16], high[16];
} Nibbles;

/* How one query measures codes. Bytes whose bits all weigh nothing are left out. */
typedef struct {
    size_t used;       /* made up to whole slices with bytes that add nothing */
    uint32_t *offsets; /* of each used byte in a block */
    Nibbles *nibbles;
    uint32_t *repeated; /* each used byte of the query's code, four times over */
    bool uniform;       /* every bit weighs 1 */
} Yardstick;

/* A place in a run of blocks. */
typedef struct {
    const uint8_t *blocks;
    size_t code_bytes;
    const uint64_t *allowed; /* one word a block, or NULL for every lane */
    size_t block, end;
    ptrdiff_t jump; /* in blocks, from `end` to the run that will be scanned next */
} Cursor;

/* The rows of a panel outside of which it is zero. */
typedef struct {
    size_t first, end;
} Span;

/* (inputs, outputs) weights, stored as (panels, inputs, PANEL) and padded with zeros. */
typedef struct {
    size_t inputs, panels;
    float *weights, *bias;
    Span *spans;
} Matrix;

typedef struct {
    const char *name;
    bool (*supported)(void);
    /* Moves to the next block with allowed codes within the limit, stores its distances and
       returns those lanes. Returns 0 at the end. */
    uint64_t (*next_close)(const Yardstick *, Cursor *, uint16_t limit, uint16_t distances[BLOCK]);
    /* Of some blocks of a shelf, one bit each, those with a code within the limit. */
    uint64_t (*sift)(const Yardstick *, const uint8_t *shelf, uint64_t blocks, uint16_t limit);
    size_t (*count_within)(const uint32_t *scores, size_t count, uint32_t limit);
    /* out = rows @ weights + bias. The rows of both lie `stride` floats apart. */
    void (*multiply)(const Matrix *, const float *rows, size_t count, size_t stride, float *out);
    /* In place, on numbers up to 0. There must be room for a whole number of panels. */
    void (*exponentiate)(float *values, size_t count);
    float (*squared_length)(const float *row, size_t count);
    float (*squared_gap)(const float *row, const float *other, size_t count);
    /* The same for ABREAST rows, normalised if `as_units`. Fetches the ABREAST that follow. */
    void (*squared_gaps)(const float *const *rows, bool as_units, const float *other, size_t count,
                         float *gaps);
    void (*normalise)(const float *row, size_t count, float *unit);
} Variant;

/* Those that were compiled, the fastest first, and then NULL. */
extern const Variant *const VARIANTS[];

/* NULL if there is none of that name that this processor can run. */
const Variant *variant_named(const char *name);

INLINE uint64_t allowed_lanes(const Cursor *cursor, size_t block) {
    return cursor->allowed ? cursor->allowed[block] : UINT64_MAX;
}

INLINE ptrdiff_t bytes_ahead(const Cursor *cursor, size_t block) {
    size_t later = block + BLOCKS_AHEAD, width = cursor->code_bytes;
    if (later >= cursor->end) later += (size_t)cursor->jump;
    return (ptrdiff_t)(block_offset(later, width) - block_offset(block, width));
}

/* Asks for the same bytes of a later block. An address past the end does no harm. */
INLINE void prefetch_slice(const Yardstick *yardstick, size_t first, const uint8_t *codes,
                           ptrdiff_t ahead) {
    uintptr_t later = (uintptr_t)codes + (uintptr_t)ahead;
#pragma GCC unroll 4
    for (size_t at = 0; at < SLICE; at++)
        __builtin_prefetch((const void *)(later + yardstick->offsets[first + at]));
}

/* Whether distances may be summed in 8 bits that stop at 255. */
INLINE bool counts_suffice(const Yardstick *yardstick, uint16_t limit) {
    return yardstick->uniform && limit < UINT8_MAX;
}

/* Defines a `next_close` from a function that gives one block's lanes within the limit. */
#define DEFINE_NEXT_CLOSE(name, target, close_lanes)                                               \
    target static uint64_t name(const Yardstick *yardstick, Cursor *cursor, uint16_t limit,        \
                                uint16_t distances[BLOCK]) {                                       \
        const Yardstick own = *yardstick;                                                          \
        const Cursor run = *cursor;                                                                \
        for (size_t block = run.block; block < run.end; block++) {                                 \
            uint64_t lanes = allowed_lanes(&run, block);                                           \
            const uint8_t *codes = run.blocks + block_offset(block, run.code_bytes);               \
            ptrdiff_t ahead = bytes_ahead(&run, block);                                            \
            if (lanes && (lanes &= close_lanes(&own, codes, ahead, limit, distances))) {           \
                cursor->block = block;                                                             \
                return lanes;                                                                      \
            }                                                                                      \
        }                                                                                          \
        return 0;                                                                                  \
    }
