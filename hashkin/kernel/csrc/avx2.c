/* The variant for x86 processors with AVX2: two bytes of a block's codes a register. */
#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET __attribute__((target("avx2")))
#define LANES 8
#define ROW_PANELS 4
#define TILE_PANELS 1
#include "arithmetic.h"

TARGET INLINE __m256i bytes_at(const void *place) { return _mm256_loadu_si256(place); }

TARGET INLINE __m256i entries_at(const Tables *tables, const uint8_t *block, size_t at) {
    __m256i own = bytes_at(block + at), nibble = _mm256_set1_epi8(15);
    __m256i low = _mm256_and_si256(own, nibble);
    __m256i high = _mm256_and_si256(_mm256_srli_epi16(own, 4), nibble);
    return _mm256_add_epi8(_mm256_shuffle_epi8(bytes_at(tables->low + at), low),
                           _mm256_shuffle_epi8(bytes_at(tables->high + at), high));
}

TARGET INLINE __m128i fold_words(__m256i words) {
    return _mm_add_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
}

/* Each 16-bit word sums its two lanes as one number, and its upper lane alone. */
TARGET INLINE void look_up(const Tables *tables, const uint8_t *block, Integers sums[2]) {
    __m256i both = _mm256_setzero_si256(), upper = both;
#pragma GCC unroll 2
    for (size_t at = 0; at < BLOCK * tables->bytes; at += BLOCK * SLICE) {
        __m256i own =
            _mm256_add_epi8(entries_at(tables, block, at), entries_at(tables, block, at + 32));
        both = _mm256_add_epi16(both, own);
        upper = _mm256_add_epi16(upper, _mm256_srli_epi16(own, 8));
    }
    __m128i odd = fold_words(upper), even = _mm_sub_epi16(fold_words(both), _mm_slli_epi16(odd, 8));
    sums[0] = (Integers)_mm256_cvtepu16_epi32(_mm_unpacklo_epi16(even, odd));
    sums[1] = (Integers)_mm256_cvtepu16_epi32(_mm_unpackhi_epi16(even, odd));
}

TARGET INLINE unsigned lanes_of(Integers truths) {
    return (unsigned)_mm256_movemask_ps((__m256)truths);
}

TARGET INLINE FourIntegers dot_four(const int8_t *const rows[4], const int16_t *query,
                                    size_t count) {
    Integers sums[4] = {0};
#pragma GCC unroll 2
    for (size_t at = 0; at < count; at += 16) {
        __m256i own = bytes_at(query + at);
#pragma GCC unroll 4
        for (int row = 0; row < 4; row++) {
            __m128i bytes = _mm_loadu_si128((const void *)(rows[row] + at));
            sums[row] += (Integers)_mm256_madd_epi16(_mm256_cvtepi8_epi16(bytes), own);
        }
    }
    __m256i halves = _mm256_hadd_epi32(_mm256_hadd_epi32((__m256i)sums[0], (__m256i)sums[1]),
                                       _mm256_hadd_epi32((__m256i)sums[2], (__m256i)sums[3]));
    return (FourIntegers)_mm_add_epi32(_mm256_castsi256_si128(halves),
                                       _mm256_extracti128_si256(halves, 1));
}

#include "measuring.h"

/* The compiler's check asks the operating system too. */
static bool supported(void) { return __builtin_cpu_supports("avx2"); }

const Variant AVX2 = {"avx2", supported, LOOPS};
#endif
