/* The cascade: estimates from the signs in the nearest partitions, then 8-bit vectors.

   Every decision is taken between partitions, on whole sets of items. So an answer depends neither
   on the order of a partition's items nor on which of them are in the delta segment.
   hashkin/index/cascade.py gives the reasons for the constants. */
#include <math.h>

#include "search.h"

enum {
    FIRST_LOOK = 8,
    LOOK_GROWTH = 3,
    SPARE = 4,
    CANDIDATES_A_RESULT = 4,
    FIRST_ITEMS = 50,
    LINES_AT_START = 32
};
static const float ERROR_A_SLOPE = 0.6f, ROUNDING_VARIANCE = 0.25f, ABOVE = 2,
                   LEAST_SHARPNESS = 0.25f;

typedef struct {
    Query *query;
    Tables signs, categories;
    Estimator estimator;
    float radius;      /* the squared distance that the last result is thought to lie within */
    Shortlist waiting; /* estimated, and not yet refined */
} Cascade;

static Tables new_tables(Arena *arena, size_t bytes) {
    return (Tables){TAKE(arena, uint8_t, 16 * bytes), TAKE(arena, uint8_t, 16 * bytes), bytes, 0,
                    0};
}

/* What it costs an item to differ from the query in each category bit. No weight opposes the
   query's own bit, so that a near-duplicate is always a candidate. */
static void weigh_categories(const Query *query, float *restrict weights) {
    const Contents *contents = query->search->contents;
    size_t width = 8 * contents->category_bytes;
    for (size_t category = 0; category < contents->categories; category++) {
        const float *readings = contents->bit_readings + category * width;
        float weight = query->query_weights[category];
        for (size_t bit = 0; bit < width; bit++) weights[bit] += weight * readings[bit];
    }
    for (size_t bit = 0; bit < MIN(width, contents->bits); bit++)
        weights[bit] = (weights[bit] >= 0) == (query->projections[bit] >= 0) ? weights[bit] : 0;
}

static Cascade *new_cascade(Query *query) {
    const Contents *contents = query->search->contents;
    const Variant *variant = query->search->variant;
    size_t bytes = contents->fit->bits / 8;
    size_t category_bytes = query->search->plan.blended ? contents->category_bytes : 0;
    Cascade *cascade = TAKE(query->arena, Cascade, 1);
    Tables signs = new_tables(query->arena, bytes);
    Tables categories = new_tables(query->arena, category_bytes);
    float *weights = arena_zeros(query->arena, 8 * category_bytes * sizeof *weights);
    if (query->arena->failed) return NULL;
    *cascade = (Cascade){query, signs, categories, .estimator.limit = INFINITY, .radius = INFINITY};
    cascade->estimator.signs = &cascade->signs;
    variant->tabulate(query->point.rotated, bytes, &cascade->signs);
    if (!category_bytes) return cascade;
    cascade->estimator.categories = &cascade->categories;
    weigh_categories(query, weights);
    variant->tabulate(weights, category_bytes, &cascade->categories);
    return cascade;
}

static size_t count_passing(const FilterBitmap *filter_bitmap, size_t first, size_t end) {
    size_t count = 0;
    for (size_t start = first / ORDINALS_A_WORD * ORDINALS_A_WORD; start < end;
         start += ORDINALS_A_WORD) {
        uint64_t word = filter_bitmap->bitmap[start / ORDINALS_A_WORD];
        word &= first > start ? UINT64_MAX << (first - start) : UINT64_MAX;
        word &= end < start + ORDINALS_A_WORD ? ~(UINT64_MAX << (end - start)) : UINT64_MAX;
        count += (size_t)__builtin_popcountll(word);
    }
    return count;
}

typedef struct {
    Probe probe;
    size_t size; /* how many of its items pass the filter; 0 if no partition is left */
} Visit;

static Visit next_visit(const Search *search, Prober *prober) {
    const Contents *contents = search->contents;
    Visit visit = {0};
    while (!visit.size && next_probe(prober, &visit.probe)) {
        const int64_t *starts = contents->starts + visit.probe.partition;
        size_t first = (size_t)starts[0], end = (size_t)starts[1];
        visit.size = has_all(contents, &search->filter_bitmap)
                         ? end - first
                         : count_passing(&search->filter_bitmap, first, end);
        if (!contents->delta.count) continue;
        for (uint32_t at = contents->delta_firsts[visit.probe.partition]; at != UINT32_MAX;
             at = contents->delta_nexts[at]) {
            size_t ordinal = contents->delta.first_ordinal + at;
            visit.size += search->filter_bitmap.bitmap[ordinal / ORDINALS_A_WORD] >>
                              ordinal % ORDINALS_A_WORD &
                          1;
        }
    }
    return visit;
}

