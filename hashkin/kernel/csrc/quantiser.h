/* A collection's fit, and a vector as the fit sees it. See hashkin/index/fit.py. */
#pragma once

#include "arena.h"
#include "variant.h"

/* An order key is a distance's bits with a number in the lowest of them. */
enum { ORDER_BITS = 10, MAX_ORDERED = 1 << ORDER_BITS };

typedef struct {
    size_t dimensions, bits, group_count, partition_count;
    bool cosine;
    const float *mean, *spreads;
    const int8_t *axes, *groups, *centres; /* 8-bit rows */
    const int64_t *group_starts;           /* each group's first partition, and then their count */
} Fit;

typedef struct {
    float *centred, *rotated;
    Shorts whole;     /* of the centred vector */
    Shorts projected; /* of the rotated one */
    float dropped;    /* the squared length that the projection loses */
} Point;

typedef struct {
    uint32_t first_partition, size;
    uint32_t place;  /* among a prober's gaps and keys */
    uint32_t leader; /* which of its centres is the nearest yet to be taken */
} OpenGroup;

/* The partitions in order of nearness. Groups of centres are opened as they come to be needed. */
typedef struct {
    const Fit *fit;
    const Variant *variant;
    const Point *point;
    uint32_t *closed; /* by group, its own order key until it is opened */
    /* These lie in the order of opening, so that a query touches little memory. */
    OpenGroup *opened;
    uint32_t *leaders; /* by group, the least of its centres' keys */
    float *gaps;       /* by centre */
    uint32_t *keys;    /* by centre, until it is taken */
    size_t groups_opened, centres_opened, taken;
} Prober;

typedef struct {
    size_t partition;
    float to_centre;  /* the squared distance */
    float remoteness; /* what partitions are ranked by */
    float spread;
    float centre; /* its squared length */
} Probe;

Point new_point(Arena *, const Fit *);

/* Fills `centred` and `whole` from a vector that is of unit length if the metric is cosine. */
void centre_point(const Fit *, const Variant *, const float *vector, Point *);

/* Fills the rest. */
void project_point(const Fit *, const Variant *, Point *);

Prober new_prober(Arena *, const Fit *, const Variant *);
void start_probing(Prober *, const Point *);

/* False once every partition has been taken. */
bool next_probe(Prober *, Probe *);

/* For each vector: its partition, its signs followed by its offset and slope, and its 8-bit row.
   False if memory runs out. */
bool quantise(const Fit *, const Variant *, const float *vectors, size_t count,
              uint16_t *partitions, uint8_t *records, int8_t *rows);
