#include "state/tables/table.h"

#include "core/hash.h"
#include "core/log.h"
#include "core/wire.h"
#include "state/tables/probe.h"
#include "state/tables/seed.h"

static size_t bytes_of(const struct layout *layout, size_t capacity)
{
    return capacity * layout->row_words * sizeof(uint64_t);
}

static size_t rows_allowed(size_t capacity)
{
    return capacity / 4 * 3;
}

/* Powers of two and the sizes halfway between, so that less memory stands empty. */
static size_t capacity_for(size_t count)
{
    size_t capacity = LINE_SLOTS;
    while (rows_allowed(capacity) < count)
        capacity *= 2;
    if (capacity > UINT32_MAX)
        log_fatal("one shard of a view's state has more than %zu rows", rows_allowed(capacity / 2));
    size_t smaller = capacity / 4 * 3;
    return smaller % LINE_SLOTS == 0 && rows_allowed(smaller) >= count ? smaller : capacity;
}

static uint64_t *row_at(const struct table *table, const struct layout *layout, size_t slot)
{
    return table->slots + slot * layout->row_words;
}

static size_t after(const struct table *table, size_t slot)
{
    return slot + 1 == table->capacity ? 0 : slot + 1;
}

static size_t home(const struct table *table, const struct layout *layout, const uint64_t *key)
{
    return probe_home(*table, key, layout->plain_words, layout->key_words) &
           probe_home_mask(layout);
}

/* The key's row, or the empty one where it belongs. */
static uint64_t *probe(const struct table *table, const struct layout *layout, const uint64_t *key)
{
    for (size_t slot = home(table, layout, key);; slot = after(table, slot)) {
        uint64_t *row = row_at(table, layout, slot);
        if (!row[0] || layout_keys_equal(layout, row, key))
            return row;
    }
}

/* Takes the first free slot from `slot` on, in a bitmap whose bits past the capacity are set. A bit
 * scan finds it without the branch that looking at slot after slot would mispredict. */
static inline size_t take_free_slot(uint64_t *taken, size_t word_count, size_t slot)
{
    size_t word = slot / 64;
    uint64_t vacant = ~taken[word] & UINT64_MAX << slot % 64;
    while (!vacant) {
        word = word + 1 == word_count ? 0 : word + 1;
        vacant = ~taken[word];
    }
    taken[word] |= vacant & -vacant;
    return word * 64 + (size_t)__builtin_ctzll(vacant);
}

static ALWAYS_INLINE void move_rows(struct table to, const struct table *from,
                                    const struct layout *layout, struct layout shape)
{
    size_t word_count = to.capacity / 64 + 1;
    uint64_t *taken = memory_zeroed(word_count, sizeof *taken);
    taken[word_count - 1] = UINT64_MAX << to.capacity % 64;

    size_t home_mask = probe_home_mask(layout);
    uint64_t *rows[BATCH_ROWS];
    size_t position = 0;
    for (size_t count; (count = table_scan(from, layout, &position, rows));) {
        for (size_t i = 0; i < count; i++) {
            size_t slot = probe_home(to, rows[i], shape.plain_words, shape.key_words) & home_mask;
            slot = take_free_slot(taken, word_count, slot);
            memcpy(&to.slots[slot * shape.row_words], rows[i], shape.row_words * sizeof(uint64_t));
        }
    }
    memory_free(taken);
}

static void resize(struct table *table, const struct layout *layout, size_t capacity)
{
    if (!table->seed)
        table->seed = seed_at_random();

    assert(table->count <= rows_allowed(capacity)); /* or a probe might never end */
    struct table old = *table;
    table->capacity = capacity;
    table->slots = memory_map(bytes_of(layout, capacity));
    if (layout->plain_words == 2 && layout->row_words == 2)
        move_rows(*table, &old, layout,
                  (struct layout){.plain_words = 2, .key_words = 2, .row_words = 2});
    else if (old.count > 0)
        move_rows(*table, &old, layout, *layout);
    memory_unmap(old.slots, bytes_of(layout, old.capacity));
}

