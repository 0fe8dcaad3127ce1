#include "app/driver.h"

#include <inttypes.h>
#include <math.h>

#include "core/clock.h"

/* How long the last snapshot waits for a Redis that is away. */
static const double PATIENCE_SECONDS = 10;

struct feed {
    struct reader *reader;
    struct intake *intake;
    enum read_result result;
    struct error error;
    bool has_failed_row; /* then the error is only its place */
};

bool driver_worker_count(const struct arguments *arguments, size_t *count, struct error *error)
{
    int64_t workers = (int64_t)pool_default_size();
    bool ok = flag_integer(arguments, "workers", 1, WORKERS_MAX, &workers, error);
    *count = (size_t)workers;
    return ok;
}

struct driver *driver_create(const struct plan *plan, size_t worker_count)
{
    struct driver *driver = memory_zeroed(1, sizeof *driver);
    driver->plan = plan;
    driver->pool = pool_create(worker_count);
    driver->engine = engine_create(plan, driver->pool);
    driver->feeds = memory_zeroed(worker_count, sizeof *driver->feeds);
    driver->ticked_at = clock_seconds();
    return driver;
}

void driver_destroy(struct driver *driver)
{
    if (!driver)
        return;
    for (size_t worker = 0; worker < pool_size(driver->pool); worker++)
        driver_set_reader(driver, worker, NULL);
    memory_free(driver->feeds);
    engine_destroy(driver->engine);
    pool_destroy(driver->pool);
    memory_free(driver);
}

void driver_set_reader(struct driver *driver, size_t worker, struct reader *reader)
{
    struct feed *feed = &driver->feeds[worker];
    intake_destroy(feed->intake);
    feed->reader = reader;
    feed->intake = reader ? intake_create(driver->plan, reader) : NULL;
    feed->result = READ_IDLE;
}

static bool should_pause(struct driver *driver)
{
    return atomic_load_explicit(&driver->halting, memory_order_relaxed) ||
           engine_is_full(driver->engine) || stop_requested() ||
           clock_seconds() >= driver->deadline ||
           (driver->is_done && driver->is_done(driver->context));
}

static void push(struct driver *driver, struct feed *feed, size_t worker, size_t table,
                 const struct batch *batch)
{
    size_t row;
    if (engine_push(driver->engine, worker, table, batch, &row) || !driver->stops_at_failed_row)
        return;
    struct buffer place = {0};
    intake_locate(feed->intake, row, &place);
    error_set(&feed->error, "%s", buffer_string(&place));
    buffer_free(&place);
    feed->has_failed_row = true;
    feed->result = READ_FAILED;
}

static void pump_task(void *context, size_t index, size_t worker)
{
    struct driver *driver = context;
    struct feed *feed = &driver->feeds[index];
    while (feed->result != READ_END && feed->result != READ_FAILED) {
        size_t table;
        const struct batch *batch;
        feed->result = intake_next(feed->intake, &table, &batch, &feed->error);
        if (feed->result == READ_BATCH)
            push(driver, feed, worker, table, batch);
        if (feed->result == READ_FAILED)
            driver->halting = true;
        if (index == 0 && driver->watch)
            driver->watch(driver->context);
        if (should_pause(driver) && !feed->reader->has_pending(feed->reader))
            break;
    }
}

enum read_result driver_pump(struct driver *driver, double interval, struct error *error)
{
    /* Leave room for a tick like the last, but never spend most of the time ticking. */
    double reading =
        fmax(interval - 1.25 * driver->tick_seconds, fmin(interval, driver->tick_seconds));
    driver->deadline = driver->ticked_at + reading;
    pool_run(driver->pool, pool_size(driver->pool), pump_task, driver);

    enum read_result result = READ_END;
    for (size_t i = 0; i < pool_size(driver->pool); i++) {
        const struct feed *feed = &driver->feeds[i];
        if (feed->result == READ_FAILED) {
            if (feed->has_failed_row && !driver_check_views(driver, error))
                error_prefix(error, "%s: ", feed->error.message);
            else
                *error = feed->error;
            return READ_FAILED;
        }
        if (feed->result != READ_END)
            result = READ_BATCH;
    }
    return result;
}

void driver_tick(struct driver *driver)
{
    double started = clock_seconds();
    engine_tick(driver->engine,
                timezone_to_local(driver->plan->schema->timezone, clock_utc_micros()));
    driver->ticked_at = clock_seconds();
    driver->tick_seconds = driver->ticked_at - started;
}

bool driver_check_views(const struct driver *driver, struct error *error)
{
    const struct schema *schema = driver->plan->schema;
    for (size_t view = 0; view < schema->view_count; view++) {
        if (engine_failed_rows(driver->engine, view, error) != 0)
            return error_prefix(error, "view %s: ", schema->views[view].name);
    }
    return true;
}

void driver_fill_snapshot(struct driver *driver, struct snapshot *snapshot)
{
    const struct schema *schema = driver->plan->schema;
    for (size_t view = 0; view < schema->view_count; view++) {
        if (!schema->views[view].publish)
            continue;
        struct view_snapshot *out = &snapshot->views[view];
        engine_take_changes(driver->engine, view, snapshot->full ? NULL : &out->rows);
        if (snapshot->full)
            engine_read_view(driver->engine, view, &out->rows);
        out->failed_rows = engine_failed_rows(driver->engine, view, &out->failure);
    }
    for (size_t table = 0; table < schema->table_count; table++)
        snapshot->stream_times[table] = engine_stream_time(driver->engine, table);
}

bool driver_publish_last(struct publisher *publisher, void (*fill)(void *, struct snapshot *),
                         void *context, struct error *error)
{
    if (publisher_wait(publisher, PATIENCE_SECONDS, error) == PUBLISH_FAILED)
        return false;
    enum publish_result result;
    do {
        fill(context, publisher_begin(publisher));
        publisher_commit(publisher);
        result = publisher_wait(publisher, PATIENCE_SECONDS, error);
    } while (result == PUBLISH_AGAIN);
    return result == PUBLISH_DONE;
}
