#include "runtime/driver.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "core/clock.h"
#include "core/log.h"
#include "runtime/watchdog.h"

/* How long the last snapshot waits for a Redis that is away. */
static const double PATIENCE_SECONDS = 10;

/* The rate of rows is taken over at least this long. */
static const double RATE_SECONDS = 0.8;

struct feed {
    struct reader *reader;
    struct intake *intake;
    int64_t newest; /* event time that it has given, of tables with `dedupe` */
    enum read_result result;
    struct error error;
    struct faults faults;
};

bool driver_read_flags(const struct arguments *arguments, struct driver_options *options,
                       struct error *error)
{
    int64_t workers = (int64_t)pool_default_size();
    options->memory_limit = memory_available();
    bool ok = flag_integer(arguments, "workers", 1, WORKERS_MAX, &workers, error) &&
              flag_seconds(arguments, "interval", &options->interval, error) &&
              flag_bytes(arguments, "memory-limit", &options->memory_limit, error);
    options->worker_count = (size_t)workers;
    return ok;
}

struct driver *driver_create(const struct plan *plan, struct driver_options options)
{
    struct driver *driver = memory_zeroed(1, sizeof *driver);
    driver->plan = plan;
    driver->options = options;
    driver->streamed_table = NO_TABLE;
    driver->pool = pool_create(options.worker_count);
    driver->engine = engine_create(plan, driver->pool);
    driver->watchdog = watchdog_start(options.memory_limit, driver->engine, plan->schema);
    driver->strays = strays_create(plan, options.files);
    driver->feeds = memory_zeroed(options.worker_count, sizeof *driver->feeds);
    driver->is_withdrawn = memory_zeroed(plan->schema->view_count, sizeof(bool));
    driver->ticked_at = clock_seconds();
    return driver;
}

void driver_destroy(struct driver *driver)
{
    if (!driver)
        return;
    driver_read_topics(driver, NULL, false);
    memory_free(driver->feeds);
    memory_free(driver->is_withdrawn);
    strays_destroy(driver->strays);
    watchdog_stop(driver->watchdog);
    engine_destroy(driver->engine);
    pool_destroy(driver->pool);
    memory_free(driver);
}

void driver_set_reader(struct driver *driver, size_t worker, struct reader *reader)
{
    struct feed *feed = &driver->feeds[worker];
    intake_destroy(feed->intake);
    arena_free(&feed->faults.arena);
    feed->reader = reader;
    feed->intake = reader ? intake_create(driver->plan, reader, driver->strays) : NULL;
    feed->newest = NO_TIME;
    feed->result = READ_IDLE;
}

void driver_read_topics(struct driver *driver, struct consumer *consumer, bool stops_at_end)
{
    for (size_t worker = 0; worker < driver->options.worker_count; worker++)
        driver_set_reader(driver, worker, consumer ? consumer_reader(consumer, worker) : NULL);
    driver->consumer = consumer;
    driver->stops_at_end = consumer && stops_at_end;
}

static bool topics_have_ended(const struct driver *driver)
{
    return driver->stops_at_end && consumer_at_end(driver->consumer);
}

static bool should_return(struct driver *driver)
{
    return atomic_load_explicit(&driver->halting, memory_order_relaxed) || stop_requested() ||
           clock_seconds() >= driver->deadline || topics_have_ended(driver);
}

static void note_time(const struct driver *driver, struct feed *feed, size_t table,
                      const struct batch *batch)
{
    const struct table_schema *declared = &driver->plan->schema->tables[table];
    if (declared->dedupe_column == NO_COLUMN)
        return;
    int64_t newest = table_newest_time(declared, batch);
    feed->newest = MAX(feed->newest, newest);
    if (feed->reader->note_time)
        feed->reader->note_time(feed->reader, newest);
}

static void push(struct driver *driver, struct feed *feed, size_t worker, size_t table,
                 const struct batch *batch)
{
    while (!engine_push(driver->engine, worker, table, batch, &feed->faults)) {
        if (!intake_reject(feed->intake, &feed->faults, &feed->error)) {
            feed->result = READ_FAILED;
            return;
        }
    }
    note_time(driver, feed, table, batch);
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
        bool should_pause = engine_is_full(driver->engine) || should_return(driver);
        if (should_pause && !feed->reader->has_pending(feed->reader))
            break;
    }
}

void driver_advance_watermarks(struct driver *driver, const struct positions *shared)
{
    for (size_t table = 0; table < driver->plan->schema->table_count; table++) {
        const struct table_position *position = shared ? &shared->tables[table] : NULL;
        struct watermark watermark;
        if (consumer_advance_watermark(driver->consumer, table, position, &watermark))
            engine_add_watermark(driver->engine, table, watermark);
    }
}

/* A reader that is not idle may still hold rows that come before those which others have given. */
static void mark_stream(struct driver *driver)
{
    struct watermark watermark = {.newest = NO_TIME, .passed = INT64_MAX};
    for (size_t i = 0; i < pool_size(driver->pool); i++) {
        const struct feed *feed = &driver->feeds[i];
        watermark.newest = MAX(watermark.newest, feed->newest);
        if (feed->result == READ_BATCH)
            watermark.passed = MIN(watermark.passed, feed->newest);
    }
    watermark.passed = MIN(watermark.passed, watermark.newest);
    engine_add_watermark(driver->engine, driver->streamed_table, watermark);
}

