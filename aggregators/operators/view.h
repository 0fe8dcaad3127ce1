/* The end of every path: a view's rows, and how they have changed since someone last looked. */
#ifndef AGGREGATORS_OPERATORS_VIEW_H
#define AGGREGATORS_OPERATORS_VIEW_H

#include "aggregators/op.h"
#include "core/rowset.h"

/* These take a VIEW_OP, between ticks. See their namesakes in aggregators/engine.h. */
void view_read(struct op *op, struct worker *worker, struct rowset *out);
void view_take_changes(struct op *op, struct worker *worker, struct rowset *out);
void view_withdraw(struct op *op, struct worker *worker, struct rowset *out);

#endif
