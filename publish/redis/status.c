#include "publish/redis/status.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/clock.h"
#include "core/format.h"
#include "core/json.h"
#include "core/parse.h"
#include "core/timezone.h"
#include "publish/redis/view_kind.h"
#include "publish/view_rows.h"

static void describe_list(struct buffer *out, const char *label, const struct view_schema *view,
                          struct column_list list)
{
    buffer_printf(out, ",\"%s\":[", label);
    for (size_t i = 0; i < list.count; i++)
        format_json_after(out, i > 0 ? "," : "", view->columns[list.indexes[i]].name);
    buffer_append_byte(out, ']');
}

static void describe_view(struct buffer *out, const struct view_schema *view)
{
    struct arena arena = {0};
    const struct column *columns = view_shown_columns(view, &arena);
    format_json_after(out, "{\"name\":", view->name);
    format_json_after(out, ",\"kind\":", view_kind_name(view_kind_of(view)));
    buffer_printf(out, ",\"single_row\":%s,\"columns\":[", view->single_row ? "true" : "false");
    for (size_t i = 0; i < view->visible_count; i++) {
        format_json_after(out, i > 0 ? ",{\"name\":" : "{\"name\":", columns[i].name);
        format_json_after(out, ",\"type\":", type_name(columns[i].type).text);
        buffer_append_byte(out, '}');
    }
    buffer_append_string(out, "],\"order\":[");
    for (size_t i = 0; i < view->order_count; i++) {
        struct sort_column sort = view->order[i];
        format_json_after(out, i > 0 ? ",{\"column\":" : "{\"column\":", columns[sort.column].name);
        buffer_printf(out, ",\"descending\":%s}", sort.direction.descending ? "true" : "false");
    }
    buffer_append_byte(out, ']');
    describe_list(out, "key", view, view->key);
    describe_list(out, "group", view, view->group);
    if (view_kind_of(view) == VIEW_BOARD && view_score_column(view) != NO_COLUMN)
        format_json_after(out, ",\"score\":", columns[view_score_column(view)].name);
    format_json_after(out, ",\"sql\":", view->sql ? view->sql : "");
    buffer_append_byte(out, '}');
    arena_free(&arena);
}

static void describe_offsets(struct buffer *out, const struct snapshot *snapshot)
{
    const struct position *positions = snapshot->positions;
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < snapshot->position_count; i++) {
        bool same_topic = i > 0 && strcmp(positions[i].topic, positions[i - 1].topic) == 0;
        if (!same_topic)
            format_json_after(out, i > 0 ? "}," : "", positions[i].topic);
        buffer_printf(out, "%s\"%" PRId32 "\":%" PRId64, same_topic ? "," : ":{",
                      positions[i].partition, positions[i].offset);
    }
    buffer_append_string(out, snapshot->position_count > 0 ? "}}" : "}");
}

static void describe_stream_times(struct buffer *out, const struct schema *schema,
                                  const int64_t *times)
{
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < schema->table_count; i++) {
        format_json_after(out, i > 0 ? "," : "", schema->tables[i].name);
        buffer_append_byte(out, ':');
        format_json(out, type_of(TYPE_TIMESTAMP),
                    (struct value){.integer = times[i], .is_null = times[i] == NO_TIME});
    }
    buffer_append_byte(out, '}');
}

struct fields {
    struct commands *out;
    struct text key;
    struct buffer name, value;
};

/* Sets a field to what `value` holds, and empties that. */
static void put(struct fields *fields, const char *name, const char *view)
{
    fields->name.length = 0;
    buffer_append_string(&fields->name, name);
    buffer_append_string(&fields->name, view);
    commands_extend(fields->out, "HSET", fields->key);
    commands_text(fields->out, buffer_text(&fields->name));
    commands_text(fields->out, buffer_text(&fields->value));
    fields->value.length = 0;
}

static void put_integer(struct fields *fields, const char *name, const char *view, int64_t integer)
{
    buffer_printf(&fields->value, "%" PRId64, integer);
    put(fields, name, view);
}

static void put_string(struct fields *fields, const char *name, const char *view, const char *text)
{
    buffer_append_string(&fields->value, text);
    put(fields, name, view);
}

