#include "top_k.h"

#include "contents.h"

enum { FEW = 8, RADIX = 256, WORTH_RADIX = 64 };

TopK new_top_k(Arena *arena, const Contents *contents, const Variant *variant, size_t wanted,
               Ranked *scratch) {
    size_t full = 2 * wanted + FEW, room = full + BLOCK;
    TopK top_k = {.contents = contents, .variant = variant, .full = full};
    top_k.scores = TAKE(arena, uint32_t, room);
    top_k.ordinals = TAKE(arena, uint32_t, room);
    top_k.scratch = scratch ? scratch : TAKE(arena, Ranked, 2 * room);
    reset_top_k(&top_k, wanted);
    return top_k;
}

void reset_top_k(TopK *top_k, size_t wanted) {
    top_k->wanted = wanted;
    top_k->count = 0;
    top_k->limit = UINT32_MAX;
    top_k->last_key = INT64_MAX;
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

static void lower_limit(TopK *top_k) {
    uint32_t limit = top_k->variant->nth(top_k->scores, top_k->count, top_k->wanted);
    uint32_t *scores = top_k->scores, *ordinals = top_k->ordinals;
    size_t kept = 0, count = top_k->count;
    for (size_t at = 0; at < count; at++) {
        uint32_t score = scores[at];
        scores[kept] = score;
        ordinals[kept] = ordinals[at];
        kept += score <= limit;
    }
    if (limit < top_k->limit) top_k->last_key = INT64_MAX;
    top_k->limit = limit;
    top_k->count = kept;
}

/* Keys are read for ties alone, since each may cost a trip to memory. */
static void break_ties(TopK *top_k) {
    size_t ties = 0, kept = 0;
    for (size_t at = 0; at < top_k->count; at++) {
        uint32_t score = top_k->scores[at], ordinal = top_k->ordinals[at];
        top_k->scratch[ties].ordinal = top_k->ordinals[kept] = ordinal;
        top_k->scores[kept] = score;
        ties += score == top_k->limit;
        kept += score != top_k->limit;
    }
    for (Ranked *tie = top_k->scratch; tie < top_k->scratch + ties; tie++)
        *tie = (Ranked){key_in(top_k->contents, tie->ordinal), top_k->limit, tie->ordinal};
    merge_sort(top_k->scratch, ties, top_k->scratch + ties);
    for (const Ranked *tie = top_k->scratch; kept < top_k->wanted; tie++, kept++) {
        top_k->scores[kept] = tie->score;
        top_k->ordinals[kept] = tie->ordinal;
        top_k->last_key = tie->key;
    }
    top_k->count = kept;
}

void thin_top_k(TopK *top_k) {
    lower_limit(top_k);
    if (2 * top_k->count > top_k->wanted + top_k->full) break_ties(top_k);
}

void cut_top_k(TopK *top_k, size_t wanted) {
    top_k->wanted = wanted;
    if (top_k->count <= wanted) return;
    lower_limit(top_k);
    if (top_k->count > wanted) break_ties(top_k);
}

const Ranked *rank_top_k(TopK *top_k) {
    for (size_t at = 0; at < top_k->count; at++) {
        uint32_t ordinal = top_k->ordinals[at];
        top_k->scratch[at] = (Ranked){key_in(top_k->contents, ordinal), top_k->scores[at], ordinal};
    }
    return sort_ranked(top_k->scratch, top_k->count);
}
