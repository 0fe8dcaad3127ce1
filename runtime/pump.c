#include "runtime/pump.h"

#include <sys/param.h>

#include "core/clock.h"
#include "runtime/intake.h"
#include "runtime/signals.h"

struct feed {
    struct reader *reader;
    struct intake *intake;
    int64_t newest; /* event time that it has given, of tables with `dedupe` */
    enum read_result result;
    struct error error;
    struct faults faults;
};

struct pump *pump_create(struct driver *driver, const struct plan *plan, enum engine_input input,
                         struct file_list files)
{
    struct pump *pump = memory_zeroed(1, sizeof *pump);
    pump->driver = driver;
    pump->plan = plan;
    pump->input = input;
    pump->strays = strays_create(plan, files);
    pump->streamed_table = NO_TABLE;
    pump->feeds = memory_zeroed(pool_size(driver->pool), sizeof *pump->feeds);
    return pump;
}

void pump_destroy(struct pump *pump)
{
    if (!pump)
        return;
    pump_read_topics(pump, NULL, false);
    memory_free(pump->feeds);
    strays_destroy(pump->strays);
    memory_free(pump);
}

static bool is_distributed(const struct pump *pump)
{
    return engine_ops(pump->driver->engine).is_distributed;
}

void pump_set_reader(struct pump *pump, size_t worker, struct reader *reader)
{
    struct feed *feed = &pump->feeds[worker];
    intake_destroy(feed->intake);
    arena_free(&feed->faults.arena);
    feed->reader = reader;
    feed->intake = reader ? intake_create(pump->plan, reader, pump->strays) : NULL;
    feed->newest = NO_TIME;
    feed->result = READ_IDLE;
}

void pump_read_topics(struct pump *pump, struct consumer *consumer, bool stops_at_end)
{
    for (size_t worker = 0; worker < pool_size(pump->driver->pool); worker++)
        pump_set_reader(pump, worker, consumer ? consumer_reader(consumer, worker) : NULL);
    pump->consumer = consumer;
    pump->stops_at_end = consumer && stops_at_end;
}

static bool topics_have_ended(const struct pump *pump)
{
    return pump->stops_at_end && consumer_at_end(pump->consumer);
}

static bool should_return(struct pump *pump)
{
    return atomic_load_explicit(&pump->halting, memory_order_relaxed) || stop_requested() ||
           clock_seconds() >= pump->deadline || topics_have_ended(pump);
}

static void note_time(const struct pump *pump, struct feed *feed, size_t table,
                      const struct batch *batch)
{
    const struct table_schema *declared = &pump->plan->schema->tables[table];
    if (declared->dedupe_column == NO_COLUMN)
        return;
    int64_t newest = table_newest_time(declared, batch);
    feed->newest = MAX(feed->newest, newest);
    if (feed->reader->note_time)
        feed->reader->note_time(feed->reader, newest);
}

static void push(struct pump *pump, struct feed *feed, size_t worker, size_t table,
                 const struct batch *batch)
{
    while (!engine_push(pump->driver->engine, worker, (struct engine_table){table, pump->input},
                        batch, &feed->faults)) {
        if (!intake_reject(feed->intake, &feed->faults, &feed->error)) {
            feed->result = READ_FAILED;
            return;
        }
    }
    note_time(pump, feed, table, batch);
}

static void pump_task(void *context, size_t index, size_t worker)
{
    struct pump *pump = context;
    struct feed *feed = &pump->feeds[index];
    while (feed->result != READ_END && feed->result != READ_FAILED) {
        size_t table;
        const struct batch *batch;
        feed->result = intake_next(feed->intake, &table, &batch, &feed->error);
        if (feed->result == READ_BATCH)
            push(pump, feed, worker, table, batch);
        if (feed->result == READ_FAILED)
            pump->halting = true;
        if (index == 0 && pump->watch)
            pump->watch(pump->context);
        bool should_pause = engine_is_full(pump->driver->engine) || should_return(pump);
        if (should_pause && !feed->reader->has_pending(feed->reader))
            break;
    }
}

void pump_advance_watermarks(struct pump *pump, const struct positions *shared)
{
    for (size_t table = 0; table < pump->plan->schema->table_count; table++) {
        const struct table_position *position =
            shared ? positions_find(*shared, &pump->plan->schema->tables[table]) : NULL;
        struct watermark watermark;
        if (consumer_advance_watermark(pump->consumer, table, position, &watermark))
            engine_add_watermark(pump->driver->engine, (struct engine_table){table, pump->input},
                                 watermark);
    }
}

/* A reader that is not idle may still hold rows that come before those which others have given. */
static void mark_stream(struct pump *pump)
{
    struct watermark watermark = {.newest = NO_TIME, .passed = INT64_MAX};
    for (size_t i = 0; i < pool_size(pump->driver->pool); i++) {
        const struct feed *feed = &pump->feeds[i];
        watermark.newest = MAX(watermark.newest, feed->newest);
        if (feed->result == READ_BATCH)
            watermark.passed = MIN(watermark.passed, feed->newest);
    }
    watermark.passed = MIN(watermark.passed, watermark.newest);
    engine_add_watermark(pump->driver->engine,
                         (struct engine_table){pump->streamed_table, pump->input}, watermark);
}

/* Until the engine is full, or it is time to return. */
static void run_readers(struct pump *pump)
{
    pool_run(pump->driver->pool, pool_size(pump->driver->pool), pump_task, pump);
    if (pump->halting)
        return;
    if (pump->streamed_table != NO_TABLE)
        mark_stream(pump);
    else if (pump->consumer && !is_distributed(pump))
        pump_advance_watermarks(pump, NULL);
}

bool pump_is_blocked(const struct pump *pump)
{
    return is_distributed(pump) && engine_is_full(pump->driver->engine);
}

enum read_result pump_run(struct pump *pump, double deadline, struct error *error)
{
    pump->deadline = deadline;
    run_readers(pump);
    while (!is_distributed(pump) && engine_is_full(pump->driver->engine) && !should_return(pump)) {
        engine_relieve(pump->driver->engine);
        run_readers(pump);
    }

    enum read_result result = READ_END;
    for (size_t i = 0; i < pool_size(pump->driver->pool); i++) {
        const struct feed *feed = &pump->feeds[i];
        if (feed->result == READ_FAILED) {
            *error = feed->error;
            return READ_FAILED;
        }
        if (feed->result != READ_END)
            result = READ_BATCH;
    }
    return topics_have_ended(pump) ? READ_END : result;
}
