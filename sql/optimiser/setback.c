/* A clock only goes forward, but where a zone's offset changes, a bound made from it may not. At
 * 01:59 in summer time, a day ago is yesterday at 01:59; a minute later it is yesterday at 01:00.
 *
 * The gate of such a bound is given a floor too, below which no later bound will fall. It keeps the
 * rows between the two, so that it can follow the bound back. */
#include "core/time_unit.h"
#include "sql/binder/monotone.h"
#include "sql/optimiser/passes.h"

/* The furthest that any zone's clock has gone back since 2000. */
#define SETBACK_MAX (3 * MICROS_PER_HOUR)

static const struct expr *before_setback(const struct expr_context *context,
                                         const struct expr *time)
{
    struct value length = {.wide = interval_pack((struct interval){.micros = SETBACK_MAX})};
    return known_call(context, "-", time,
                      expr_typed_constant(context->arena, type_of(TYPE_INTERVAL), length));
}

static bool truncates_to_hour(const struct expr *call)
{
    enum time_unit unit;
    return expr_is_call(call, "date_trunc") &&
           time_unit_find(call->args[0]->constant.text, &unit) && unit == UNIT_HOUR;
}

static bool reads_instant(const struct expr *call)
{
    return expr_is_call(call, "$local") ||
           (expr_is_call(call, "cast") && call->type.id == TYPE_TIMESTAMP &&
            call->args[0]->type.id == TYPE_TIMESTAMPTZ);
}

/* Whether a call that gives a TIMESTAMPTZ goes by way of a reading of the clock. */
static bool uses_reading(const struct expr *call)
{
    if (call->type.id != TYPE_TIMESTAMPTZ)
        return false;
    if (truncates_to_hour(call))
        return true;
    bool shifts = expr_is_call(call, "+") || expr_is_call(call, "-");
    return (expr_is_call(call, "cast") ||
            (shifts && interval_unpack(call->args[1]->constant.wide).days != 0)) &&
           !monotone_is_midnight(call->args[0]);
}

/* Whether a reading may go back under this call with no effect. None goes back past a midnight,
 * and $fold_like puts a rounded one on the right pass of its hour. */
static bool hides_setback(const struct expr *call, bool is_hidden)
{
    bool rounds = expr_is_call(call, "date_trunc") || expr_is_call(call, "time_bucket");
    return (rounds && is_hidden) || monotone_is_midnight(call) || expr_is_call(call, "year") ||
           expr_is_call(call, "$fold_like");
}

/* The bound itself, if it never goes back. */
static const struct expr *floor_of(const struct expr_context *context, const struct expr *bound,
                                   bool is_hidden)
{
    if (bound->kind != EXPR_CALL)
        return bound;
    const struct expr *floor = bound;
    for (size_t i = 0; i < bound->arg_count; i++) {
        if (bound->args[i]->kind == EXPR_CONSTANT)
            continue;
        const struct expr *arg = floor_of(context, bound->args[i], hides_setback(bound, is_hidden));
        if (uses_reading(bound))
            arg = before_setback(context, arg);
        if (arg != bound->args[i])
            floor = expr_with_arg(context->arena, floor, i, arg);
    }
    return reads_instant(bound) && !is_hidden ? before_setback(context, floor) : floor;
}

void add_floors(const struct expr_context *context, struct node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        add_floors(context, node->inputs[i].source);
    if (node->kind != NODE_GATE)
        return;
    struct relation *clock = &node->inputs[1];
    const struct expr *columns[] = {clock->columns[0], floor_of(context, clock->columns[0], false)};
    if (columns[1] == columns[0])
        return;
    clock->columns = arena_copy(context->arena, columns, sizeof columns);
    clock->column_count = COUNT_OF(columns);
}
