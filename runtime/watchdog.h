/* Stops tally, naming its largest views, before the kernel would kill it for its memory. */
#ifndef RUNTIME_WATCHDOG_H
#define RUNTIME_WATCHDOG_H

#include "aggregators/engine.h"

/* The least limit of this process's cgroups, or else the machine's memory. */
uint64_t memory_available(void);

/* Memory that this process holds and the kernel cannot reclaim. */
uint64_t memory_in_use(void);

/* Watches from a thread of its own, and exits with status 1 near the limit. Borrows the engine and
 * the schema until watchdog_stop(), which accepts NULL. */
struct watchdog *watchdog_start(uint64_t limit, const struct engine *engine,
                                const struct schema *schema);
void watchdog_stop(struct watchdog *watchdog);

#endif
