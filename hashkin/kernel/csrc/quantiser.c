#include "quantiser.h"

#include <math.h>

/* As in hashkin/index/quantiser.py, which gives the reasons. */
enum { FIRST_GROUPS = 6, CENTRES_A_PROBE = 12 };
static const float HANDICAP = 0.35f, LEAST_COSINE = 0.2f;

/* The widest 16-bit numbers whose products with an 8-bit row are summed in 32 bits. */
static int32_t amplitude_for(size_t dimensions) {
    return (int32_t)MIN(INT16_MAX, INT32_MAX / 127 / dimensions);
}

static Shorts new_shorts(Arena *arena, size_t dimensions) {
    return (Shorts){TAKE(arena, int16_t, round_up(dimensions, 32)), dimensions, 0, 0};
}

Point new_point(Arena *arena, const Fit *fit) {
    return (Point){
        .centred = TAKE(arena, float, fit->dimensions),
        .rotated = TAKE(arena, float, fit->bits),
        .whole = new_shorts(arena, fit->dimensions),
        .projected = new_shorts(arena, fit->bits),
    };
}

void centre_point(const Fit *fit, const Variant *variant, const float *vector, Point *point) {
    for (size_t at = 0; at < fit->dimensions; at++) point->centred[at] = vector[at] - fit->mean[at];
    variant->shorten(point->centred, amplitude_for(fit->dimensions), &point->whole);
}

void project_point(const Fit *fit, const Variant *variant, Point *point) {
    variant->products(&point->whole, fit->axes, fit->bits, point->rotated);
    variant->shorten(point->rotated, amplitude_for(fit->bits), &point->projected);
    point->dropped = MAX(point->whole.squared_length - point->projected.squared_length, 0);
}

Prober new_prober(Arena *arena, const Fit *fit, const Variant *variant) {
    return (Prober){
        .fit = fit,
        .variant = variant,
        .closed = TAKE(arena, uint32_t, fit->group_count),
        .leaders = TAKE(arena, uint32_t, fit->group_count),
        .opened = TAKE(arena, OpenGroup, fit->group_count),
        .gaps = TAKE(arena, float, fit->partition_count + ABREAST),
        .keys = TAKE(arena, uint32_t, fit->partition_count),
    };
}

static uint32_t order_key(uint32_t score, size_t number) {
    return (score & -(uint32_t)MAX_ORDERED) | (uint32_t)number;
}

void start_probing(Prober *prober, const Point *point) {
    const Fit *fit = prober->fit;
    prober->point = point;
    prober->groups_opened = prober->centres_opened = prober->taken = 0;
    prober->variant->gaps(&point->projected, fit->groups, fit->group_count, prober->gaps);
    for (size_t group = 0; group < fit->group_count; group++)
        prober->closed[group] = order_key(score_of(prober->gaps[group]), group);
}

static void find_leader(Prober *prober, size_t turn) {
    OpenGroup *group = &prober->opened[turn];
    uint32_t least = prober->variant->least(prober->keys + group->place, group->size);
    group->leader = least % MAX_ORDERED;
    prober->leaders[turn] = least == UINT32_MAX ? least : order_key(least, turn);
}

static void open_group(Prober *prober) {
    const Fit *fit = prober->fit;
    size_t group = prober->variant->least(prober->closed, fit->group_count) % MAX_ORDERED;
    size_t first = (size_t)fit->group_starts[group], place = prober->centres_opened;
    size_t size = (size_t)fit->group_starts[group + 1] - first, turn = prober->groups_opened++;
    prober->closed[group] = UINT32_MAX;
    prober->centres_opened += size;
    prober->opened[turn] = (OpenGroup){(uint32_t)first, (uint32_t)size, (uint32_t)place, 0};
    prober->variant->gaps(&prober->point->projected, fit->centres + first * row_stride(fit->bits),
                          size, prober->gaps + place);
    const float *gaps = prober->gaps + place, *spreads = fit->spreads + first;
    uint32_t *restrict keys = prober->keys + place;
    for (uint32_t at = 0; at < size; at++)
        keys[at] = order_key(score_of(gaps[at] + HANDICAP * spreads[at]), at);
    find_leader(prober, turn);
}

