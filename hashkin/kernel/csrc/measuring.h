/* A variant's loops over 8-bit rows, written once for vectors of any width.

   The including file defines `dot_four`, the integer products of four rows with 16-bit numbers. It
   may read on to a multiple of 16, where a row has its trailer and the 16-bit numbers are zero.
   hashkin/index/rounding.py says why the bounds hold. */
#pragma once

#include "scanning.h"

TARGET static void shorten(const float *vector, int32_t amplitude, Shorts *shorts) {
    const float rounder = 12582912.0f; /* 1.5 * 2^23: adding it rounds to a whole number */
    const size_t count = shorts->dimensions;
    int16_t *restrict values = shorts->values;
    uint32_t widest = 0;
    for (size_t at = 0; at < count; at++) widest = MAX(widest, score_of(fabsf(vector[at])));
    float largest = distance_of(widest);
    float per_unit = largest > 1e-30f ? (float)amplitude / largest : 0;
    int64_t squares = 0;
    for (size_t at = 0; at < count; at++) {
        int32_t value = (int32_t)((vector[at] * per_unit + rounder) - rounder);
        values[at] = (int16_t)value;
        squares += value * value;
    }
    memset(values + count, 0, (round_up(count, 32) - count) * sizeof *values);
    shorts->scale = largest / (float)amplitude;
    shorts->squared_length = (float)squares * shorts->scale * shorts->scale;
}

typedef struct {
    Four products, scales, squared_lengths;
} Measured;

TARGET INLINE Measured measure_four(const Shorts *query, const int8_t *const rows[ABREAST]) {
    size_t trailer = row_stride(query->dimensions) - ROW_TRAILER;
    float a[2], b[2], c[2], d[2];
    memcpy(a, rows[0] + trailer, sizeof a);
    memcpy(b, rows[1] + trailer, sizeof b);
    memcpy(c, rows[2] + trailer, sizeof c);
    memcpy(d, rows[3] + trailer, sizeof d);
    Four scales = {a[0], b[0], c[0], d[0]};
    Four dots = __builtin_convertvector(dot_four(rows, query->values, query->dimensions), Four);
    return (Measured){dots * scales * query->scale, scales, {a[1], b[1], c[1], d[1]}};
}

TARGET INLINE Four positive(Four values) { return (Four)((FourIntegers)values & (values > 0)); }

TARGET INLINE Four gaps_of(const Shorts *query, Measured own) {
    return positive((own.squared_lengths + query->squared_length) - (own.products + own.products));
}

TARGET INLINE void measure_run(const Shorts *given, const int8_t *rows, size_t count,
                               const bool as_gaps, float *out) {
    const Shorts query = *given;
    const size_t stride = row_stride(query.dimensions);
    for (size_t first = 0; first < count; first += ABREAST) {
        const int8_t *four[ABREAST];
        for (size_t at = 0; at < ABREAST; at++)
            four[at] = rows + MIN(first + at, count - 1) * stride;
        if (first + 2 * ABREAST < count)
            prefetch_bytes(rows, (first + 2 * ABREAST) * stride, ABREAST * stride);
        Measured own = measure_four(&query, four);
        Four result = as_gaps ? gaps_of(&query, own) : own.products;
        memcpy(out + first, &result, sizeof result);
    }
}

TARGET static void products(const Shorts *query, const int8_t *rows, size_t count, float *out) {
    measure_run(query, rows, count, false, out);
}

TARGET static void gaps(const Shorts *query, const int8_t *rows, size_t count, float *out) {
    measure_run(query, rows, count, true, out);
}

TARGET static void bound(const Shorts *given, const int8_t *const *rows, size_t count,
                         float caution, float *lower, float *upper) {
    const Shorts query = *given;
    const size_t stride = row_stride(query.dimensions);
    const size_t ahead = MAX(ABREAST, 64 * LINES_AHEAD / stride);
    const float per_scale = 0.505f * sqrtf((float)query.dimensions);
    const float underflow = FLT_MIN * (float)query.dimensions;
    for (size_t first = 0, fetched = 0; first < count; first += ABREAST) {
        for (; fetched < MIN(first + ABREAST + ahead, count); fetched++) {
            prefetch_bytes(rows[fetched], 0, stride);
            __builtin_prefetch(rows[fetched] + stride - 1);
        }
        const int8_t *four[ABREAST];
        for (size_t at = 0; at < ABREAST; at++) four[at] = rows[MIN(first + at, count - 1)];
        Measured own = measure_four(&query, four);
        Four gap = gaps_of(&query, own), moved = (own.scales + query.scale) * per_scale;
        Four root = {sqrtf(gap[0]), sqrtf(gap[1]), sqrtf(gap[2]), sqrtf(gap[3])};
        Four slack = (own.squared_lengths + query.squared_length) * 1e-4f + underflow;
        Four error = (root * (2 * caution) + moved) * moved + slack;
        Four low = positive(gap - error), high = gap + error;
        memcpy(lower + first, &low, sizeof low);
        memcpy(upper + first, &high, sizeof high);
    }
}
