/* Prints a digest of what each inner loop of the variant TESTED makes of fixed random input. */
#include <stdio.h>

#include <stdlib.h>
#include <string.h>

#include "variant.h"

enum { BLOCKS = 9, ITEMS = BLOCKS * BLOCK, MOST_BYTES = 128 };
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

static void hamming(const Variant *variant, const Tables *tables, Run run) {
    uint32_t distances[BLOCK], limit = (uint32_t)tables->total / 2;
    for (unsigned lanes; (lanes = variant->next_close(tables, &run, limit, distances));
         run.first += BLOCK) {
        note(&run.first, sizeof run.first);
        note(&lanes, sizeof lanes);
        note(distances, sizeof distances);
    }
}

static void estimates(const Variant *variant, const Tables *tables, Run run) {
    float lower[ITEMS + BLOCK], upper[ITEMS + BLOCK];
    uint32_t ordinals[ITEMS + BLOCK];
    for (int penalised = 0; penalised < 2; penalised++) {
        Estimator estimator = {tables, penalised ? tables : NULL, 40, 1.5f, 1, 60};
        Shortlist list = {lower, upper, ordinals, 0, ITEMS + BLOCK};
        variant->estimate(&estimator, &run, &list);
        note(lower, list.count * sizeof *lower);
        note(upper, list.count * sizeof *upper);
        note(ordinals, list.count * sizeof *ordinals);
    }
}

static void scans(const Variant *variant, void (*scan)(const Variant *, const Tables *, Run)) {
    static _Alignas(64) uint8_t signs[ITEMS * (MOST_BYTES + 8)], codes[ITEMS * MOST_BYTES];
    uint8_t low[16 * MOST_BYTES], high[16 * MOST_BYTES];
    uint16_t passes_filter[BLOCKS];
    float weights[8 * MOST_BYTES];
    for (size_t bytes = SLICE; bytes <= MOST_BYTES; bytes += SLICE) {
        for (size_t at = 0; at < sizeof codes; at++) signs[at] = draw(), codes[at] = draw();
        for (size_t block = 0; block < BLOCKS; block++) {
            passes_filter[block] = block % 4 ? draw() : 0;
            uint32_t *factors =
                (uint32_t *)(signs + block * sign_block_bytes(8 * bytes)) + 4 * bytes;
            fill(weights, 2 * BLOCK);
            for (size_t at = 0; at < BLOCK; at++)
                factors[at] =
                    (score_of(weights[at]) & UPPER_HALF) | score_of(weights[BLOCK + at]) >> 16;
        }
        fill(weights, 8 * bytes);
        Tables tables = {low, high};
        variant->tabulate(weights, bytes, &tables);
        scan(variant, &tables, (Run){signs, codes, bytes, passes_filter, 3, ITEMS - 5, 64, 0});
        scan(variant, &tables, (Run){signs, codes, bytes, NULL, 16, ITEMS, 0, 0});
    }
}

static void rounded_rows(const Variant *variant) {
    float vector[STRIDE], first[MOST_ROWS + ABREAST], second[MOST_ROWS + ABREAST];
    int16_t values[STRIDE];
    for (size_t dimensions = 1; dimensions <= LONGEST; dimensions++) {
        size_t stride = row_stride(dimensions), count = 1 + dimensions % MOST_ROWS;
        int8_t *rows = malloc(count * stride);
        const int8_t *chosen[MOST_ROWS];
        for (size_t at = 0; at < count * stride; at++) rows[at] = (int8_t)(draw() % 255 - 127);
        for (size_t row = 0; row < count; row++) {
            chosen[count - 1 - row] = rows + row * stride;
            memcpy(rows + (row + 1) * stride - ROW_TRAILER, (float[]){0.02f, 300}, ROW_TRAILER);
        }
        Shorts query = {values, dimensions};
        fill(vector, dimensions);
        variant->shorten(vector, INT16_MAX, &query);
        variant->products(&query, rows, count, first);
        variant->gaps(&query, rows, count, second);
        note(first, count * sizeof *first), note(second, count * sizeof *second);
        variant->bound(&query, chosen, count, 0.5f, first, second);
        note(first, count * sizeof *first), note(second, count * sizeof *second);
        free(rows);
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
        float length = variant->squared_length(row, count);
        note(&length, sizeof length);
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
        uint32_t ranks[] = {variant->least(scores, count),
                            variant->nth(scores, count, 1 + count / 3)};
        note(ranks, sizeof ranks);
    }
}

extern const Variant TESTED;

int main(void) {
    const Variant *variant = &TESTED;
    scans(variant, hamming), report("hamming");
    scans(variant, estimates), report("estimates");
    rounded_rows(variant), report("rounded");
    products(variant), report("products");
    single_rows(variant), report("rows");
}
