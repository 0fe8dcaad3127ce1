/* stream_time(), now() and the other clocks.
 *
 * A comparison with a clock becomes a gate, which touches a row only when its answer changes. Any
 * other use joins the clock to every row, so it is allowed only once the rows are few. */
#ifndef SQL_BINDER_CLOCK_H
#define SQL_BINDER_CLOCK_H

#include "sql/binder/condition.h"

bool clock_is_call(const PgQuery__Node *node);

/* The clock as a column of the scope. */
const struct expr *bind_clock(struct scope *scope, const PgQuery__Node *node);

/* The table that a bare stream_time() means here. */
bool clock_stream_table(struct scope *scope, int location, size_t *out);

/* If the node compares a row's value with a bound that moves forward with a clock, adds its gates
 * to `out` and sets `*gated`. */
bool clock_bind_gates(struct scope *scope, const PgQuery__Node *node, struct conditions *out,
                      bool *gated);

#endif
