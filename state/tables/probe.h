/* The inner loops of state/tables/table.c: finding and claiming slots for a batch of keys.
 *
 * Whether a key is new, found or displaced cannot be predicted, so they hardly branch on it. They
 * take long texts with the same hash and length for equal, and leave the caller to make sure. */
#ifndef STATE_TABLES_PROBE_H
#define STATE_TABLES_PROBE_H

#include "core/cpu.h"
#include "state/tables/table.h"

/* Where a key is two words and its row no more, a cache line holds four slots. If the processor can
 * compare a whole line at once, every key's home is the first slot of a line. */
enum { LINE_SLOTS = 4 };

/* What to mask a slot number with, to make it a home. */
size_t probe_home_mask(const struct layout *layout);

static inline uint64_t probe_fold(uint64_t x)
{
    x *= UINT64_C(0x9e3779b97f4a7c15);
    return x ^ (x >> 32);
}

/* The hash's top bits choose the slot, so a table that grows is copied front to back. */
static ALWAYS_INLINE size_t probe_home(struct table table, const uint64_t *key, size_t plain_words,
                                       size_t key_words)
{
    const uint64_t odd = UINT64_C(0xd6e8feb86659fd93);
    uint64_t hash = table.seed + (key[0] & HEAD_KEY_MASK) * odd;
    for (size_t w = 1; w < plain_words; w++)
        hash = probe_fold(hash ^ key[w]);
    for (size_t w = plain_words; w < key_words; w += CELL_WORDS)
        hash = probe_fold(probe_fold(hash ^ key[w]) ^ (key[w] & CELL_IS_LONG ? 0 : key[w + 1]));
    return ((hash * odd) >> 32) * table.capacity >> 32;
}

/* As table_upsert(), for a table that has room, but new rows borrow their text. If the layout has
 * text, `added` lists the keys that made them. */
void probe_upsert(struct table *table, const struct layout *layout, struct key_run keys,
                  uint64_t **rows, uint16_t *added);

/* As table_find_each(). */
void probe_find_each(const struct table *const *tables, const struct layout *layout,
                     struct key_run keys, uint64_t **rows);

#endif
