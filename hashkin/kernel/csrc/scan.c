/* The first stage: which blocks of codes a query looks at, and in what order. */
#include "search.h"
#include "yardstick.h"

enum {
    SHELF_LANES = SHELF * BLOCK,
    ITEMS_A_CANDIDATE_TO_SIFT = 4 * BLOCK, /* with fewer, too many blocks are measured twice */
    SEEDING_PROBES = 2,
    LEAST_GROUPS = 256,
};

/* Lanes `first` to `end` of some blocks. */
typedef struct {
    const uint8_t *blocks;
    size_t first, end;
    size_t first_slot;
    const int64_t *slots;  /* for gathered blocks, each lane's slot */
    const uint8_t *probed; /* if given, the partitions that count */
    ptrdiff_t jump;        /* as a cursor's */
} Stretch;

static uint64_t lanes_between(size_t block, size_t first, size_t end) {
    size_t start = block * BLOCK;
    uint64_t lanes = first > start ? UINT64_MAX << (first - start) : UINT64_MAX;
    return end < start + BLOCK ? lanes & ~(UINT64_MAX << (end - start)) : lanes;
}

static bool admits(const Search *search, const Stretch *stretch, size_t slot) {
    if (stretch->slots && !in_scope(&search->scope, slot)) return false;
    if (!stretch->probed) return true;
    Item item = item_in(search->contents, slot);
    return stretch->probed[item.segment->partitions[item.at]];
}

static void scan_stretch(const Search *search, Seeker *seeker, Stretch stretch) {
    Pool *pool = &seeker->pool;
    Cursor cursor = {
        .blocks = stretch.blocks,
        .code_bytes = search->contents->code_bytes,
        .allowed = stretch.slots ? NULL : search->scope.bitmap + stretch.first_slot / BLOCK,
        .block = stretch.first / BLOCK,
        .end = blocks_for(stretch.end),
        .jump = stretch.jump,
    };
    uint16_t distances[BLOCK];
    for (; stretch.first < stretch.end; cursor.block++) {
        uint16_t limit = (uint16_t)MIN(pool->limit, MAX_DISTANCE);
        uint64_t lanes = search->variant->next_close(&seeker->yardstick, &cursor, limit, distances);
        if (!lanes) return;
        lanes &= lanes_between(cursor.block, stretch.first, stretch.end);
        for (; lanes; lanes &= lanes - 1) {
            size_t lane = (size_t)__builtin_ctzll(lanes), at = cursor.block * BLOCK + lane;
            size_t slot = stretch.slots ? (size_t)stretch.slots[at] : stretch.first_slot + at;
            if (admits(search, &stretch, slot)) offer(seeker, distances[lane], slot);
        }
        if (pool->count >= pool->full) thin_pool(pool);
    }
}

static uint64_t occupied_blocks(const Search *search, Stretch shelf) {
    const uint64_t *words = search->scope.bitmap + (shelf.first_slot + shelf.first) / BLOCK;
    uint64_t blocks = 0;
    for (size_t block = 0; block < blocks_for(shelf.end - shelf.first); block++)
        blocks |= (uint64_t)(shelf.slots || words[block]) << block;
    return blocks;
}

static void scan_shelf(const Search *search, Seeker *seeker, Stretch shelf, uint64_t blocks) {
    bool few = ITEMS_A_CANDIDATE_TO_SIFT * search->plan.candidates < search->scope.total;
    if (!few || seeker->pool.limit >= MAX_DISTANCE) {
        scan_stretch(search, seeker, shelf);
        return;
    }
    size_t offset = block_offset(shelf.first / BLOCK, search->contents->code_bytes);
    blocks = search->variant->sift(&seeker->yardstick, shelf.blocks + offset, blocks,
                                   (uint16_t)seeker->pool.limit);
    for (Stretch one = shelf; blocks; blocks &= blocks - 1) {
        one.first = shelf.first + (size_t)__builtin_ctzll(blocks) * BLOCK;
        one.end = MIN(one.first + BLOCK, shelf.end);
        scan_stretch(search, seeker, one);
    }
}

/* A shelf stays in the second-level cache while a batch's queries pass over it. */
static void scan_together(const Search *search, Seeker *seekers, size_t count, Stretch whole) {
    for (Stretch shelf = whole; shelf.first < whole.end; shelf.first = shelf.end) {
        shelf.end = MIN(shelf.first + SHELF_LANES, whole.end);
        uint64_t blocks = occupied_blocks(search, shelf);
        for (size_t query = 0; query < count; query++)
            scan_shelf(search, &seekers[query], shelf, blocks);
    }
}

