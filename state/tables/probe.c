#include "state/tables/probe.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    PREFETCH_DISTANCE = 128,
    CACHED_BYTES_MAX = 256 << 10, /* prefetching a smaller table only costs */
};

static bool is_cached(struct table table, size_t row_words)
{
    return table.capacity * row_words * sizeof(uint64_t) <= CACHED_BYTES_MAX;
}

/* Ignores the bytes of long text, and where they are. */
static ALWAYS_INLINE bool differs(const uint64_t *row, const uint64_t *key, struct layout shape)
{
    uint64_t bits = (row[0] ^ key[0]) & HEAD_KEY_MASK;
    for (size_t w = 1; w < shape.plain_words; w++)
        bits |= row[w] ^ key[w];
    for (size_t w = shape.plain_words; w < shape.key_words; w += CELL_WORDS)
        bits |= (row[w] ^ key[w]) | (key[w] & CELL_IS_LONG ? 0 : row[w + 1] ^ key[w + 1]);
    return bits != 0;
}

/* Takes the row if it is empty, and returns whether it was. */
static ALWAYS_INLINE bool claim(uint64_t *row, const uint64_t *key, struct layout shape)
{
    uint64_t if_empty = (row[0] & HEAD_OCCUPIED) - 1;
    row[0] |= key[0] & HEAD_KEY_MASK & if_empty;
    for (size_t w = 1; w < shape.key_words; w++)
        row[w] |= key[w] & if_empty;
    return if_empty != 0;
}

static ALWAYS_INLINE uint64_t *next_slot(struct table table, uint64_t *row, struct layout shape)
{
    row += shape.row_words;
    row = row == table.slots + table.capacity * shape.row_words ? table.slots : row;
    __builtin_prefetch(row + shape.key_words - 1, 1);
    return row;
}

/* The first round only reads, and settles most keys. Each later one tries a slot for the rest. */
static ALWAYS_INLINE void upsert_by_slot(struct table *table, struct layout shape,
                                         struct key_run keys, uint64_t **restrict rows,
                                         uint16_t *restrict added)
{
    struct table at = *table;
    for (size_t i = 0; i < keys.count; i++) {
        size_t home = probe_home(at, key_run_at(keys, i), shape.plain_words, shape.key_words);
        rows[i] = at.slots + home * shape.row_words;
    }

    uint16_t looking[BATCH_ROWS];
    size_t left = 0;
    bool prefetches = !is_cached(at, shape.row_words);
    for (size_t i = 0; i < keys.count; i++) {
        if (prefetches && i + PREFETCH_DISTANCE < keys.count) {
            __builtin_prefetch(rows[i + PREFETCH_DISTANCE], 1);
            __builtin_prefetch(rows[i + PREFETCH_DISTANCE] + shape.row_words + shape.key_words - 1,
                               1);
        }
        looking[left] = (uint16_t)i;
        left += differs(rows[i], key_run_at(keys, i), shape);
    }

    size_t added_count = 0;
    while (left > 0) {
        size_t round = left;
        left = 0;
        for (size_t n = 0; n < round; n++) {
            uint16_t i = looking[left] = added[added_count] = looking[n];
            added_count += claim(rows[i], key_run_at(keys, i), shape);
            left += differs(rows[i], key_run_at(keys, i), shape);
        }
        for (size_t n = 0; n < left; n++)
            rows[looking[n]] = next_slot(at, rows[looking[n]], shape);
    }
    table->count += added_count;
}

/* The layout's word counts, with those of its key as constants. */
static ALWAYS_INLINE struct layout shape_of(const struct layout *layout, size_t plain_words,
                                            size_t cells)
{
    return (struct layout){.plain_words = plain_words,
                           .key_words = plain_words + cells * CELL_WORDS,
                           .row_words = layout->row_words};
}

static bool has_shape(const struct layout *layout, size_t plain_words, size_t cells)
{
    return layout->plain_words == plain_words &&
           layout->key_words == plain_words + cells * CELL_WORDS;
}

VECTORISED static void upsert_slots(struct table *table, const struct layout *layout,
                                    struct key_run keys, uint64_t **rows, uint16_t *added)
{
    if (has_shape(layout, 2, 0) && keys.stride == 2)
        upsert_by_slot(table, shape_of(layout, 2, 0), (struct key_run){keys.words, 2, keys.count},
                       rows, added);
    else if (has_shape(layout, 2, 0))
        upsert_by_slot(table, shape_of(layout, 2, 0), keys, rows, added);
    else if (has_shape(layout, 3, 0))
        upsert_by_slot(table, shape_of(layout, 3, 0), keys, rows, added);
    else if (has_shape(layout, 1, 1))
        upsert_by_slot(table, shape_of(layout, 1, 1), keys, rows, added);
    else if (has_shape(layout, 2, 1))
        upsert_by_slot(table, shape_of(layout, 2, 1), keys, rows, added);
    else if (has_shape(layout, 1, 2))
        upsert_by_slot(table, shape_of(layout, 1, 2), keys, rows, added);
    else
        upsert_by_slot(table, *layout, keys, rows, added);
}

static ALWAYS_INLINE void find_by_slot(const struct table *const *tables, struct layout shape,
                                       size_t home_mask, struct key_run keys,
                                       uint64_t **restrict rows)
{
    uint16_t looking[BATCH_ROWS];
    size_t left = 0;
    for (size_t i = 0; i < keys.count; i++) {
        rows[i] = NULL;
        if (tables[i]->count == 0)
            continue;
        size_t home =
            probe_home(*tables[i], key_run_at(keys, i), shape.plain_words, shape.key_words);
        rows[i] = tables[i]->slots + (home & home_mask) * shape.row_words;
        __builtin_prefetch(rows[i]);
        looking[left++] = (uint16_t)i;
    }
    while (left > 0) {
        size_t round = left;
        left = 0;
        for (size_t n = 0; n < round; n++) {
            uint16_t i = looking[left] = looking[n];
            uint64_t is_occupied = rows[i][0] & HEAD_OCCUPIED;
            left += is_occupied & differs(rows[i], key_run_at(keys, i), shape);
            rows[i] = is_occupied ? rows[i] : NULL;
        }
        for (size_t n = 0; n < left; n++)
            rows[looking[n]] = next_slot(*tables[looking[n]], rows[looking[n]], shape);
    }
}

void probe_find_each(const struct table *const *tables, const struct layout *layout,
                     struct key_run keys, uint64_t **rows)
{
    size_t home_mask = probe_home_mask(layout);
    if (has_shape(layout, 2, 0))
        find_by_slot(tables, shape_of(layout, 2, 0), home_mask, keys, rows);
    else if (has_shape(layout, 1, 1))
        find_by_slot(tables, shape_of(layout, 1, 1), home_mask, keys, rows);
    else
        find_by_slot(tables, *layout, home_mask, keys, rows);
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
                  uint64_t **rows, uint16_t *added)
{
#ifdef __x86_64__
    if (compares_lines(layout)) {
        upsert_lines(table, keys.words, keys.count, rows);
        return;
    }
#endif
    upsert_slots(table, layout, keys, rows, added);
}
