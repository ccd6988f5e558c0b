/* Narrowing candidates down by their 8-bit vectors. */
#include <math.h>

#include "search.h"

enum { ROWS_AT_ONCE = 1024, LEAST_ROOM = 512 };

bool reserve(Arena *arena, Shortlist *list, size_t more) {
    size_t needed = list->count + more + BLOCK;
    if (needed <= list->room) return true;
    size_t room = MAX(2 * needed, LEAST_ROOM);
    Shortlist wider = {TAKE(arena, float, room), TAKE(arena, float, room),
                       TAKE(arena, uint32_t, room), list->count, room};
    if (arena->failed) return false;
    if (list->count) {
        memcpy(wider.lower, list->lower, list->count * sizeof(float));
        memcpy(wider.upper, list->upper, list->count * sizeof(float));
        memcpy(wider.ordinals, list->ordinals, list->count * sizeof(uint32_t));
    }
    *list = wider;
    return true;
}

void drop_beyond(Shortlist *given, float limit) {
    const Shortlist list = *given;
    size_t kept = 0;
    for (size_t at = 0; at < list.count; at++) {
        float lower = list.lower[at];
        list.lower[kept] = lower;
        list.upper[kept] = list.upper[at];
        list.ordinals[kept] = list.ordinals[at];
        kept += lower <= limit;
    }
    given->count = kept;
}

static inline const int8_t *row_of(const Segment *segment, size_t at, size_t stride) {
    size_t row = MIN(segment->byte_rows[at], segment->byte_vector_count - 1);
    return segment->byte_vectors + row * stride;
}

static void refine_some(Query *query, const uint32_t *ordinals, size_t count) {
    const Contents *contents = query->search->contents;
    const size_t stride = row_stride(contents->dimensions);
    const int8_t *rows[ROWS_AT_ONCE];
    float lower[ROWS_AT_ONCE], upper[ROWS_AT_ONCE], factors[ROWS_AT_ONCE];
    const Segment base = contents->base, *delta = &contents->delta;
    for (size_t at = 0; at < count; at++)
        rows[at] = ordinals[at] < base.count
                       ? row_of(&base, ordinals[at], stride)
                       : row_of(delta, ordinals[at] - delta->first_ordinal, stride);
    query->search->variant->bound(&query->point.whole, rows, count, query->search->plan.caution,
                                  lower, upper);
    if (query->search->plan.blended) {
        blending_factors(query, ordinals, count, factors);
        for (size_t at = 0; at < count; at++) {
            /* A cosine distance is a squared length already. */
            float factor = contents->cosine ? factors[at] : factors[at] * factors[at];
            lower[at] *= factor;
            upper[at] *= factor;
        }
    }
    if (query->search->variant->least((const uint32_t *)lower, count) > score_of(query->limit))
        return;
    Shortlist list = query->refined;
    const float limit = query->limit;
    const int64_t excluded = query->excluded;
    for (size_t at = 0; at < count; at++) {
        list.lower[list.count] = lower[at];
        list.upper[list.count] = upper[at];
        list.ordinals[list.count] = ordinals[at];
        list.count += (lower[at] <= limit) & (ordinals[at] != excluded);
    }
    query->refined.count = list.count;
}

void refine(Query *query, const uint32_t *ordinals, size_t count) {
    if (!reserve(query->arena, &query->refined, count)) return;
    for (size_t first = 0; first < count; first += ROWS_AT_ONCE)
        refine_some(query, ordinals + first, MIN(count - first, ROWS_AT_ONCE));
}

void tighten(const Variant *variant, Shortlist *list, size_t wanted, float *limit) {
    if (list->count < wanted) return;
    *limit = fminf(*limit, nth_bound(variant, list->upper, list->count, wanted));
    drop_beyond(list, *limit);
}
