/* Times to and from text by a pattern, and from one time zone to another. */
#include "aggregators/functions/tables.h"

#include "aggregators/functions/compiled.h"
#include "aggregators/functions/temporal.h"
#include "core/time_pattern.h"

static const void *compile_pattern(struct arena *arena, struct text source, unsigned notation,
                                   struct error *error)
{
    return time_pattern_compile(arena, source, (enum time_notation)notation, error);
}

static bool bind_pattern(struct bind *bind, enum time_notation notation, struct error *error)
{
    struct compiled_argument pattern = {
        .index = 1, .compile = compile_pattern, .options = notation};
    return bind_compiled(bind, pattern, error) != NULL;
}

static bool bind_strftime(struct bind *bind, struct error *error)
{
    return bind_pattern(bind, NOTATION_STRFTIME, error);
}

static bool bind_hive_pattern(struct bind *bind, struct error *error)
{
    return bind_pattern(bind, NOTATION_HIVE, error);
}

static bool bind_date_format(struct bind *bind, struct error *error)
{
    return bind_timestamp_as_in_hive(bind, 0, error) && bind_hive_pattern(bind, error);
}

static uint8_t format_time(struct call *call, const struct value *args, struct value *out)
{
    const struct time_pattern *pattern = call_compiled(call, args);
    if (!pattern)
        return MISSING_INVALID;
    time_pattern_format(call->text, pattern, call->expr->args[0]->type.id, args[0].integer,
                        call->timezone);
    return call_take_text(call, out);
}

static uint8_t parse_time_or_null(struct call *call, const struct value *args, struct value *out)
{
    const struct time_pattern *pattern = call_compiled(call, args);
    if (!pattern)
        return MISSING_INVALID;
    bool fits = time_pattern_parse(pattern, args[0].text, call->expr->type.id, call->timezone,
                                   &out->integer);
    return fits ? 0 : MISSING_NULL;
}

static uint8_t parse_time(struct call *call, const struct value *args, struct value *out)
{
    return parse_time_or_null(call, args, out) ? MISSING_INVALID : 0;
}

/* Tries a list of patterns in turn. Only the last may fail the row. */
static bool bind_pattern_list(struct bind *bind, struct error *error)
{
    if (!bind_require_constant(bind, 1, "list of patterns", error))
        return false;
    struct arena *arena = bind->context->arena;
    const struct expr **attempts = NULL;
    size_t count = 0;
    for (struct text list = bind->args[1]->constant.text; list.length > 0; count++) {
        struct value pattern = ordered_read(&list, STORAGE_TEXT, ASCENDING, arena);
        const struct expr *args[] = {bind->args[0],
                                     expr_constant(arena, type_of(TYPE_TEXT), pattern)};
        attempts = arena_extend(arena, attempts, count, sizeof(const struct expr *));
        attempts[count] = expr_call(bind->context, list.length > 0 ? "try_strptime" : bind->name,
                                    args, COUNT_OF(args), error);
        if (!attempts[count])
            return false;
    }
    return count > 0 ? bind_rewrite(bind, "coalesce", attempts, count, error)
                     : error_set(error, "%s needs at least one pattern", bind->name);
}

static bool bind_from_unixtime(struct bind *bind, struct error *error)
{
    const struct expr *args[] = {
        expr_call(bind->context, "to_timestamp", bind->args, 1, error),
        bind->arg_count > 1 ? bind->args[1]
                            : expr_text(bind->context->arena, "yyyy-MM-dd HH:mm:ss"),
    };
    return args[0] && bind_rewrite(bind, "date_format", args, COUNT_OF(args), error);
}

/* Hive's functions that take a time, or else text and its pattern. */
static bool bind_optional_pattern(struct bind *bind, enum type_id id, struct error *error)
{
    if (bind->arg_count > 1 && bind->args[0]->type.id == TYPE_TEXT &&
        !(bind->args[0] = expr_call(bind->context, "to_timestamp", bind->args, 2, error)))
        return false;
    bind->arg_count = 1;
    return bind_as_in_hive(bind, 0, id, error);
}

static bool bind_to_date(struct bind *bind, struct error *error)
{
    if (!bind_optional_pattern(bind, TYPE_DATE, error))
        return false;
    bind->replacement = bind->args[0];
    return true;
}

static bool bind_date(struct bind *bind, struct error *error)
{
    if (!bind_cast(bind, 0, type_of(TYPE_DATE), error))
        return false;
    bind->replacement = bind->args[0];
    return true;
}

static bool bind_unix_timestamp(struct bind *bind, struct error *error)
{
    if (bind->args[0]->type.id != TYPE_TIMESTAMPTZ)
        return bind_optional_pattern(bind, TYPE_TIMESTAMP, error);
    bind->arg_count = 1;
    return true;
}

static uint8_t unix_timestamp(struct call *call, const struct value *args, struct value *out)
{
    int64_t utc =
        timestamp_to_instant(call->expr->args[0]->type.id, call->timezone, args[0].integer);
    out->integer = floor_divide(utc, MICROS_PER_SECOND);
    return 0;
}

static bool bind_utc_conversion(struct bind *bind, struct error *error)
{
    return bind_as_in_hive(bind, 0, TYPE_TIMESTAMP, error) && bind_zone(bind, 1, error);
}

