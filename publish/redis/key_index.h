/* A view's rows by key, for a view whose `key` option is not known to identify them.
 *
 * A hash or a sorted set holds one value for a key. That is the first of the key's rows in the
 * view's order, whichever came first, and the next takes its place when it goes. */
#ifndef PUBLISH_REDIS_KEY_INDEX_H
#define PUBLISH_REDIS_KEY_INDEX_H

#include "state/tables/bag.h"
#include "state/tables/dictionary.h"

struct key_index {
    struct bag rows;          /* each after its key */
    struct dictionary shared; /* the keys that have several rows */
    int64_t hidden_count;     /* rows that are not the first of their key */
    struct buffer entry;
};

struct key_index key_index_create(void);
void key_index_free(struct key_index *index);

/* `key` is UTF-8, and `row` is from row_encode(). A negative weight takes away rows that it has. */
void key_index_add(struct key_index *index, struct text key, struct text row, int64_t weight);

/* False if the key has no row. The row is valid until the index next changes. */
bool key_index_first(struct key_index *index, struct text key, struct text *row);

/* Whether some key has had several rows for at least this long. */
bool key_index_has_shared_for(const struct key_index *index, double seconds);

#endif
