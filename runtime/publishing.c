#include "runtime/publishing.h"

#include "core/clock.h"
#include "core/log.h"
#include "publish/key_guard.h"

/* How long the last snapshot waits for a Redis that is away. */
static const double PATIENCE_SECONDS = 10;
static const double RETRY_SECONDS = 1;

/* The rate of rows is taken over at least this long. */
static const double RATE_SECONDS = 0.8;

static bool is_in_cluster(const struct publishing *publishing)
{
    return publishing->options.term > 0;
}

static void take_schema(struct publishing *publishing, const struct schema *schema)
{
    publishing->schema = schema;
    publishing->guards = memory_zeroed(schema->view_count, sizeof(struct key_guard *));
    publishing->is_withdrawn = memory_zeroed(schema->view_count, sizeof(bool));
    publishing->due = publishing->reported_at = 0;
}

static void drop_schema(struct publishing *publishing)
{
    for (size_t view = 0; view < publishing->schema->view_count; view++)
        key_guard_destroy(publishing->guards[view]);
    memory_free(publishing->guards);
    memory_free(publishing->is_withdrawn);
}

struct publishing *publishing_create(const struct schema *schema, struct publisher_options options)
{
    struct publishing *publishing = memory_zeroed(1, sizeof *publishing);
    publishing->options = options;
    buffer_append_text(&publishing->saved, options.saved);
    take_schema(publishing, schema);
    return publishing;
}

void publishing_destroy(struct publishing *publishing)
{
    if (!publishing)
        return;
    publisher_stop(publishing->publisher);
    drop_schema(publishing);
    buffer_free(&publishing->saved);
    memory_free(publishing);
}

bool publishing_save(struct publishing *publishing)
{
    if (!publishing->publisher)
        return false;
    struct buffer before = publishing->saved;
    publishing->saved = (struct buffer){0};
    publishing->saved_count = publisher_save(publishing->publisher, &publishing->saved);
    bool has_changed = !text_equal(buffer_text(&before), buffer_text(&publishing->saved));
    buffer_free(&before);
    return has_changed;
}

static void disconnect(struct publishing *publishing)
{
    struct error ignored; /* only the write in progress is waited for: it may add an erasure */
    if (publishing->publisher)
        publisher_wait(publishing->publisher, 0, &ignored);
    publishing_save(publishing);
    publisher_stop(publishing->publisher);
    publishing->publisher = NULL;
    publishing->saved_count = publishing->durable_count = 0;
}

/* In a cluster an earlier term can slip in after Redis is flushed, so being fenced is not final:
 * it is the terms that settle it. */
bool publishing_connect(struct publishing *publishing, struct error *error)
{
    if (publishing->publisher && publisher_check(publishing->publisher, error))
        return true;
    if (publishing->publisher && !is_in_cluster(publishing))
        return false;
    disconnect(publishing);
    publishing->options.saved = buffer_text(&publishing->saved);
    publishing->publisher = publisher_start(publishing->schema, &publishing->options, error);
    return publishing->publisher;
}

void publishing_change_schema(struct publishing *publishing, const struct schema *schema)
{
    disconnect(publishing);
    drop_schema(publishing);
    take_schema(publishing, schema);
}

void publishing_note_durable(struct publishing *publishing)
{
    publishing->durable_count = publishing->saved_count;
    if (publishing->publisher)
        publisher_note_durable(publishing->publisher, publishing->durable_count);
}

bool publishing_awaits_checkpoint(struct publishing *publishing)
{
    return publishing->publisher &&
           publisher_stats(publishing->publisher).forgotten_count > publishing->durable_count;
}

static void publish_if_ready(struct publisher *publisher, snapshot_filler *fill, void *context)
{
    struct snapshot *snapshot = publisher_begin(publisher);
    if (snapshot) {
        fill(context, snapshot);
        publisher_commit(publisher);
    }
}

bool publishing_offer(struct publishing *publishing, snapshot_filler *fill, void *context,
                      struct error *error)
{
    double now = clock_seconds();
    if (now < publishing->due)
        return true;
    bool is_ready = publishing_connect(publishing, error);
    if (!is_ready && publishing->publisher)
        return false;
    if (is_ready)
        publish_if_ready(publishing->publisher, fill, context);
    else if (!publishing->has_warned)
        log_warning("%s; will try again", error->message);
    publishing->has_warned = !is_ready;
    publishing->due = is_ready ? now + publishing->rest_seconds : clock_seconds() + RETRY_SECONDS;
    return true;
}

bool publishing_finish(struct publishing *publishing, snapshot_filler *fill, void *context,
                       struct error *error)
{
    if (!publishing_connect(publishing, error))
        return false;
    enum publish_result result = publisher_wait(publishing->publisher, PATIENCE_SECONDS, error);
    if (result == PUBLISH_FAILED)
        return false;
    do {
        publish_if_ready(publishing->publisher, fill, context);
        result = publisher_wait(publishing->publisher, PATIENCE_SECONDS, error);
    } while (result == PUBLISH_AGAIN);
    return result == PUBLISH_DONE;
}

static void log_withdrawal(struct publishing *publishing, size_t view,
                           const struct view_snapshot *now)
{
    const char *name = publishing->schema->views[view].name;
    bool is_withdrawn = now->failed_rows != 0;
    if (is_withdrawn && !publishing->is_withdrawn[view])
        log_warning("view %s is withdrawn, because an expression fails: %s", name,
                    now->failure.message);
    if (!is_withdrawn && publishing->is_withdrawn[view])
        log_info("view %s is right again", name);
    publishing->is_withdrawn[view] = is_withdrawn;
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

static void guard_keys(struct publishing *publishing, size_t view, struct snapshot *snapshot)
{
    struct key_guard **guard = &publishing->guards[view];
    if (snapshot->full) {
        key_guard_destroy(*guard);
        *guard = key_guard_create(&publishing->schema->views[view]);
    }
    if (*guard)
        key_guard_apply(*guard, &snapshot->views[view].rows);
}

static void measure_rate(struct publishing *publishing, int64_t rows)
{
    double now = clock_seconds();
    if (publishing->reported_at > 0 && now - publishing->reported_at < RATE_SECONDS)
        return;
    if (publishing->reported_at > 0)
        publishing->rows_per_second =
            (double)(rows - publishing->reported_rows) / (now - publishing->reported_at);
    publishing->reported_at = now;
    publishing->reported_rows = rows;
}

void publishing_fill(struct publishing *publishing, struct report *report,
                     struct snapshot *snapshot)
{
    const struct schema *schema = publishing->schema;
    for (size_t view = 0; view < schema->view_count; view++) {
        if (!schema->views[view].publish)
            continue;
        fill_view(report->engine, view, snapshot->full, &snapshot->views[view]);
        log_withdrawal(publishing, view, &snapshot->views[view]);
        if (is_in_cluster(publishing))
            guard_keys(publishing, view, snapshot);
    }

    int64_t rows = 0, lag = 0;
    for (size_t table = 0; table < schema->table_count; table++) {
        snapshot->stream_times[table] = engine_stream_time(report->engine, table);
        lag += report->tables[table].lag;
        rows += report->tables[table].rows;
    }
    snapshot->lag = report->is_disconnected ? -1 : lag;
    snapshot->positions = report->positions;
    snapshot->position_count = report->position_count;
    measure_rate(publishing, rows);
    report->rows_per_second = report->is_finished ? 0 : publishing->rows_per_second;
    report_write(&snapshot->status, report);
}
