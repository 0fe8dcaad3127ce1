#include "aggregators/functions/temporal.h"

#include "aggregators/functions/compiled.h"
#include "core/time_pattern.h"

bool bind_read_unit(const struct bind *bind, enum time_unit *out, struct error *error)
{
    if (!bind_require_constant(bind, 0, "unit", error))
        return false;
    struct value name = bind->args[0]->constant;
    *out = UNIT_SECOND; /* any will do for a call that is NULL */
    if (name.is_null || time_unit_find(name.text, out))
        return true;
    return error_set(error, "%s has no unit '%.*s'; write one such as 'year', 'week' or 'hour'",
                     bind->name, (int)name.text.length, name.text.length ? name.text.bytes : "");
}

static enum time_unit counted_unit(enum time_unit unit)
{
    switch (unit) {
    case UNIT_DAY_OF_WEEK:
    case UNIT_ISO_DAY_OF_WEEK:
    case UNIT_DAY_OF_YEAR:
        return UNIT_DAY;
    case UNIT_YEAR_WEEK:
        return UNIT_WEEK;
    case UNIT_EPOCH:
        return UNIT_SECOND;
    default:
        return unit;
    }
}

bool bind_keep_unit(struct bind *bind, enum time_unit *out, struct error *error)
{
    if (!bind_read_unit(bind, out, error))
        return false;
    *out = counted_unit(*out);
    bind->binding.prepared = arena_copy(bind->context->arena, out, sizeof *out);
    return true;
}

bool bind_as_in_hive(struct bind *bind, size_t index, enum type_id id, struct error *error)
{
    struct type from = bind->args[index]->type;
    if (!type_is_dated(from) && from.id != TYPE_TEXT && from.id != TYPE_NULL)
        return error_set(error, "%s takes a date or a timestamp, not %s", bind->name,
                         type_name(from).text);
    bind->args[index] =
        expr_cast(bind->context, bind->args[index], type_of(id), from.id == TYPE_TEXT, error);
    return bind->args[index] != NULL;
}

bool bind_timestamp_as_in_hive(struct bind *bind, size_t index, struct error *error)
{
    return type_is_timestamp(bind->args[index]->type) ||
           bind_as_in_hive(bind, index, TYPE_TIMESTAMP, error);
}

static const void *compile_zone(struct arena *arena, struct text name, unsigned options,
                                struct error *error)
{
    (void)options;
    return timezone_open(arena, arena_string(arena, name), error);
}

bool bind_zone(struct bind *bind, size_t index, struct error *error)
{
    bind->binding.invalid = "there is no such time zone";
    return bind_compiled(bind, (struct compiled_argument){.index = index, .compile = compile_zone},
                         error) != NULL;
}

bool expr_is_instant(const struct expr *expr)
{
    return expr_is_call(expr, "to_timestamp") || expr_is_call(expr, "timezone");
}

bool bind_instant_as_utc(struct bind *bind, size_t index, struct error *error)
{
    const struct expr *instant = bind->args[index];
    if (expr_is_call(instant, "to_timestamp")) {
        bind->args[index] = expr_call(bind->context, "make_timestamp_s", instant->args, 1, error);
    } else if (expr_is_call(instant, "timezone")) {
        const struct expr *args[] = {instant->args[1], instant->args[0]};
        bind->args[index] =
            expr_call(bind->context, "to_utc_timestamp", args, COUNT_OF(args), error);
    }
    return bind->args[index] != NULL;
}

static bool parses_offset(const struct expr *expr)
{
    if (!expr_is_call(expr, "strptime") && !expr_is_call(expr, "try_strptime") &&
        !expr_is_call(expr, "try_to_timestamp"))
        return false;
    const struct compiled_argument *pattern = expr->binding->prepared;
    return pattern->constant && (time_pattern_has(pattern->constant, FIELD_OFFSET) ||
                                 time_pattern_has(pattern->constant, FIELD_ZONE_NAME));
}

const struct expr *expr_exact_instant(const struct expr_context *context, const struct expr *expr)
{
    struct error unused;
    if (expr->type.id != TYPE_TIMESTAMP)
        return NULL;
    /* Each of these has a twin that gives a TIMESTAMPTZ, named with a `$`. */
    if (expr_is_instant(expr) || parses_offset(expr))
        return expr_call(context, arena_printf(context->arena, "$%s", expr->name), expr->args,
                         expr->arg_count, &unused);

    bool rounds = expr_is_call(expr, "date_trunc") || expr_is_call(expr, "time_bucket");
    if (!rounds && !expr_is_call(expr, "+") && !expr_is_call(expr, "-"))
        return NULL;
    const struct expr **args =
        arena_copy(context->arena, expr->args, expr->arg_count * sizeof(const struct expr *));
    size_t time = rounds ? 1 : 0;
    args[time] = expr_exact_instant(context, args[time]);
    return args[time] ? expr_call(context, expr->name, args, expr->arg_count, &unused) : NULL;
}

bool bind_swapped(struct bind *bind, struct error *error)
{
    const struct expr *args[] = {bind->args[1], bind->args[0]};
    return bind_rewrite(bind, bind->name, args, COUNT_OF(args), error);
}
