/* A whole search, and the parts that its stages share. hashkin/index/reference.py is its model. */
#pragma once

#include "contents.h"
#include "pool.h"

/* Both as in hashkin/index/plan.py. */
typedef enum { BY_VECTORS, BY_GIVEN_CODE, BY_CODE, BY_LIKENESS, BY_RANKING, AIMS } Aim;
typedef struct {
    Aim aim;
    size_t candidates, probes, matches, radius, neighbours, rescored, results;
} Plan;

typedef struct {
    const Contents *contents;
    const Variant *variant;
    Scope scope;
    Plan plan;
    size_t count;
    const void *queries;     /* (count, dimensions) floats, or codes */
    const int64_t *excluded; /* optional, one slot a query */
    /* The answer, each (count, results). */
    int64_t *keys, *predicted;
    float *distances, *confidence;
} Search;

/* One query on its way. */
typedef struct {
    const float *vector; /* of unit length under the cosine metric */
    int64_t excluded;
    uint8_t *code;
    Yardstick yardstick;
    float step; /* what a unit of the yardstick is worth */
    float *pulls;
    Pool pool;
} Seeker;

/* Room for choosing a query's partitions. */
typedef struct {
    Yardstick plain;
    uint16_t *distances;
    uint32_t *least;
    Ranked *nearest;
    uint8_t *probed;
} Prober;

/* Room for scoring candidates anew. */
typedef struct {
    const float **rows;
    float *units;
    size_t rows_at_once;
    double *counts, *weights, *tables;
    Pool neighbours;
} Rescorer;

typedef enum { ANSWERED, OUT_OF_MEMORY, INCONSISTENT } Outcome;

Outcome run_search(const Search *);

/* scan.c: fills each seeker's pool by its yardstick. */
Prober new_prober(Arena *, const Contents *);
void scan_codes(const Search *, Seeker *, size_t count, Prober *);
bool find_nearest_centres(const Variant *, const uint8_t *codes, size_t count, size_t code_bytes,
                          const uint8_t *centres, size_t centre_count, uint16_t *nearest);

/* rescoring.c */
Rescorer new_rescorer(Arena *, const Search *, Ranked *scratch);
void reweigh(const Search *, Seeker *, Rescorer *);
void rescore(const Search *, Seeker *, Rescorer *);
void scan_vectors(const Search *, Seeker *, size_t count, Rescorer *);

/* For a slot within the pool's limit. The pool must be thinned once a block's worth has come. */
static inline void offer(Seeker *seeker, uint32_t score, size_t slot) {
    Pool *pool = &seeker->pool;
    if (pool->last_key != INT64_MAX && score == pool->limit &&
        key_in(pool->contents, slot) > pool->last_key)
        return;
    pool->scores[pool->count] = score;
    pool->slots[pool->count] = (uint32_t)slot;
    pool->count += (int64_t)slot != seeker->excluded;
}
