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

TARGET INLINE void add_weights(Sums *sums, const uint8_t *bytes, __m256i low, __m256i high) {
    __m256i own = _mm256_loadu_si256((const __m256i *)bytes), nibble = _mm256_set1_epi8(15);
    __m256i weights = _mm256_add_epi8(
        _mm256_shuffle_epi8(low, _mm256_and_si256(own, nibble)),
        _mm256_shuffle_epi8(high, _mm256_and_si256(_mm256_srli_epi16(own, 4), nibble)));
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

TARGET INLINE uint64_t close_lanes(const Yardstick *yardstick, const uint8_t *codes,
                                   size_t block_bytes, uint16_t limit, uint16_t distances[BLOCK]) {
    Sums front = {0}, back = {0};
    for (size_t at = 0; at < yardstick->used; at++) {
        const uint8_t *bytes = codes + yardstick->offsets[at];
        const Nibbles *nibbles = &yardstick->nibbles[at];
        __m256i low = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)nibbles->low));
        __m256i high = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)nibbles->high));
        prefetch_ahead(bytes, block_bytes);
        add_weights(&front, bytes, low, high);
        add_weights(&back, bytes + 32, low, high);
    }
    return lanes_within(front, limit, distances) | lanes_within(back, limit, distances + 32) << 32;
}

DEFINE_NEXT_CLOSE(next_close_avx2, TARGET, close_lanes)

/* The compiler's check asks the operating system too. */
static bool supported(void) { return __builtin_cpu_supports("avx2"); }

const Variant AVX2 = {"avx2", supported, next_close_avx2, ARITHMETIC};
#endif
