/* Finding a pipeline, and what its status hash says. Rows are read in published_rows.c. */
#include "publish/redis/published.h"

#include <stdlib.h>

#include "core/json.h"
#include "core/parse.h"
#include "publish/redis/status.h"

/* Those whose status hash is still there. */
static bool list_pipelines(struct published *published, struct dictionary *names,
                           struct error *error)
{
    struct commands *commands = &published->commands;
    commands_on(commands, "SMEMBERS", text_of(KEY_PIPELINES));
    redisReply **replies = redis_run(published->redis, commands, error);
    if (!replies)
        return false;
    size_t count = replies[0]->elements;
    const char **listed = arena_array(&published->arena, count, sizeof *listed);
    for (size_t i = 0; i < count; i++) {
        listed[i] = arena_string(&published->arena, reply_text(replies[0]->element[i]));
        commands_on(commands, "EXISTS", pipeline_keys_create(&published->arena, listed[i]).status);
    }
    replies = redis_run(published->redis, commands, error);
    for (size_t i = 0; replies && i < count; i++) {
        if (reply_integer(replies[i]))
            dictionary_add(names, text_of(listed[i]));
    }
    return replies != NULL;
}

static bool choose_pipeline(struct published *published, const struct dictionary *names,
                            const char *wanted, struct error *error)
{
    struct text *sorted = dictionary_sorted_keys(names, &published->arena);
    if (wanted ? dictionary_find(names, text_of(wanted)) != NULL : names->count == 1) {
        published->keys =
            pipeline_keys_create(&published->arena, wanted ? wanted : sorted[0].bytes);
        return true;
    }
    if (names->count == 0)
        return redis_fail(published->redis, error,
                          "no pipeline has published here: start `tally serve` or `tally run "
                          "--redis`");
    struct buffer *list = &published->key;
    for (size_t i = 0; i < names->count; i++)
        buffer_printf(list, "%s%s", i > 0 ? ", " : "", sorted[i].bytes);
    if (wanted)
        return redis_fail(published->redis, error, "there is no pipeline '%s', only %s", wanted,
                          buffer_string(list));
    return redis_fail(published->redis, error, "choose a pipeline with --pipeline: %s",
                      buffer_string(list));
}

struct published *published_open(const char *url, const char *pipeline, struct error *error)
{
    struct published *published = memory_zeroed(1, sizeof *published);
    struct dictionary names = dictionary_create(0);
    published->redis = redis_connect(url, error);
    bool found = published->redis && list_pipelines(published, &names, error) &&
                 choose_pipeline(published, &names, pipeline, error);
    dictionary_free(&names);
    if (found)
        return published;
    published_close(published);
    return NULL;
}

void published_close(struct published *published)
{
    if (!published)
        return;
    redis_close(published->redis);
    commands_free(&published->commands);
    buffer_free(&published->key);
    json_parser_destroy(published->parser);
    arena_free(&published->arena);
    memory_free(published);
}

static const struct json_node *parse(struct published *published, struct text text)
{
    if (!published->parser)
        published->parser = json_parser_create();
    return json_parse(published->parser, text);
}

/* An absent member reads as null. */
static const struct json_node *member(const struct json_node *object, const char *name)
{
    static const struct json_node ABSENT = {.kind = JSON_NULL, .span = 1};
    const struct json_node *found = object ? json_member(object, text_of(name)) : NULL;
    return found ? found : &ABSENT;
}

static struct type type_for_showing(struct text name, struct text zone, struct arena *arena)
{
    static const enum type_id STRINGS[] = {TYPE_TEXT, TYPE_DATE, TYPE_TIME, TYPE_INTERVAL};
    for (size_t i = 0; i < COUNT_OF(STRINGS); i++) {
        if (text_equal(name, text_of(type_name(type_of(STRINGS[i])).text)))
            return type_of(TYPE_TEXT);
    }
    /* A zone that this machine lacks leaves the same instants, shown in UTC. */
    if (text_equal(name, text_of("TIMESTAMPTZ")))
        return type_instant(timezone_open(arena, arena_string(arena, zone), &(struct error){0}));
    return type_of(text_equal(name, text_of("TIMESTAMP")) ? TYPE_TIMESTAMP : TYPE_JSON);
}

static bool read_description(struct published *published, struct published_view *view,
                             struct text zone, struct arena *arena)
{
    const struct json_node *root = parse(published, view->description);
    const struct json_node *columns = member(root, "columns");
    if (columns->kind != JSON_ARRAY || columns->count == 0)
        return false;
    view->column_count = columns->count;
    view->columns = arena_array(arena, columns->count, sizeof *view->columns);
    const struct json_node *column = json_first(columns);
    for (size_t i = 0; i < columns->count; i++, column = json_next(column)) {
        view->columns[i].name = arena_string(arena, member(column, "name")->text);
        view->columns[i].type = type_for_showing(member(column, "type")->text, zone, arena);
    }
    view->group_column_count = member(root, "group")->count;
    for (view->kind = VIEW_BOARD; view->kind <= VIEW_TAGS; view->kind++) {
        if (text_equal(member(root, "kind")->text, text_of(view_kind_name(view->kind))))
            return true;
    }
    return false;
}

struct status_fields {
    struct dictionary values; /* of struct text, NUL-terminated, in the arena */
    struct arena *arena;
};

