#include "state/probe.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    PREFETCH_DISTANCE = 128,
    CACHED_BYTES_MAX = 256 << 10, /* prefetching a smaller table only costs */
    BRANCHLESS_ROUNDS = 3,        /* after these, too few keys are left to be worth a pass */
};

static bool is_cached(struct table table, size_t row_words)
{
    return table.capacity * row_words * sizeof(uint64_t) <= CACHED_BYTES_MAX;
}

static ALWAYS_INLINE bool differs(const uint64_t *row, const uint64_t *key, size_t words)
{
    uint64_t bits = (row[0] ^ key[0]) & HEAD_KEY_MASK;
    for (size_t w = 1; w < words; w++)
        bits |= row[w] ^ key[w];
    return bits != 0;
}

/* Takes the row if it is empty. Returns whether it now holds another key. */
static ALWAYS_INLINE bool claim(uint64_t *row, const uint64_t *key, size_t words, size_t *claimed)
{
    uint64_t if_empty = (row[0] & HEAD_OCCUPIED) - 1;
    *claimed -= if_empty;
    row[0] |= key[0] & HEAD_KEY_MASK & if_empty;
    for (size_t w = 1; w < words; w++)
        row[w] |= key[w] & if_empty;
    return differs(row, key, words);
}

/* The first round only reads, and settles most keys. Each later one tries a slot for the rest. */
static ALWAYS_INLINE void upsert_by_slot(struct table *table, size_t row_words, struct key_run keys,
                                         uint64_t **restrict rows, size_t words)
{
    struct table at = *table;
    for (size_t i = 0; i < keys.count; i++)
        rows[i] = at.slots + probe_home(at, key_run_at(keys, i), words, words) * row_words;

    uint16_t looking[BATCH_ROWS];
    size_t left = 0;
    bool prefetches = !is_cached(at, row_words);
    for (size_t i = 0; i < keys.count; i++) {
        if (prefetches && i + PREFETCH_DISTANCE < keys.count) {
            __builtin_prefetch(rows[i + PREFETCH_DISTANCE], 1);
            __builtin_prefetch(rows[i + PREFETCH_DISTANCE] + row_words + words - 1, 1);
        }
        looking[left] = (uint16_t)i;
        left += differs(rows[i], key_run_at(keys, i), words);
    }

    const uint64_t *last = at.slots + (at.capacity - 1) * row_words;
    for (int round = 0; round < BRANCHLESS_ROUNDS; round++) {
        size_t count = left;
        left = 0;
        for (size_t n = 0; n < count; n++) {
            looking[left] = looking[n];
            left += claim(rows[looking[n]], key_run_at(keys, looking[n]), words, &at.count);
        }
        for (size_t n = 0; n < left; n++) {
            uint64_t **row = &rows[looking[n]];
            *row = *row == last ? at.slots : *row + row_words;
            __builtin_prefetch(*row + row_words, 1);
        }
    }
    for (size_t n = 0; n < left; n++) {
        uint64_t **row = &rows[looking[n]];
        while (claim(*row, key_run_at(keys, looking[n]), words, &at.count))
            *row = *row == last ? at.slots : *row + row_words;
    }
    table->count = at.count;
}

VECTORISED static void upsert_slots(struct table *table, const struct layout *layout,
                                    struct key_run keys, uint64_t **rows)
{
    size_t words = layout->key_words;
    if (words == 2 && keys.stride == 2)
        upsert_by_slot(table, layout->row_words, (struct key_run){keys.words, 2, keys.count}, rows,
                       2);
    else if (words == 2)
        upsert_by_slot(table, layout->row_words, keys, rows, 2);
    else if (words == 3)
        upsert_by_slot(table, layout->row_words, keys, rows, 3);
    else
        upsert_by_slot(table, layout->row_words, keys, rows, words);
}

#ifdef __x86_64__

#define WITH_AVX512 __attribute__((target("avx512f,avx512dq,avx512vl,bmi,bmi2")))

enum { LINE_WORDS = 2 * LINE_SLOTS, HEADS = 0x55 /* a bit for the first word of each slot */ };

