/* The top-k buffer: the best ordinals seen so far, by score and then by key.

   There is no heap. Whatever is within the limit is appended, and when the buffer is full the limit
   is lowered. */
#pragma once

#include "arena.h"
#include "variant.h"

struct Contents;

typedef struct {
    int64_t key;
    uint32_t score, ordinal;
} Ranked;

typedef struct {
    const struct Contents *contents;
    const Variant *variant;
    size_t wanted, count;
    size_t full;      /* there is room for a block's worth more than this */
    uint32_t *scores; /* whole distances, or the bits of floats from 0 up, which order alike */
    uint32_t *ordinals;
    uint32_t limit;
    int64_t last_key; /* of ordinals at the limit, those with later keys are known to lose */
    Ranked *scratch;
} TopK;

/* Buffers that are used by turns may share one `scratch`. Takes it from the arena if it is NULL. */
TopK new_top_k(Arena *, const struct Contents *, const Variant *, size_t wanted, Ranked *scratch);

void reset_top_k(TopK *, size_t wanted);

/* Makes room for a block's worth, and lowers the limit. */
void thin_top_k(TopK *);

/* Keeps just the best `wanted`, in any order. */
void cut_top_k(TopK *, size_t wanted);

/* The buffer's ordinals in order, with their keys. They lie in its scratch. */
const Ranked *rank_top_k(TopK *);
