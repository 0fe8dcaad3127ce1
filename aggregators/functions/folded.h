/* Expressions over folded TIMESTAMPs, for the planner: see core/fold.h. */
#ifndef AGGREGATORS_FUNCTIONS_FOLDED_H
#define AGGREGATORS_FUNCTIONS_FOLDED_H

#include "aggregators/expressions/expr.h"

/* How far expr_fold() may depart from what an expression gave before. Each includes those above. */
enum fold_reach {
    FOLD_GIVEN, /* it only passes on the folds of its input, so stored rows give what they gave */
    FOLD_COMPUTED, /* it finds the fold of to_timestamp() and the like, and greatest() uses folds */
    FOLD_ELAPSED,  /* an INTERVAL moves the instant, as it does a TIMESTAMPTZ */
};

/* The plain TIMESTAMP, and the TIMESTAMPTZ, of a folded one. */
const struct expr *expr_unfold(const struct expr_context *context, const struct expr *folded);
const struct expr *expr_fold_instant(const struct expr_context *context, const struct expr *folded);

/* A TIMESTAMP as a folded one, or NULL if nothing in it knows its instant. */
const struct expr *expr_fold(const struct expr_context *context, const struct expr *time,
                             enum fold_reach reach);

/* An expression over a table's batch, as one that takes its TIMESTAMPs folded and gives its own so.
 * Unchanged if the zone does not shift. */
const struct expr *expr_over_folded(const struct expr_context *context, const struct expr *expr);

#endif
