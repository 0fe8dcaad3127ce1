/* Finds the expressions that one source row can be blamed for, so that a row on which any fails is
 * set aside before it reaches a view.
 *
 * A row is followed from its scan down the plan for as long as some columns depend on it alone:
 * through filters, unions, windows, dedupe, unnest, a keyed table, the keys of a group and the left
 * of a LEFT JOIN. Whatever can fail on those columns is written again over the scan. Past any other
 * join, a top-N, or a filter on other rows' values, the row may never get there, and that may be
 * just what keeps a cast or a division safe. From there on only an overflow is held against it. */
#ifndef SQL_OPTIMISER_SCREEN_H
#define SQL_OPTIMISER_SCREEN_H

#include "aggregators/plan.h"

/* Fills the screens of a plan whose nodes are final. */
void plan_add_screens(struct arena *arena, struct plan *plan);

#endif