static void scan_partition(Cascade *cascade, Visit visit, Visit coming) {
    const Search *search = cascade->query->search;
    const Contents *contents = search->contents;
    if (!reserve(cascade->query->arena, &cascade->waiting, visit.size)) return;
    Estimator *estimator = &cascade->estimator;
    float step = cascade->signs.step;
    float variance = ROUNDING_VARIANCE * (float)contents->fit->bits * step * step;
    estimator->to_centre = visit.probe.to_centre;
    float error = ERROR_A_SLOPE * sqrtf(variance + visit.probe.to_centre);
    estimator->above = ABOVE * error;
    if (search->plan.candidates) error = ERROR_A_SLOPE * sqrtf(variance);
    estimator->below = search->plan.margin * error;
    const int64_t *starts = contents->starts + visit.probe.partition;
    Run run = run_of(contents, &search->filter_bitmap, &contents->base, (size_t)starts[0],
                     (size_t)starts[1]);
    run.next = (size_t)contents->starts[coming.probe.partition];
    search->variant->estimate(estimator, &run, &cascade->waiting);
    if (!contents->delta.count) return;
    for (uint32_t at = contents->delta_firsts[visit.probe.partition]; at != UINT32_MAX;) {
        run = run_of(contents, &search->filter_bitmap, &contents->delta, at, at + 1);
        for (; (at = contents->delta_nexts[at]) == run.end; run.end++) continue;
        search->variant->estimate(estimator, &run, &cascade->waiting);
    }
}

/* Lowers the limit and the radius as far as the items seen allow. */
static void settle(Cascade *cascade) {
    const Query *query = cascade->query;
    const Variant *variant = query->search->variant;
    const Plan *plan = &query->search->plan;
    Shortlist *waiting = &cascade->waiting;
    size_t sought = MAX(plan->candidates, plan->results) + (query->excluded >= 0);
    if (waiting->count < sought) return;
    const float *bounds = plan->candidates ? waiting->lower : waiting->upper;
    cascade->radius = cascade->estimator.limit = nth_bound(variant, bounds, waiting->count, sought);
    drop_beyond(waiting, cascade->estimator.limit);
    if (!plan->candidates) return;
    size_t rank = 1 + plan->candidates / CANDIDATES_A_RESULT;
    cascade->radius = nth_bound(variant, waiting->upper, waiting->count, rank);
}

/* The likeliest go first, as their true distances rule out many of the others. */
static void refine_waiting(Cascade *cascade) {
    Query *query = cascade->query;
    const Search *search = query->search;
    Shortlist *waiting = &cascade->waiting;
    size_t most = search->plan.results + SPARE, count = 0;
    if (!search->plan.candidates && waiting->count > most + SPARE) {
        uint32_t *chosen = TAKE(query->arena, uint32_t, waiting->count);
        if (!chosen) return;
        const uint32_t *scores = (const uint32_t *)waiting->upper;
        uint32_t bar = search->variant->nth(scores, waiting->count, most);
        for (size_t at = 0; at < waiting->count; at++) {
            chosen[count] = waiting->ordinals[at];
            count += scores[at] <= bar;
            waiting->lower[at] = scores[at] <= bar ? NAN : waiting->lower[at];
        }
        refine(query, chosen, count);
        tighten(search->variant, &query->refined, search->plan.results, &query->limit);
        drop_beyond(waiting, query->limit); /* and those that were chosen */
    }
    refine(query, waiting->ordinals, waiting->count);
}

static void prefetch_partition(const Contents *contents, size_t partition) {
    size_t block = (size_t)contents->starts[partition] / BLOCK;
    uintptr_t start =
        (uintptr_t)contents->base.signs + block * sign_block_bytes(contents->fit->bits);
    for (size_t line = 0; line < LINES_AT_START; line++)
        __builtin_prefetch((const void *)(start + line * CACHE_LINE));
}

static float effort(const Cascade *cascade, size_t seen, Probe first, Probe next) {
    float radius = cascade->radius;
    float typical = MIN(first.to_centre, first.spread) / MAX(radius, first.to_centre);
    float outward = cascade->query->point.whole.squared_length / (first.centre + first.to_centre);
    float sharpness = typical * MIN(outward, 1);
    float beyond = MAX(next.remoteness - first.remoteness, 0) / radius;
    beyond *= MAX(sharpness, LEAST_SHARPNESS);
    return (float)seen * (beyond * beyond);
}

void scan_partitions(Query *query) {
    const Search *search = query->search;
    const Plan *plan = &search->plan;
    Prober prober = new_prober(query->arena, search->contents->fit, search->variant);
    if (query->arena->failed) return;
    project_point(search->contents->fit, search->variant, &query->point);
    start_probing(&prober, &query->point);
    Visit visit = next_visit(search, &prober);
    prefetch_partition(search->contents, visit.probe.partition);
    Cascade *cascade = new_cascade(query);
    Probe first = visit.probe;
    size_t seen = 0,
           next_look = plan->candidates ? 2 * plan->candidates : FIRST_LOOK * plan->results;
    while (visit.size && !query->arena->failed) {
        Visit coming = next_visit(search, &prober);
        if (seen < FIRST_ITEMS) first = visit.probe;
        scan_partition(cascade, visit, coming);
        if ((seen += visit.size) >= next_look) {
            settle(cascade);
            next_look = LOOK_GROWTH * seen;
        }
        visit = coming;
        if (seen >= FIRST_ITEMS && effort(cascade, seen, first, visit.probe) > plan->reach) break;
    }
    if (query->arena->failed) return;
    settle(cascade);
    refine_waiting(cascade);
}
