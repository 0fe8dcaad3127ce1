#include "aggregators/functions/folded.h"

#include "aggregators/functions/tables.h"
#include "aggregators/functions/temporal.h"
#include "core/cpu.h"
#include "core/fold.h"

VECTORISED static void unfold_each(int64_t *restrict out, const int64_t *restrict in, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = fold_local(in[i]);
}

static void to_local(struct call *call)
{
    unfold_each(call->out->integers, call->args[0]->integers, call->row_count);
}

static void to_instant(struct call *call)
{
    for (size_t i = 0; i < call->row_count; i++)
        call->out->integers[i] = fold_instant(call->timezone, call->args[0]->integers[i]);
}

static void from_instant(struct call *call)
{
    for (size_t i = 0; i < call->row_count; i++)
        call->out->integers[i] = fold_of_instant(call->timezone, call->args[0]->integers[i]);
}

static uint8_t like_model(struct call *call, const struct value *args, struct value *out)
{
    *out = args[0];
    if (!args[0].is_null && !args[1].is_null)
        out->integer = fold_like(call->timezone, args[0].integer, args[1].integer);
    return 0;
}

/* $keep_fold(local, folded): for one that is a constant away from the other. Taking that constant
 * off the result gives `folded` again. */
static void keep_fold(struct call *call)
{
    const int64_t *locals = call->args[0]->integers, *folded = call->args[1]->integers;
    for (size_t i = 0; i < call->row_count; i++) {
        bool is_second = !call->out->missing[i] && fold_is_second(folded[i]);
        call->out->integers[i] = is_second ? FOLD_ORIGIN + locals[i] : locals[i];
    }
}

const struct function folded_functions[] = {
    {"$local", "TIMESTAMP -> TIMESTAMP", .vector = to_local},
    {"$instant", "TIMESTAMP -> TIMESTAMPTZ", .vector = to_instant},
    {"$fold", "TIMESTAMPTZ -> TIMESTAMP", .vector = from_instant},
    {"$fold_like", "TIMESTAMP, TIMESTAMP -> TIMESTAMP", .row = like_model,
     .flags = FUNCTION_SEES_MISSING},
    {"$keep_fold", "TIMESTAMP, TIMESTAMP -> TIMESTAMP", .vector = keep_fold},
    {0},
};

/* The types are known to fit. `b` may be NULL. */
static const struct expr *apply(const struct expr_context *context, const char *name,
                                const struct expr *a, const struct expr *b)
{
    struct error never;
    return expr_call_of_any_size(context, name, (const struct expr *[]){a, b}, b ? 2 : 1, &never);
}

const struct expr *expr_unfold(const struct expr_context *context, const struct expr *folded)
{
    return apply(context, "$local", folded, NULL);
}

const struct expr *expr_fold_instant(const struct expr_context *context, const struct expr *folded)
{
    return expr_is_call(folded, "$fold") ? folded->args[0]
                                         : apply(context, "$instant", folded, NULL);
}

static const struct expr **copy_args(const struct expr_context *context, const struct expr *call)
{
    return arena_copy(context->arena, call->args, call->arg_count * sizeof(struct expr *));
}

/* Whether it rounds a time down to an hour or less. A longer span holds both passes. */
static bool rounds_finely(const struct expr *call)
{
    if (call->arg_count < 2 || call->args[0]->kind != EXPR_CONSTANT || expr_is_null(call->args[0]))
        return false;
    struct value width = call->args[0]->constant;
    enum time_unit unit;
    if (expr_is_call(call, "date_trunc"))
        return time_unit_find(width.text, &unit) && unit <= UNIT_HOUR;
    return expr_is_call(call, "time_bucket") &&
           interval_length(interval_unpack(width.wide)) <= MICROS_PER_HOUR;
}

static const struct expr *fold_rounded(const struct expr_context *context, const struct expr *call,
                                       enum fold_reach reach)
{
    const struct expr *time = expr_fold(context, call->args[1], reach);
    if (!time)
        return NULL;
    const struct expr **args = copy_args(context, call);
    args[1] = expr_unfold(context, time);
    return apply(context, "$fold_like", expr_with_args(context->arena, call, args), time);
}