/* Until the engine is full, or it is time to return. */
static void run_readers(struct driver *driver)
{
    pool_run(driver->pool, pool_size(driver->pool), pump_task, driver);
    if (driver->halting)
        return;
    if (driver->streamed_table != NO_TABLE)
        mark_stream(driver);
    else if (driver->consumer && !driver->is_distributed)
        driver_advance_watermarks(driver, NULL);
}

enum read_result driver_pump(struct driver *driver, double interval, struct error *error)
{
    /* Leave room for a tick like the last, but never spend most of the time ticking. */
    double reading =
        fmax(interval - 1.25 * driver->tick_seconds, fmin(interval, driver->tick_seconds));
    driver->deadline = driver->ticked_at + reading;
    run_readers(driver);
    while (!driver->is_distributed && engine_is_full(driver->engine) && !should_return(driver)) {
        engine_relieve(driver->engine);
        run_readers(driver);
    }

    enum read_result result = READ_END;
    for (size_t i = 0; i < pool_size(driver->pool); i++) {
        const struct feed *feed = &driver->feeds[i];
        if (feed->result == READ_FAILED) {
            *error = feed->error;
            return READ_FAILED;
        }
        if (feed->result != READ_END)
            result = READ_BATCH;
    }
    return topics_have_ended(driver) ? READ_END : result;
}

void driver_tick(struct driver *driver)
{
    double started = clock_seconds();
    engine_tick(driver->engine, clock_utc_micros());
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

void driver_log_failed_rows(struct driver *driver)
{
    const struct schema *schema = driver->plan->schema;
    for (size_t view = 0; view < schema->view_count; view++) {
        struct error example = {""};
        bool is_withdrawn = engine_failed_rows(driver->engine, view, &example) != 0;
        if (is_withdrawn && !driver->is_withdrawn[view])
            log_warning("view %s is withdrawn, because an expression fails: %s",
                        schema->views[view].name, example.message);
        if (!is_withdrawn && driver->is_withdrawn[view])
            log_info("view %s is right again", schema->views[view].name);
        driver->is_withdrawn[view] = is_withdrawn;
    }
}

static void measure_rate(struct driver *driver, int64_t rows)
{
    double now = clock_seconds();
    if (driver->reported_at > 0 && now - driver->reported_at < RATE_SECONDS)
        return;
    if (driver->reported_at > 0)
        driver->rows_per_second =
            (double)(rows - driver->reported_rows) / (now - driver->reported_at);
    driver->reported_at = now;
    driver->reported_rows = rows;
}

static void fill_view(struct engine *engine, size_t view, bool is_full, struct view_snapshot *out)
{
    struct rowset *changes = is_full ? NULL : &out->rows;
    out->failed_rows = engine_failed_rows(engine, view, &out->failure);
    if (out->failed_rows != 0) {
        engine_withdraw_view(engine, view, changes);
        return;
    }
    engine_take_changes(engine, view, changes);
    if (is_full)
        engine_read_view(engine, view, &out->rows);
}

void driver_fill_snapshot(struct driver *driver, struct report *report, struct snapshot *snapshot)
{
    const struct schema *schema = driver->plan->schema;
    for (size_t view = 0; view < schema->view_count; view++) {
        if (schema->views[view].publish)
            fill_view(driver->engine, view, snapshot->full, &snapshot->views[view]);
    }

    int64_t rows = 0;
    snapshot->lag = 0;
    for (size_t table = 0; table < schema->table_count; table++) {
        snapshot->stream_times[table] = engine_stream_time(driver->engine, table);
        snapshot->lag += report->tables[table].lag;
        rows += report->tables[table].rows;
    }
    report->is_disconnected = outage_is_on(driver->outage_watch);
    if (report->is_disconnected)
        snapshot->lag = -1;
    measure_rate(driver, rows);
    report->rows_per_second = report->is_finished ? 0 : driver->rows_per_second;
    report->interval = driver->options.interval;
    report->memory_limit = driver->options.memory_limit;
    report->strays = driver->strays;
    report_write(&snapshot->status, report, schema, driver->engine);
}

void driver_publish(struct publisher *publisher, snapshot_filler *fill, void *context)
{
    struct snapshot *snapshot = publisher_begin(publisher);
    if (snapshot) {
        fill(context, snapshot);
        publisher_commit(publisher);
    }
}

bool driver_publish_last(struct publisher *publisher, snapshot_filler *fill, void *context,
                         struct error *error)
{
    if (publisher_wait(publisher, PATIENCE_SECONDS, error) == PUBLISH_FAILED)
        return false;
    enum publish_result result;
    do {
        driver_publish(publisher, fill, context);
        result = publisher_wait(publisher, PATIENCE_SECONDS, error);
    } while (result == PUBLISH_AGAIN);
    return result == PUBLISH_DONE;
}
