/* The two steps of ingest/files/split.c that depend on the instruction set.
 *
 * classify_*() turns 64 bytes into one bit per byte for each kind of character. emit_*() writes
 * the offsets of a mask's bits, and may scribble on up to 64 entries. */
#ifndef INGEST_FILES_SPLIT_KERNEL_H
#define INGEST_FILES_SPLIT_KERNEL_H

#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

struct punctuation {
    char delimiter, quote, line_break;
};

struct masks {
    uint64_t delimiters, quotes, line_breaks, returns, non_ascii;
};

typedef struct masks classify_step(const char *bytes, struct punctuation punctuation);
typedef void emit_step(int32_t *out, uint64_t mask, int32_t base);

/* The top bit of each byte, gathered into eight bits. */
static inline uint64_t top_bits(uint64_t word)
{
    return ((word & UINT64_C(0x8080808080808080)) * UINT64_C(0x0002040810204081)) >> 56;
}

static inline uint64_t match_portable(uint64_t word, char byte)
{
    const uint64_t low = UINT64_C(0x7f7f7f7f7f7f7f7f);
    const uint64_t difference = word ^ (UINT64_C(0x0101010101010101) * (unsigned char)byte);
    return top_bits(~(((difference & low) + low) | difference));
}

static inline struct masks classify_portable(const char *bytes, struct punctuation punctuation)
{
    struct masks masks = {0};
    for (unsigned i = 0; i < 64; i += 8) {
        uint64_t word;
        memcpy(&word, bytes + i, sizeof word);
        masks.delimiters |= match_portable(word, punctuation.delimiter) << i;
        masks.quotes |= match_portable(word, punctuation.quote) << i;
        masks.line_breaks |= match_portable(word, punctuation.line_break) << i;
        masks.returns |= match_portable(word, '\r') << i;
        masks.non_ascii |= top_bits(word) << i;
    }
    return masks;
}

/* Four at a time, wanted or not, so that the loop's branch is easy to predict. */
static inline void emit_portable(int32_t *out, uint64_t mask, int32_t base)
{
    do {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++, mask &= mask - 1)
            *out++ = base + __builtin_ctzll(mask | UINT64_C(1) << 63);
    } while (mask);
}

#ifdef __x86_64__

#define WITH_AVX2 __attribute__((target("avx2,bmi,popcnt")))
#define WITH_AVX512 __attribute__((target("avx512f,avx512bw,avx512vbmi2,bmi,popcnt")))

WITH_AVX2 static inline uint64_t top_bits_avx2(__m256i low, __m256i high)
{
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)_mm256_movemask_epi8(high) << 32;
}

WITH_AVX2 static inline uint64_t match_avx2(__m256i low, __m256i high, char byte)
{
    const __m256i wanted = _mm256_set1_epi8(byte);
    return top_bits_avx2(_mm256_cmpeq_epi8(low, wanted), _mm256_cmpeq_epi8(high, wanted));
}

WITH_AVX2 static inline struct masks classify_avx2(const char *bytes,
                                                   struct punctuation punctuation)
{
    const __m256i low = _mm256_loadu_si256((const void *)bytes);
    const __m256i high = _mm256_loadu_si256((const void *)(bytes + 32));
    return (struct masks){
        .delimiters = match_avx2(low, high, punctuation.delimiter),
        .quotes = match_avx2(low, high, punctuation.quote),
        .line_breaks = match_avx2(low, high, punctuation.line_break),
        .returns = match_avx2(low, high, '\r'),
        .non_ascii = top_bits_avx2(low, high),
    };
}

WITH_AVX512 static inline struct masks classify_avx512(const char *bytes,
                                                       struct punctuation punctuation)
{
    const __m512i all = _mm512_loadu_si512(bytes);
    return (struct masks){
        .delimiters = _mm512_cmpeq_epi8_mask(all, _mm512_set1_epi8(punctuation.delimiter)),
        .quotes = _mm512_cmpeq_epi8_mask(all, _mm512_set1_epi8(punctuation.quote)),
        .line_breaks = _mm512_cmpeq_epi8_mask(all, _mm512_set1_epi8(punctuation.line_break)),
        .returns = _mm512_cmpeq_epi8_mask(all, _mm512_set1_epi8('\r')),
        .non_ascii = _mm512_movepi8_mask(all),
    };
}

/* Packs the bytes 0 to 63 under the mask, then widens them sixteen at a time. */
WITH_AVX512 static inline void emit_avx512(int32_t *out, uint64_t mask, int32_t base)
{
    const __m512i places = _mm512_set_epi64(
        0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120,
        0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100);
    /* Merging, not zeroing: on Zen, the zeroing form waits for its destination register. */
    __m512i packed = _mm512_mask_compress_epi8(places, mask, places);
    for (int left = __builtin_popcountll(mask);; left -= 16, out += 16) {
        const __m512i offsets = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(packed));
        _mm512_storeu_si512(out, _mm512_add_epi32(offsets, _mm512_set1_epi32(base)));
        if (left <= 16)
            break;
        packed = _mm512_alignr_epi32(packed, packed, 4);
    }
}

#endif
#endif
