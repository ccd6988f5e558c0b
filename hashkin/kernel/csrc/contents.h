/* An index's arrays, borrowed from Python. See hashkin/index/segment.py and contents.py. */
#pragma once

#include "network.h"
#include "quantiser.h"

enum { SLOTS_A_WORD = 64 };

typedef struct {
    size_t count, first_slot, vector_count, byte_vector_count;
    const uint8_t *signs, *codes; /* in blocks */
    const int64_t *keys;
    const uint32_t *rows, *byte_rows;
    const uint16_t *partitions, *categories, *probabilities;
    const uint32_t *label_starts;
    const uint16_t *label_categories;
    const float *vectors;
    const int8_t *byte_vectors;
} Segment;

typedef struct Contents {
    Segment base, tail;
    size_t dimensions, kept;
    size_t code_bytes; /* padded to whole slices */
    bool cosine;
    /* The fit's part, or NULL. */
    const Fit *fit;
    const int64_t *starts; /* each partition's first slot, and then the base's count */
    /* The tail's items by partition: each one's first, then each item's next, or UINT32_MAX. */
    const uint32_t *tail_firsts, *tail_nexts;
    /* The model's part. Whatever it lacks is NULL. */
    const Network *network;
    size_t bits, categories;
    const float *category_weights, *bit_readings;
    size_t category_bytes; /* those of a code that `bit_readings` covers */
    float strength;
} Contents;

/* The live items that match. See hashkin/index/scope.py. */
typedef struct {
    const uint64_t *bitmap; /* or, if this is NULL, */
    const int64_t *slots;
    size_t total;
} Scope;

/* Where a slot's item is. */
typedef struct {
    const Segment *segment;
    size_t at;
} Item;

static inline Item item_in(const Contents *contents, size_t slot) {
    const Segment *segment = slot < contents->tail.first_slot ? &contents->base : &contents->tail;
    return (Item){segment, slot - segment->first_slot};
}

static inline int64_t key_in(const Contents *contents, size_t slot) {
    Item item = item_in(contents, slot);
    return item.segment->keys[item.at];
}

static inline size_t words_of(const Contents *contents) {
    return round_up(contents->tail.first_slot + contents->tail.count, SLOTS_A_WORD) / SLOTS_A_WORD;
}

static inline bool has_all(const Contents *contents, const Scope *scope) {
    return scope->total == contents->base.count + contents->tail.count;
}

static inline Run run_of(const Contents *contents, const Scope *scope, const Segment *segment,
                         size_t first, size_t end) {
    const uint16_t *words = (const uint16_t *)scope->bitmap + segment->first_slot / BLOCK;
    const uint16_t *in_scope = has_all(contents, scope) ? NULL : words;
    size_t blocks = round_up(segment->count, BLOCK) / BLOCK;
    return (Run){segment->signs,
                 segment->codes,
                 contents->code_bytes,
                 in_scope,
                 first,
                 end,
                 segment->first_slot,
                 end,
                 blocks};
}

/* A stored probability: a half-precision number from 0 to 1. */
static inline float from_half(uint16_t half) {
    int exponent = half >> 10 & 31;
    float fraction = (float)((half & 1023) + (exponent ? 1024 : 0));
    return fraction * (float)(1u << MAX(exponent, 1)) * 0x1p-25f;
}
