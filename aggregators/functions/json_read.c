/* Functions that look into JSON. Each follows a path, and then reads what it finds in its own way.
 */
#include "aggregators/functions/tables.h"

#include "aggregators/functions/compiled.h"
#include "aggregators/functions/json_path.h"
#include "aggregators/functions/text_result.h"
#include "core/cpu.h"
#include "core/parse.h"

typedef uint8_t json_reader(struct call *call, struct text found, struct value *out);

static uint8_t is_valid(struct call *call, const struct value *args, struct value *out)
{
    out->integer = call_parse_json(call, args[0].text) != NULL;
    return 0;
}

static uint8_t read_json(struct call *call, struct text found, struct value *out)
{
    cursor_write(call, found);
    return call_take_text(call, out);
}

static uint8_t read_text(struct call *call, struct text found, struct value *out)
{
    if (scan_peek(&found) != '"')
        return cursor_kind(found) == JSON_NULL ? MISSING_NULL : read_json(call, found, out);
    out->text = cursor_take_string(call, &found);
    return 0;
}

static uint8_t read_length(struct call *call, struct text found, struct value *out)
{
    (void)call;
    out->integer = (int64_t)cursor_element_count(found);
    return 0;
}

static uint8_t read_keys(struct call *call, struct text found, struct value *out)
{
    if (cursor_kind(found) != JSON_OBJECT)
        return 0;
    for (found = cursor_inside(found); !cursor_is_at_end(found); cursor_take(&found))
        call_append_element(call, (struct value){.text = cursor_take_string(call, &found)});
    return call_take_text(call, out);
}

static const char *number_type(struct text number)
{
    struct value parsed;
    if (!json_number_is_integer(number) ||
        parse_value(number, type_of(TYPE_HUGEINT), NULL, &parsed) != PARSE_OK ||
        parsed.wide < INT64_MIN || parsed.wide > UINT64_MAX)
        return "DOUBLE";
    return number.bytes[0] == '-' ? "BIGINT" : "UBIGINT";
}

static uint8_t read_type(struct call *call, struct text found, struct value *out)
{
    (void)call;
    static const char *const NAMES[] = {
        [JSON_NULL] = "NULL",   [JSON_BOOLEAN] = "BOOLEAN", [JSON_STRING] = "VARCHAR",
        [JSON_ARRAY] = "ARRAY", [JSON_OBJECT] = "OBJECT",
    };
    enum json_kind kind = cursor_kind(found);
    out->text = text_of(kind == JSON_NUMBER ? number_type(cursor_take(&found)) : NAMES[kind]);
    return 0;
}

/* A path with wildcards gives a list of all that it finds. */
struct collector {
    struct call *call;
    json_reader *read;
    const struct json_step *steps_end;
    struct value *results;
    size_t result_count;
    uint8_t failures;
};

static void add_result(struct collector *collector, struct text found)
{
    struct value result = {.wide = 0};
    uint8_t missing = collector->read(collector->call, found, &result);
    result.is_null = missing != 0;
    collector->failures |= missing & MISSING_FAILED;
    collector->results = arena_extend(collector->call->arena, collector->results,
                                      collector->result_count, sizeof result);
    collector->results[collector->result_count++] = result;
}

static void collect(struct collector *collector, const struct json_step *step, struct text cursor)
{
    for (; step < collector->steps_end && !step->is_wildcard; step++)
        if (!json_step_follow(collector->call, step, &cursor))
            return;

    if (step == collector->steps_end) {
        add_result(collector, cursor);
    } else if (json_step_enters(step, cursor)) {
        bool has_keys = cursor_kind(cursor) == JSON_OBJECT;
        for (cursor = cursor_inside(cursor); !cursor_is_at_end(cursor); cursor_take(&cursor)) {
            if (has_keys)
                cursor_take(&cursor);
            collect(collector, step + 1, cursor);
        }
    }
}

static uint8_t read_all(struct call *call, const struct json_path *path, struct text root,
                        json_reader *read, struct value *out)
{
    const struct compiled_argument *argument = call->prepared;
    if (!argument->constant)
        return MISSING_INVALID;
    struct collector collector = {call, read, .steps_end = path->steps + path->step_count};
    collect(&collector, path->steps, root);
    for (size_t i = 0; i < collector.result_count; i++)
        ordered_write(call->text, type_storage(*call->expr->type.element), ASCENDING,
                      collector.results[i]);
    return collector.failures ? collector.failures : call_take_text(call, out);
}

static ALWAYS_INLINE uint8_t read_at_path(struct call *call, const struct value *args,
                                          json_reader *read, struct value *out)
{
    const struct json_path *path = call_compiled(call, args);
    if (!path)
        return MISSING_INVALID;
    struct text cursor = cursor_at_root(args[0].text);
    if (path->has_wildcard)
        return read_all(call, path, cursor, read, out);
    for (size_t i = 0; i < path->step_count; i++)
        if (!json_step_follow(call, &path->steps[i], &cursor))
            return MISSING_NULL;
    return read(call, cursor, out);
}

