/* The variant for x86 processors with AVX-512: one byte of a whole block a register. */
#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f,avx512bw")))
#define WITH_POPCOUNT __attribute__((target("avx512f,avx512bw,avx512bitalg")))
#define LANES 16
#define ROW_PANELS 4
#define TILE_PANELS 4
#include "arithmetic.h"
#include "sifting.h"

/* The differing bits of this many bytes are summed in 8 bits, which hold 31 bytes' worth. */
enum { COUNTED_BYTES = 28 };

/* Sums of 64 lanes in 16-bit words: each word's two bytes as one number, and its upper alone. */
typedef struct {
    __m512i both, odd;
} Sums;

TARGET INLINE void add_bytes(Sums *sums, __m512i bytes) {
    sums->both = _mm512_add_epi16(sums->both, bytes);
    sums->odd = _mm512_add_epi16(sums->odd, _mm512_srli_epi16(bytes, 8));
}

TARGET INLINE __m512i even_of(Sums sums) {
    return _mm512_sub_epi16(sums.both, _mm512_slli_epi16(sums.odd, 8));
}

TARGET INLINE bool any_within(Sums sums, uint16_t limit) {
    __m512i bound = _mm512_set1_epi16((short)limit);
    return _mm512_cmple_epu16_mask(_mm512_min_epu16(even_of(sums), sums.odd), bound);
}

TARGET INLINE uint64_t lanes_within(Sums sums, uint16_t limit, uint16_t distances[BLOCK]) {
    if (!any_within(sums, limit)) return 0;
    __m512i bound = _mm512_set1_epi16((short)limit);
    __m512i low = _mm512_unpacklo_epi16(even_of(sums), sums.odd);
    __m512i high = _mm512_unpackhi_epi16(even_of(sums), sums.odd);
    __m512i front =
        _mm512_permutex2var_epi64(low, _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11), high);
    __m512i back =
        _mm512_permutex2var_epi64(low, _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15), high);
    _mm512_storeu_si512(distances, front);
    _mm512_storeu_si512(distances + 32, back);
    return _mm512_cmple_epu16_mask(front, bound) | (uint64_t)_mm512_cmple_epu16_mask(back, bound)
                                                       << 32;
}

TARGET INLINE __m512i look_up(const uint8_t table[16], __m512i bytes) {
    __m512i repeated = _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)table));
    return _mm512_shuffle_epi8(repeated, _mm512_and_si512(bytes, _mm512_set1_epi8(15)));
}

/* The weights of one byte of a block's codes. */
TARGET INLINE __m512i weights_of(const Yardstick *yardstick, size_t at, const uint8_t *codes) {
    const Nibbles *nibbles = &yardstick->nibbles[at];
    __m512i bytes = _mm512_loadu_si512(codes + yardstick->offsets[at]);
    return _mm512_add_epi8(look_up(nibbles->low, bytes),
                           look_up(nibbles->high, _mm512_srli_epi16(bytes, 4)));
}

TARGET INLINE Sums weigh_slice(Sums sums, const Yardstick *yardstick, size_t first,
                               const uint8_t *codes) {
#pragma GCC unroll 4
    for (size_t at = 0; at < SLICE; at++)
        add_bytes(&sums, weights_of(yardstick, first + at, codes));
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
    return lanes_within(sums, limit, distances);
}

/* Differing bits of 64 lanes. They stop at 255. */
typedef __m512i Counts;

TARGET INLINE bool any_counts_within(Counts counts, uint16_t limit) {
    return _mm512_cmple_epu8_mask(counts, _mm512_set1_epi8((char)limit));
}

WITH_POPCOUNT INLINE Counts count_slice(Counts counts, const Yardstick *yardstick, size_t first,
                                        const uint8_t *codes) {
#pragma GCC unroll 4
    for (size_t at = 0; at < SLICE; at++) {
        __m512i own = _mm512_set1_epi32((int)yardstick->repeated[first + at]);
        own = _mm512_xor_si512(own, _mm512_loadu_si512(codes + row_offset(first) + at * BLOCK));
        counts = _mm512_adds_epu8(counts, _mm512_popcnt_epi8(own));
    }
    return counts;
}

/* The same without a population count. */
TARGET INLINE Counts look_up_slice(Counts counts, const Yardstick *yardstick, size_t first,
                                   const uint8_t *codes) {
#pragma GCC unroll 4
    for (size_t at = 0; at < SLICE; at++)
        counts = _mm512_adds_epu8(counts, weights_of(yardstick, first + at, codes));
    return counts;
}

WITH_POPCOUNT INLINE uint64_t close_by_count(const Yardstick *yardstick, const uint8_t *codes,
                                             ptrdiff_t ahead, uint16_t limit,
                                             uint16_t distances[BLOCK]) {
    Sums sums = {0};
    for (size_t at = 0; at < yardstick->used;) {
        Counts counts = {0};
        for (size_t end = MIN(at + COUNTED_BYTES, yardstick->used); at < end; at += SLICE) {
            prefetch_slice(yardstick, at, codes, ahead);
            counts = count_slice(counts, yardstick, at, codes);
        }
        add_bytes(&sums, counts);
    }
    return lanes_within(sums, limit, distances);
}

DEFINE_NEXT_CLOSE(next_close_by_weight, TARGET, close_by_weight)
DEFINE_NEXT_CLOSE(next_close_by_count, WITH_POPCOUNT, close_by_count)
DEFINE_SIFT(sift_by_weight, TARGET, Sums, weigh_slice, any_within)
DEFINE_SIFT(sift_by_table, TARGET, Counts, look_up_slice, any_counts_within)
DEFINE_SIFT(sift_by_count, WITH_POPCOUNT, Counts, count_slice, any_counts_within)

static uint64_t next_close_avx512(const Yardstick *yardstick, Cursor *cursor, uint16_t limit,
                                  uint16_t distances[BLOCK]) {
    if (yardstick->uniform && __builtin_cpu_supports("avx512bitalg"))
        return next_close_by_count(yardstick, cursor, limit, distances);
    return next_close_by_weight(yardstick, cursor, limit, distances);
}

static uint64_t sift_avx512(const Yardstick *yardstick, const uint8_t *shelf, uint64_t blocks,
                            uint16_t limit) {
    if (!counts_suffice(yardstick, limit)) return sift_by_weight(yardstick, shelf, blocks, limit);
    if (__builtin_cpu_supports("avx512bitalg"))
        return sift_by_count(yardstick, shelf, blocks, limit);
    return sift_by_table(yardstick, shelf, blocks, limit);
}

/* The compiler's check asks the operating system too. */
static bool supported(void) { return __builtin_cpu_supports("avx512bw"); }

const Variant AVX512 = {"avx512", supported, next_close_avx512, sift_avx512, ARITHMETIC};
#endif
