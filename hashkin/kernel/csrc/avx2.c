/* The variant for x86 processors with AVX2: half a block a register. */
#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET __attribute__((target("avx2")))
#define LANES 8
#define ROW_PANELS 4
#define TILE_PANELS 1
#include "arithmetic.h"
#include "sifting.h"

/* Sums of 32 lanes in 16-bit words: each word's two bytes as one number, and its upper alone. */
typedef struct {
    __m256i both, odd;
} HalfSums;

typedef struct {
    HalfSums front, back;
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

TARGET INLINE void add_weights(HalfSums *sums, __m256i weights) {
    sums->both = _mm256_add_epi16(sums->both, weights);
    sums->odd = _mm256_add_epi16(sums->odd, _mm256_srli_epi16(weights, 8));
}

TARGET INLINE __m256i even_of(HalfSums sums) {
    return _mm256_sub_epi16(sums.both, _mm256_slli_epi16(sums.odd, 8));
}

TARGET INLINE bool any_within(Sums sums, uint16_t limit) {
    __m256i least = _mm256_min_epu16(_mm256_min_epu16(even_of(sums.front), sums.front.odd),
                                     _mm256_min_epu16(even_of(sums.back), sums.back.odd));
    __m256i capped = _mm256_min_epu16(least, _mm256_set1_epi16((short)limit));
    return _mm256_movemask_epi8(_mm256_cmpeq_epi16(capped, least));
}

TARGET INLINE uint64_t lanes_within(HalfSums sums, uint16_t limit, uint16_t *distances) {
    __m256i bound = _mm256_set1_epi16((short)limit);
    __m256i even = even_of(sums);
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

TARGET INLINE Sums weigh_slice(Sums sums, const Yardstick *yardstick, size_t first,
                               const uint8_t *codes) {
#pragma GCC unroll 4
    for (size_t at = 0; at < SLICE; at++) {
        const Nibbles *nibbles = &yardstick->nibbles[first + at];
        const uint8_t *bytes = codes + yardstick->offsets[first + at];
        add_weights(&sums.front, look_up(nibbles, bytes));
        add_weights(&sums.back, look_up(nibbles, bytes + 32));
    }
    return sums;
}

TARGET INLINE uint64_t close_by_weight(const Yardstick *yardstick, const uint8_t *codes,
                                       ptrdiff_t ahead, uint16_t limit,
                                       uint16_t distances[BLOCK]) {
    Sums sums = {0};
    for (size_t at = 0; at < yardstick->used; at += SLICE) {
        prefetch_slice(yardstick, at, codes, ahead);
        sums = weigh_slice(sums, yardstick, at, codes);
    }
    if (!any_within(sums, limit)) return 0;
    uint64_t front = lanes_within(sums.front, limit, distances);
    return front | lanes_within(sums.back, limit, distances + 32) << 32;
}

/* Differing bits of 64 lanes. They stop at 255. */
typedef struct {
    __m256i front, back;
} Counts;

TARGET INLINE Counts count_slice(Counts counts, const Yardstick *yardstick, size_t first,
                                 const uint8_t *codes) {
#pragma GCC unroll 4
    for (size_t at = 0; at < SLICE; at++) {
        const Nibbles *nibbles = &yardstick->nibbles[first + at];
        const uint8_t *bytes = codes + row_offset(first) + at * BLOCK;
        counts.front = _mm256_adds_epu8(counts.front, look_up(nibbles, bytes));
        counts.back = _mm256_adds_epu8(counts.back, look_up(nibbles, bytes + 32));
    }
    return counts;
}

TARGET INLINE uint64_t counts_within(__m256i counts, uint16_t limit) {
    __m256i capped = _mm256_min_epu8(counts, _mm256_set1_epi8((char)limit));
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(capped, counts));
}

TARGET INLINE bool any_counts_within(Counts counts, uint16_t limit) {
    return counts_within(_mm256_min_epu8(counts.front, counts.back), limit);
}

TARGET INLINE void store_counts(__m256i counts, uint16_t *distances) {
    __m128i low = _mm256_castsi256_si128(counts), high = _mm256_extracti128_si256(counts, 1);
    _mm256_storeu_si256((__m256i *)distances, _mm256_cvtepu8_epi16(low));
    _mm256_storeu_si256((__m256i *)distances + 1, _mm256_cvtepu8_epi16(high));
}

TARGET INLINE uint64_t close_by_count(const Yardstick *yardstick, const uint8_t *codes,
                                      ptrdiff_t ahead, uint16_t limit,
                                      uint16_t distances[BLOCK]) {
    Counts counts = {0};
    for (size_t at = 0; at < yardstick->used; at += SLICE) {
        prefetch_slice(yardstick, at, codes, ahead);
        counts = count_slice(counts, yardstick, at, codes);
    }
    if (!any_counts_within(counts, limit)) return 0;
    store_counts(counts.front, distances);
    store_counts(counts.back, distances + 32);
    return counts_within(counts.front, limit) | counts_within(counts.back, limit) << 32;
}

DEFINE_NEXT_CLOSE(next_close_by_weight, TARGET, close_by_weight)
DEFINE_NEXT_CLOSE(next_close_by_count, TARGET, close_by_count)
DEFINE_SIFT(sift_by_weight, TARGET, Sums, weigh_slice, any_within)
DEFINE_SIFT(sift_by_count, TARGET, Counts, count_slice, any_counts_within)

static uint64_t next_close_avx2(const Yardstick *yardstick, Cursor *cursor, uint16_t limit,
                                uint16_t distances[BLOCK]) {
    if (counts_suffice(yardstick, limit))
        return next_close_by_count(yardstick, cursor, limit, distances);
    return next_close_by_weight(yardstick, cursor, limit, distances);
}

static uint64_t sift_avx2(const Yardstick *yardstick, const uint8_t *shelf, uint64_t blocks,
                          uint16_t limit) {
    if (counts_suffice(yardstick, limit)) return sift_by_count(yardstick, shelf, blocks, limit);
    return sift_by_weight(yardstick, shelf, blocks, limit);
}

/* The compiler's check asks the operating system too. */
static bool supported(void) { return __builtin_cpu_supports("avx2"); }

const Variant AVX2 = {"avx2", supported, next_close_avx2, sift_avx2, ARITHMETIC};
#endif
