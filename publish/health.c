#include "publish/health.h"

#include <math.h>

#include "core/clock.h"
#include "core/format.h"
#include "core/parse.h"

/* A snapshot comes at every interval, changes or not. */
static const double STALE_INTERVALS = 4, STALE_SECONDS_MIN = 5;

static const struct json_node *member(const struct json_node *object, const char *name)
{
    return object ? json_member(object, text_of(name)) : NULL;
}

static double figure(const struct json_node *object, const char *name)
{
    const struct json_node *node = member(object, name);
    struct value value;
    bool known = node && node->kind == JSON_NUMBER &&
                 parse_value(node->text, type_of(TYPE_DOUBLE), NULL, &value) == PARSE_OK;
    return known && value.real >= 0 ? value.real : NAN;
}

static bool is_set(const struct json_node *object, const char *name)
{
    const struct json_node *node = member(object, name);
    return node && text_equal(node->text, text_of("true"));
}

static struct text as_json(const struct json_node *node, struct arena *arena)
{
    if (!node)
        return text_of("null");
    struct buffer json = {0};
    json_write(&json, node);
    struct text text = arena_text(arena, buffer_text(&json));
    buffer_free(&json);
    return text;
}

static struct value as_text(const struct json_node *node, struct arena *arena)
{
    return node && node->kind == JSON_STRING ? (struct value){.text = arena_text(arena, node->text)}
                                             : (struct value){.text = {0}, .is_null = true};
}

static void read_tables(struct health *health, const struct json_node *tables, struct arena *arena)
{
    if (!tables || tables->kind != JSON_OBJECT)
        return;
    health->table_count = tables->count;
    health->tables = arena_array(arena, tables->count, sizeof *health->tables);
    const struct json_node *name = json_first(tables);
    for (size_t i = 0; i < tables->count; i++, name = json_next(name + 1)) {
        health->tables[i] = (struct table_health){
            .name = arena_string(arena, name->text),
            .rows = figure(name + 1, "rows"),
            .rejects = figure(name + 1, "rejects"),
            .lag = figure(name + 1, "lag"),
            .ahead_seconds = figure(name + 1, "ahead_seconds"),
        };
    }
}

static void read_instances(struct health *health, const struct json_node *list, struct arena *arena)
{
    if (!list || list->kind != JSON_ARRAY)
        return;
    health->instance_count = list->count;
    health->instances = arena_array(arena, list->count, sizeof *health->instances);
    const struct json_node *instance = json_first(list);
    for (size_t i = 0; i < list->count; i++, instance = json_next(instance)) {
        const struct json_node *id = member(instance, "id");
        health->instances[i] = (struct instance_health){
            .id = id ? arena_string(arena, id->text) : "",
            .shards = as_json(member(instance, "shards"), arena),
            .partitions = as_json(member(instance, "partitions"), arena),
            .memory_bytes = figure(instance, "memory_bytes"),
            .state_bytes = figure(instance, "state_bytes"),
        };
    }
}

static void read_report(struct health *health, const struct json_node *report, struct arena *arena)
{
    health->interval = figure(report, "interval");
    health->rows_per_second = figure(report, "rows_per_second");
    health->memory_bytes = figure(report, "memory_bytes");
    health->memory_limit = figure(report, "memory_limit");
    health->is_finished = is_set(report, "finished");

    const struct json_node *checkpoint = member(report, "checkpoint");
    health->checkpoint = (struct checkpoint_health){
        .time = figure(checkpoint, "time"),
        .bytes = figure(checkpoint, "bytes"),
        .seconds = figure(checkpoint, "seconds"),
        .pause_seconds = figure(checkpoint, "pause_seconds"),
    };
    const struct json_node *backfill = member(report, "backfill");
    health->backfill = (struct backfill_health){figure(backfill, "done"), figure(backfill, "total"),
                                                as_json(member(backfill, "views"), arena)};
    health->refused_edit = as_text(member(report, "refused_edit"), arena);
    health->views = arena_array(arena, health->status.view_count, sizeof *health->views);
    for (size_t i = 0; i < health->status.view_count; i++) {
        const struct json_node *view =
            member(member(report, "views"), health->status.views[i].name);
        health->views[i] = (struct view_health){figure(view, "bytes"), is_set(view, "partial")};
    }
    read_tables(health, member(report, "tables"), arena);
    read_instances(health, member(report, "instances"), arena);
}

static void read_stream_times(struct health *health, const struct json_node *times,
                              struct arena *arena)
{
    for (size_t i = 0; i < health->table_count; i++)
        health->tables[i].stream_time = as_text(member(times, health->tables[i].name), arena);
}

bool health_read(struct published *published, struct arena *arena, struct health *health,
                 struct error *error)
{
    *health = (struct health){.pipeline = arena_string(arena, text_of(published->keys.name))};
    if (!published_read_status(published, arena, &health->status, error))
        return false;
    health->time = (double)health->status.utc_millis / 1e3;
    health->lag = health->status.lag < 0 ? NAN : (double)health->status.lag;

    struct json_parser *parser = json_parser_create();
    read_report(health, json_parse(parser, health->status.status), arena);
    read_stream_times(health, json_parse(parser, health->status.stream_times), arena);
    json_parser_destroy(parser);
    return true;
}

double health_age(double time)
{
    double age = round((double)clock_utc_micros() / 1e3 - time * 1e3) / 1e3;
    return age < 0 ? 0 : age;
}

static bool is_overdue(const struct health *health)
{
    return !health->is_finished &&
           health_age(health->time) > fmax(STALE_SECONDS_MIN, STALE_INTERVALS * health->interval);
}

/* A later snapshot that knows the lag overrules the notice: Kafka is back, or only one instance of
 * a cluster is cut off and the others carry on. */
