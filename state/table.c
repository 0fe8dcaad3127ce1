#include "state/table.h"

#include "core/cpu.h"
#include "core/hash.h"
#include "core/wire.h"

enum {
    CAPACITY_MIN = 4,
    PREFETCH_DISTANCE = 24,
    SPARSE_BYTES_MAX = 1 << 20, /* smaller tables trade memory for shorter probes */
};

static size_t bytes_of(const struct layout *layout, size_t capacity)
{
    return capacity * layout->row_words * sizeof(uint64_t);
}

static size_t rows_allowed(const struct layout *layout, size_t capacity)
{
    return bytes_of(layout, capacity) <= SPARSE_BYTES_MAX ? capacity / 2 : capacity / 4 * 3;
}

static uint64_t *row_at(const struct table *table, const struct layout *layout, size_t slot)
{
    return table->slots + slot * layout->row_words;
}

static inline uint64_t fold(uint64_t x)
{
    uint128 product = (uint128)x * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The top bits choose the slot, so a table that grows is copied front to back. */
static ALWAYS_INLINE size_t home_of(struct table table, const uint64_t *key, size_t plain_words,
                                    size_t key_words)
{
    const uint64_t odd = UINT64_C(0xd6e8feb86659fd93);
    uint64_t hash = table.seed + (key[0] & HEAD_KEY_MASK) * odd;
    for (size_t w = 1; w < plain_words; w++)
        hash = fold(hash ^ key[w]);
    for (size_t w = plain_words; w < key_words; w += CELL_WORDS)
        hash = fold(fold(hash ^ key[w]) ^ (key[w] & CELL_IS_LONG ? 0 : key[w + 1]));
    return (hash * odd) >> (64 - __builtin_ctzll(table.capacity));
}

static size_t home(const struct table *table, const struct layout *layout, const uint64_t *key)
{
    return home_of(*table, key, layout->plain_words, layout->key_words);
}

/* The key's row, or the empty one where it belongs. */
static inline uint64_t *probe(const struct table *table, const struct layout *layout,
                              const uint64_t *key, size_t slot)
{
    for (;; slot = (slot + 1) & (table->capacity - 1)) {
        uint64_t *row = row_at(table, layout, slot);
        if (!row[0] || layout_keys_equal(layout, row, key))
            return row;
    }
}

static ALWAYS_INLINE void move_rows(struct table to, const struct table *from,
                                    const struct layout *layout, size_t row_words)
{
    struct layout shape = *layout;
    uint64_t *rows[BATCH_ROWS];
    size_t position = 0;
    for (size_t count; (count = table_scan(from, layout, &position, rows));) {
        for (size_t i = 0; i < count; i++) {
            size_t slot = home_of(to, rows[i], shape.plain_words, shape.key_words);
            while (to.slots[slot * row_words])
                slot = (slot + 1) & (to.capacity - 1);
            memcpy(&to.slots[slot * row_words], rows[i], row_words * sizeof(uint64_t));
        }
    }
}

static void resize_for(struct table *table, const struct layout *layout, size_t count)
{
    static _Thread_local uint64_t tables_seeded;
    if (!table->seed)
        table->seed = hash_combine(layout_seed() ^ (uintptr_t)table, tables_seeded++);

    struct table old = *table;
    table->capacity = CAPACITY_MIN;
    while (rows_allowed(layout, table->capacity) < count)
        table->capacity *= 2;
    table->slots = memory_map(bytes_of(layout, table->capacity));
    if (layout->row_words == 2)
        move_rows(*table, &old, layout, 2);
    else
        move_rows(*table, &old, layout, layout->row_words);
    memory_unmap(old.slots, bytes_of(layout, old.capacity));
}

bool table_has_room(const struct table *table, const struct layout *layout, size_t count)
{
    return table->count + count <= rows_allowed(layout, table->capacity);
}

/* Claims the row if it is empty. Returns whether it now holds another key. */
static ALWAYS_INLINE bool claim(uint64_t *row, const uint64_t *key, size_t words, size_t *claimed)
{
    uint64_t if_empty = (row[0] & HEAD_OCCUPIED) - 1;
    *claimed -= if_empty;
    row[0] |= key[0] & HEAD_KEY_MASK & if_empty;
    uint64_t differs = (row[0] ^ key[0]) & HEAD_KEY_MASK;
    for (size_t w = 1; w < words; w++) {
        row[w] |= key[w] & if_empty;
        differs |= row[w] ^ key[w];
    }
    return differs != 0;
}

/* Whether a key is new, found or displaced cannot be predicted, so nothing here branches on it.
 * Each round tries one more slot for the keys that are still looking. */
static ALWAYS_INLINE void upsert_plain(struct table *table, size_t row_words, struct key_run keys,
                                       uint64_t **restrict rows, size_t words)
{
    struct table at = *table;
    for (size_t i = 0; i < keys.count; i++)
        rows[i] = at.slots + home_of(at, key_run_at(keys, i), words, words) * row_words;
    for (size_t i = 0; i < keys.count && i < PREFETCH_DISTANCE; i++)
        __builtin_prefetch(rows[i], 1);

    uint16_t looking[BATCH_ROWS];
    size_t left = 0;
    for (size_t i = 0; i < keys.count; i++) {
        if (i + PREFETCH_DISTANCE < keys.count) {
            __builtin_prefetch(rows[i + PREFETCH_DISTANCE], 1);
            __builtin_prefetch(rows[i + PREFETCH_DISTANCE] + 2 * row_words - 1, 1);
        }
        looking[left] = (uint16_t)i;
        left += claim(rows[i], key_run_at(keys, i), words, &at.count);
    }
    const uint64_t *last = at.slots + (at.capacity - 1) * row_words;
    while (left > 0) {
        size_t round = left;
        left = 0;
        for (size_t n = 0; n < round; n++) {
            uint16_t i = looking[n];
            rows[i] = rows[i] == last ? at.slots : rows[i] + row_words;
            looking[left] = i;
            left += claim(rows[i], key_run_at(keys, i), words, &at.count);
        }
    }
    table->count = at.count;
}

static void upsert_with_text(struct table *table, const struct layout *layout, struct key_run keys,
                             uint64_t **rows, struct arena *text)
{
    size_t homes[BATCH_ROWS];
    for (size_t i = 0; i < keys.count; i++)
        homes[i] = home(table, layout, key_run_at(keys, i));
    for (size_t i = 0; i < keys.count; i++) {
        if (i + PREFETCH_DISTANCE < keys.count)
            __builtin_prefetch(row_at(table, layout, homes[i + PREFETCH_DISTANCE]), 1);
        const uint64_t *key = key_run_at(keys, i);
        uint64_t *row = rows[i] = probe(table, layout, key, homes[i]);
        if (row[0])
            continue;
        memcpy(row, key, layout->key_words * sizeof *row);
        row[0] &= HEAD_KEY_MASK;
        layout_keep_text(layout, row, text);
        table->count++;
    }
}

void table_upsert(struct table *table, const struct layout *layout, struct key_run keys,
                  uint64_t **rows, struct arena *text)
{
    if (keys.count == 0)
        return;
    if (!table_has_room(table, layout, keys.count))
        resize_for(table, layout, table->count + keys.count);

    if (layout->key_words > layout->plain_words)
        upsert_with_text(table, layout, keys, rows, text);
    else if (layout->key_words == 2)
        upsert_plain(table, layout->row_words, keys, rows, 2);
    else if (layout->key_words == 3)
        upsert_plain(table, layout->row_words, keys, rows, 3);
    else
        upsert_plain(table, layout->row_words, keys, rows, layout->key_words);
}

void table_add_weights(struct table *table, const struct layout *layout, struct key_run keys)
{
    uint64_t *rows[BATCH_ROWS];
    table_upsert(table, layout, keys, rows, NULL);
    for (size_t i = 0; i < keys.count; i++)
        row_add_weight(rows[i], row_weight(key_run_at(keys, i)));
    table_remove_spent(table, layout, keys, rows);
}

void table_remove_all(struct table *table, const struct layout *layout, struct buffer *keys)
{
    for (size_t at = 0; at < keys->length; at += layout->key_words * sizeof(uint64_t))
        table_remove(table, layout, (const void *)(keys->bytes + at));
    buffer_free(keys);
}

void table_remove_spent(struct table *table, const struct layout *layout, struct key_run keys,
                        uint64_t *const *rows)
{
    /* Removal moves rows, so first note which keys are spent. */
    uint16_t spent[BATCH_ROWS];
    size_t spent_count = 0;
    for (size_t i = 0; i < keys.count; i++) {
        if (row_weight(rows[i]) == 0)
            spent[spent_count++] = (uint16_t)i;
    }
    for (size_t i = 0; i < spent_count; i++)
        table_remove(table, layout, key_run_at(keys, spent[i]));
}

uint64_t *table_find(const struct table *table, const struct layout *layout, const uint64_t *key)
{
    if (table->count == 0)
        return NULL;
    uint64_t *row = probe(table, layout, key, home(table, layout, key));
    return row[0] ? row : NULL;
}

void table_remove(struct table *table, const struct layout *layout, const uint64_t *key)
{
    uint64_t *row = table_find(table, layout, key);
    if (!row)
        return;
    layout_free_text(layout, row);

    /* No tombstones: move back each later row that may stand in the hole. */
    size_t mask = table->capacity - 1;
    size_t size = bytes_of(layout, 1);
    size_t hole = (size_t)(row - table->slots) / layout->row_words;
    for (size_t slot = (hole + 1) & mask; *row_at(table, layout, slot); slot = (slot + 1) & mask) {
        const uint64_t *later = row_at(table, layout, slot);
        if (((slot - home(table, layout, later)) & mask) >= ((slot - hole) & mask)) {
            memcpy(row_at(table, layout, hole), later, size);
            hole = slot;
        }
    }
    memset(row_at(table, layout, hole), 0, size);

    if (--table->count < table->capacity / 16) {
        /* Rows often leave in slot order. Under the same seed the rest would pile up. */
        table->seed = 0;
        resize_for(table, layout, 2 * table->count);
    }
}

size_t table_scan(const struct table *table, const struct layout *layout, size_t *position,
                  uint64_t **rows)
{
    struct table at = *table;
    size_t stride = layout->row_words;
    size_t slot = *position;
    size_t count = 0;
    for (; slot < at.capacity && count < BATCH_ROWS; slot++) {
        uint64_t *row = at.slots + slot * stride;
        rows[count] = row;
        count += row[0] & HEAD_OCCUPIED;
    }
    *position = slot;
    return count;
}

static void drop_slots(struct table *table, const struct layout *layout)
{
    memory_unmap(table->slots, bytes_of(layout, table->capacity));
    *table = (struct table){0};
}

void table_clear(struct table *table, const struct layout *layout)
{
    if (table->count > 0 && table->count + BATCH_ROWS > table->capacity / 16) {
        memset(table->slots, 0, bytes_of(layout, table->capacity));
        table->count = 0;
    } else {
        drop_slots(table, layout);
    }
}

void table_free(struct table *table, const struct layout *layout, struct payload_class payload)
{
    bool owns_more = payload.release || layout->key_words > layout->plain_words;
    for (size_t slot = 0; owns_more && slot < table->capacity; slot++) {
        uint64_t *row = row_at(table, layout, slot);
        if (row[0] && payload.release)
            payload.release(payload.context, row);
        layout_free_text(layout, row);
    }
    drop_slots(table, layout);
}

void table_save(const struct table *table, const struct layout *layout,
                struct payload_class payload, struct buffer *out)
{
    /* With the same seed, loading fills the slots front to back. */
    wire_put_word(out, table->count);
    wire_put_word(out, table->seed);

    size_t words = payload.save ? layout->key_words : layout->row_words;
    uint64_t *rows[BATCH_ROWS];
    size_t position = 0;
    for (size_t count; (count = table_scan(table, layout, &position, rows));) {
        for (size_t i = 0; i < count; i++) {
            layout_save(layout, rows[i], words, out);
            if (payload.save)
                payload.save(payload.context, rows[i], out);
        }
    }
}

bool table_load(struct table *table, const struct layout *layout, struct payload_class payload,
                struct text *in)
{
    uint64_t count;
    if (!wire_get_word(in, &count) || !wire_get_word(in, &table->seed) ||
        count > in->length / (layout->plain_words * sizeof(uint64_t)))
        return false;
    if (count == 0)
        return true;
    resize_for(table, layout, count);

    size_t words = payload.load ? layout->key_words : layout->row_words;
    uint64_t *saved = memory_alloc(bytes_of(layout, 1));
    bool intact = true;
    while (intact && table->count < count && layout_load(layout, saved, words, in)) {
        uint64_t *row = probe(table, layout, saved, home(table, layout, saved));
        if (row[0])
            break;
        memcpy(row, saved, words * sizeof *row);
        layout_keep_text(layout, row, NULL);
        table->count++;
        intact = !payload.load || payload.load(payload.context, row, in);
    }
    memory_free(saved);
    return intact && table->count == count;
}
