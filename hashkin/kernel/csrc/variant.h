/* The inner loops, of which each instruction set has its own version. All give the same bits. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    BLOCK = 64, /* codes a block, which holds byte 0 of each, then byte 1, and so on */
    PANEL = 16, /* columns a panel of a matrix */
    /* A byte's eight weights are summed in 8 bits, and a code's in 16. */
    MAX_WEIGHT = 31,
    MAX_DISTANCE = 65535,
    BYTES_A_CHECK = 4, /* between checks whether a whole block is past the limit */
    BLOCKS_AHEAD = 4,  /* between the block being measured and the one being fetched */
    ABREAST = 4,       /* vectors that are measured together */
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
    size_t used;
    uint32_t *offsets; /* of each used byte in a block */
    Nibbles *nibbles;
    uint32_t *repeated; /* each used byte of the query's code, four times over */
    bool uniform;       /* every bit weighs 1 */
} Yardstick;

/* A place in a run of blocks. */
typedef struct {
    const uint8_t *blocks;
    size_t block_bytes;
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
    ptrdiff_t blocks = BLOCKS_AHEAD + (block + BLOCKS_AHEAD < cursor->end ? 0 : cursor->jump);
    return blocks * (ptrdiff_t)cursor->block_bytes;
}

/* Asks for the same byte of a later block. An address past the end does no harm. */
INLINE void prefetch_ahead(const uint8_t *bytes, ptrdiff_t ahead) {
    __builtin_prefetch((const void *)((uintptr_t)bytes + (uintptr_t)ahead));
}

/* Unrelated codes differ in half their bits, so a block is seldom past the limit any sooner. */
INLINE bool may_be_past(size_t bytes, uint16_t limit) { return 4 * bytes > limit; }

/* Defines a `next_close` from a function that gives one block's lanes within the limit. */
#define DEFINE_NEXT_CLOSE(name, target, close_lanes)                                               \
    target static uint64_t name(const Yardstick *yardstick, Cursor *cursor, uint16_t limit,        \
                                uint16_t distances[BLOCK]) {                                       \
        const Yardstick own = *yardstick;                                                          \
        const Cursor run = *cursor;                                                                \
        for (size_t block = run.block; block < run.end; block++) {                                 \
            uint64_t lanes = allowed_lanes(&run, block);                                           \
            const uint8_t *codes = run.blocks + block * run.block_bytes;                           \
            ptrdiff_t ahead = bytes_ahead(&run, block);                                            \
            if (lanes && (lanes &= close_lanes(&own, codes, ahead, limit, distances))) {           \
                cursor->block = block;                                                             \
                return lanes;                                                                      \
            }                                                                                      \
        }                                                                                          \
        return 0;                                                                                  \
    }