static Stretch all_of(const Segment *segment) {
    return (Stretch){segment->blocks, 0, segment->count, segment->first_slot, NULL, NULL, 0};
}

static Stretch stored_in_scope(const Search *search) {
    const Scope *scope = &search->scope;
    if (!scope->gathered_slots) return all_of(&search->contents->base);
    return (Stretch){
        .blocks = scope->gathered_blocks,
        .end = scope->gathered_count,
        .slots = scope->gathered_slots,
    };
}

Prober new_prober(Arena *arena, const Contents *contents) {
    size_t count = contents->partition_count;
    return (Prober){
        .plain = new_yardstick(arena, contents->code_bytes),
        .distances = TAKE(arena, uint16_t, blocks_for(count) * BLOCK),
        .least = TAKE(arena, uint32_t, count),
        .nearest = TAKE(arena, Ranked, 2 * count + 1),
        .probed = TAKE(arena, uint8_t, count),
    };
}

static Cursor over_centres(const uint8_t *centres, size_t count, size_t code_bytes) {
    return (Cursor){.blocks = centres, .code_bytes = code_bytes, .end = blocks_for(count)};
}

static void measure_centres(const Search *search, const Yardstick *yardstick, uint16_t *distances) {
    const Contents *contents = search->contents;
    Cursor cursor =
        over_centres(contents->centres, contents->partition_count, contents->code_bytes);
    for (; cursor.block < cursor.end; cursor.block++)
        search->variant->next_close(yardstick, &cursor, MAX_DISTANCE,
                                    distances + cursor.block * BLOCK);
}

/* Measures the centres, and returns the plain distance to the nearest. An item with the query's
   code would be stored there, so it comes first, whatever the query's weights make of it. */
static uint16_t survey(const Search *search, const Seeker *seeker, Prober *prober) {
    const Contents *contents = search->contents;
    const Yardstick *own = &seeker->yardstick;
    uint16_t *distances = prober->distances, least = MAX_DISTANCE;
    if (!own->uniform) weigh_alike(&prober->plain, seeker->code, contents->code_bytes);
    measure_centres(search, own->uniform ? own : &prober->plain, distances);
    for (size_t at = 0; at < contents->partition_count; at++) least = MIN(least, distances[at]);
    if (own->uniform) return least;
    size_t home = 0;
    while (distances[home] != least) home++;
    measure_centres(search, own, distances);
    distances[home] = 0;
    return least;
}

/* Plan.probes_at. */
static size_t probes_at(const Plan *plan, uint16_t distance) {
    if (!plan->radius || distance <= plan->radius) return plan->probes;
    double ratio = (double)distance / (double)plan->radius, square = ratio * ratio;
    return (size_t)MIN((double)plan->probes * (square * square), UINT16_MAX);
}

/* At least the `wanted` nearest partitions, in order, each in a `slot`.

   The partitions are dealt into groups, of which only those with the least minima are opened. */
static const Ranked *nearest_partitions(const Search *search, Prober *prober, size_t wanted) {
    size_t total = search->contents->partition_count, count = 0;
    size_t groups = MIN(total, MAX(LEAST_GROUPS, 4 * wanted));
    const uint16_t *distances = prober->distances;
    uint32_t *restrict least = prober->least;
    for (size_t group = 0; group < groups; group++) least[group] = distances[group];
    for (size_t first = groups; first < total; first += groups)
        for (size_t group = 0; group < MIN(groups, total - first); group++)
            least[group] = MIN(least[group], distances[first + group]);
    uint32_t limit = nth_score(search->variant, least, groups, wanted);
    for (size_t group = 0; group < groups; group++)
        for (size_t at = group; least[group] <= limit && at < total; at += groups) {
            prober->nearest[count] = (Ranked){(int64_t)at, distances[at], (uint32_t)at};
            count += distances[at] <= limit;
        }
    return sort_ranked(prober->nearest, count);
}

