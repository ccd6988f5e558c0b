/* An index's arrays, borrowed from Python. See hashkin/index/segment.py and contents.py. */
#pragma once

#include "network.h"

typedef struct {
    size_t count, first_slot, vector_count;
    const uint8_t *blocks;
    const int64_t *keys;
    const uint32_t *rows;
    const uint16_t *partitions, *categories, *probabilities;
    const uint32_t *label_starts;
    const uint16_t *label_categories;
    const uint32_t *sorted_slots;
    const float *vectors;
} Segment;

typedef struct Contents {
    Segment base, tail;
    size_t dimensions, code_bytes, kept, partition_count;
    bool cosine;
    const int64_t *starts;  /* each partition's first slot, and then the base's count */
    const uint8_t *centres; /* in blocks */
    /* The model's part. Whatever it lacks is NULL. */
    const Network *network;
    size_t bits, categories;
    const float *likeness, *category_weights, *bit_scales, *bit_readings;
    float strength;
} Contents;

/* The live items that match. See hashkin/index/scope.py. */
typedef struct {
    const uint64_t *bitmap;
    const int64_t *sizes;
    size_t total;
    const int64_t *gathered_slots; /* optional */
    const uint8_t *gathered_blocks;
    size_t gathered_count;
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

static inline bool in_scope(const Scope *scope, size_t slot) {
    return scope->bitmap[slot / BLOCK] >> slot % BLOCK & 1;
}

/* A stored probability: a half-precision number from 0 to 1. */
static inline float from_half(uint16_t half) {
    int exponent = half >> 10 & 31;
    float fraction = (float)((half & 1023) + (exponent ? 1024 : 0));
    return fraction * (float)(1u << MAX(exponent, 1)) * 0x1p-25f;
}
