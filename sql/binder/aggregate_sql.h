/* SQL's aggregate functions, each written as an expression over the engine's aggregates: avg is a
 * sum over a count, and arg_min is a field of the least packed pair. */
#ifndef SQL_BINDER_AGGREGATE_SQL_H
#define SQL_BINDER_AGGREGATE_SQL_H

#include "aggregators/aggregate.h"
#include "aggregators/expressions/expr.h"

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

/* A call as the user wrote it, with expressions over the grouping's input. */
struct aggregate_call {
    const char *name;         /* lower case */
    const struct expr **args; /* none for count(*) */
    size_t arg_count;
    bool distinct;
    const struct expr *filter; /* BOOLEAN, or NULL */
    const struct expr **order; /* list(x ORDER BY ...) */
    const struct direction *directions;
    size_t order_count;
    size_t clock_table; /* the table whose stream_time() decayed_sum counts back from */
};

bool aggregate_sql_exists(const char *name);

/* Every function's name in turn, then NULL: for suggestions. */
const char *aggregate_sql_name(size_t index);

/* Adds what the call needs to the grouping, and returns its value as an expression over the
 * grouping's output. Fails on arguments that do not fit; the message has no place. */
const struct expr *aggregate_sql_bind(const struct expr_context *context, struct grouping *grouping,
                                      const struct aggregate_call *call, struct error *error);

#endif
