/* A plan in words. */
#ifndef SQL_EXPLAIN_H
#define SQL_EXPLAIN_H

#include "aggregators/plan.h"

/* Appends each node of an optimised plan, with its inputs and the views that share it. */
void plan_explain(struct buffer *out, const struct plan *plan);

#endif