static struct text field(const struct status_fields *fields, const char *name, const char *view)
{
    const struct text *value =
        dictionary_find(&fields->values, text_of(arena_printf(fields->arena, "%s%s", name, view)));
    return value ? *value : text_of("");
}

static int64_t integer_field(const struct status_fields *fields, const char *name, const char *view)
{
    return strtoll(field(fields, name, view).bytes, NULL, 10);
}

static bool read_fields(struct published *published, const struct status_fields *fields,
                        struct published_status *status)
{
    const struct json_node *names = parse(published, field(fields, "views", ""));
    if (!names || names->kind != JSON_ARRAY)
        return false;
    *status = (struct published_status){
        .snapshot = integer_field(fields, "snapshot", ""),
        .utc_millis = integer_field(fields, "time", ""),
        .lag = integer_field(fields, "lag", ""),
        .timezone = field(fields, "timezone", ""),
        .offsets = field(fields, "offsets", ""),
        .stream_times = field(fields, "stream_times", ""),
        .status = field(fields, "status", ""),
        .views = arena_array(fields->arena, names->count, sizeof *status->views),
        .view_count = names->count,
    };
    const struct json_node *node = json_first(names);
    for (size_t i = 0; i < status->view_count; i++, node = json_next(node)) {
        const char *name = arena_string(fields->arena, node->text);
        status->views[i] = (struct published_view){
            .name = name,
            .description = field(fields, STATUS_VIEW, name),
            .rows = integer_field(fields, STATUS_ROWS, name),
            .failed_rows = integer_field(fields, STATUS_FAILED, name),
            .changed = integer_field(fields, STATUS_CHANGED, name),
            .failure = field(fields, STATUS_FAILURE, name),
        };
    }
    for (size_t i = 0; i < status->view_count; i++) {
        if (!read_description(published, &status->views[i], status->timezone, fields->arena))
            return false;
    }
    return true;
}

bool published_read_status(struct published *published, struct arena *arena,
                           struct published_status *status, struct error *error)
{
    commands_on(&published->commands, "HGETALL", published->keys.status);
    commands_on(&published->commands, "HMGET", published->keys.outage);
    commands_string(&published->commands, "time");
    commands_string(&published->commands, "cause");
    redisReply **replies = redis_run(published->redis, &published->commands, error);
    if (!replies)
        return false;
    struct status_fields fields = {dictionary_create(sizeof(struct text)), arena};
    for (size_t i = 0; i + 1 < replies[0]->elements; i += 2) {
        struct text value = reply_text(replies[0]->element[i + 1]);
        *(struct text *)dictionary_add(&fields.values, reply_text(replies[0]->element[i])) =
            (struct text){arena_string(arena, value), value.length};
    }
    bool understood = read_fields(published, &fields, status);
    status->outage_millis = reply_integer(replies[1]->element[0]);
    status->outage = text_of(arena_string(arena, reply_text(replies[1]->element[1])));
    dictionary_free(&fields.values);
    return understood || redis_fail(published->redis, error, "%s is gone, or is not tally's",
                                    published->keys.status.bytes);
}

bool published_check_view(const struct published_view *view, struct error *error)
{
    return view->failed_rows == 0 ||
           error_set(error, "view '%s' is withdrawn, because an expression fails: %s", view->name,
                     view->failure.bytes);
}

bool published_check_tags(struct published *published, struct error *error)
{
    struct arena arena = {0};
    struct published_status status;
    bool ok = published_read_status(published, &arena, &status, error);
    for (size_t i = 0; ok && i < status.view_count; i++)
        ok = status.views[i].kind != VIEW_TAGS || published_check_view(&status.views[i], error);
    arena_free(&arena);
    return ok;
}

const struct published_view *published_find_view(const struct published_status *status,
                                                 const char *name, struct error *error)
{
    error_set(error, "there is no view '%s': `tally top` lists them", name);
    for (size_t i = 0; i < status->view_count; i++) {
        const struct published_view *view = &status->views[i];
        if (strcmp(view->name, name) == 0)
            return view;
        if (text_distance(text_of(view->name), text_of(name)) <= 2)
            error_set(error, "there is no view '%s'; did you mean '%s'?", name, view->name);
    }
    return NULL;
}

static bool read_value(struct published *published, const struct json_node *node, struct type type,
                       struct arena *arena, struct value *value)
{
    *value = (struct value){.text = {0}, .is_null = node->kind == JSON_NULL};
    if (value->is_null)
        return true;
    if (type_is_timestamp(type))
        return parse_value(node->text, type, NULL, value) == PARSE_OK;
    published->key.length = 0;
    if (type.id == TYPE_JSON)
        json_write(&published->key, node);
    value->text =
        arena_text(arena, type.id == TYPE_JSON ? buffer_text(&published->key) : node->text);
    return true;
}

bool published_row_values(struct published *published, const struct published_view *view,
                          struct text row, struct arena *arena, struct value *values,
                          struct error *error)
{
    const struct json_node *object = parse(published, row);
    bool fits = object && object->kind == JSON_OBJECT && object->count == view->column_count;
    const struct json_node *name = fits ? json_first(object) : NULL;
    for (size_t i = 0; fits && i < view->column_count; i++, name = json_next(name + 1))
        fits = read_value(published, name + 1, view->columns[i].type, arena, &values[i]);
    return fits || redis_fail(published->redis, error,
                              "a row of view '%s' does not have the view's columns: if the view "
                              "was just changed, try again",
                              view->name);
}
