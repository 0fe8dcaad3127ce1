#include "aggregators/functions/temporal.h"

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
    if (from.id != TYPE_DATE && from.id != TYPE_TIMESTAMP && from.id != TYPE_TEXT &&
        from.id != TYPE_NULL)
        return error_set(error, "%s takes a date or a timestamp, not %s", bind->name,
                         type_name(from).text);
    bind->args[index] =
        expr_cast(bind->context, bind->args[index], type_of(id), from.id == TYPE_TEXT, error);
    return bind->args[index] != NULL;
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

bool bind_swapped(struct bind *bind, struct error *error)
{
    const struct expr *args[] = {bind->args[1], bind->args[0]};
    return bind_rewrite(bind, bind->name, args, COUNT_OF(args), error);
}
