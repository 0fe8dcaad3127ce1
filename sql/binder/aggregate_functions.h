/* SQL's aggregate functions, each written as an expression over the engine's aggregates: avg is a
 * sum over a count, and arg_min is a field of the least packed pair. */
#ifndef SQL_BINDER_AGGREGATE_FUNCTIONS_H
#define SQL_BINDER_AGGREGATE_FUNCTIONS_H

#include "sql/binder/aggregate_rewrite.h"

bool aggregate_function_exists(const char *name);

/* Every function's name in turn, then NULL: for suggestions. */
const char *aggregate_function_name(size_t index);

/* Adds what the call needs to the grouping, and returns its value as an expression over the
 * grouping's output. Fails on arguments that do not fit; the message has no place. */
const struct expr *aggregate_function_bind(const struct expr_context *context,
                                           struct grouping *grouping,
                                           const struct aggregate_call *call, struct error *error);

#endif
