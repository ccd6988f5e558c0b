#include "yardstick.h"

#include <float.h>
#include <math.h>

typedef uint8_t Table __attribute__((vector_size(16)));

static const Table NIBBLES = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

Yardstick new_yardstick(Arena *arena, size_t code_bytes) {
    size_t padded = padded_bytes(code_bytes);
    return (Yardstick){
        .offsets = TAKE(arena, uint32_t, padded),
        .nibbles = TAKE(arena, Nibbles, padded),
        .repeated = TAKE(arena, uint32_t, padded),
    };
}

void pack_signs(const float *projections, size_t bits, uint8_t *code) {
    for (size_t first = 0; first < bits; first += 8) {
        unsigned byte = 0;
        for (size_t bit = 0; bit < MIN(8, bits - first); bit++)
            byte |= (unsigned)(projections[first + bit] >= 0) << (7 - bit);
        code[first / 8] = (uint8_t)byte;
    }
}

static void fill_table(uint8_t *table, uint8_t nibble, const uint8_t levels[4]) {
    Table differing = NIBBLES ^ nibble, sums = {0};
    for (int bit = 0; bit < 4; bit++)
        sums += (Table)((differing & (uint8_t)(8 >> bit)) != 0) & levels[bit];
    memcpy(table, &sums, sizeof sums);
}

static void add_byte(Yardstick *yardstick, size_t position, uint8_t byte, const uint8_t levels[8]) {
    size_t at = yardstick->used++;
    yardstick->offsets[at] = (uint32_t)row_offset(position);
    yardstick->repeated[at] = byte * 0x01010101u;
    fill_table(yardstick->nibbles[at].high, byte >> 4, levels);
    fill_table(yardstick->nibbles[at].low, byte & 15, levels + 4);
}

void weigh_alike(Yardstick *yardstick, const uint8_t *code, size_t code_bytes) {
    static const uint8_t ones[8] = {1, 1, 1, 1, 1, 1, 1, 1};
    yardstick->used = 0;
    yardstick->uniform = true;
    for (size_t at = 0; at < padded_bytes(code_bytes); at++)
        add_byte(yardstick, at, at < code_bytes ? code[at] : 0, ones);
}

static inline float usable(float weight) { return fabsf(weight) <= FLT_MAX ? fabsf(weight) : 0; }

float weigh_by(Yardstick *yardstick, const uint8_t *code, const float *weights, size_t bits,
               uint8_t *levels) {
    yardstick->used = 0;
    yardstick->uniform = false;
    float largest = 0;
    for (size_t bit = 0; bit < bits; bit++) largest = MAX(largest, usable(weights[bit]));
    float step = largest / (float)MIN(MAX_WEIGHT, MAX_DISTANCE / bits);
    if (step < FLT_MIN) return 0;
    for (size_t bit = 0; bit < bits; bit++)
        levels[bit] = (uint8_t)(usable(weights[bit]) / step + 0.5f);
    memset(levels + bits, 0, -bits % 8);
    for (size_t at = 0; 8 * at < bits; at++) {
        uint64_t eight;
        memcpy(&eight, levels + 8 * at, sizeof eight);
        if (eight) add_byte(yardstick, at, code[at], levels + 8 * at);
    }
    static const uint8_t nothing[8];
    while (yardstick->used % SLICE) add_byte(yardstick, 0, 0, nothing);
    return step;
}
