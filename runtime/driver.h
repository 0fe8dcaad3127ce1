/* An engine with the threads that work it, and the watchdog over its memory. */
#ifndef RUNTIME_DRIVER_H
#define RUNTIME_DRIVER_H

#include "aggregators/engine.h"

struct driver {
    struct pool *pool;
    uint64_t memory_limit;
    struct engine *engine; /* NULL until there is a plan */
    struct watchdog *watchdog;
    double ticked_at, tick_seconds; /* the end of the last tick, and how long it took */
};

struct driver *driver_create(size_t worker_count, uint64_t memory_limit);

/* Accepts NULL. */
void driver_destroy(struct driver *driver);

/* Straight after a tick, or before the first: replaces the engine by one of these plans, which it
 * borrows. Nodes that the last one had too keep their state. See engine_create(). */
void driver_run_plan(struct driver *driver, const struct plan *plan, const struct plan *pending);

/* `now` is as for engine_tick(). */
void driver_tick(struct driver *driver, int64_t now);

#endif
