#include "runtime/backfill.h"

#include "runtime/signals.h"

static const double MAINTENANCE_SECONDS = 2;

static bool is_rebuilt(const struct lineage *lineage, size_t view)
{
    return lineage->pipeline->schema.views[view].publish && lineage->views[view].fate != VIEW_KEPT;
}

bool backfill_is_needed(const struct restoration *restoration)
{
    const struct lineage *lineage = restoration->lineage;
    bool any = false;
    for (size_t view = 0; view < lineage->pipeline->schema.view_count; view++)
        any |= is_rebuilt(lineage, view);
    return any && restoration->manifest.positions.length > 0;
}

void backfill_describe(struct buffer *out, const struct restoration *restoration)
{
    const struct lineage *lineage = restoration->lineage;
    const struct schema *schema = &lineage->pipeline->schema;
    for (size_t view = 0; view < schema->view_count; view++) {
        const char *name = schema->views[view].name;
        if (is_rebuilt(lineage, view))
            buffer_printf(out, "view %s %s: it is built from the topics\n", name,
                          lineage->views[view].fate == VIEW_NEW ? "is new" : "has changed");
        else if (lineage->views[view].is_partial)
            buffer_printf(out, "view %s is partial: it was built without some records\n", name);
    }
    for (size_t i = 0; i < lineage->removed_count; i++)
        buffer_printf(out, "view %s is removed: its state and its keys in Redis go\n",
                      lineage->removed[i]);
}

/* The error says which records the new views lack. Returns whether to go on without them. */
static bool settle_for_partial(struct lineage *lineage, bool accept_partial, struct error *error)
{
    struct error lack = *error;
    if (!accept_partial)
        return error_set(error,
                         "the new and changed views cannot be built in full: %s\nUndo the edit, or "
                         "pass --accept-partial to build them from what is left and mark them as "
                         "partial",
                         lack.message);
    for (size_t view = 0; view < lineage->pipeline->schema.view_count; view++)
        lineage->views[view].is_partial |= is_rebuilt(lineage, view);
    return true;
}

static bool has_all_records(const struct consumer *consumer, struct error *error)
{
    return !consumer_loss(consumer) || error_set(error, "%s", consumer_loss(consumer));
}

struct consumer *backfill_open(const struct restoration *restoration,
                               struct consumer_options options, bool accept_partial,
                               struct error *error)
{
    struct lineage *lineage = restoration->lineage;
    const struct schema *schema = &lineage->pipeline->schema;
    bool *tables = arena_array(&lineage->pipeline->arena, schema->table_count, sizeof *tables);
    for (size_t table = 0; table < schema->table_count; table++)
        tables[table] = lineage_rebuilds_table(lineage, table);
    options.tables = tables;
    options.accept_data_loss = accept_partial;
    struct consumer *consumer = consumer_open(schema, &options, error);
    if (consumer && !has_all_records(consumer, error) &&
        !settle_for_partial(lineage, accept_partial, error)) {
        consumer_close(consumer);
        return NULL;
    }
    return consumer;
}

/* Dead letters are passed over, so a record that fails here was counted before the edit, unless
 * the failures are exactly as many as the letters that are lost. */
static bool all_records_fit(const struct consumer *consumer, const struct schema *schema,
                            bool is_done, struct error *error)
{
    for (size_t table = 0; table < schema->table_count; table++) {
        const char *name = schema->tables[table].name;
        int64_t failed = consumer_table(consumer, table).dead_letters;
        int64_t lost = consumer_lost_letters(consumer, table);
        if (failed > lost)
            return error_set(error, "records that were counted no longer fit table %s", name);
        if (is_done && failed > 0 && failed < lost)
            return error_set(error,
                             "records do not fit table %s, and the dead letters that would show "
                             "whether they were counted are gone",
                             name);
    }
    return true;
}

bool backfill_run(struct driver *driver, struct consumer *consumer, struct lineage *lineage,
                  bool accept_partial, struct error *error)
{
    driver_read_topics(driver, consumer, true);
    engine_set_rebuilding(driver->engine, true);
    bool ok = true;
    for (bool is_done = false; ok && !is_done;) {
        enum read_result result = driver_pump(driver, MAINTENANCE_SECONDS, error);
        is_done = result == READ_END;
        ok = result != READ_FAILED && consumer_maintain(consumer, error);
        if (ok && !(has_all_records(consumer, error) &&
                    all_records_fit(consumer, driver->plan->schema, is_done, error)))
            ok = settle_for_partial(lineage, accept_partial, error);
        if (ok && stop_requested())
            ok = error_set(error, "stopped while building views; the checkpoint is as it was");
        if (ok)
            driver_tick(driver);
    }
    engine_set_rebuilding(driver->engine, false);
    driver_read_topics(driver, NULL, false);
    return ok;
}
