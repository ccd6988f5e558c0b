/* The variant for x86 processors with AVX-512: four bytes of a block's codes a register. */
#if defined(__x86_64__)
#include <immintrin.h>

#ifndef TARGET /* the tests emulate these instructions where the processor lacks them */
#define TARGET __attribute__((target("avx512f,avx512bw")))
#endif
#define LANES 16
#define ROW_PANELS 4
#define TILE_PANELS 4
#include "arithmetic.h"

TARGET INLINE __m128i fold_words(__m512i words) {
    __m256i half =
        _mm256_add_epi16(_mm512_castsi512_si256(words), _mm512_extracti64x4_epi64(words, 1));
    return _mm_add_epi16(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
}

/* Each 16-bit word sums its two lanes as one number, and its upper lane alone. */
TARGET INLINE void look_up(const Tables *tables, const uint8_t *block, Integers sums[1]) {
    __m512i both = _mm512_setzero_si512(), upper = both, nibble = _mm512_set1_epi8(15);
#pragma GCC unroll 2
    for (size_t at = 0; at < BLOCK * tables->bytes; at += BLOCK * SLICE) {
        __m512i bytes = _mm512_loadu_si512(block + at);
        __m512i low = _mm512_and_si512(bytes, nibble);
        __m512i high = _mm512_and_si512(_mm512_srli_epi16(bytes, 4), nibble);
        __m512i own =
            _mm512_add_epi8(_mm512_shuffle_epi8(_mm512_loadu_si512(tables->low + at), low),
                            _mm512_shuffle_epi8(_mm512_loadu_si512(tables->high + at), high));
        both = _mm512_add_epi16(both, own);
        upper = _mm512_add_epi16(upper, _mm512_srli_epi16(own, 8));
    }
    __m128i odd = fold_words(upper), even = _mm_sub_epi16(fold_words(both), _mm_slli_epi16(odd, 8));
    __m512i front = _mm512_castsi256_si512(_mm256_cvtepu16_epi32(_mm_unpacklo_epi16(even, odd)));
    __m256i back = _mm256_cvtepu16_epi32(_mm_unpackhi_epi16(even, odd));
    sums[0] = (Integers)_mm512_inserti64x4(front, back, 1);
}

TARGET INLINE unsigned lanes_of(Integers truths) {
    return _mm512_test_epi32_mask((__m512i)truths, (__m512i)truths);
}

TARGET INLINE FourIntegers dot_four(const int8_t *const rows[4], const int16_t *query,
                                    size_t count) {
    Integers sums[4] = {0};
    size_t at = 0;
    for (; at + 16 < count; at += 32) {
        __m512i own = _mm512_loadu_si512(query + at);
#pragma GCC unroll 4
        for (int row = 0; row < 4; row++) {
            __m256i bytes = _mm256_loadu_si256((const void *)(rows[row] + at));
            sums[row] += (Integers)_mm512_madd_epi16(_mm512_cvtepi8_epi16(bytes), own);
        }
    }
    __m256i parts[4];
#pragma GCC unroll 4
    for (int row = 0; row < 4; row++) {
        parts[row] = _mm256_add_epi32(_mm512_castsi512_si256((__m512i)sums[row]),
                                      _mm512_extracti64x4_epi64((__m512i)sums[row], 1));
        if (at >= count) continue;
        __m256i last = _mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)(rows[row] + at)));
        last = _mm256_madd_epi16(last, _mm256_loadu_si256((const void *)(query + at)));
        parts[row] = _mm256_add_epi32(parts[row], last);
    }
    __m256i halves = _mm256_hadd_epi32(_mm256_hadd_epi32(parts[0], parts[1]),
                                       _mm256_hadd_epi32(parts[2], parts[3]));
    return (FourIntegers)_mm_add_epi32(_mm256_castsi256_si128(halves),
                                       _mm256_extracti128_si256(halves, 1));
}

#include "measuring.h"

/* The compiler's check asks the operating system too. */
static bool supported(void) { return __builtin_cpu_supports("avx512bw"); }

const Variant AVX512 = {"avx512", supported, LOOPS};
#endif
