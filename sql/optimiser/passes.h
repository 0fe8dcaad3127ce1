/* The optimiser's passes: see sql/optimiser/optimise.h. None moves an expression that can fail to
 * where it would meet rows that it did not meet before. */
#ifndef SQL_OPTIMISER_PASSES_H
#define SQL_OPTIMISER_PASSES_H

#include "sql/algebra.h"

/* The same rows from a tree of new nodes, which the caller may change. */
struct relation prune(const struct expr_context *context, struct relation relation);

/* Takes a reader of a pruned join, and makes that a lookup if one side is read before the other. */
struct relation prefer_lookup(const struct expr_context *context, struct relation reader);

/* The rows of a pruned group, computed in stages where that needs less state. */
struct relation split_group(const struct expr_context *context, struct node *group);

/* In a pruned tree, gives a floor to each gate whose bound can go back when the zone's clock does.
 */
void add_floors(const struct expr_context *context, struct node *node);

/* The nodes that views have in common. Starts zeroed but for the context. */
struct commons {
    const struct expr_context *context;
    struct node **nodes;
    size_t count;
};

/* The same rows from common nodes, which it adds or widens as needed. Takes a pruned relation. */
struct relation share(struct commons *commons, struct relation relation);

/* Once all views are shared: feeds each group from a finer one, where there is one. */
void roll_up(struct commons *commons);

/* The aggregate that combines partial results of `kind`; false if there is none. */
bool combiner_of(enum aggregate_kind kind, enum aggregate_kind *combiner);

static inline bool joins_clock(const struct node *join)
{
    const struct node *right = join->inputs[1].source;
    return right->group.aggregate_count > 0 && right->group.aggregates[0].is_clock;
}

#endif
