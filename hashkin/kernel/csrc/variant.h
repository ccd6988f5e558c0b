/* The inner loops, of which each instruction set has its own version. All give the same bits. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PANEL = 16,  /* columns a panel of a matrix */
    BLOCK = 16,  /* items a block, whose rows each hold one byte of all their codes */
    SLICE = 4,   /* codes are padded to a multiple of this many bytes */
    ABREAST = 4, /* vectors that are measured together */
    FLOATS_A_LINE = 16,
    MAX_ENTRY = 63,       /* of a look-up table, so that four entries are summed in 8 bits */
    MAX_DISTANCE = 65535, /* and a whole code's in 16 */
    ROW_TRAILER = 8,      /* an 8-bit row ends with two floats: its scale and its squared length */
};

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define INLINE static inline __attribute__((always_inline))

INLINE size_t round_up(size_t count, size_t step) { return (count + step - 1) / step * step; }

/* The bytes of a row of 8-bit numbers. See hashkin/index/layout.py, as for blocks. */
INLINE size_t row_stride(size_t dimensions) { return round_up(dimensions, 8) + ROW_TRAILER; }

/* A block of signs is followed by a word for each item: the leading halves of two floats, its slope
   and then its offset. */
#define UPPER_HALF 0xffff0000u
INLINE size_t sign_block_bytes(size_t bits) { return BLOCK * (bits / 8 + sizeof(uint32_t)); }

/* A query's weighted Hamming distance: what each value of each nibble of a code adds to it. */
typedef struct {
    uint8_t *low, *high; /* (bytes, 16) each */
    size_t bytes;        /* a multiple of SLICE */
    float step;          /* what one unit is worth */
    float total;         /* the units of all bits together */
} Tables;

/* A vector as 16-bit numbers times a scale, padded with zeros to a multiple of 32. */
typedef struct {
    int16_t *values;
    size_t dimensions;
    float scale, squared_length;
} Shorts;

/* Ordinals, each with a range in which its squared distance, or an estimate of it, lies. */
typedef struct {
    float *lower, *upper;
    uint32_t *ordinals;
    size_t count, room;
} Shortlist;

/* Items `first` to `end` of some blocks. */
typedef struct {
    const uint8_t *signs, *codes;
    size_t code_bytes;             /* padded */
    const uint16_t *passes_filter; /* one word a block; NULL if all pass */
    size_t first, end;
    size_t first_ordinal;
    size_t next;   /* the first item of the run that is scanned after this one */
    size_t blocks; /* how many there are in all */
} Run;

/* How one query estimates the squared distances within one partition. */
typedef struct {
    const Tables *signs;
    const Tables *categories; /* optional: each unit raises the log of a lower bound by its step */
    float to_centre;          /* squared */
    float below, above;       /* how far the bounds lie from the estimate, for a slope of 1 */
    float limit;
} Estimator;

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

    /* Over blocks of codes: scanning.h. */
    /* Tables for the distance from these weights' signs. The weights are padded to whole slices. */
    void (*tabulate)(const float *weights, size_t bytes, Tables *);
    /* Appends the items whose lower bound is within the limit. There must be room for the run and a
     * block more. */
    void (*estimate)(const Estimator *, const Run *, Shortlist *);
    /* Moves to the next block of codes with items within the limit, stores its distances and
       returns those lanes. Returns 0 at the end. */
    unsigned (*next_close)(const Tables *, Run *, uint32_t limit, uint32_t distances[BLOCK]);

    /* Over 8-bit rows: measuring.h. Each has room for a multiple of ABREAST results. */
    void (*shorten)(const float *vector, int32_t amplitude, Shorts *);
    /* Dot products with rows that lie one after another. */
    void (*products)(const Shorts *, const int8_t *rows, size_t count, float *products);
    /* The same for squared distances. */
    void (*gaps)(const Shorts *, const int8_t *rows, size_t count, float *gaps);
    /* Bounds on the squared distances between the vectors that were rounded. They are proven if
       `caution` is 1, and narrower below that. */
    void (*bound)(const Shorts *, const int8_t *const *rows, size_t count, float caution,
                  float *lower, float *upper);

    /* Over scores and floats: arithmetic.h. */
    uint32_t (*least)(const uint32_t *scores, size_t count);
    /* The least score that `n` of these are within. `n` is from 1 to `count`. */
    uint32_t (*nth)(const uint32_t *scores, size_t count, size_t n);
    /* out = rows @ weights + bias. The rows of both lie `stride` floats apart. */
    void (*multiply)(const Matrix *, const float *rows, size_t count, size_t stride, float *out);
    /* In place, on numbers up to 0. There must be room for a whole number of panels. */
    void (*exponentiate)(float *values, size_t count);
    float (*squared_length)(const float *row, size_t count);
    /* From ABREAST rows, normalised if `as_units`, to another. Fetches the ABREAST that follow. */
    void (*squared_gaps)(const float *const *rows, bool as_units, const float *other, size_t count,
                         float *gaps);
    void (*normalise)(const float *row, size_t count, float *unit);
} Variant;

/* A variant's functions, in that order. */
#define LOOPS                                                                             \
    tabulate, estimate, next_close, shorten, products, gaps, bound, least, nth, multiply, \
        exponentiate, squared_length, squared_gaps, normalise

/* Those that were compiled, the fastest first, and then NULL. */
extern const Variant *const VARIANTS[];

/* NULL if there is none of that name that this processor can run. */
const Variant *variant_named(const char *name);

/* The bits of a float from 0 up, which order as it does. */
INLINE uint32_t score_of(float distance) {
    uint32_t score;
    __builtin_memcpy(&score, &distance, sizeof score);
    return score;
}

INLINE float distance_of(uint32_t score) {
    float distance;
    __builtin_memcpy(&distance, &score, sizeof distance);
    return distance;
}
