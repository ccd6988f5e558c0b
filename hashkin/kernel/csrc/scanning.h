/* A variant's loops over blocks of codes, written once for vectors of any width.

   The including file defines `look_up`, which sums the tables' entries for a block's codes, and
   `lanes_of`, which turns a comparison into bits. */
#pragma once

#include "arithmetic.h"

enum {
    PARTS = BLOCK / LANES,
    BLOCKS_AT_ONCE = 16,
    LINES_AHEAD = 48, /* between the block being measured and the one being fetched */
};

typedef uint8_t Table __attribute__((vector_size(16)));

/* A nibble's first bit is its highest, as in numpy.packbits. */
TARGET INLINE void fill_table(uint8_t *table, const float *weights, const int32_t *levels) {
    const Table nibbles = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    Table sums = {0};
#pragma GCC unroll 4
    for (int bit = 0; bit < 4; bit++) {
        Table unset = (Table)((nibbles & (uint8_t)(8 >> bit)) == 0);
        sums += (unset ^ (uint8_t) - (weights[bit] < 0)) & (uint8_t)levels[bit];
    }
    memcpy(table, &sums, sizeof sums);
}

TARGET static void tabulate(const float *weights, size_t bytes, Tables *tables) {
    uint32_t heaviest = 0; /* of the nibbles */
    for (const float *four = weights; four < weights + 8 * bytes; four += 4) {
        float sum = (fabsf(four[0]) + fabsf(four[1])) + (fabsf(four[2]) + fabsf(four[3]));
        heaviest = MAX(heaviest, score_of(sum));
    }
    /* Rounding four weights adds at most 2. */
    float units = (float)(MIN(MAX_ENTRY, MAX_DISTANCE / (2 * bytes)) - 2);
    bool usable = heaviest > score_of(1e-30f) && heaviest <= score_of(FLT_MAX);
    float per_weight = usable ? units / distance_of(heaviest) : 0;
    int32_t total = 0;
    for (size_t first = 0; first < bytes; first += SLICE) {
        const float *own = weights + 8 * first;
        int32_t levels[8 * SLICE] = {0};
        if (usable)
            for (int bit = 0; bit < 8 * SLICE; bit++)
                total += levels[bit] = (int32_t)(fabsf(own[bit]) * per_weight + 0.5f);
        for (size_t at = 0; at < SLICE; at++) {
            fill_table(tables->high + 16 * (first + at), own + 8 * at, levels + 8 * at);
            fill_table(tables->low + 16 * (first + at), own + 8 * at + 4, levels + 8 * at + 4);
        }
    }
    tables->bytes = bytes;
    tables->step = usable ? distance_of(heaviest) / units : 0;
    tables->total = (float)total;
}

INLINE unsigned lanes_in(const Run *run, size_t block) {
    size_t start = block * BLOCK;
    unsigned lanes = run->passes_filter ? run->passes_filter[block] : 0xffff;
    lanes &= run->first > start ? ~0u << (run->first - start) : ~0u;
    return run->end < start + BLOCK ? lanes & ~(~0u << (run->end - start)) : lanes;
}

/* An address past the end does no harm. */
INLINE void prefetch_bytes(const void *start, size_t offset, size_t bytes) {
    for (size_t line = 0; line < bytes; line += 64)
        __builtin_prefetch((const void *)((uintptr_t)start + offset + line));
}

/* The estimate is offset + |q - c|² + slope (2 sum - total) step. Each bound has its own `shift`.
 */
TARGET INLINE Floats bound_of(const uint32_t *factors, Floats sums, float shift, float to_centre) {
    Naturals both;
    memcpy(&both, factors, sizeof both);
    return ((Floats)(both << 16) + to_centre) + (Floats)(both & UPPER_HALF) * (sums + shift);
}

INLINE float at_least_zero(float value) {
    return distance_of(score_of(value) & -(uint32_t)(value > 0));
}

/* The bounds of some blocks' items, and a bit for each that is within the limit. */
typedef struct {
    float lower[BLOCKS_AT_ONCE * BLOCK], upper[BLOCKS_AT_ONCE * BLOCK];
    uint64_t close[BLOCKS_AT_ONCE * BLOCK / 64];
} Bounds;

