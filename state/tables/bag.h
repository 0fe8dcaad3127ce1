/* A sorted map from byte strings to signed counts. With keys from core/ordered.h it is a multiset
 * of values or rows in SQL order. A key whose count reaches 0 is gone.
 *
 * A zeroed bag is empty and ready, and a bag may be moved with memcpy. Not thread-safe. */
#ifndef STATE_TABLES_BAG_H
#define STATE_TABLES_BAG_H

#include <stddef.h>
#include <stdint.h>

#include "core/buffer.h"
#include "core/text.h"

struct bag {
    struct bag_node *root;
};

/* The key is valid until the bag next changes. */
struct bag_entry {
    struct text key;
    int64_t count;
};

/* Copies the key. Returns its new count. */
int64_t bag_add(struct bag *bag, struct text key, int64_t count);

/* Adds all of `from` to `bag`, and leaves `from` empty. */
void bag_merge(struct bag *bag, struct bag *from);

/* Distinct keys, in constant time. */
size_t bag_size(const struct bag *bag);

/* Both return false when the bag is empty. */
bool bag_first(const struct bag *bag, struct bag_entry *out);
bool bag_last(const struct bag *bag, struct bag_entry *out);

/* Walks up the keys. Any change to the bag ends the walk. */
struct bag_cursor {
    const struct bag_node *leaf;
    size_t index;
};

struct bag_cursor bag_start(const struct bag *bag);

/* Starts at the first key that is not below `key`. The empty key starts at the beginning. */
struct bag_cursor bag_seek(const struct bag *bag, struct text key);
bool bag_next(struct bag_cursor *cursor, struct bag_entry *out);

void bag_save(const struct bag *bag, struct buffer *out);

/* Takes what bag_save() wrote from the front of `*in`, into an empty bag. Returns false if it is
 * malformed; the bag must still be freed. */
bool bag_load(struct bag *bag, struct text *in);

/* Leaves the bag empty and ready. */
void bag_free(struct bag *bag);

#endif
