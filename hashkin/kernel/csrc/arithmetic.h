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
typedef uint32_t Naturals __attribute__((vector_size(4 * LANES)));
typedef float Four __attribute__((vector_size(16)));
typedef int32_t FourIntegers __attribute__((vector_size(16)));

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

/* Squares of `row` times `scale`, less `other` if it is given. */
TARGET INLINE void add_squares(Floats *sums, const float *row, float scale, const float *other,
                               size_t first) {
#pragma GCC unroll 8
    for (int v = 0; v < PARTIAL_SUMS / LANES; v++) {
        Floats own = load(row + first + v * LANES) * scale;
        if (other) own -= load(other + first + v * LANES);
        sums[v] += own * own;
    }
}

/* Adds the squares past the last whole run of PARTIAL_SUMS, and totals the sums. */
TARGET INLINE float total_squares(Floats *sums, const float *row, float scale, const float *other,
                                  size_t count) {
    size_t first = count - count % PARTIAL_SUMS;
    if (first < count) {
        float rest[PARTIAL_SUMS] = {0};
        for (size_t at = first; at < count; at++)
            rest[at - first] = row[at] * scale - (other ? other[at] : 0);
        add_squares(sums, rest, 1, NULL, 0);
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
    Floats sums[PARTIAL_SUMS / LANES] = {0};
    for (size_t at = 0; at + PARTIAL_SUMS <= count; at += PARTIAL_SUMS)
        add_squares(sums, row, 1, NULL, at);
    return total_squares(sums, row, 1, NULL, count);
}

INLINE float unit_scale(float squared_length) { return 1 / MAX(sqrtf(squared_length), FLT_MIN); }

/* Memory delivers several rows side by side faster than one after another. */
TARGET INLINE void sum_abreast(const float *const *rows, const float *scales, const float *other,
                               size_t count, const float *const *coming, float *totals) {
    Floats sums[ABREAST][PARTIAL_SUMS / LANES] = {0};
    for (size_t at = 0; at + PARTIAL_SUMS <= count; at += PARTIAL_SUMS)
#pragma GCC unroll 4
        for (int row = 0; row < ABREAST; row++) {
            for (size_t line = 0; coming && line < PARTIAL_SUMS; line += FLOATS_A_LINE)
                __builtin_prefetch(coming[row] + at + line);
            add_squares(sums[row], rows[row], scales ? scales[row] : 1, other, at);
        }
#pragma GCC unroll 4
    for (int row = 0; row < ABREAST; row++)
        totals[row] = total_squares(sums[row], rows[row], scales ? scales[row] : 1, other, count);
}

TARGET __attribute__((nonnull)) static void squared_gaps(const float *const *rows, bool as_units,
                                                         const float *other, size_t count,
                                                         float *gaps) {
    if (!as_units) {
        sum_abreast(rows, NULL, other, count, rows + ABREAST, gaps);
        return;
    }
    float scales[ABREAST];
    sum_abreast(rows, NULL, NULL, count, rows + ABREAST, scales);
    for (int row = 0; row < ABREAST; row++) scales[row] = unit_scale(scales[row]);
    sum_abreast(rows, scales, other, count, NULL, gaps);
}

TARGET static void normalise(const float *row, size_t count, float *unit) {
    float scale = unit_scale(squared_length(row, count));
    size_t at = 0;
    for (; at + LANES <= count; at += LANES) store(unit + at, load(row + at) * scale);
    for (; at < count; at++) unit[at] = row[at] * scale;
}

TARGET static uint32_t least(const uint32_t *scores, size_t count) {
    uint32_t lowest = UINT32_MAX;
    if (count < LANES) {
        for (size_t at = 0; at < count; at++) lowest = MIN(lowest, scores[at]);
        return lowest;
    }
    /* The last lanes overlap the others, which spares a loop over what is left. */
    Naturals lanes, own;
    memcpy(&lanes, scores + count - LANES, sizeof lanes);
    for (size_t at = 0; at + LANES < count; at += LANES) {
        memcpy(&own, scores + at, sizeof own);
        for (int lane = 0; lane < LANES; lane++) lanes[lane] = MIN(lanes[lane], own[lane]);
    }
    for (int lane = 0; lane < LANES; lane++) lowest = MIN(lowest, lanes[lane]);
    return lowest;
}

/* By bisection, whose counting has no branches and so runs in wide registers. */
TARGET static uint32_t nth(const uint32_t *scores, size_t count, size_t n) {
    uint32_t low = least(scores, count), high = 0, found = 0;
    for (size_t at = 0; at < count; at++) high = MAX(high, scores[at]);
    for (size_t within_high = count; low < high && within_high > n;) {
        uint32_t middle = low + (high - low) / 2, within = 0;
        for (size_t at = 0; at < count; at++) within += scores[at] <= middle;
        within_high = within >= n ? within : within_high;
        high = within >= n ? middle : high;
        low = within >= n ? low : middle + 1;
    }
    for (size_t at = 0; at < count; at++) {
        uint32_t score = scores[at] & -(uint32_t)(scores[at] <= high);
        found = MAX(found, score);
    }
    return found;
}