/* The nearest partitions: `*probes` of them, or as many more as it takes to hold `matches`. */
static const Ranked *choose_partitions(const Search *search, Prober *prober, size_t matches,
                                       size_t *probes) {
    size_t total = search->contents->partition_count;
    for (size_t wanted = MIN(*probes, total);; wanted = MIN(4 * wanted, total)) {
        const Ranked *nearest = nearest_partitions(search, prober, wanted);
        size_t count = 0, held = 0;
        for (; count < wanted && (count < *probes || held < matches); count++)
            held += (size_t)search->scope.sizes[nearest[count].slot];
        if (held >= matches || wanted == total) {
            *probes = count;
            return nearest;
        }
    }
}

static void scan_partitions(const Search *search, Seeker *seeker, const Ranked *chosen,
                            size_t count) {
    const Contents *contents = search->contents;
    Stretch stretch = all_of(&contents->base);
    for (size_t at = 0; at < count; at++) {
        stretch.first = (size_t)contents->starts[chosen[at].slot];
        stretch.end = (size_t)contents->starts[chosen[at].slot + 1];
        size_t next = at + 1 < count ? (size_t)contents->starts[chosen[at + 1].slot] : stretch.end;
        stretch.jump = (ptrdiff_t)(next / BLOCK) - (ptrdiff_t)blocks_for(stretch.end);
        scan_stretch(search, seeker, stretch);
    }
}

static void scan_probed(const Search *search, Seeker *seeker, Prober *prober) {
    size_t probes = probes_at(&search->plan, survey(search, seeker, prober));
    const Ranked *chosen = choose_partitions(search, prober, search->plan.matches, &probes);
    memset(prober->probed, 0, search->contents->partition_count);
    for (size_t at = 0; at < probes; at++) prober->probed[chosen[at].slot] = 1;
    Stretch stored = stored_in_scope(search), recent = all_of(&search->contents->tail);
    stored.probed = recent.probed = prober->probed;
    if (stored.slots)
        scan_stretch(search, seeker, stored);
    else
        scan_partitions(search, seeker, chosen, probes);
    scan_stretch(search, seeker, recent);
}

/* A look at the nearest partitions gives a scan of everything a low limit from its start. */
static void seed_limit(const Search *search, Seeker *seeker, Prober *prober) {
    Pool *pool = &seeker->pool;
    size_t probes = SEEDING_PROBES;
    measure_centres(search, &seeker->yardstick, prober->distances);
    const Ranked *chosen = choose_partitions(search, prober, pool->full, &probes);
    scan_partitions(search, seeker, chosen, probes);
    cut_pool(pool, pool->wanted);
    pool->count = 0;
}

void scan_codes(const Search *search, Seeker *seekers, size_t count, Prober *prober) {
    if (search->plan.probes) {
        for (size_t query = 0; query < count; query++) scan_probed(search, &seekers[query], prober);
        return;
    }
    Stretch stored = stored_in_scope(search);
    bool selective = 64 * search->plan.candidates < search->scope.total;
    if (selective && !stored.slots && search->contents->partition_count > 1)
        for (size_t query = 0; query < count; query++) seed_limit(search, &seekers[query], prober);
    scan_together(search, seekers, count, stored);
    scan_together(search, seekers, count, all_of(&search->contents->tail));
}

static uint16_t nearest_centre(const Variant *variant, const Yardstick *yardstick, Cursor cursor,
                               size_t count) {
    uint16_t distances[BLOCK], least = MAX_DISTANCE, nearest = 0;
    for (; least; cursor.block++) {
        uint64_t lanes = variant->next_close(yardstick, &cursor, least - 1, distances);
        if (!lanes) break;
        for (lanes &= lanes_between(cursor.block, 0, count); lanes; lanes &= lanes - 1) {
            size_t lane = (size_t)__builtin_ctzll(lanes);
            nearest = distances[lane] < least ? (uint16_t)(cursor.block * BLOCK + lane) : nearest;
            least = MIN(least, distances[lane]);
        }
    }
    return nearest;
}

bool find_nearest_centres(const Variant *variant, const uint8_t *codes, size_t count,
                          size_t code_bytes, const uint8_t *centres, size_t centre_count,
                          uint16_t *nearest) {
    Arena arena = {0};
    Yardstick yardstick = new_yardstick(&arena, code_bytes);
    Cursor cursor = over_centres(centres, centre_count, code_bytes);
    for (size_t at = 0; at < count && !arena.failed; at++) {
        weigh_alike(&yardstick, codes + at * code_bytes, code_bytes);
        nearest[at] = nearest_centre(variant, &yardstick, cursor, centre_count);
    }
    arena_free(&arena);
    return !arena.failed;
}
