/* The engine's own records: per key, how many entries there are and the greatest of their values.
 *
 * A ledger is a scan, a group and a view like any of the user's, so it is sharded, stored and
 * retracted with no code of its own. */
#ifndef AGGREGATORS_LEDGER_H
#define AGGREGATORS_LEDGER_H

#include "aggregators/op.h"
#include "core/rowset.h"

enum { LEDGER_OP_COUNT = 3 };

struct ledger {
    struct op *ops[LEDGER_OP_COUNT]; /* the caller runs and destroys them */
    struct rowset totals;
};

/* `greatest` is an AGGREGATE_MAX of the values. The operators come after `level`, and have the
 * state keys from `state_key` on. Their nodes live in the arena. Release with
 * rowset_free(&ledger->totals). */
struct ledger ledger_create(struct arena *arena, struct exchange_hub *hub,
                            struct aggregate greatest, bool retracting, size_t level,
                            uint64_t state_key);

void ledger_add(struct ledger *ledger, struct worker *worker, uint64_t key, struct value value,
                int64_t weight);

/* Brings the totals up to date, between ticks. */
void ledger_refresh(struct ledger *ledger, struct worker *worker);

/* The number of entries with the key. If there are any, sets the greatest value, which lasts until
 * the next refresh. */
int64_t ledger_find(const struct ledger *ledger, uint64_t key, struct value *greatest);

#endif
