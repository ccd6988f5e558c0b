/* Scores beyond the first stage's: by category weights, and by the vectors themselves. */
#include <math.h>

#include "search.h"

enum {
    FLOATS_IN_CACHE = 6144,
    ROWS_AHEAD = 3 * ABREAST, /* between the vector being measured and the one first asked for */
};

/* Weights on this grid sum exactly in a double, in any order, so equal scores come out equal. */
static const double GRID = 0x1p-32;

Rescorer new_rescorer(Arena *arena, const Search *search, Ranked *scratch) {
    const Contents *contents = search->contents;
    const Plan *plan = &search->plan;
    size_t fitting = MAX(1, MIN(BLOCK, FLOATS_IN_CACHE / contents->dimensions));
    Rescorer room = {.rows_at_once = plan->aim == BY_VECTORS ? fitting : 1};
    room.rows = TAKE(arena, const float *, MAX(plan->rescored + 2 * ABREAST, BLOCK));
    room.units = TAKE(arena, float, room.rows_at_once * contents->dimensions);
    if (plan->neighbours) {
        room.counts = TAKE(arena, double, contents->categories);
        room.weights = TAKE(arena, double, 8 * contents->code_bytes);
        room.tables = TAKE(arena, double, 32 * contents->code_bytes);
        room.neighbours = new_pool(arena, contents, search->variant, plan->candidates, scratch);
    }
    return room;
}

/* An item counts under its given labels, or else under its top prediction. Returns the total. */
static double count_categories(const Contents *contents, const Pool *pool, double *counts) {
    double total = 0;
    memset(counts, 0, contents->categories * sizeof *counts);
    for (size_t member = 0; member < pool->count; member++) {
        Item item = item_in(contents, pool->slots[member]);
        const uint32_t *starts = item.segment->label_starts + item.at;
        const uint16_t *own = item.segment->label_categories + starts[0];
        size_t count = starts[1] - starts[0];
        if (!count && contents->kept) {
            own = item.segment->categories + item.at * contents->kept;
            count = 1;
        }
        for (size_t at = 0; at < count; at++)
            if (own[at] < contents->categories) counts[own[at]]++, total++;
    }
    return total;
}

/* BDCHR's Eq. 18: the mean of the category weights over the nearest candidates. */
static void choose_weights(const Search *search, const Pool *candidates, Rescorer *room) {
    const Contents *contents = search->contents;
    Pool *neighbours = &room->neighbours;
    reset_pool(neighbours, candidates->count);
    neighbours->count = candidates->count;
    memcpy(neighbours->scores, candidates->scores, candidates->count * sizeof(uint32_t));
    memcpy(neighbours->slots, candidates->slots, candidates->count * sizeof(uint32_t));
    cut_pool(neighbours, search->plan.neighbours);
    double total = count_categories(contents, neighbours, room->counts), *weights = room->weights;
    memset(weights, 0, 8 * contents->code_bytes * sizeof *weights);
    for (size_t category = 0; category < contents->categories; category++) {
        const float *own = contents->category_weights + category * contents->bits;
        double count = room->counts[category];
        for (size_t bit = 0; count && bit < contents->bits; bit++) weights[bit] += count * own[bit];
    }
    for (size_t bit = 0; bit < contents->bits; bit++)
        weights[bit] = total ? rint(weights[bit] / total / GRID) * GRID : 1;
}

/* For each nibble of a code, what each pattern of differing bits weighs. */
static void fill_tables(const double *weights, size_t nibbles, double *tables) {
    for (size_t nibble = 0; nibble < nibbles; nibble++) {
        double *table = tables + 16 * nibble;
        table[0] = 0;
        for (unsigned bits = 1; bits < 16; bits++)
            table[bits] = table[bits & (bits - 1)] + weights[4 * nibble + 3 - __builtin_ctz(bits)];
    }
}

void reweigh(const Search *search, Seeker *seeker, Rescorer *room) {
    size_t width = search->contents->code_bytes;
    Pool *pool = &seeker->pool;
    choose_weights(search, pool, room);
    fill_tables(room->weights, 2 * width, room->tables);
    for (size_t member = 0; member < pool->count; member++) {
        Item item = item_in(search->contents, pool->slots[member]);
        const uint8_t *code =
            item.segment->blocks + block_offset(item.at / BLOCK, width) + item.at % BLOCK;
        double high = 0, low = 0;
        for (size_t at = 0; at < width; at++) {
            unsigned differing = code[row_offset(at)] ^ seeker->code[at];
            high += room->tables[32 * at + (differing >> 4)];
            low += room->tables[32 * at + 16 + (differing & 15)];
        }
        pool->scores[member] = score_of((float)(high + low));
    }
}

static const float *vector_in(const Contents *contents, size_t slot) {
    Item item = item_in(contents, slot);
    size_t row = MIN(item.segment->rows[item.at], item.segment->vector_count - 1);
    return item.segment->vectors + row * contents->dimensions;
}

/* The vector as the metric compares it. */
static const float *scaled(const Search *search, const float *vector, float *unit) {
    if (!search->contents->cosine) return vector;
    search->variant->normalise(vector, search->contents->dimensions, unit);
    return unit;
}

/* On unit vectors 1 - cosine is half the squared distance, which keeps its precision near 0. */
static float distance_from(const Contents *contents, float squared_gap) {
    return contents->cosine ? squared_gap / 2 : sqrtf(squared_gap);
}

