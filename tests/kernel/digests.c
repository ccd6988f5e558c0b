/* Prints a digest of what each inner loop of the named variant makes of fixed random input. */
#include <stdio.h>

#include "yardstick.h"

enum { FIRST = SHELF - 4, BLOCKS = SHELF + 5, MOST_BYTES = 128 };
enum { LONGEST = 150, STRIDE = 160, MOST_ROWS = 11 };

static uint64_t state = 1, digest;

static uint32_t draw(void) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state >> 33;
}

static void fill(float *numbers, size_t count) {
    for (size_t at = 0; at < count; at++) numbers[at] = (float)(draw() % 20001) / 3001 - 3;
}

static void note(const void *data, size_t bytes) {
    for (size_t at = 0; at < bytes; at++)
        digest = (digest ^ ((const uint8_t *)data)[at]) * 1099511628211u;
}

static void report(const char *name) {
    printf("%s %llx\n", name, (unsigned long long)digest);
    digest = 0;
}

static void scan(const Variant *variant, const Yardstick *yardstick, Cursor cursor, int limit) {
    uint16_t distances[BLOCK];
    for (uint64_t lanes; (lanes = variant->next_close(yardstick, &cursor, limit, distances));
         cursor.block++) {
        note(&cursor.block, sizeof cursor.block);
        note(&lanes, sizeof lanes);
        for (int lane = 0; lane < BLOCK; lane++)
            if (lanes >> lane & 1) note(distances + lane, sizeof *distances);
    }
}

static void scans(const Variant *variant, bool weighted) {
    static _Alignas(64) uint8_t blocks[2 * SHELF * BLOCK * MOST_BYTES];
    static _Alignas(64) Nibbles nibbles[MOST_BYTES];
    uint32_t offsets[MOST_BYTES], repeated[MOST_BYTES];
    uint8_t code[MOST_BYTES], levels[8 * MOST_BYTES];
    uint64_t allowed[BLOCKS];
    float weights[8 * MOST_BYTES];
    for (size_t at = 0; at < sizeof blocks; at++) blocks[at] = draw();
    for (size_t bytes = 1; bytes <= MOST_BYTES; bytes++) {
        for (size_t at = 0; at < bytes; at++) {
            code[at] = draw();
            /* As far as a code can be: sums must not wrap. */
            blocks[block_offset(FIRST, bytes) + row_offset(at)] = ~code[at];
        }
        for (int block = 0; block < BLOCKS; block++) allowed[block] = block % 4 ? state : 0, draw();
        Yardstick yardstick = {.offsets = offsets, .nibbles = nibbles, .repeated = repeated};
        fill(weights, 8 * bytes);
        if (weighted) weigh_by(&yardstick, code, weights, 8 * bytes, levels);
        else weigh_alike(&yardstick, code, bytes);
        int typical = 4 * bytes * (weighted ? 14 : 1);
        int limits[] = {0, typical * 9 / 10, typical, MAX_DISTANCE};
        for (int at = 0; at < 8; at++) {
            Cursor cursor = {blocks, bytes, at % 2 ? allowed : NULL, FIRST, BLOCKS, 0};
            scan(variant, &yardstick, cursor, limits[at / 2]);
            uint64_t kept = variant->sift(&yardstick, blocks, state, limits[at / 2]);
            note(&kept, sizeof kept);
        }
    }
}

static void products(const Variant *variant) {
    static _Alignas(64) float weights[STRIDE * STRIDE], bias[STRIDE];
    static _Alignas(64) float rows[MOST_ROWS * STRIDE], out[MOST_ROWS * STRIDE];
    Span spans[STRIDE / PANEL];
    for (size_t panels = 1; panels <= STRIDE / PANEL; panels++)
        for (size_t count = 1; count <= MOST_ROWS; count++) {
            Matrix matrix = {1 + draw() % LONGEST, panels, weights, bias, spans};
            for (size_t panel = 0; panel < panels; panel++) spans[panel] = (Span){0, matrix.inputs};
            fill(weights, STRIDE * STRIDE), fill(bias, STRIDE), fill(rows, count * STRIDE);
            variant->multiply(&matrix, rows, count, STRIDE, out);
            for (size_t row = 0; row < count; row++)
                note(out + row * STRIDE, panels * PANEL * sizeof *out);
        }
}

static void single_rows(const Variant *variant) {
    _Alignas(64) float row[STRIDE], other[STRIDE];
    uint32_t scores[STRIDE];
    for (size_t count = 1; count <= LONGEST; count++) {
        fill(row, STRIDE), fill(other, STRIDE);
        float sums[] = {variant->squared_length(row, count),
                        variant->squared_gap(row, other, count)};
        note(sums, sizeof sums);
        const float *rows[2 * ABREAST] = {row, other, row, row, other, other, row, other};
        for (int as_units = 0; as_units < 2; as_units++) {
            float gaps[ABREAST];
            variant->squared_gaps(rows, as_units, other, count, gaps);
            note(gaps, sizeof gaps);
        }
        variant->normalise(row, count, other);
        note(other, count * sizeof *other);
        for (size_t at = 0; at < STRIDE; at++) row[at] *= -9 * row[at], scores[at] = draw() % 99;
        variant->exponentiate(row, count);
        note(row, count * sizeof *row);
        size_t within = variant->count_within(scores, count, 40);
        note(&within, sizeof within);
    }
}

int main(int count, char **arguments) {
    const Variant *variant = count == 2 ? variant_named(arguments[1]) : NULL;
    if (!variant) return 1;
    scans(variant, false), report("hamming");
    scans(variant, true), report("weighted");
    products(variant), report("products");
    single_rows(variant), report("rows");
}
