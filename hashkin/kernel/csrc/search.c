/* A search's stages in order: aim each query, scan, score the candidates anew, report. */
#include "search.h"

#include <math.h>

#include "yardstick.h"

/* Room for turning vectors into yardsticks. */
typedef struct {
    Reader reader;
    uint8_t *levels;
} Aimer;

static Seeker new_seeker(Arena *arena, const Search *search, size_t query, Ranked *scratch) {
    const Contents *contents = search->contents;
    Seeker seeker = {
        .excluded = search->excluded ? search->excluded[query] : -1,
        .code = TAKE(arena, uint8_t, contents->code_bytes),
        .yardstick = new_yardstick(arena, contents->code_bytes),
        .step = 1,
        .pulls =
            search->plan.aim == BY_RANKING ? TAKE(arena, float, contents->categories + 1) : NULL,
        .pool = new_pool(arena, contents, search->variant, search->plan.candidates, scratch),
    };
    if (search->plan.aim == BY_GIVEN_CODE) return seeker;
    seeker.vector = (const float *)search->queries + query * contents->dimensions;
    float *unit = contents->cosine ? TAKE(arena, float, contents->dimensions) : NULL;
    if (unit) {
        search->variant->normalise(seeker.vector, contents->dimensions, unit);
        seeker.vector = unit;
    }
    return seeker;
}

/* Ranking.pulls. The chances are the probabilities and then the novelty. */
static void find_pulls(const Contents *contents, const float *chances, float *pulls) {
    float novelty = pulls[contents->categories] = chances[contents->categories];
    float squares = novelty * novelty;
    for (size_t at = 0; at < contents->categories; at++) {
        pulls[at] = chances[at] * (1 - novelty);
        squares += pulls[at] * pulls[at];
    }
    float scale = contents->strength / fmaxf(sqrtf(squares), 1e-12f);
    for (size_t at = 0; at <= contents->categories; at++) pulls[at] *= scale;
}

/* Ranking.bit_weights. A weight that opposes the query's own bit is dropped. */
static void find_bit_weights(const Contents *contents, const float *projections, const float *pulls,
                             float *restrict weights) {
    size_t bits = contents->bits;
    for (size_t bit = 0; bit < bits; bit++)
        weights[bit] = projections[bit] * contents->bit_scales[bit];
    for (size_t category = 0; category <= contents->categories; category++) {
        const float *readings = contents->bit_readings + category * bits;
        for (size_t bit = 0; bit < bits; bit++) weights[bit] += pulls[category] * readings[bit];
    }
    for (size_t bit = 0; bit < bits; bit++)
        weights[bit] = (weights[bit] >= 0) == (projections[bit] >= 0) ? weights[bit] : 0;
}

static void aim(const Search *search, Seeker *seeker, Aimer *aimer, size_t query) {
    const Contents *contents = search->contents;
    if (search->plan.aim == BY_GIVEN_CODE) {
        const uint8_t *code = (const uint8_t *)search->queries + query * contents->code_bytes;
        memcpy(seeker->code, code, contents->code_bytes);
        weigh_alike(&seeker->yardstick, code, contents->code_bytes);
        return;
    }
    size_t row = query * contents->network->stride, bits = contents->bits;
    const float *projections = aimer->reader.projections + row;
    float *weights = aimer->reader.spare;
    pack_signs(projections, bits, seeker->code);
    if (search->plan.aim == BY_CODE) {
        weigh_alike(&seeker->yardstick, seeker->code, contents->code_bytes);
        return;
    }
    if (search->plan.aim == BY_RANKING) {
        find_pulls(contents, aimer->reader.chances + row, seeker->pulls);
        find_bit_weights(contents, projections, seeker->pulls, weights);
    } else {
        for (size_t bit = 0; bit < bits; bit++)
            weights[bit] = projections[bit] * contents->likeness[bit];
    }
    seeker->step = weigh_by(&seeker->yardstick, seeker->code, weights, bits, aimer->levels);
}

static void find_candidates(Arena *arena, const Search *search, Seeker *seekers) {
    const Contents *contents = search->contents;
    Prober prober = new_prober(arena, contents);
    Aimer aimer = {.levels = TAKE(arena, uint8_t, 8 * contents->code_bytes)};
    bool encodes = search->plan.aim != BY_GIVEN_CODE;
    if (encodes)
        aimer.reader = new_reader(arena, contents->network, search->variant, search->count);
    if (arena->failed) return;
    if (encodes)
        read_vectors(&aimer.reader, search->queries, search->count, search->plan.aim == BY_RANKING);
    for (size_t query = 0; query < search->count; query++)
        aim(search, &seekers[query], &aimer, query);
    scan_codes(search, seekers, search->count, &prober);
}

static void refine(const Search *search, Seeker *seeker, Rescorer *rescorer) {
    const Plan *plan = &search->plan;
    cut_pool(&seeker->pool, plan->candidates);
    if (plan->neighbours) reweigh(search, seeker, rescorer);
    if (plan->rescored) {
        cut_pool(&seeker->pool, plan->rescored);
        rescore(search, seeker, rescorer);
    }
    cut_pool(&seeker->pool, plan->results);
}

static void report(const Search *search, Seeker *seeker, size_t query) {
    const Plan *plan = &search->plan;
    size_t kept = search->contents->kept;
    bool in_steps = plan->aim != BY_VECTORS && !plan->neighbours && !plan->rescored;
    const Ranked *ranked = rank_pool(&seeker->pool);
    for (size_t at = query * plan->results; at < (query + 1) * plan->results; at++, ranked++) {
        Item item = item_in(search->contents, ranked->slot);
        search->keys[at] = ranked->key;
        search->distances[at] =
            in_steps ? (float)ranked->score * seeker->step : distance_of(ranked->score);
        search->predicted[at] = kept ? item.segment->categories[item.at * kept] : -1;
        search->confidence[at] = kept ? from_half(item.segment->probabilities[item.at * kept]) : 0;
    }
}

static Outcome run_within(Arena *arena, const Search *search) {
    Seeker *seekers = TAKE(arena, Seeker, search->count);
    for (size_t query = 0; query < search->count && !arena->failed; query++)
        seekers[query] = new_seeker(arena, search, query, query ? seekers->pool.scratch : NULL);
    if (arena->failed) return OUT_OF_MEMORY;
    Rescorer rescorer = new_rescorer(arena, search, seekers->pool.scratch);
    if (search->plan.aim != BY_VECTORS) find_candidates(arena, search, seekers);
    if (arena->failed) return OUT_OF_MEMORY;
    if (search->plan.aim == BY_VECTORS) scan_vectors(search, seekers, search->count, &rescorer);
    for (size_t query = 0; query < search->count; query++) {
        refine(search, &seekers[query], &rescorer);
        if (seekers[query].pool.count < search->plan.results) return INCONSISTENT;
        report(search, &seekers[query], query);
    }
    return ANSWERED;
}

Outcome run_search(const Search *search) {
    if (!search->count || !search->plan.results) return ANSWERED;
    Arena arena = {0};
    Outcome outcome = run_within(&arena, search);
    arena_free(&arena);
    return outcome;
}