static void put_description(struct fields *fields, const struct status *status)
{
    const struct schema *schema = status->schema;
    buffer_append_byte(&fields->value, '[');
    for (size_t i = 0; i < schema->view_count; i++) {
        if (schema->views[i].publish)
            format_json_after(&fields->value, fields->value.length > 1 ? "," : "",
                              schema->views[i].name);
    }
    put_string(fields, "views", "", "]");
    for (size_t i = 0; i < schema->view_count; i++) {
        if (!schema->views[i].publish)
            continue;
        describe_view(&fields->value, &schema->views[i]);
        put(fields, STATUS_VIEW, schema->views[i].name);
    }
    put_string(fields, "timezone", "", schema->timezone ? timezone_name(schema->timezone) : "UTC");
    put_string(fields, "identity", "", status->identity);
}

static int64_t total_weight(const struct rowset *rows)
{
    int64_t total = 0;
    for (size_t i = 0; i < rows->batch_count; i++) {
        for (size_t row = 0; row < rows->batches[i].row_count; row++)
            total += batch_weight(&rows->batches[i], row);
    }
    return total;
}

static void put_view(struct fields *fields, struct status *status, const struct snapshot *snapshot,
                     size_t index)
{
    const char *name = status->schema->views[index].name;
    const struct view_snapshot *now = &snapshot->views[index];
    struct view_status *view = &status->views[index];
    if (snapshot->full || view->changed == status->snapshot) {
        view->rows = (snapshot->full ? 0 : view->rows) + total_weight(&now->rows);
        put_integer(fields, STATUS_ROWS, name, view->rows);
        put_integer(fields, STATUS_CHANGED, name, status->snapshot);
    }
    if (snapshot->full || view->failed_rows != now->failed_rows) {
        view->failed_rows = now->failed_rows;
        put_integer(fields, STATUS_FAILED, name, now->failed_rows);
        put_string(fields, STATUS_FAILURE, name, now->failed_rows ? now->failure.message : "");
    }
}

void status_write(struct status *status, const struct snapshot *snapshot, struct commands *out)
{
    struct fields fields = {.out = out, .key = status->keys->status};
    if (snapshot->full) {
        commands_on(out, "SADD", text_of(KEY_PIPELINES));
        commands_string(out, status->keys->name);
        commands_unlink(out, fields.key);
        put_description(&fields, status);
    }
    for (size_t i = 0; i < status->schema->view_count; i++) {
        if (status->schema->views[i].publish)
            put_view(&fields, status, snapshot, i);
    }
    put_integer(&fields, "snapshot", "", status->snapshot);
    put_integer(&fields, "time", "", clock_utc_micros() / 1000);
    put_integer(&fields, "lag", "", snapshot->lag < 0 ? -1 : snapshot->lag);
    describe_offsets(&fields.value, snapshot);
    put(&fields, "offsets", "");
    describe_stream_times(&fields.value, status->schema, snapshot->stream_times);
    put(&fields, "stream_times", "");
    buffer_append_text(&fields.value, buffer_text(&snapshot->status));
    put_string(&fields, "status", "", snapshot->status.length > 0 ? "" : "{}");
    buffer_free(&fields.name);
    buffer_free(&fields.value);
}

bool status_is_ahead(struct text offsets, const struct position *positions, size_t count)
{
    struct json_parser *parser = json_parser_create();
    const struct json_node *topics = offsets.length > 0 ? json_parse(parser, offsets) : NULL;
    bool is_ahead = false;
    for (size_t i = 0; topics && i < count && !is_ahead; i++) {
        char partition[sizeof "-2147483648"];
        (void)snprintf(partition, sizeof partition, "%" PRId32, positions[i].partition);
        const struct json_node *topic = json_member(topics, text_of(positions[i].topic));
        const struct json_node *found = topic ? json_member(topic, text_of(partition)) : NULL;
        struct value offset;
        is_ahead = found &&
                   parse_value(found->text, type_of(TYPE_BIGINT), NULL, &offset) == PARSE_OK &&
                   offset.integer > positions[i].offset;
    }
    json_parser_destroy(parser);
    return is_ahead;
}
