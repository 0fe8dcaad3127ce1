/* GROUP BY and calls of aggregates. */
#ifndef SQL_BINDER_AGGREGATION_H
#define SQL_BINDER_AGGREGATION_H

#include "sql/binder/scope.h"

/* Whether the scope's SELECT has GROUP BY, HAVING or an aggregate. */
bool aggregation_is_needed(const struct scope *scope);

/* Groups the input's rows, and returns the scope in which the rest of the SELECT is bound. That
 * knows every call of an aggregate already. */
struct scope *bind_aggregation(struct scope *input);

/* The key that a node such as `a + b` repeats from GROUP BY, or NULL. Never fails. */
const struct expr *aggregation_match_key(struct scope *scope, const PgQuery__Node *node);

/* Adds a call, with arguments over the scope, to the grouping. Returns its value over the
 * grouping's output. */
const struct expr *bind_aggregate(struct scope *scope, const PgQuery__FuncCall *call,
                                  struct grouping *grouping);

#endif