static uint8_t from_utc(struct call *call, const struct value *args, struct value *out)
{
    const struct timezone *zone = call_compiled(call, args);
    out->integer = timezone_to_local(zone, args[0].integer);
    return zone ? 0 : MISSING_INVALID;
}

static uint8_t to_utc(struct call *call, const struct value *args, struct value *out)
{
    const struct timezone *zone = call_compiled(call, args);
    out->integer = timezone_to_utc(zone, args[0].integer);
    return zone ? 0 : MISSING_INVALID;
}

static uint8_t from_zone(struct call *call, const struct value *args, struct value *out)
{
    const struct timezone *zone = call_compiled(call, args);
    out->integer = timestamp_from_instant(call->expr->type.id, call->timezone,
                                          timezone_to_utc(zone, args[1].integer));
    return zone ? 0 : MISSING_INVALID;
}

/* AT TIME ZONE turns a reading of that zone's clock into a moment, and a moment into a reading. */
static bool bind_at_time_zone(struct bind *bind, struct error *error)
{
    if (!expr_is_instant(bind->args[1]))
        return bind_zone(bind, 0, error);
    if (!bind_instant_as_utc(bind, 1, error))
        return false;
    const struct expr *args[] = {bind->args[1], bind->args[0]};
    return bind_rewrite(bind, "from_utc_timestamp", args, COUNT_OF(args), error);
}

static bool bind_zone_first(struct bind *bind, struct error *error)
{
    return bind_zone(bind, 0, error);
}

static bool bind_zone_last(struct bind *bind, struct error *error)
{
    return bind_zone(bind, 1, error);
}

static bool bind_reading_in_zone(struct bind *bind, struct error *error)
{
    const struct expr *args[] = {bind->args[1], bind->args[0]};
    return bind_rewrite(bind, "$reading_in", args, COUNT_OF(args), error);
}

static const char NO_FIT[] = "the text does not fit the pattern; try_strptime gives NULL instead";
static const char BAD_PATTERN[] = "the pattern is wrong";

const struct function date_text_functions[] = {
    {"strftime", "TIMESTAMP, TEXT -> TEXT", .row = format_time, .bind = bind_strftime,
     .invalid = BAD_PATTERN},
    {"strftime", "TEXT, TIMESTAMP -> TEXT", .bind = bind_swapped},
    {"strftime", "TIMESTAMPTZ, TEXT -> TEXT", .row = format_time, .bind = bind_strftime,
     .invalid = BAD_PATTERN},
    {"strftime", "TEXT, TIMESTAMPTZ -> TEXT", .bind = bind_swapped},
    {"strptime", "TEXT, TEXT -> TIMESTAMP", .row = parse_time, .bind = bind_strftime,
     .flags = FUNCTION_CAN_FAIL, .invalid = NO_FIT},
    {"try_strptime", "TEXT, TEXT -> TIMESTAMP", .row = parse_time_or_null, .bind = bind_strftime,
     .invalid = BAD_PATTERN},
    {"strptime", "TEXT, TEXT[] -> TIMESTAMP", .bind = bind_pattern_list},
    {"try_strptime", "TEXT, TEXT[] -> TIMESTAMP", .bind = bind_pattern_list},
    {"date_format", "ANY, TEXT -> TEXT", .row = format_time, .bind = bind_date_format,
     .invalid = BAD_PATTERN},
    {"from_unixtime", "DOUBLE, TEXT? -> TEXT", .bind = bind_from_unixtime},
    {"try_to_timestamp to_timestamp", "TEXT, TEXT -> TIMESTAMP", .row = parse_time_or_null,
     .bind = bind_hive_pattern, .invalid = BAD_PATTERN},
    {"date", "ANY -> DATE", .bind = bind_date},
    {"to_date", "ANY, TEXT? -> DATE", .bind = bind_to_date},
    {"unix_timestamp to_unix_timestamp", "ANY, TEXT? -> BIGINT", .row = unix_timestamp,
     .bind = bind_unix_timestamp},
    {"from_utc_timestamp", "ANY, TEXT -> TIMESTAMP", .row = from_utc, .bind = bind_utc_conversion},
    {"to_utc_timestamp", "ANY, TEXT -> TIMESTAMP", .row = to_utc, .bind = bind_utc_conversion},
    /* It stays a call so that expr_is_instant() knows it. */
    {"timezone", "TEXT, TIMESTAMP -> TIMESTAMP", .row = from_zone, .bind = bind_at_time_zone,
     .flags = FUNCTION_STAYS_A_CALL},
    {"timezone", "TEXT, TIMESTAMPTZ -> TIMESTAMP", .bind = bind_reading_in_zone},
    {"$reading_in", "TIMESTAMPTZ, TEXT -> TIMESTAMP", .row = from_utc, .bind = bind_zone_last},

    /* For expr_exact_instant(). */
    {"$timezone", "TEXT, TIMESTAMP -> TIMESTAMPTZ", .row = from_zone, .bind = bind_zone_first},
    {"$strptime", "TEXT, TEXT -> TIMESTAMPTZ", .row = parse_time, .bind = bind_strftime,
     .flags = FUNCTION_CAN_FAIL, .invalid = NO_FIT},
    {"$try_strptime", "TEXT, TEXT -> TIMESTAMPTZ", .row = parse_time_or_null,
     .bind = bind_strftime},
    {"$try_to_timestamp", "TEXT, TEXT -> TIMESTAMPTZ", .row = parse_time_or_null,
     .bind = bind_hive_pattern},
    {0},
};
