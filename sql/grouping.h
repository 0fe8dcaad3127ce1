/* The keys and aggregates of a group node, while the binder or the optimiser is choosing them. All
 * that is made here lives in the arena. */
#ifndef SQL_GROUPING_H
#define SQL_GROUPING_H

#include "aggregators/aggregate.h"
#include "sql/algebra.h"

/* What a GROUP BY computes. Its output has the keys, then one column per aggregate. */
struct grouping {
    const struct expr **keys;
    size_t key_count;
    struct aggregate *aggregates;
    const struct expr **arguments; /* one per aggregate; NULL for AGGREGATE_ROWS */
    size_t aggregate_count;
};

/* Adds the aggregate unless it is there, and returns its output column. The keys must be final. */
const struct expr *grouping_add(struct arena *arena, struct grouping *grouping,
                                struct aggregate aggregate, const struct expr *argument);

/* Adds an aggregate of the argument, which is NULL for AGGREGATE_ROWS. Returns its column. */
const struct expr *grouping_add_kind(struct arena *arena, struct grouping *grouping,
                                     enum aggregate_kind kind, const struct expr *argument);

/* A group's keys and aggregates, as expressions over its input's source, and the way back. */
struct grouping grouping_of(struct arena *arena, const struct node *group);
struct node *group_create(struct arena *arena, struct relation input,
                          const struct grouping *grouping);

/* The columns in which the grouping's keys come out. */
struct expr_list key_columns(struct arena *arena, const struct grouping *grouping);

#endif
