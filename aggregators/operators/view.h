/* The end of every path: a view's rows, and how they have changed since someone last looked. */
#ifndef AGGREGATORS_OPERATORS_VIEW_H
#define AGGREGATORS_OPERATORS_VIEW_H

#include "aggregators/op.h"
#include "core/rowset.h"

/* Both take a VIEW_OP, between ticks. See engine_read_view() and engine_take_changes(). */
void view_read(struct op *op, struct worker *worker, struct rowset *out);
void view_take_changes(struct op *op, struct worker *worker, struct rowset *out);

#endif
