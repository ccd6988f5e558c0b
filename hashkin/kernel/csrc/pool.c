#include "pool.h"

#include "contents.h"

enum { FEW = 8, RADIX = 256, WORTH_RADIX = 64 };

Pool new_pool(Arena *arena, const Contents *contents, const Variant *variant, size_t wanted,
              Ranked *scratch) {
    size_t full = 2 * wanted + FEW, room = full + BLOCK;
    Pool pool = {.contents = contents, .variant = variant, .full = full};
    pool.scores = TAKE(arena, uint32_t, room);
    pool.slots = TAKE(arena, uint32_t, room);
    pool.scratch = scratch ? scratch : TAKE(arena, Ranked, 2 * room);
    reset_pool(&pool, wanted);
    return pool;
}

void reset_pool(Pool *pool, size_t wanted) {
    pool->wanted = wanted;
    pool->count = 0;
    pool->limit = UINT32_MAX;
    pool->last_key = INT64_MAX;
}

static inline bool before(const Ranked *a, const Ranked *b) {
    return (a->score < b->score) | ((a->score == b->score) & (a->key < b->key));
}

static void insertion_sort(Ranked *values, size_t count) {
    for (size_t next = 1; next < count; next++) {
        Ranked own = values[next];
        size_t at = next;
        for (; at && before(&own, &values[at - 1]); at--) values[at] = values[at - 1];
        values[at] = own;
    }
}

static void merge_sort(Ranked *values, size_t count, Ranked *spare) {
    if (count <= FEW) {
        insertion_sort(values, count);
        return;
    }
    size_t half = count / 2;
    merge_sort(values, half, spare);
    merge_sort(values + half, count - half, spare);
    if (before(&values[half - 1], &values[half])) return;
    const Ranked *left = memcpy(spare, values, half * sizeof *values), *right = values + half;
    Ranked *out = values;
    while (left < spare + half && right < values + count) {
        bool from_right = before(right, left);
        *out++ = *(from_right ? right : left);
        right += from_right;
        left += !from_right;
    }
    memcpy(out, left, (size_t)(spare + half - left) * sizeof *values);
}

static void spread_by_digit(const Ranked *values, size_t count, int shift, Ranked *out) {
    uint32_t places[RADIX] = {0}, total = 0;
    for (size_t at = 0; at < count; at++) places[values[at].score >> shift & (RADIX - 1)]++;
    for (int digit = 0; digit < RADIX; digit++) {
        uint32_t own = places[digit];
        places[digit] = total;
        total += own;
    }
    for (size_t at = 0; at < count; at++)
        out[places[values[at].score >> shift & (RADIX - 1)]++] = values[at];
}

/* Sorts by score and key, with as much room again after the `count` values. Returns where. */
static Ranked *sort_ranked(Ranked *values, size_t count) {
    Ranked *spare = values + count;
    if (count < WORTH_RADIX) {
        merge_sort(values, count, spare);
        return values;
    }
    uint32_t varying = 0;
    for (size_t at = 1; at < count; at++) varying |= values[at].score ^ values[0].score;
    for (int shift = 0; shift < 32; shift += 8) {
        if (!(varying >> shift & (RADIX - 1))) continue;
        Ranked *sorted = spare;
        spread_by_digit(values, count, shift, sorted);
        spare = values;
        values = sorted;
    }
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && values[end].score == values[first].score) end++;
        merge_sort(values + first, end - first, spare);
    }
    return values;
}

static void lower_limit(Pool *pool) {
    uint32_t limit = pool->variant->nth(pool->scores, pool->count, pool->wanted);
    uint32_t *scores = pool->scores, *slots = pool->slots;
    size_t kept = 0, count = pool->count;
    for (size_t at = 0; at < count; at++) {
        uint32_t score = scores[at];
        scores[kept] = score;
        slots[kept] = slots[at];
        kept += score <= limit;
    }
    if (limit < pool->limit) pool->last_key = INT64_MAX;
    pool->limit = limit;
    pool->count = kept;
}

/* Keys are read for ties alone, since each may cost a trip to memory. */
static void break_ties(Pool *pool) {
    size_t ties = 0, kept = 0;
    for (size_t at = 0; at < pool->count; at++) {
        uint32_t score = pool->scores[at], slot = pool->slots[at];
        pool->scratch[ties].slot = pool->slots[kept] = slot;
        pool->scores[kept] = score;
        ties += score == pool->limit;
        kept += score != pool->limit;
    }
    for (Ranked *tie = pool->scratch; tie < pool->scratch + ties; tie++)
        *tie = (Ranked){key_in(pool->contents, tie->slot), pool->limit, tie->slot};
    merge_sort(pool->scratch, ties, pool->scratch + ties);
    for (const Ranked *tie = pool->scratch; kept < pool->wanted; tie++, kept++) {
        pool->scores[kept] = tie->score;
        pool->slots[kept] = tie->slot;
        pool->last_key = tie->key;
    }
    pool->count = kept;
}

void thin_pool(Pool *pool) {
    lower_limit(pool);
    if (2 * pool->count > pool->wanted + pool->full) break_ties(pool);
}

void cut_pool(Pool *pool, size_t wanted) {
    pool->wanted = wanted;
    if (pool->count <= wanted) return;
    lower_limit(pool);
    if (pool->count > wanted) break_ties(pool);
}

const Ranked *rank_pool(Pool *pool) {
    for (size_t at = 0; at < pool->count; at++) {
        uint32_t slot = pool->slots[at];
        pool->scratch[at] = (Ranked){key_in(pool->contents, slot), pool->scores[at], slot};
    }
    return sort_ranked(pool->scratch, pool->count);
}
