#include "runtime/resync.h"

#include <inttypes.h>

#include "aggregators/winners.h"
#include "core/clock.h"
#include "core/log.h"
#include "ingest/kafka/rereading.h"
#include "runtime/signals.h"

static const double STEP_SECONDS = 1, REPORT_SECONDS = 10;

struct resync {
    const struct pump *live;
    struct pump *pump;
    struct rereading *rereading;
    bool *tables;
    bool has_swept;
    double reported_at;
};

struct resync *resync_open(const struct pump *live, const bool *tables, struct error *error)
{
    const struct schema *schema = live->plan->schema;
    for (size_t table = 0; table < schema->table_count; table++) {
        if (tables[table])
            log_info("table %s: reading topic %s again, in case compaction has dropped tombstones",
                     schema->tables[table].name, schema->tables[table].topic);
    }
    struct rereading *rereading = rereading_open(live->consumer, tables, error);
    if (!rereading)
        return NULL;
    struct pump *pump = pump_create(live->driver, live->plan, INPUT_LIVE, (struct file_list){});
    pump_read_topics(pump, rereading_consumer(rereading), true);
    struct resync resync = {live, pump, rereading,
                            .tables = memory_copy(tables, schema->table_count * sizeof *tables),
                            .reported_at = clock_seconds()};
    return memory_copy(&resync, sizeof resync);
}

void resync_close(struct resync *resync)
{
    if (!resync)
        return;
    pump_destroy(resync->pump);
    rereading_close(resync->rereading);
    memory_free(resync->tables);
    memory_free(resync);
}

static void log_progress(struct resync *resync)
{
    if (clock_seconds() - resync->reported_at < REPORT_SECONDS)
        return;
    resync->reported_at = clock_seconds();
    const struct schema *schema = resync->live->plan->schema;
    for (size_t table = 0; table < schema->table_count; table++) {
        int64_t left = consumer_table(rereading_consumer(resync->rereading), table).lag;
        if (left > 0)
            log_info("table %s: %" PRId64 " offsets are left to read again",
                     schema->tables[table].name, left);
    }
}

static enum resync_result read_again(struct resync *resync, double seconds, struct error *error)
{
    enum read_result result = pump_run(resync->pump, clock_seconds() + seconds, error);
    if (result == READ_FAILED || !consumer_maintain(rereading_consumer(resync->rereading), error))
        return RESYNC_FAILED;
    log_progress(resync);
    return result == READ_END ? RESYNC_DONE : RESYNC_BUSY;
}

/* No intake has filled these. */
static void clear_generated_columns(const struct table_schema *table, struct batch *batch)
{
    for (size_t i = 0; i < table->column_count; i++) {
        for (size_t row = 0; table->columns[i].generated && row < batch->row_count; row++)
            vector_set_missing(&batch->columns[i], row, MISSING_NULL);
    }
}

static enum resync_result push_tombstones(struct resync *resync, struct error *error)
{
    struct driver *driver = resync->pump->driver;
    do {
        size_t table;
        struct batch *batch = rereading_next_tombstones(resync->rereading, &table);
        if (!batch)
            return rereading_flush(resync->rereading, error) ? RESYNC_DONE : RESYNC_FAILED;
        clear_generated_columns(&resync->pump->plan->schema->tables[table], batch);
        engine_push(driver->engine, 0, (struct engine_table){table, INPUT_LIVE}, batch, NULL);
    } while (!engine_is_full(driver->engine));
    return RESYNC_BUSY;
}

enum resync_result resync_step(struct resync *resync, double seconds, struct error *error)
{
    return resync->has_swept ? push_tombstones(resync, error) : read_again(resync, seconds, error);
}

struct sweep {
    struct rereading *rereading;
    size_t table;
    size_t count;
};

static bool is_missed(void *context, struct stamp stamp)
{
    const struct sweep *sweep = context;
    return rereading_misses(sweep->rereading, sweep->table, stamp.partition, stamp.offset);
}

static void add_tombstones(void *context, struct batch *tombstones)
{
    struct sweep *sweep = context;
    sweep->count += tombstones->row_count;
    rereading_add_tombstones(sweep->rereading, sweep->table, tombstones);
}

static void sweep_table(struct resync *resync, size_t table)
{
    struct engine *engine = resync->pump->driver->engine;
    const char *name = resync->pump->plan->schema->tables[table].name;

    /* Then a winner may have vanished behind a lesser version, and not behind a tombstone. */
    if (winners_are_out_of_order(engine, table))
        return;
    struct sweep sweep = {resync->rereading, table, 0};
    winners_search(engine, (struct winner_search){table, is_missed, add_tombstones, &sweep});
    if (sweep.count > 0)
        log_info("table %s: deleting the rows of records that have vanished from its topic", name);
}

bool resync_sweep(struct resync *resync, struct error *error)
{
    if (!resync_check_versions(resync->live, error) || !rereading_recall(resync->rereading, error))
        return false;
    for (size_t table = 0; table < resync->pump->plan->schema->table_count; table++) {
        if (resync->tables[table])
            sweep_table(resync, table);
    }
    resync->has_swept = true;
    return true;
}

static enum resync_result run_steps(struct resync *resync, struct error *error)
{
    enum resync_result result = RESYNC_BUSY;
    while (result == RESYNC_BUSY && !stop_requested()) {
        result = resync_step(resync, STEP_SECONDS, error);
        if (result != RESYNC_FAILED)
            driver_tick(resync->pump->driver, clock_utc_micros());
    }
    return result;
}

static enum resync_result run(const struct pump *live, const bool *tables, struct error *error)
{
    struct resync *resync = resync_open(live, tables, error);
    enum resync_result result = resync ? run_steps(resync, error) : RESYNC_FAILED;
    if (result == RESYNC_DONE)
        result = resync_sweep(resync, error) ? run_steps(resync, error) : RESYNC_FAILED;
    resync_close(resync);
    return result;
}

enum resync_result resync_if_in_doubt(const struct pump *live, struct error *error)
{
    struct consumer *consumer = live->consumer;
    size_t count = live->plan->schema->table_count;
    bool *tables = memory_zeroed(count + 1, sizeof *tables);
    bool ok = resync_check_versions(live, error), any = false;
    for (size_t table = 0; ok && table < count; table++) {
        any |= tables[table] = consumer_is_in_doubt(consumer, table);
        ok = !tables[table] || consumer_hand_over_doubt(consumer, table, error);
    }
    enum resync_result result = ok ? RESYNC_DONE : RESYNC_FAILED;
    if (ok && any)
        result = stop_requested() ? RESYNC_BUSY : run(live, tables, error);
    for (size_t table = 0; result != RESYNC_DONE && table < count; table++) {
        if (tables[table])
            consumer_doubt(consumer, table);
    }
    memory_free(tables);
    return result;
}

bool resync_check_versions(const struct pump *live, struct error *error)
{
    const struct schema *schema = live->plan->schema;
    for (size_t index = 0; index < schema->table_count; index++) {
        const struct table_schema *table = &schema->tables[index];
        if (table->version_column == NO_COLUMN ||
            !winners_are_out_of_order(live->driver->engine, index) ||
            !consumer_is_compacted(live->consumer, index))
            continue;
        return error_set(error,
                         "topic %s is compacted, and a row of table %s has come after one with a "
                         "greater %s, which compaction will therefore delete. Set the topic's "
                         "cleanup.policy to delete and its retention.ms to -1, or drop the "
                         "table's version option so that the last row wins",
                         table->topic, table->name, table->columns[table->version_column].name);
    }
    return true;
}
