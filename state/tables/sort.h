/* Sorts by bytes, as text_compare() orders them. */
#ifndef STATE_TABLES_SORT_H
#define STATE_TABLES_SORT_H

#include <stdint.h>

#include "core/text.h"

struct sort_item {
    struct text key;
    int64_t payload; /* the caller's */
    uint64_t word;   /* the sort's */
};

/* Not stable. No key may be a proper prefix of another, which core/ordered.h ensures. */
void sort_items(struct sort_item *items, size_t count);

#endif
