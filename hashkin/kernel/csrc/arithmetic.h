/* A variant's floating-point loops, written once for vectors of any width.

   The including file defines TARGET, LANES, and how many panels fit in its registers for one row
   (ROW_PANELS) and for TILE_ROWS rows (TILE_PANELS). Every sum runs in one fixed order and no
   product is fused, so a result depends on neither the instruction set nor the batch. */
#pragma once

#include <float.h>
#include <math.h>
#include <string.h>

#include "variant.h"

enum { TILE_ROWS = 4, PANEL_VECTORS = PANEL / LANES, PARTIAL_SUMS = 32 };

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef int32_t Integers __attribute__((vector_size(4 * LANES)));
typedef float Four __attribute__((vector_size(16)));

TARGET INLINE Floats load(const float *place) {
    Floats values;
    memcpy(&values, place, sizeof values);
    return values;
}

TARGET INLINE void store(float *place, Floats values) { memcpy(place, &values, sizeof values); }

TARGET INLINE void multiply_tile(const Matrix *matrix, size_t panel, const int panels,
                                 const float *rows, const int count, size_t stride, float *out) {
    const int vectors = panels * PANEL_VECTORS;
    const size_t panel_size = matrix->inputs * PANEL;
    Span span = matrix->spans[panel];
    for (int next = 1; next < panels; next++) {
        span.first = MIN(span.first, matrix->spans[panel + next].first);
        span.end = MAX(span.end, matrix->spans[panel + next].end);
    }
    Floats sums[TILE_ROWS][ROW_PANELS * PANEL_VECTORS] = {0};
    for (size_t input = span.first; input < span.end; input++) {
        const float *weights = matrix->weights + panel * panel_size + input * PANEL;
#pragma GCC unroll 16
        for (int v = 0; v < vectors; v++) {
            Floats own = load(weights + v / PANEL_VECTORS * panel_size + v % PANEL_VECTORS * LANES);
#pragma GCC unroll 4
            for (int row = 0; row < count; row++) sums[row][v] += own * rows[row * stride + input];
        }
    }
#pragma GCC unroll 16
    for (int v = 0; v < vectors; v++) {
        size_t column = panel * PANEL + v * LANES;
#pragma GCC unroll 4
        for (int row = 0; row < count; row++)
            store(out + row * stride + column, sums[row][v] + load(matrix->bias + column));
    }
}

/* The panels are the outer loop, so that each is fetched once for all rows. */
TARGET INLINE void multiply_rows(const Matrix *matrix, const int panels, const float *rows,
                                 const int together, size_t count, size_t stride, float *out) {
    size_t panel = 0, end = count * stride;
    for (; panel + panels <= matrix->panels; panel += panels)
        for (size_t at = 0; at < end; at += together * stride)
            multiply_tile(matrix, panel, panels, rows + at, together, stride, out + at);
    for (; panel < matrix->panels; panel++)
        for (size_t at = 0; at < end; at += together * stride)
            multiply_tile(matrix, panel, 1, rows + at, together, stride, out + at);
}

TARGET static void multiply(const Matrix *matrix, const float *rows, size_t count, size_t stride,
                            float *out) {
    size_t tiled = count - count % TILE_ROWS, rest = tiled * stride;
    multiply_rows(matrix, TILE_PANELS, rows, TILE_ROWS, tiled, stride, out);
    multiply_rows(matrix, ROW_PANELS, rows + rest, 1, count - tiled, stride, out + rest);
}

/* exp(x) = 2^n exp(r), with |r| at most ln(2) / 2 and exp(r) by its series. Results so small that
   their products would be subnormal, which is slow, are 0. */
TARGET static void exponentiate(float *values, size_t count) {
    const float rounder = 12582912.0f; /* 1.5 * 2^23: adding it leaves n in the low bits */
    for (size_t at = 0; at < count; at += LANES) {
        Floats x = load(values + at);
        Integers sizeable = x > -70.0f;
        x = (Floats)((Integers)x & sizeable);
        Floats rounded = x * 1.44269504f + rounder, n = rounded - rounder;
        Floats r = x - n * 0.693359375f + n * 2.12194440e-4f;
        Floats series = r * (1.0f / 5040) + 1.0f / 720;
        series = (((series * r + 1.0f / 120) * r + 1.0f / 24) * r + 1.0f / 6) * r + 0.5f;
        series = series * (r * r) + r + 1.0f;
        Floats power = (Floats)((((Integers)rounded + 127) & 255) << 23);
        store(values + at, (Floats)((Integers)(series * power) & sizeable));
    }
}

TARGET INLINE void add_squares(Floats *sums, const float *row, const float *other, bool gaps) {
#pragma GCC unroll 8
    for (int v = 0; v < PARTIAL_SUMS / LANES; v++) {
        Floats own = load(row + v * LANES);
        if (gaps) own -= load(other + v * LANES);
        sums[v] += own * own;
    }
}

TARGET INLINE float sum_of_squares(const float *row, const float *other, size_t count, bool gaps) {
    Floats sums[PARTIAL_SUMS / LANES] = {0};
    size_t at = 0;
    for (; at + PARTIAL_SUMS <= count; at += PARTIAL_SUMS)
        add_squares(sums, row + at, other + at, gaps);
    if (at < count) {
        float rest[PARTIAL_SUMS] = {0};
        for (size_t i = 0; i < count - at; i++) rest[i] = row[at + i] - (gaps ? other[at + i] : 0);
        add_squares(sums, rest, rest, false);
    }
#pragma GCC unroll 4
    for (int half = PARTIAL_SUMS / LANES / 2; half; half /= 2)
#pragma GCC unroll 4
        for (int v = 0; v < half; v++) sums[v] += sums[v + half];
    union {
        Floats whole;
        Four parts[LANES / 4];
    } last = {sums[0]};
#pragma GCC unroll 2
    for (int half = LANES / 8; half; half /= 2)
#pragma GCC unroll 2
        for (int v = 0; v < half; v++) last.parts[v] += last.parts[v + half];
    return (last.parts[0][0] + last.parts[0][2]) + (last.parts[0][1] + last.parts[0][3]);
}

TARGET static float squared_length(const float *row, size_t count) {
    return sum_of_squares(row, row, count, false);
}

TARGET static float squared_gap(const float *row, const float *other, size_t count) {
    return sum_of_squares(row, other, count, true);
}

TARGET static void normalise(const float *row, size_t count, float *unit) {
    float length = sqrtf(sum_of_squares(row, row, count, false));
    float scale = 1 / MAX(length, FLT_MIN);
    size_t at = 0;
    for (; at + LANES <= count; at += LANES) store(unit + at, load(row + at) * scale);
    for (; at < count; at++) unit[at] = row[at] * scale;
}

TARGET static size_t count_within(const uint32_t *scores, size_t count, uint32_t limit) {
    uint32_t within = 0;
    for (size_t at = 0; at < count; at++) within += scores[at] <= limit;
    return within;
}

#define ARITHMETIC count_within, multiply, exponentiate, squared_length, squared_gap, normalise
