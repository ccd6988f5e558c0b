/* The variant for x86 processors with AVX2: half a block a register. */
#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET __attribute__((target("avx2")))
#define LANES 8
#define ROW_PANELS 4
#define TILE_PANELS 1
#include "arithmetic.h"

/* Sums of 32 lanes in 16-bit words: each word's two bytes as one number, and its upper alone. */
typedef struct {
    __m256i both, odd;
} Sums;

/* The weights of one byte of 32 codes. */
TARGET INLINE __m256i look_up(const Nibbles *nibbles, const uint8_t *bytes) {
    __m256i low = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)nibbles->low));
    __m256i high = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)nibbles->high));
    __m256i own = _mm256_loadu_si256((const __m256i *)bytes), nibble = _mm256_set1_epi8(15);
    return _mm256_add_epi8(
        _mm256_shuffle_epi8(low, _mm256_and_si256(own, nibble)),
        _mm256_shuffle_epi8(high, _mm256_and_si256(_mm256_srli_epi16(own, 4), nibble)));
}

TARGET INLINE void add_weights(Sums *sums, __m256i weights) {
    sums->both = _mm256_add_epi16(sums->both, weights);
    sums->odd = _mm256_add_epi16(sums->odd, _mm256_srli_epi16(weights, 8));
}

TARGET INLINE uint64_t lanes_within(Sums sums, uint16_t limit, uint16_t *distances) {
    __m256i bound = _mm256_set1_epi16((short)limit);
    __m256i even = _mm256_sub_epi16(sums.both, _mm256_slli_epi16(sums.odd, 8));
    __m256i even_close = _mm256_cmpeq_epi16(_mm256_min_epu16(even, bound), even);
    __m256i odd_close = _mm256_cmpeq_epi16(_mm256_min_epu16(sums.odd, bound), sums.odd);
    uint32_t lanes = (uint32_t)_mm256_movemask_epi8(
        _mm256_blendv_epi8(odd_close, even_close, _mm256_set1_epi16(255)));
    if (lanes) {
        __m256i low = _mm256_unpacklo_epi16(even, sums.odd);
        __m256i high = _mm256_unpackhi_epi16(even, sums.odd);
        _mm256_storeu_si256((__m256i *)distances, _mm256_permute2x128_si256(low, high, 0x20));
        _mm256_storeu_si256((__m256i *)distances + 1, _mm256_permute2x128_si256(low, high, 0x31));
    }
    return lanes;
}

TARGET INLINE uint64_t close_by_weight(const Yardstick *yardstick, const uint8_t *codes,
                                       ptrdiff_t ahead, uint16_t limit,
                                       uint16_t distances[BLOCK]) {
    Sums front = {0}, back = {0};
    for (size_t at = 0; at < yardstick->used; at++) {
        const uint8_t *bytes = codes + yardstick->offsets[at];
        prefetch_ahead(bytes, ahead);
        add_weights(&front, look_up(&yardstick->nibbles[at], bytes));
        add_weights(&back, look_up(&yardstick->nibbles[at], bytes + 32));
    }
    return lanes_within(front, limit, distances) | lanes_within(back, limit, distances + 32) << 32;
}

/* Differing bits of 64 lanes. They stop at 255, which is beyond the limit. */
typedef struct {
    __m256i front, back;
} Counts;

TARGET INLINE void count_byte(Counts *counts, const Yardstick *yardstick, const uint8_t *codes,
                              ptrdiff_t ahead, size_t at) {
    const uint8_t *bytes = codes + at * BLOCK;
    prefetch_ahead(bytes, ahead);
    counts->front = _mm256_adds_epu8(counts->front, look_up(&yardstick->nibbles[at], bytes));
    counts->back = _mm256_adds_epu8(counts->back, look_up(&yardstick->nibbles[at], bytes + 32));
}

TARGET INLINE uint64_t counts_within(__m256i counts, uint16_t limit) {
    __m256i capped = _mm256_min_epu8(counts, _mm256_set1_epi8((char)limit));
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(capped, counts));
}

TARGET INLINE void store_counts(__m256i counts, uint16_t *distances) {
    __m128i low = _mm256_castsi256_si128(counts), high = _mm256_extracti128_si256(counts, 1);
    _mm256_storeu_si256((__m256i *)distances, _mm256_cvtepu8_epi16(low));
    _mm256_storeu_si256((__m256i *)distances + 1, _mm256_cvtepu8_epi16(high));
}

/* Leaves a block once all its codes are past the limit. Those of a partition are alike, so the
   far ones pass it early and together. */
TARGET INLINE uint64_t close_by_count(const Yardstick *yardstick, const uint8_t *codes,
                                      ptrdiff_t ahead, uint16_t limit,
                                      uint16_t distances[BLOCK]) {
    Counts counts = {0};
    size_t at = 0;
    while (at + BYTES_A_CHECK <= yardstick->used) {
#pragma GCC unroll 4
        for (int step = 0; step < BYTES_A_CHECK; step++)
            count_byte(&counts, yardstick, codes, ahead, at++);
        if (may_be_past(at, limit) &&
            !counts_within(_mm256_min_epu8(counts.front, counts.back), limit))
            return 0;
    }
    while (at < yardstick->used) count_byte(&counts, yardstick, codes, ahead, at++);
    store_counts(counts.front, distances);
    store_counts(counts.back, distances + 32);
    return counts_within(counts.front, limit) | counts_within(counts.back, limit) << 32;
}

DEFINE_NEXT_CLOSE(next_close_by_weight, TARGET, close_by_weight)
DEFINE_NEXT_CLOSE(next_close_by_count, TARGET, close_by_count)

static uint64_t next_close_avx2(const Yardstick *yardstick, Cursor *cursor, uint16_t limit,
                                uint16_t distances[BLOCK]) {
    if (yardstick->uniform && limit < UINT8_MAX)
        return next_close_by_count(yardstick, cursor, limit, distances);
    return next_close_by_weight(yardstick, cursor, limit, distances);
}

/* The compiler's check asks the operating system too. */
static bool supported(void) { return __builtin_cpu_supports("avx2"); }

const Variant AVX2 = {"avx2", supported, next_close_avx2, ARITHMETIC};
#endif
