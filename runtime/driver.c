#include "runtime/driver.h"

#include "core/clock.h"
#include "runtime/watchdog.h"

struct driver *driver_create(size_t worker_count, uint64_t memory_limit)
{
    struct driver driver = {
        .pool = pool_create(worker_count),
        .memory_limit = memory_limit,
        .ticked_at = clock_seconds(),
    };
    return memory_copy(&driver, sizeof driver);
}

void driver_destroy(struct driver *driver)
{
    if (!driver)
        return;
    watchdog_stop(driver->watchdog);
    engine_destroy(driver->engine);
    pool_destroy(driver->pool);
    memory_free(driver);
}

void driver_run_plan(struct driver *driver, const struct plan *plan, const struct plan *pending)
{
    watchdog_stop(driver->watchdog);
    struct engine *old = driver->engine;
    driver->engine = engine_create(plan, pending, driver->pool);
    if (old)
        engine_inherit(driver->engine, old);
    engine_destroy(old);
    driver->watchdog = watchdog_start(driver->memory_limit, driver->engine, plan->schema);
}

void driver_tick(struct driver *driver, int64_t now)
{
    double started = clock_seconds();
    engine_tick(driver->engine, now);
    driver->ticked_at = clock_seconds();
    driver->tick_seconds = driver->ticked_at - started;
}
