/* Looks into the state of keyed tables: which records their rows come from. */
#ifndef AGGREGATORS_WINNERS_H
#define AGGREGATORS_WINNERS_H

#include "aggregators/accumulators/latest.h"
#include "aggregators/engine.h"

struct winner_search {
    size_t table;
    bool (*matches)(void *context, struct stamp stamp);

    /* Gets a batch of the table, which it may change: a tombstone with the key and the stamp of
     * each record that matches. */
    void (*found)(void *context, struct batch *tombstones);
    void *context;
};

/* Between ticks, goes over the winner of each key in each partition. */
void winners_search(struct engine *engine, struct winner_search search);

/* Whether a row of the table has lost to a greater version that came earlier in its partition,
 * since the engine was made. */
bool winners_are_out_of_order(const struct engine *engine, size_t table);

#endif