bool table_has_room(const struct table *table, size_t count)
{
    return table->count + count <= rows_allowed(table->capacity);
}

void table_reserve(struct table *table, const struct layout *layout, size_t count)
{
    if (!table_has_room(table, count))
        resize(table, layout, capacity_for(table->count + count));
}

/* Lists the keys that have long text and a row, and starts fetching both texts. */
static size_t list_long_keys(const struct layout *layout, struct key_run keys,
                             uint64_t *const *rows, uint16_t *list)
{
    size_t count = 0;
    for (size_t i = 0; layout_has_text(layout) && i < keys.count; i++) {
        const uint64_t *key = key_run_at(keys, i);
        bool is_long = false;
        for (size_t w = layout->plain_words; w < layout->key_words; w += CELL_WORDS) {
            if (!(key[w] & CELL_IS_LONG) || !rows[i])
                continue;
            __builtin_prefetch(cell_text(&key[w]).bytes);
            __builtin_prefetch(cell_text(&rows[i][w]).bytes);
            is_long = true;
        }
        list[count] = (uint16_t)i;
        count += is_long;
    }
    return count;
}

/* Fills an empty row that probe() gave. */
static void occupy(struct table *table, const struct layout *layout, uint64_t *row,
                   const uint64_t *source, size_t words, struct arena *text)
{
    memcpy(row, source, words * sizeof *row);
    layout_keep_text(layout, row, text);
    table->count++;
}

static uint64_t *upsert_one(struct table *table, const struct layout *layout, const uint64_t *key,
                            struct arena *text)
{
    uint64_t *row = probe(table, layout, key);
    if (!row[0]) {
        occupy(table, layout, row, key, layout->key_words, text);
        row[0] &= HEAD_KEY_MASK;
    }
    return row;
}

void table_upsert(struct table *table, const struct layout *layout, struct key_run keys,
                  uint64_t **rows, struct arena *text)
{
    assert(keys.count <= BATCH_ROWS && keys.stride >= layout->key_words);
    if (keys.count == 0)
        return;
    table_reserve(table, layout, keys.count);
    size_t old_count = table->count;
    uint16_t added[BATCH_ROWS], long_keys[BATCH_ROWS];
    probe_upsert(table, layout, keys, rows, added);
    size_t added_count = table->count - old_count;

    size_t long_count = list_long_keys(layout, keys, rows, long_keys);
    for (size_t n = 0; n < long_count; n++) {
        const uint64_t *key = key_run_at(keys, long_keys[n]);
        if (!layout_keys_equal(layout, rows[long_keys[n]], key))
            rows[long_keys[n]] = upsert_one(table, layout, key, text);
    }
    for (size_t n = 0; long_count > 0 && n < added_count; n++)
        layout_keep_text(layout, rows[added[n]], text);
}

int64_t table_add_weights(struct table *table, const struct layout *layout, struct key_run keys)
{
    uint64_t *rows[BATCH_ROWS];
    table_upsert(table, layout, keys, rows, NULL);
    int64_t overdrawn = 0;
    for (size_t i = 0; i < keys.count; i++)
        overdrawn += row_post_weight(rows[i], row_weight(key_run_at(keys, i)));
    table_remove_spent(table, layout, keys, rows);
    return overdrawn;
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
    uint64_t *row = probe(table, layout, key);
    return row[0] ? row : NULL;
}

void table_find_each(const struct table *const *tables, const struct layout *layout,
                     struct key_run keys, uint64_t **rows)
{
    assert(keys.count <= BATCH_ROWS && keys.stride >= layout->key_words);
    probe_find_each(tables, layout, keys, rows);
    uint16_t long_keys[BATCH_ROWS];
    size_t long_count = list_long_keys(layout, keys, rows, long_keys);
    for (size_t n = 0; n < long_count; n++) {
        size_t i = long_keys[n];
        if (!layout_keys_equal(layout, rows[i], key_run_at(keys, i)))
            rows[i] = table_find(tables[i], layout, key_run_at(keys, i));
    }
}

