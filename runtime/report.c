#include "runtime/report.h"

#include <inttypes.h>

#include "core/format.h"
#include "runtime/watchdog.h"

void report_add_consumer(struct report *report, const struct consumer *consumer,
                         struct arena *arena)
{
    const struct schema *schema = report->schema;
    report->tables = arena_array(arena, schema->table_count, sizeof *report->tables);
    for (size_t table = 0; table < schema->table_count; table++) {
        struct table_status status = consumer_table(consumer, table);
        report->tables[table] = (struct table_report){status.rows, status.dead_letters, status.lag};
    }
    report->position_count = consumer_partition_count(consumer);
    report->positions = arena_array(arena, report->position_count, sizeof *report->positions);
    for (size_t i = 0; i < report->position_count; i++) {
        struct partition_status status = consumer_partition(consumer, i);
        const char *topic = schema->tables[status.table].topic;
        report->positions[i] = (struct position){topic, status.partition, status.offset};
    }
}

/* Starts a member of the object that is open. */
static void write_name(struct buffer *out, const char *name)
{
    if (out->bytes[out->length - 1] != '{')
        buffer_append_byte(out, ',');
    format_json_string(out, text_of(name));
    buffer_append_byte(out, ':');
}

static void write_checkpoint(struct buffer *out, struct checkpoint_stats stats)
{
    write_name(out, "checkpoint");
    if (stats.utc_micros == 0) {
        buffer_append_string(out, "null");
        return;
    }
    buffer_printf(out,
                  "{\"time\":%.3f,\"bytes\":%" PRIu64 ",\"seconds\":%.3f,\"pause_seconds\":%.3f}",
                  (double)stats.utc_micros / 1e6, stats.bytes, stats.seconds, stats.pause_seconds);
}

static void write_tables(struct buffer *out, const struct report *report)
{
    const struct schema *schema = report->schema;
    write_name(out, "tables");
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < schema->table_count; i++) {
        struct table_report table = report->tables[i];
        write_name(out, schema->tables[i].name);
        buffer_printf(out, "{\"rows\":%" PRId64 ",\"rejects\":%" PRId64, table.rows, table.rejects);
        if (table.lag >= 0 && !report->is_disconnected)
            buffer_printf(out, ",\"lag\":%" PRId64, table.lag);
        int64_t lead = strays_last_lead(report->strays, i);
        if (lead > 0)
            buffer_printf(out, ",\"ahead_seconds\":%.0f", (double)lead / 1e6);
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, '}');
}

static void write_views(struct buffer *out, const struct report *report)
{
    const struct schema *schema = report->schema;
    write_name(out, "views");
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < schema->view_count; i++) {
        if (!schema->views[i].publish)
            continue;
        write_name(out, schema->views[i].name);
        buffer_printf(out, "{\"bytes\":%" PRId64 ",\"partial\":%s}",
                      engine_view_bytes(report->engine, i),
                      report->views && report->views[i].is_partial ? "true" : "false");
    }
    buffer_append_byte(out, '}');
}

static void write_backfill(struct buffer *out, struct edit_report edit)
{
    write_name(out, "backfill");
    buffer_printf(out, "{\"done\":%" PRId64 ",\"total\":%" PRId64 ",\"views\":[", edit.extent.done,
                  edit.extent.total);
    const struct schema *schema = &edit.lineage->pipeline->schema;
    for (size_t view = 0, count = 0; view < schema->view_count; view++) {
        if (!lineage_rebuilds_view(edit.lineage, view))
            continue;
        buffer_append_string(out, count++ ? "," : "");
        format_json_string(out, text_of(schema->views[view].name));
    }
    buffer_append_string(out, "]}");
}

void report_write(struct buffer *out, const struct report *report)
{
    buffer_printf(out, "{\"rows_per_second\":%.0f,\"interval\":%g,\"finished\":%s",
                  report->rows_per_second, report->interval,
                  report->is_finished ? "true" : "false");
    buffer_printf(out, ",\"memory_bytes\":%" PRIu64 ",\"memory_limit\":%" PRIu64, memory_in_use(),
                  report->memory_limit);
    write_checkpoint(out, report->checkpoint);
    write_tables(out, report);
    write_views(out, report);
    if (report->edit.lineage)
        write_backfill(out, report->edit);
    if (report->edit.failure.length > 0) {
        write_name(out, "refused_edit");
        format_json_string(out, report->edit.failure);
    }
    if (report->instances) {
        write_name(out, "instances");
        buffer_append_string(out, report->instances);
    }
    buffer_append_byte(out, '}');
}
