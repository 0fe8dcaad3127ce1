#include "state/tables/dictionary.h"

#include <stdalign.h>
#include <stdlib.h>

#include "core/hash.h"
#include "core/memory.h"
#include "state/tables/seed.h"

enum { CAPACITY_MIN = 16 };

/* One allocation: this header, the value, then the key. */
struct entry {
    struct text key;
    alignas(max_align_t) char value[];
};

struct dictionary_slot {
    uint64_t hash;
    struct entry *entry; /* NULL in a free slot */
};

struct dictionary dictionary_create(size_t value_size)
{
    return (struct dictionary){.value_size = value_size};
}

void dictionary_free(struct dictionary *dictionary)
{
    for (size_t i = 0; i < dictionary->capacity; i++)
        memory_free(dictionary->slots[i].entry);
    memory_free(dictionary->slots);
    *dictionary = dictionary_create(dictionary->value_size);
}

/* The slot that holds the key, or the free one where it belongs. */
static struct dictionary_slot *probe(const struct dictionary *dictionary, uint64_t hash,
                                     struct text key)
{
    for (size_t i = hash;; i++) {
        struct dictionary_slot *slot = &dictionary->slots[i & (dictionary->capacity - 1)];
        if (!slot->entry || (slot->hash == hash && text_equal(slot->entry->key, key)))
            return slot;
    }
}

static void grow(struct dictionary *dictionary)
{
    struct dictionary old = *dictionary;
    dictionary->capacity = old.capacity ? 2 * old.capacity : CAPACITY_MIN;
    dictionary->slots = memory_zeroed(dictionary->capacity, sizeof *dictionary->slots);
    if (old.capacity == 0) /* keys come from outside, so their slots must not be predictable */
        dictionary->seed = seed_at_random();

    for (size_t i = 0; i < old.capacity; i++) {
        struct dictionary_slot slot = old.slots[i];
        if (!slot.entry)
            continue;
        size_t at = slot.hash & (dictionary->capacity - 1);
        while (dictionary->slots[at].entry)
            at = (at + 1) & (dictionary->capacity - 1);
        dictionary->slots[at] = slot;
    }
    memory_free(old.slots);
}

void *dictionary_find(const struct dictionary *dictionary, struct text key)
{
    if (dictionary->count == 0)
        return NULL;
    struct entry *entry = probe(dictionary, hash_text(key, dictionary->seed), key)->entry;
    return entry ? entry->value : NULL;
}

void *dictionary_add(struct dictionary *dictionary, struct text key)
{
    if (2 * dictionary->count >= dictionary->capacity)
        grow(dictionary);
    uint64_t hash = hash_text(key, dictionary->seed);
    struct dictionary_slot *slot = probe(dictionary, hash, key);
    if (slot->entry)
        return slot->entry->value;

    struct entry *entry = memory_zeroed(1, sizeof *entry + dictionary->value_size + key.length + 1);
    char *bytes = entry->value + dictionary->value_size;
    if (key.length > 0)
        memcpy(bytes, key.bytes, key.length);
    entry->key = (struct text){bytes, key.length};
    *slot = (struct dictionary_slot){hash, entry};
    dictionary->count++;
    return entry->value;
}

struct text dictionary_key(const void *value)
{
    return ((const struct entry *)((const char *)value - offsetof(struct entry, value)))->key;
}

void dictionary_remove(struct dictionary *dictionary, void *value)
{
    struct dictionary_slot *slots = dictionary->slots;
    struct text key = dictionary_key(value);
    size_t hole = (size_t)(probe(dictionary, hash_text(key, dictionary->seed), key) - slots);
    memory_free(slots[hole].entry);
    dictionary->count--;

    /* Later entries move back into the hole, unless that would put them before their home. */
    size_t mask = dictionary->capacity - 1;
    for (size_t i = (hole + 1) & mask; slots[i].entry; i = (i + 1) & mask) {
        if (((i - slots[i].hash) & mask) >= ((i - hole) & mask)) {
            slots[hole] = slots[i];
            hole = i;
        }
    }
    slots[hole].entry = NULL;
}

void *dictionary_next(const struct dictionary *dictionary, size_t *cursor)
{
    while (*cursor < dictionary->capacity) {
        struct entry *entry = dictionary->slots[(*cursor)++].entry;
        if (entry)
            return entry->value;
    }
    return NULL;
}

static bool is_digits(struct text text)
{
    for (size_t i = 0; i < text.length; i++) {
        if (text.bytes[i] < '0' || text.bytes[i] > '9')
            return false;
    }
    return true;
}

int compare_ids(struct text a, struct text b)
{
    bool a_is_number = is_digits(a), b_is_number = is_digits(b);
    if (a_is_number != b_is_number)
        return a_is_number ? -1 : 1;
    if (a_is_number && a.length != b.length)
        return a.length < b.length ? -1 : 1;
    return text_compare(a, b);
}

static int compare_keys(const void *a, const void *b)
{
    return compare_ids(*(const struct text *)a, *(const struct text *)b);
}

struct text *dictionary_sorted_keys(const struct dictionary *dictionary, struct arena *arena)
{
    struct text *keys = arena_array(arena, dictionary->count, sizeof *keys);
    for (size_t i = 0, cursor = 0; i < dictionary->count; i++)
        keys[i] = dictionary_key(dictionary_next(dictionary, &cursor));
    if (dictionary->count > 1)
        qsort(keys, dictionary->count, sizeof *keys, compare_keys);
    return keys;
}