void table_remove(struct table *table, const struct layout *layout, const uint64_t *key)
{
    uint64_t *row = table_find(table, layout, key);
    if (!row)
        return;
    assert(row != key);
    layout_free_text(layout, row);

    /* No tombstones: move back each later row that may stand in the hole. */
    size_t size = bytes_of(layout, 1);
    size_t hole = (size_t)(row - table->slots) / layout->row_words;
    for (size_t slot = after(table, hole); *row_at(table, layout, slot);
         slot = after(table, slot)) {
        /* The differences wrap around as the probe does. */
        const uint64_t *later = row_at(table, layout, slot);
        if (slot - home(table, layout, later) >= slot - hole) {
            memcpy(row_at(table, layout, hole), later, size);
            hole = slot;
        }
    }
    memset(row_at(table, layout, hole), 0, size);

    if (--table->count < table->capacity / 16) {
        /* Rows often leave in slot order. Under the same seed the rest would pile up. */
        table->seed = 0;
        resize(table, layout, capacity_for(2 * table->count));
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
    bool owns_more = payload.release || layout_has_text(layout);
    for (size_t slot = 0; owns_more && slot < table->capacity; slot++) {
        uint64_t *row = row_at(table, layout, slot);
        if (row[0] && payload.release)
            payload.release(payload.context, row);
        layout_free_text(layout, row);
    }
    drop_slots(table, layout);
}

/* Rows that point to nothing are stored as they are. Consumption waits for this. */
static void save_flat_rows(const struct table *table, const struct layout *layout,
                           struct buffer *out)
{
    size_t size = bytes_of(layout, 1);
    char *next = buffer_reserve(out, (table->count + 1) * size);
    for (size_t slot = 0; slot < table->capacity; slot++) {
        const uint64_t *row = row_at(table, layout, slot);
        if (layout->row_words == 2)
            memcpy(next, row, 2 * sizeof *row);
        else
            memcpy(next, row, size);
        next += (row[0] & HEAD_OCCUPIED) * size;
    }
    out->length += table->count * size;
    assert(next == out->bytes + out->length);
}

void table_save(const struct table *table, const struct layout *layout,
                struct payload_class payload, struct buffer *out)
{
    /* With the same seed, loading fills the slots front to back. */
    wire_put_word(out, table->count);
    wire_put_word(out, table->seed);
    if (!payload.save && !layout_has_text(layout)) {
        save_flat_rows(table, layout, out);
        return;
    }

    size_t words = payload.save ? layout->key_words : layout->row_words;
    uint64_t *rows[BATCH_ROWS];
    size_t position = 0;
    for (size_t count; (count = table_scan(table, layout, &position, rows));) {
        for (size_t i = 0; i < count; i++) {
            assert(!(rows[i][0] & HEAD_TOUCHED));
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
    if (table->count > 0 || !wire_get_word(in, &count) || !wire_get_word(in, &table->seed) ||
        count > in->length / (layout->plain_words * sizeof(uint64_t)))
        return false;
    if (count == 0)
        return true;
    table_reserve(table, layout, count);

    size_t words = payload.load ? layout->key_words : layout->row_words;
    uint64_t *saved = memory_alloc(bytes_of(layout, 1));
    bool intact = true;
    while (intact && table->count < count && layout_load(layout, saved, words, in)) {
        uint64_t *row = probe(table, layout, saved);
        if (row[0])
            break;
        occupy(table, layout, row, saved, words, NULL);
        intact = !payload.load || payload.load(payload.context, row, in);
    }
    memory_free(saved);
    return intact && table->count == count;
}
