/* Makes a plan go by instants in a zone with daylight saving.
 *
 * Tables and the wall clock give folded TIMESTAMPs: see core/fold.h. Versions, clocks, windows and
 * decay take them so, and everything else reads the plain local time. In a zone that does not shift
 * there is nothing to do, and plans stay as they are. */
#ifndef SQL_OPTIMISER_INSTANTS_H
#define SQL_OPTIMISER_INSTANTS_H

#include "aggregators/plan.h"

/* For a pruned view, before it shares nodes with others, which it then cannot affect. */
struct relation view_by_instants(const struct expr_context *context, const struct schema *schema,
                                 struct relation rows);

/* For a finished plan that ran without this. Its nodes keep their state, and its decayed sums the
 * local clock up to the instant `decay_since`: see core/decay.h. */
void plan_by_instants(struct arena *arena, struct plan *plan, int64_t decay_since);

/* The `decay_since` of a view that is planned today. */
int64_t new_decay_since(const struct schema *schema);

/* Tells those who show the view which clock its decayed sums go by. */
void view_set_decay_clock(struct arena *arena, const struct schema *schema, size_t view,
                          int64_t decay_since);

#endif