/* Pulls summed over an item's given labels, or else over its predictions' roots. */
static float agreement(const Contents *contents, const float *pulls, size_t slot) {
    Item item = item_in(contents, slot);
    const Segment *segment = item.segment;
    size_t first = segment->label_starts[item.at], end = segment->label_starts[item.at + 1];
    size_t last = contents->categories; /* the novelty */
    float sum = 0;
    for (size_t at = first; at < end; at++) sum += pulls[MIN(segment->label_categories[at], last)];
    if (first < end) return sum;
    for (size_t at = item.at * contents->kept; at < (item.at + 1) * contents->kept; at++)
        sum += pulls[MIN(segment->categories[at], last)] *
               sqrtf(from_half(segment->probabilities[at]));
    return sum;
}

static void prefetch_agreement(const Contents *contents, size_t slot) {
    Item item = item_in(contents, slot);
    __builtin_prefetch(item.segment->label_starts + item.at);
    __builtin_prefetch(item.segment->categories + item.at * contents->kept);
    __builtin_prefetch(item.segment->probabilities + item.at * contents->kept);
}

/* Leaves in the pool's scratch the factor by which each member's distance is scaled. */
static const float *blending_factors(const Search *search, const Seeker *seeker) {
    const Pool *pool = &seeker->pool;
    float *factors = (float *)pool->scratch;
    memset(factors + pool->count, 0, PANEL * sizeof(float));
    for (size_t member = 0; member < pool->count; member++)
        factors[member] = -agreement(search->contents, seeker->pulls, pool->slots[member]);
    search->variant->exponentiate(factors, pool->count);
    return factors;
}

/* The time goes on waiting for memory. Vectors are asked for a few at a time, so that the wait
   overlaps the arithmetic: asking for all at once stalls until most have come. */
void rescore(const Search *search, Seeker *seeker, Rescorer *room) {
    const Contents *contents = search->contents;
    Pool *pool = &seeker->pool;
    for (size_t member = 0; member < pool->count; member++) {
        room->rows[member] = vector_in(contents, pool->slots[member]);
        if (seeker->pulls) prefetch_agreement(contents, pool->slots[member]);
    }
    for (size_t spare = 0; spare < 2 * ABREAST; spare++) /* fills up the last groups */
        room->rows[pool->count + spare] = seeker->vector;
    const float *factors = seeker->pulls ? blending_factors(search, seeker) : NULL;
    for (size_t first = 0; first < pool->count; first += ABREAST) {
        size_t later = first + ROWS_AHEAD;
        for (size_t at = later; at < MIN(later + ABREAST, pool->count); at++)
            __builtin_prefetch(room->rows[at], 0, 2);
        float gaps[ABREAST];
        search->variant->squared_gaps(room->rows + first, contents->cosine, seeker->vector,
                                      contents->dimensions, gaps);
        for (size_t member = first; member < MIN(first + ABREAST, pool->count); member++) {
            float distance = distance_from(contents, gaps[member - first]);
            pool->scores[member] = score_of(factors ? distance * factors[member] : distance);
        }
    }
}

/* Slots whose vectors are yet to be measured against every query. */
typedef struct {
    const Search *search;
    Seeker *seekers;
    size_t queries;
    Rescorer *room;
    size_t count, slots[BLOCK];
} Waiting;

static void measure_waiting(Waiting *waiting) {
    const Search *search = waiting->search;
    const float **rows = waiting->room->rows;
    size_t dimensions = search->contents->dimensions;
    for (size_t at = 0; at < waiting->count; at++)
        rows[at] = scaled(search, rows[at], waiting->room->units + at * dimensions);
    for (Seeker *seeker = waiting->seekers; seeker < waiting->seekers + waiting->queries;
         seeker++) {
        for (size_t at = 0; at < waiting->count; at++) {
            float gap = search->variant->squared_gap(rows[at], seeker->vector, dimensions);
            uint32_t score = score_of(distance_from(search->contents, gap));
            if (score <= seeker->pool.limit) offer(seeker, score, waiting->slots[at]);
        }
        if (seeker->pool.count >= seeker->pool.full) thin_pool(&seeker->pool);
    }
    waiting->count = 0;
}

static void add_waiting(Waiting *waiting, size_t slot) {
    waiting->room->rows[waiting->count] = vector_in(waiting->search->contents, slot);
    waiting->slots[waiting->count++] = slot;
    if (waiting->count == waiting->room->rows_at_once) measure_waiting(waiting);
}

void scan_vectors(const Search *search, Seeker *seekers, size_t count, Rescorer *room) {
    const Segment *base = &search->contents->base, *tail = &search->contents->tail;
    Waiting waiting = {search, seekers, count, room, 0, {0}};
    size_t block = 0;
    /* Key order is close to the vector file's own, so the disk reads ahead. */
    if (8 * search->scope.total > base->count) {
        for (size_t at = 0; at < base->count; at++)
            if (in_scope(&search->scope, base->sorted_slots[at]))
                add_waiting(&waiting, base->sorted_slots[at]);
        block = blocks_for(base->count);
    }
    for (; block < blocks_for(tail->first_slot + tail->count); block++)
        for (uint64_t lanes = search->scope.bitmap[block]; lanes; lanes &= lanes - 1)
            add_waiting(&waiting, block * BLOCK + (size_t)__builtin_ctzll(lanes));
    measure_waiting(&waiting);
}
