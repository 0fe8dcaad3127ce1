/* The engine's own records: per key, how many entries there are and the greatest of their values.
 *
 * A system view is a scan, a group and a view like any of the user's, so it is sharded, stored and
 * retracted with no code of its own. */
#ifndef AGGREGATORS_SYSTEM_VIEW_H
#define AGGREGATORS_SYSTEM_VIEW_H

#include "aggregators/op.h"
#include "core/rowset.h"

enum { SYSTEM_VIEW_OP_COUNT = 3 };

struct system_view {
    struct op *ops[SYSTEM_VIEW_OP_COUNT]; /* the caller runs them */
    struct rowset totals;
};

/* `greatest` is an AGGREGATE_MAX of the values. The operators come after `level`, and have the
 * state keys from `state_key` on. Their nodes live in the arena. */
struct system_view system_view_create(struct arena *arena, struct exchange_hub *hub,
                                      struct aggregate greatest, bool retracting, size_t level,
                                      uint64_t state_key);

void system_view_destroy(struct system_view *view);

void system_view_add(struct system_view *view, struct worker *worker, uint64_t key,
                     struct value value, int64_t weight);

/* Brings the totals up to date, between ticks. */
void system_view_refresh(struct system_view *view, struct worker *worker);

/* The number of entries with the key. If there are any, sets the greatest value, which lasts until
 * the next refresh. */
int64_t system_view_find(const struct system_view *view, uint64_t key, struct value *greatest);

#endif
