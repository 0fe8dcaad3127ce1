/* A hash table of rows: open addressing, linear probing, keys and payloads inline.
 *
 * A zeroed table is empty and ready. It does not keep its layout, so every call must pass the
 * same one. A pointer to a row lasts until the table is next added to or removed from. Each table
 * has a random seed of its own, so neither outside keys nor another table's order can crowd it.
 * Not thread-safe. */
#ifndef STATE_TABLES_TABLE_H
#define STATE_TABLES_TABLE_H

#include "state/tables/layout.h"

struct table {
    uint64_t *slots;
    size_t capacity;
    size_t count;
    uint64_t seed;
};

/* Up to BATCH_ROWS keys or rows of a layout, `stride` words apart: its key_words or row_words. */
struct key_run {
    uint64_t *words;
    size_t stride;
    size_t count;
};

static inline uint64_t *key_run_at(struct key_run run, size_t index)
{
    return run.words + index * run.stride;
}

/* Whether `count` more rows fit without moving those that are there. */
bool table_has_room(const struct table *table, size_t count);

/* Makes it so. */
void table_reserve(struct table *table, const struct layout *layout, size_t count);

/* Points rows[i] at the row of key i. A new row has weight 0 and a zeroed payload. Its long text is
 * copied to the arena; or, if that is NULL, to the heap, where the table owns it. */
void table_upsert(struct table *table, const struct layout *layout, struct key_run keys,
                  uint64_t **rows, struct arena *text);

/* Treats the table as a multiset: adds each key's weight, and removes rows left with none.
 * Returns the change in the number of overdrawn rows: see row_post_weight(). */
int64_t table_add_weights(struct table *table, const struct layout *layout, struct key_run keys);

/* NULL if the key is absent. */
uint64_t *table_find(const struct table *table, const struct layout *layout, const uint64_t *key);

/* The same for each key, in a table of its own. */
void table_find_each(const struct table *const *tables, const struct layout *layout,
                     struct key_run keys, uint64_t **rows);

/* Removes the row of the key, if any, and its text. `key` may share that text, but not be a row. */
void table_remove(struct table *table, const struct layout *layout, const uint64_t *key);

/* After table_upsert() gave these rows for these keys: removes the rows whose weight is 0. */
void table_remove_spent(struct table *table, const struct layout *layout, struct key_run keys,
                        uint64_t *const *rows);

/* Removes the rows of the keys in the buffer, which are copies of the rows' own, and frees it. */
void table_remove_all(struct table *table, const struct layout *layout, struct buffer *keys);

/* Gives up to BATCH_ROWS rows from slot `*position` on, which starts at 0. Returns 0 at the end. */
size_t table_scan(const struct table *table, const struct layout *layout, size_t *position,
                  uint64_t **rows);

/* For a table whose text is in an arena: forgets all rows. Keeps its slots if it was well filled,
 * so that a scan always costs in proportion to recent use. */
void table_clear(struct table *table, const struct layout *layout);

/* How to deal with a payload that points to more memory. Any function may be NULL. */
struct payload_class {
    void (*release)(const void *context, uint64_t *row);
    void (*save)(const void *context, const uint64_t *row, struct buffer *out);
    bool (*load)(const void *context, uint64_t *row, struct text *in); /* into zeros */
    const void *context;
};

#define NO_PAYLOAD ((struct payload_class){0})

/* Frees the rows, their text and their payloads, and leaves the table empty and ready. */
void table_free(struct table *table, const struct layout *layout, struct payload_class payload);

/* With no save(), the payload's words are stored as they are. */
void table_save(const struct table *table, const struct layout *layout,
                struct payload_class payload, struct buffer *out);

/* Takes rows from the front of `*in` into an empty table. False if they are malformed, or the
 * table has been loaded before; it must still be freed. */
bool table_load(struct table *table, const struct layout *layout, struct payload_class payload,
                struct text *in);

#endif
