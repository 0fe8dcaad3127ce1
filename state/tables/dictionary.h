/* A map from text to small structs that stay where they are until removed: for the groups, users
 * and tags that publishers and readers keep track of. Not thread-safe. */
#ifndef STATE_TABLES_DICTIONARY_H
#define STATE_TABLES_DICTIONARY_H

#include <stdint.h>

#include "core/arena.h"
#include "core/text.h"

struct dictionary {
    struct dictionary_slot *slots;
    size_t capacity;
    size_t count;
    size_t value_size;
    uint64_t seed;
};

/* Empty, with nothing allocated. With a `value_size` of 0 it is a set. */
struct dictionary dictionary_create(size_t value_size);

/* Leaves it empty and ready. */
void dictionary_free(struct dictionary *dictionary);

/* The key's value, or NULL. */
void *dictionary_find(const struct dictionary *dictionary, struct text key);

/* The key's value, zeroed if the key is new. Copies the key. */
void *dictionary_add(struct dictionary *dictionary, struct text key);

/* Both take a value that is in the dictionary. The key is followed by a NUL. */
void dictionary_remove(struct dictionary *dictionary, void *value);
struct text dictionary_key(const void *value);

/* Each value in no order, then NULL. Start with `*cursor` at 0, and neither add nor remove. */
void *dictionary_next(const struct dictionary *dictionary, size_t *cursor);

/* The order in which people expect ids: runs of digits alone by number, then all else by bytes. */
int compare_ids(struct text a, struct text b);

/* Every key, in that order. The array lives in the arena, and borrows the keys. */
struct text *dictionary_sorted_keys(const struct dictionary *dictionary, struct arena *arena);

#endif
