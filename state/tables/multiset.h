/* A multiset of packed rows that usually holds just one: one side of a join, for one key.
 *
 * It takes multiset_words() words inside some other row, and all zeros is empty. The first row is
 * stored there, and any more in a table of their own. */
#ifndef STATE_TABLES_MULTISET_H
#define STATE_TABLES_MULTISET_H

#include "state/tables/table.h"

struct multiset {
    struct table *more; /* NULL rather than empty */
    uint64_t first[];   /* unused while its head is 0 */
};

static inline size_t multiset_words(const struct layout *layout)
{
    return 1 + layout->row_words;
}

static inline bool multiset_is_empty(const struct multiset *set)
{
    return !set->first[0] && !set->more;
}

/* Adds the row's own weight, which is not 0. Copies long text. Returns the change in the number of
 * overdrawn rows: see row_post_weight(). */
int64_t multiset_add(struct multiset *set, const struct layout *layout, uint64_t *row);

/* Gives the next row, or NULL at the end. `*position` starts at 0. */
static inline uint64_t *multiset_next(struct multiset *set, const struct layout *layout,
                                      size_t *position)
{
    /* Position 0 is the first row, and position n is slot n - 1 of the rest. */
    if (*position == 0) {
        ++*position;
        if (set->first[0])
            return set->first;
    }
    while (set->more && *position <= set->more->capacity) {
        uint64_t *row = set->more->slots + (*position - 1) * layout->row_words;
        ++*position;
        if (row[0])
            return row;
    }
    return NULL;
}

void multiset_free(struct multiset *set, const struct layout *layout);

void multiset_save(const struct multiset *set, const struct layout *layout, struct buffer *out);

/* Into an empty set. False if the input is malformed; the set must still be freed. */
bool multiset_load(struct multiset *set, const struct layout *layout, struct text *in);

#endif