bool next_probe(Prober *prober, Probe *probe) {
    const Fit *fit = prober->fit;
    if (prober->taken == fit->partition_count) return false;
    prober->taken++;
    while (prober->groups_opened < fit->group_count &&
           (prober->groups_opened < FIRST_GROUPS ||
            prober->centres_opened < CENTRES_A_PROBE * prober->taken))
        open_group(prober);
    size_t turn = prober->variant->least(prober->leaders, prober->groups_opened) % MAX_ORDERED;
    OpenGroup group = prober->opened[turn];
    probe->partition = group.first_partition + group.leader;
    float gap = prober->gaps[group.place + group.leader];
    probe->to_centre = gap + prober->point->dropped;
    const int8_t *end = fit->centres + (probe->partition + 1) * row_stride(fit->bits);
    memcpy(&probe->centre, end - sizeof(float), sizeof(float));
    probe->spread = fit->spreads[probe->partition];
    probe->remoteness = gap + HANDICAP * probe->spread;
    prober->keys[group.place + group.leader] = UINT32_MAX;
    find_leader(prober, turn);
    return true;
}

/* RaBitQ's code of the residual from the centre, and the two factors of its estimate. */
static void encode_residual(const Fit *fit, const Point *point, Probe home, uint8_t *record) {
    const int8_t *centre = fit->centres + home.partition * row_stride(fit->bits);
    const int16_t *values = point->projected.values;
    float centre_scale, scale = point->projected.scale;
    memcpy(&centre_scale, centre + fit->bits, sizeof centre_scale);
    int32_t along_point = 0, along_centre = 0;
    for (size_t first = 0; first < fit->bits; first += 32) {
        int32_t signs[32];
        for (size_t at = 0; at < 32; at++) {
            signs[at] = values[first + at] * scale >= centre[first + at] * centre_scale ? 1 : -1;
            along_point += signs[at] * values[first + at];
            along_centre += signs[at] * centre[first + at];
        }
        for (size_t at = 0; at < 32; at += 8) {
            unsigned byte = 0;
            for (size_t bit = 0; bit < 8; bit++) byte = byte << 1 | (signs[at + bit] > 0);
            record[(first + at) / 8] = (uint8_t)byte;
        }
    }
    float to_centre = (float)along_centre * centre_scale;
    float along = (float)along_point * scale - to_centre;
    along = MAX(along, LEAST_COSINE * sqrtf(home.to_centre) * sqrtf((float)fit->bits));
    float slope = along > 0 ? 2 * home.to_centre / along : 0;
    uint32_t factors = score_of(slope) & UPPER_HALF;
    factors |= score_of(home.to_centre + distance_of(factors) * to_centre) >> 16;
    memcpy(record + fit->bits / 8, &factors, sizeof factors);
}

static void write_row(const Shorts *rounded, int8_t *row) {
    size_t trailer = row_stride(rounded->dimensions) - ROW_TRAILER;
    for (size_t at = 0; at < trailer; at++) row[at] = (int8_t)rounded->values[at];
    memcpy(row + trailer, (float[]){rounded->scale, rounded->squared_length}, ROW_TRAILER);
}

bool quantise(const Fit *fit, const Variant *variant, const float *vectors, size_t count,
              uint16_t *partitions, uint8_t *records, int8_t *rows) {
    Arena arena = {0};
    Point point = new_point(&arena, fit);
    Prober prober = new_prober(&arena, fit, variant);
    Shorts rounded = new_shorts(&arena, fit->dimensions);
    float *unit = TAKE(&arena, float, fit->dimensions);
    for (size_t at = 0; at < count && !arena.failed; at++) {
        const float *vector = vectors + at * fit->dimensions;
        if (fit->cosine) variant->normalise(vector, fit->dimensions, unit);
        centre_point(fit, variant, fit->cosine ? unit : vector, &point);
        project_point(fit, variant, &point);
        Probe home;
        start_probing(&prober, &point);
        next_probe(&prober, &home);
        partitions[at] = (uint16_t)home.partition;
        encode_residual(fit, &point, home, records + at * sign_block_bytes(fit->bits) / BLOCK);
        variant->shorten(point.centred, INT8_MAX, &rounded);
        write_row(&rounded, rows + at * row_stride(fit->dimensions));
    }
    arena_free(&arena);
    return !arena.failed;
}