static uint8_t extract(struct call *call, const struct value *args, struct value *out)
{
    return read_at_path(call, args, read_json, out);
}

static uint8_t extract_text(struct call *call, const struct value *args, struct value *out)
{
    return read_at_path(call, args, read_text, out);
}

static uint8_t array_length(struct call *call, const struct value *args, struct value *out)
{
    return read_at_path(call, args, read_length, out);
}

static uint8_t keys(struct call *call, const struct value *args, struct value *out)
{
    return read_at_path(call, args, read_keys, out);
}

static uint8_t type(struct call *call, const struct value *args, struct value *out)
{
    return read_at_path(call, args, read_type, out);
}

static uint8_t read_presence(struct call *call, struct text found, struct value *out)
{
    (void)call;
    (void)found;
    out->integer = true;
    return 0;
}

static uint8_t exists(struct call *call, const struct value *args, struct value *out)
{
    return read_at_path(call, args, read_presence, out) & MISSING_FAILED;
}

static const void *compile_path(struct arena *arena, struct text source, unsigned options,
                                struct error *error)
{
    (void)options;
    return json_path_compile(arena, source, error);
}

/* The path as text: the root if there is none, and an array's element if it is a number. */
static const struct expr *path_of(const struct bind *bind, struct error *error)
{
    struct arena *arena = bind->context->arena;
    if (bind->arg_count == 1)
        return expr_text(arena, "$");
    if (!type_is_integer(bind->args[1]->type))
        return bind->args[1];
    const struct expr *opening[] = {expr_text(arena, "$["), bind->args[1]};
    const struct expr *closing[] = {expr_call(bind->context, "||", opening, 2, error),
                                    expr_text(arena, "]")};
    return closing[0] ? expr_call(bind->context, "||", closing, 2, error) : NULL;
}

static bool bind_path(struct bind *bind, struct error *error)
{
    struct arena *arena = bind->context->arena;
    struct type given = bind->args[0]->type;
    if (given.id != TYPE_JSON && given.id != TYPE_TEXT)
        return error_set(error, "%s takes JSON or text, not %s", bind->name, type_name(given).text);

    bool is_hive = strcmp(bind->name, "get_json_object") == 0;
    const struct expr *args[] = {
        expr_cast(bind->context, bind->args[0], type_of(TYPE_JSON), is_hive, error),
        path_of(bind, error),
    };
    if (!args[0] || !args[1])
        return false;
    bind->args = arena_copy(arena, args, sizeof args);
    bind->arg_count = COUNT_OF(args);
    bind->binding.invalid = "the path is wrong, or has a wildcard but is not a constant";
    const struct compiled_argument *argument =
        bind_compiled(bind, (struct compiled_argument){.index = 1, .compile = compile_path}, error);
    if (!argument)
        return false;

    const struct json_path *path = argument->constant;
    if (path && path->has_wildcard) {
        if (is_hive)
            return error_set(
                error,
                "get_json_object takes no wildcard; json_extract_string does, and gives a list");
        bind->type = type_list(arena, bind->type);
    }
    return true;
}

static bool bind_minify(struct bind *bind, struct error *error)
{
    const struct expr *args[] = {bind->args[0], expr_text(bind->context->arena, "$")};
    return bind_rewrite(bind, "json_extract", args, COUNT_OF(args), error);
}

const struct function json_read_functions[] = {
    {"json_extract -> json_extract_path", "ANY, TEXT -> JSON", .row = extract, .bind = bind_path},
    {"json_extract ->", "ANY, BIGINT -> JSON", .row = extract, .bind = bind_path},
    {"json_extract_string ->> json_extract_path_text", "ANY, TEXT -> TEXT", .row = extract_text,
     .bind = bind_path},
    {"json_extract_string ->>", "ANY, BIGINT -> TEXT", .row = extract_text, .bind = bind_path},
    {"get_json_object", "ANY, TEXT -> TEXT", .row = extract_text, .bind = bind_path},
    {"json_array_length", "ANY, TEXT? -> BIGINT", .row = array_length, .bind = bind_path},
    {"json_keys", "ANY, TEXT? -> TEXT[]", .row = keys, .bind = bind_path},
    {"json_type", "ANY, TEXT? -> TEXT", .row = type, .bind = bind_path},
    {"json_exists", "ANY, TEXT -> BOOLEAN", .row = exists, .bind = bind_path},
    {"json_valid", "TEXT -> BOOLEAN", .row = is_valid},
    {"json", "ANY -> JSON", .bind = bind_minify},
    {0},
};