/* Whether a block has a close item cannot be foreseen, so nothing here branches on it. */
TARGET INLINE void bound_blocks(const Estimator *estimator, const Tables *categories,
                                const Run *run, size_t first, size_t count, Bounds *bounds) {
    const Tables signs = *estimator->signs;
    const float step = 2 * signs.step, limit = estimator->limit, all = signs.total * signs.step;
    const float below = -all - estimator->below, above = estimator->above - all;
    const float to_centre = estimator->to_centre;
    const size_t stride = sign_block_bytes(8 * signs.bytes), end = (run->end + BLOCK - 1) / BLOCK;
    const size_t ahead = LINES_AHEAD * 64 / stride, jump = run->next / BLOCK - end;
    memset(bounds->close, 0, sizeof bounds->close);
    for (size_t at = 0, block = first; at < count * BLOCK; at += BLOCK, block++) {
        size_t later = block + ahead + (jump & -(size_t)(block + ahead >= end));
        if (!run->passes_filter || (later < run->blocks && run->passes_filter[later])) {
            prefetch_bytes(run->signs, later * stride, stride);
            if (categories)
                prefetch_bytes(run->codes, later * BLOCK * run->code_bytes,
                               BLOCK * categories->bytes);
        }
        unsigned passes_filter = run->passes_filter ? run->passes_filter[block] : 0xffff, close = 0;
        if (!passes_filter) continue;
        const uint8_t *own = run->signs + block * stride;
        const uint32_t *factors = (const uint32_t *)(own + BLOCK * signs.bytes);
        Integers sums[PARTS], differences[PARTS];
        look_up(&signs, own, sums);
        if (categories)
            look_up(categories, run->codes + block * BLOCK * run->code_bytes, differences);
#pragma GCC unroll 4
        for (int part = 0; part < PARTS; part++) {
            Floats scaled = __builtin_convertvector(sums[part], Floats) * step;
            Floats lower = bound_of(factors + part * LANES, scaled, below, to_centre);
            if (categories) {
                Floats log = __builtin_convertvector(differences[part], Floats) * categories->step;
                lower *= (log * 0.5f + 1) * log + 1; /* the start of exp's series */
            }
            store(bounds->lower + at + part * LANES, lower);
            store(bounds->upper + at + part * LANES,
                  bound_of(factors + part * LANES, scaled, above, to_centre));
            close |= lanes_of(lower > limit) << part * LANES;
        }
        bounds->close[at / 64] |= (uint64_t)(~close & passes_filter) << at % 64;
    }
}

TARGET static void estimate(const Estimator *estimator, const Run *given, Shortlist *given_list) {
    const Run run = *given;
    Shortlist list = *given_list;
    Bounds bounds;
    size_t end = (run.end + BLOCK - 1) / BLOCK;
    for (size_t first = run.first / BLOCK; first < end; first += BLOCKS_AT_ONCE) {
        size_t count = MIN(end - first, BLOCKS_AT_ONCE), start = first * BLOCK;
        if (estimator->categories)
            bound_blocks(estimator, estimator->categories, &run, first, count, &bounds);
        else
            bound_blocks(estimator, NULL, &run, first, count, &bounds);
        for (size_t word = 0; 64 * word < count * BLOCK; word++)
            for (uint64_t lanes = bounds.close[word]; lanes; lanes &= lanes - 1) {
                size_t at = 64 * word + (size_t)__builtin_ctzll(lanes);
                list.lower[list.count] = at_least_zero(bounds.lower[at]);
                list.upper[list.count] = at_least_zero(bounds.upper[at]);
                list.ordinals[list.count] = (uint32_t)(run.first_ordinal + start + at);
                list.count += start + at - run.first < run.end - run.first;
            }
    }
    given_list->count = list.count;
}

TARGET static unsigned next_close(const Tables *given, Run *cursor, uint32_t limit,
                                  uint32_t distances[BLOCK]) {
    const Tables tables = *given;
    const Run run = *cursor;
    const size_t stride = BLOCK * run.code_bytes;
    const int32_t bound = (int32_t)MIN(limit, MAX_DISTANCE);
    for (size_t block = run.first / BLOCK; block * BLOCK < run.end; block++) {
        unsigned lanes, close = 0;
        if (run.passes_filter && !run.passes_filter[block]) continue;
        prefetch_bytes(run.codes, block * stride + 64 * LINES_AHEAD, stride);
        Integers sums[PARTS];
        look_up(&tables, run.codes + block * stride, sums);
#pragma GCC unroll 4
        for (int part = 0; part < PARTS; part++)
            close |= lanes_of(sums[part] <= bound) << part * LANES;
        if (!(close && (lanes = close & lanes_in(&run, block)))) continue;
        memcpy(distances, sums, sizeof sums);
        cursor->first = block * BLOCK;
        return lanes;
    }
    return 0;
}