static bool compares_lines(const struct layout *layout)
{
    return layout->plain_words == 2 && layout->row_words == 2 &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

WITH_AVX512 static inline __m512i key_bits(void)
{
    return _mm512_set4_epi64(-1, HEAD_KEY_MASK, -1, HEAD_KEY_MASK);
}

/* The key in each of the four slots. */
WITH_AVX512 static inline __m512i repeat(const uint64_t *key)
{
    return _mm512_broadcast_i64x2(_mm_loadu_si128((const void *)key));
}

WITH_AVX512 static inline unsigned matches(__m512i line, __m512i key)
{
    unsigned equal = _mm512_testn_epi64_mask(_mm512_xor_si512(line, key), key_bits());
    return equal & equal >> 1 & HEADS;
}

/* Finds the key's slot in the line, or takes the first empty one. NULL if there is neither. */
WITH_AVX512 static inline uint64_t *claim_in_line(uint64_t *line, __m512i key, size_t *claimed)
{
    __m512i slots = _mm512_loadu_si512(line);
    unsigned empty = _mm512_testn_epi64_mask(slots, slots) & HEADS;
    unsigned found = _blsi_u32(matches(slots, key) | empty);
    *claimed += (found & empty) != 0;
    /* Storing the whole line lets the next load of it be forwarded. */
    __mmask8 words = (__mmask8)(found * 3);
    _mm512_storeu_si512(
        line, _mm512_mask_or_epi64(slots, words, slots, _mm512_and_si512(key, key_bits())));
    return found ? line + _tzcnt_u32(found) : NULL;
}

WITH_AVX512 static void upsert_lines(struct table *table, const uint64_t *restrict keys,
                                     size_t count, uint64_t **restrict rows)
{
    struct table at = *table;
    for (size_t i = 0; i < count; i++)
        rows[i] = at.slots + (probe_home(at, keys + 2 * i, 2, 2) & -(size_t)LINE_SLOTS) * 2;

    /* Keys that are at home need no store. The others' pointers stay at the start of the line. */
    uint16_t looking[BATCH_ROWS];
    size_t left = 0;
    bool prefetches = !is_cached(at, 2);
    for (size_t i = 0; prefetches && i < PREFETCH_DISTANCE && i < count; i++)
        __builtin_prefetch(rows[i], 1);
    for (size_t i = 0; i < count; i++) {
        if (prefetches && i + PREFETCH_DISTANCE < count)
            __builtin_prefetch(rows[i + PREFETCH_DISTANCE], 1);
        unsigned found = matches(_mm512_loadu_si512(rows[i]), repeat(keys + 2 * i));
        rows[i] += _tzcnt_u32(found) % LINE_WORDS;
        looking[left] = (uint16_t)i;
        left += !found;
    }

    const uint64_t *last = at.slots + 2 * at.capacity - LINE_WORDS;
    while (left > 0) {
        size_t round = left;
        left = 0;
        for (size_t n = 0; n < round; n++) {
            size_t i = looking[n];
            uint64_t *next = rows[i] == last ? at.slots : rows[i] + LINE_WORDS;
            uint64_t *row = claim_in_line(rows[i], repeat(keys + 2 * i), &at.count);
            rows[i] = row ? row : next;
            __builtin_prefetch(rows[i], 1);
            looking[left] = (uint16_t)i;
            left += !row;
        }
    }
    table->count = at.count;
}

#else

static bool compares_lines(const struct layout *layout)
{
    (void)layout;
    return false;
}

#endif

size_t probe_home_mask(const struct layout *layout)
{
    return compares_lines(layout) ? -(size_t)LINE_SLOTS : SIZE_MAX;
}

void probe_upsert(struct table *table, const struct layout *layout, struct key_run keys,
                  uint64_t **rows)
{
#ifdef __x86_64__
    if (compares_lines(layout)) {
        upsert_lines(table, keys.words, keys.count, rows);
        return;
    }
#endif
    upsert_slots(table, layout, keys, rows);
}
