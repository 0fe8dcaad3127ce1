/* The pipeline that a checkpoint was written by, in whatever format. For sql/lineage.c. */
#ifndef SQL_ANCESTOR_H
#define SQL_ANCESTOR_H

#include "aggregators/plan.h"

struct stored_view {
    const char *name;
    uint64_t fingerprint;
    bool is_partial;
    int64_t decay_since;
    struct node *node; /* which reads today's tables; NULL if its state cannot be used */
};

/* A table's stream time. */
struct stored_clock {
    const char *table;
    uint64_t fingerprint; /* of its time column */
    uint64_t key;         /* in the engine's state */
};

/* It lives in the arena of today's pipeline. */
struct ancestor {
    uint64_t generation_count;
    struct text sql; /* empty if the fingerprints are already this release's */
    struct stored_view *views;
    size_t view_count;
    struct stored_clock *clocks;
    size_t clock_count;
};

#endif
