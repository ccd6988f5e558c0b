/* The variant for x86 processors with AVX-512: one byte of a whole block a register. */
#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f,avx512bw")))
#define WITH_POPCOUNT __attribute__((target("avx512f,avx512bw,avx512bitalg")))
#define LANES 16
#define ROW_PANELS 4
#define TILE_PANELS 4
#include "arithmetic.h"

/* The differing bits of this many bytes are summed in 8 bits, which hold 31 bytes' worth. */
enum { COUNTED_BYTES = 16 };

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

TARGET INLINE bool any_within(Sums sums, __m512i bound) {
    return _mm512_cmple_epu16_mask(_mm512_min_epu16(even_of(sums), sums.odd), bound);
}

TARGET INLINE uint64_t lanes_within(Sums sums, __m512i bound, uint16_t distances[BLOCK]) {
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
TARGET INLINE __m512i weights_of(const Nibbles *nibbles, const uint8_t *place) {
    __m512i bytes = _mm512_loadu_si512(place);
    return _mm512_add_epi8(look_up(nibbles->low, bytes),
                           look_up(nibbles->high, _mm512_srli_epi16(bytes, 4)));
}

TARGET INLINE uint64_t close_by_weight(const Yardstick *yardstick, const uint8_t *codes,
                                       ptrdiff_t ahead, uint16_t limit,
                                       uint16_t distances[BLOCK]) {
    __m512i bound = _mm512_set1_epi16((short)limit);
    Sums sums = {0};
#pragma GCC unroll 4
    for (size_t at = 0; at < yardstick->used; at++) {
        const uint8_t *place = codes + yardstick->offsets[at];
        prefetch_ahead(place, ahead);
        add_bytes(&sums, weights_of(&yardstick->nibbles[at], place));
    }
    return any_within(sums, bound) ? lanes_within(sums, bound, distances) : 0;
}

WITH_POPCOUNT INLINE uint64_t close_by_count(const Yardstick *yardstick, const uint8_t *codes,
                                             ptrdiff_t ahead, uint16_t limit,
                                             uint16_t distances[BLOCK]) {
    __m512i bound = _mm512_set1_epi16((short)limit);
    Sums sums = {0};
    for (size_t first = 0; first < yardstick->used; first += COUNTED_BYTES) {
        __m512i counts = _mm512_setzero_si512();
        size_t end = MIN(first + COUNTED_BYTES, yardstick->used);
#pragma GCC unroll 4
        for (size_t at = first; at < end; at++) {
            const uint8_t *place = codes + at * BLOCK;
            __m512i own = _mm512_set1_epi32((int)yardstick->repeated[at]);
            prefetch_ahead(place, ahead);
            own = _mm512_xor_si512(own, _mm512_loadu_si512(place));
            counts = _mm512_add_epi8(counts, _mm512_popcnt_epi8(own));
        }
        add_bytes(&sums, counts);
        if (!any_within(sums, bound)) return 0;
    }
    return lanes_within(sums, bound, distances);
}

TARGET INLINE __m512i count_byte(__m512i counts, const Yardstick *yardstick, const uint8_t *codes,
                                 ptrdiff_t ahead, size_t at) {
    prefetch_ahead(codes + at * BLOCK, ahead);
    return _mm512_adds_epu8(counts, weights_of(&yardstick->nibbles[at], codes + at * BLOCK));
}

/* Without a population count. The sums stop at 255, which is beyond the limit. */
TARGET INLINE uint64_t close_by_table(const Yardstick *yardstick, const uint8_t *codes,
                                      ptrdiff_t ahead, uint16_t limit,
                                      uint16_t distances[BLOCK]) {
    __m512i bound = _mm512_set1_epi8((char)limit), counts = _mm512_setzero_si512();
    size_t at = 0;
    while (at + BYTES_A_CHECK <= yardstick->used) {
#pragma GCC unroll 4
        for (int step = 0; step < BYTES_A_CHECK; step++)
            counts = count_byte(counts, yardstick, codes, ahead, at++);
        if (may_be_past(at, limit) && !_mm512_cmple_epu8_mask(counts, bound)) return 0;
    }
    while (at < yardstick->used) counts = count_byte(counts, yardstick, codes, ahead, at++);
    _mm512_storeu_si512(distances, _mm512_cvtepu8_epi16(_mm512_castsi512_si256(counts)));
    _mm512_storeu_si512(distances + 32, _mm512_cvtepu8_epi16(_mm512_extracti64x4_epi64(counts, 1)));
    return _mm512_cmple_epu8_mask(counts, bound);
}

DEFINE_NEXT_CLOSE(next_close_by_table, TARGET, close_by_table)
DEFINE_NEXT_CLOSE(next_close_by_weight, TARGET, close_by_weight)
DEFINE_NEXT_CLOSE(next_close_by_count, WITH_POPCOUNT, close_by_count)

static uint64_t next_close_avx512(const Yardstick *yardstick, Cursor *cursor, uint16_t limit,
                                  uint16_t distances[BLOCK]) {
    if (yardstick->uniform && __builtin_cpu_supports("avx512bitalg"))
        return next_close_by_count(yardstick, cursor, limit, distances);
    if (yardstick->uniform && limit < UINT8_MAX)
        return next_close_by_table(yardstick, cursor, limit, distances);
    return next_close_by_weight(yardstick, cursor, limit, distances);
}

/* The compiler's check asks the operating system too. */
static bool supported(void) { return __builtin_cpu_supports("avx512bw"); }

const Variant AVX512 = {"avx512", supported, next_close_avx512, ARITHMETIC};
#endif