bool health_is_disconnected(const struct health *health)
{
    const struct published_status *status = &health->status;
    bool is_overruled =
        status->utc_millis > status->outage_millis && !isnan(health->lag) && !is_overdue(health);
    return status->outage.length > 0 && !health->is_finished && !is_overruled;
}

bool health_is_stale(const struct health *health)
{
    return is_overdue(health) || health_is_disconnected(health);
}

double health_lag(const struct health *health, double published_lag)
{
    return health_is_stale(health) ? NAN : published_lag;
}

const char *health_state(const struct health *health)
{
    if (health->is_finished)
        return "finished";
    if (health_is_disconnected(health))
        return "disconnected";
    return health_is_stale(health) ? "stale" : "live";
}

/* Each of these appends a value after whatever JSON should stand before it. */
static void write_figure(struct buffer *out, const char *before, double value)
{
    buffer_append_string(out, before);
    if (isfinite(value))
        buffer_printf(out, "%.15g", value);
    else
        buffer_append_string(out, "null");
}

static void write_raw(struct buffer *out, const char *before, struct text json)
{
    buffer_append_string(out, before);
    buffer_append_text(out, json);
}

static void write_checkpoint(struct buffer *out, struct checkpoint_health checkpoint)
{
    if (isnan(checkpoint.time)) {
        buffer_append_string(out, ",\"checkpoint\":null");
        return;
    }
    write_figure(out, ",\"checkpoint\":{\"age_seconds\":", health_age(checkpoint.time));
    write_figure(out, ",\"bytes\":", checkpoint.bytes);
    write_figure(out, ",\"seconds\":", checkpoint.seconds);
    write_figure(out, ",\"pause_seconds\":", checkpoint.pause_seconds);
    buffer_append_byte(out, '}');
}

static void write_edit(struct buffer *out, const struct health *health)
{
    buffer_append_string(out, ",\"refused_edit\":");
    format_json(out, type_of(TYPE_TEXT), health->refused_edit);
    if (isnan(health->backfill.total)) {
        buffer_append_string(out, ",\"backfill\":null");
        return;
    }
    write_figure(out, ",\"backfill\":{\"done\":", health->backfill.done);
    write_figure(out, ",\"total\":", health->backfill.total);
    write_raw(out, ",\"views\":", health->backfill.views);
    buffer_append_byte(out, '}');
}

static void write_tables(struct buffer *out, const struct health *health)
{
    buffer_append_string(out, ",\"tables\":[");
    for (size_t i = 0; i < health->table_count; i++) {
        const struct table_health *table = &health->tables[i];
        format_json_after(out, i > 0 ? ",{\"name\":" : "{\"name\":", table->name);
        write_figure(out, ",\"rows\":", table->rows);
        write_figure(out, ",\"rejects\":", table->rejects);
        write_figure(out, ",\"lag\":", health_lag(health, table->lag));
        write_figure(out, ",\"ahead_seconds\":", table->ahead_seconds);
        buffer_append_string(out, ",\"stream_time\":");
        format_json(out, type_of(TYPE_TEXT), table->stream_time);
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

static void write_views(struct buffer *out, const struct health *health)
{
    buffer_append_string(out, ",\"views\":[");
    for (size_t i = 0; i < health->status.view_count; i++) {
        const struct published_view *view = &health->status.views[i];
        format_json_after(out, i > 0 ? ",{\"name\":" : "{\"name\":", view->name);
        write_figure(out, ",\"rows\":", (double)view->rows);
        write_figure(out, ",\"bytes\":", health->views[i].bytes);
        write_raw(out, ",\"partial\":", text_of(health->views[i].is_partial ? "true" : "false"));
        write_figure(out, ",\"failed_rows\":", (double)view->failed_rows);
        buffer_append_string(out, ",\"failure\":");
        format_json(out, type_of(TYPE_TEXT),
                    (struct value){.text = view->failure, .is_null = view->failed_rows == 0});
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

static void write_instances(struct buffer *out, const struct health *health)
{
    buffer_append_string(out, ",\"instances\":[");
    for (size_t i = 0; i < health->instance_count; i++) {
        const struct instance_health *instance = &health->instances[i];
        format_json_after(out, i > 0 ? ",{\"id\":" : "{\"id\":", instance->id);
        write_raw(out, ",\"shards\":", instance->shards);
        write_raw(out, ",\"partitions\":", instance->partitions);
        write_figure(out, ",\"memory_bytes\":", instance->memory_bytes);
        write_figure(out, ",\"state_bytes\":", instance->state_bytes);
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

void health_write_json(struct buffer *out, const struct health *health)
{
    format_json_after(out, "{\"pipeline\":", health->pipeline);
    format_json_after(out, ",\"state\":", health_state(health));
    buffer_append_string(out, ",\"outage\":");
    format_json(
        out, type_of(TYPE_TEXT),
        (struct value){.text = health->status.outage, .is_null = !health_is_disconnected(health)});
    write_figure(out, ",\"snapshot\":", (double)health->status.snapshot);
    write_figure(out, ",\"time\":", health->time);
    write_figure(out, ",\"age_seconds\":", health_age(health->time));
    format_json_after(out, ",\"timezone\":", health->status.timezone.bytes);
    write_figure(out, ",\"rows_per_second\":", health->rows_per_second);
    write_figure(out, ",\"lag\":", health_lag(health, health->lag));
    write_figure(out, ",\"memory_bytes\":", health->memory_bytes);
    write_figure(out, ",\"memory_limit\":", health->memory_limit);
    write_checkpoint(out, health->checkpoint);
    write_edit(out, health);
    write_tables(out, health);
    write_views(out, health);
    write_instances(out, health);
    buffer_append_byte(out, '}');
}