static const struct expr *fold_shifted(const struct expr_context *context, const struct expr *call)
{
    const struct expr *time = expr_fold(context, call->args[0], FOLD_ELAPSED);
    if (!time)
        return NULL;
    time = apply(context, call->name, expr_fold_instant(context, time), call->args[1]);
    return apply(context, "$fold", time, NULL);
}

/* For a call that gives one of its arguments as it is. */
static const struct expr *fold_choices(const struct expr_context *context, const struct expr *call,
                                       enum fold_reach reach)
{
    const struct expr **args = copy_args(context, call);
    bool any = false;
    for (size_t i = 0; i < call->arg_count; i++) {
        const struct expr *folded = expr_fold(context, args[i], reach);
        args[i] = folded ? folded : args[i];
        any |= folded != NULL;
    }
    return any ? expr_with_args(context->arena, call, args) : NULL;
}

/* For greatest() and least(), which then choose by instant. */
static const struct expr *fold_extreme(const struct expr_context *context, const struct expr *call,
                                       enum fold_reach reach)
{
    const struct expr *folded = reach == FOLD_GIVEN ? NULL : fold_choices(context, call, reach);
    if (!folded)
        return NULL;
    const struct expr **args = copy_args(context, folded);
    for (size_t i = 0; i < call->arg_count; i++)
        args[i] = expr_fold_instant(context, args[i]);
    struct error never;
    const struct expr *instant =
        expr_call_of_any_size(context, call->name, args, call->arg_count, &never);

    /* A time that the clock skips has no instant of its own, and stays as it is. */
    const struct expr *round_trip = apply(context, "$fold", expr_fold_instant(context, call), NULL);
    const struct expr *branches[] = {apply(context, "=", round_trip, call),
                                     apply(context, "$fold", instant, NULL), call};
    return expr_call_of_any_size(context, "case", branches, COUNT_OF(branches), &never);
}

/* The TIMESTAMPTZ that a TIMESTAMP was made from, or NULL. */
static const struct expr *source_instant(const struct expr_context *context,
                                         const struct expr *time)
{
    if (!expr_is_call(time, "cast") && !expr_is_call(time, "try_cast"))
        return expr_exact_instant(context, time);
    struct error never;
    return time->args[0]->type.id == TYPE_DATE
               ? NULL
               : expr_cast(context, time->args[0], type_instant(context->timezone), true, &never);
}

const struct expr *expr_fold(const struct expr_context *context, const struct expr *time,
                             enum fold_reach reach)
{
    if (time->type.id != TYPE_TIMESTAMP || time->kind != EXPR_CALL)
        return NULL;
    if (expr_is_call(time, "$local"))
        return time->args[0];
    if (rounds_finely(time))
        return fold_rounded(context, time, reach);
    if (expr_is_call(time, "coalesce") || expr_is_call(time, "case") || expr_is_call(time, "try"))
        return fold_choices(context, time, reach);
    if (expr_is_call(time, "greatest") || expr_is_call(time, "least"))
        return fold_extreme(context, time, reach);
    if (expr_is_call(time, "+") || expr_is_call(time, "-"))
        return reach == FOLD_ELAPSED ? fold_shifted(context, time) : NULL;

    const struct expr *instant = reach == FOLD_GIVEN ? NULL : source_instant(context, time);
    if (!instant)
        return NULL;
    const struct expr *folded = apply(context, "$fold", instant, NULL);
    return instant == time->args[0] ? folded : apply(context, "$fold_like", time, folded);
}

static const struct expr *unfold_columns(const struct expr_context *context,
                                         const struct expr *expr)
{
    if (expr->kind == EXPR_COLUMN && expr->type.id == TYPE_TIMESTAMP)
        return expr_unfold(context, expr);
    if (expr->kind != EXPR_CALL)
        return expr;
    const struct expr **args = copy_args(context, expr);
    for (size_t i = 0; i < expr->arg_count; i++)
        args[i] = unfold_columns(context, args[i]);
    return expr_with_args(context->arena, expr, args);
}

const struct expr *expr_over_folded(const struct expr_context *context, const struct expr *expr)
{
    if (!timezone_shifts(context->timezone))
        return expr;
    expr = unfold_columns(context, expr);
    const struct expr *folded = expr_fold(context, expr, FOLD_COMPUTED);
    return folded ? folded : expr;
}
