#include "sql/binder/aggregate_rewrite.h"

#include <math.h>

const struct expr *rewrite_apply(const struct rewrite *rewrite, const char *name,
                                 const struct expr *const *args, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!args[i])
            return NULL;
    }
    return expr_call(rewrite->context, name, args, count, rewrite->error);
}

const struct expr *rewrite_cast(const struct rewrite *rewrite, const struct expr *expr,
                                enum type_id type)
{
    return expr ? expr_cast(rewrite->context, expr, type_of(type), false, rewrite->error) : NULL;
}

const struct expr *rewrite_integer(const struct rewrite *rewrite, enum type_id type, int64_t value)
{
    return expr_constant(rewrite->arena, type_of(type), (struct value){.integer = value});
}

const struct expr *rewrite_real(const struct rewrite *rewrite, double value)
{
    return expr_constant(rewrite->arena, type_of(TYPE_DOUBLE), (struct value){.real = value});
}

const struct expr *rewrite_refuse(const struct rewrite *rewrite, const char *why)
{
    error_set(rewrite->error, "%s %s", rewrite->call->name, why);
    return NULL;
}

const struct expr *rewrite_refuse_type(const struct rewrite *rewrite, const char *wanted,
                                       struct type given)
{
    error_set(rewrite->error, "%s needs %s, not %s", rewrite->call->name, wanted,
              type_name(given).text);
    return NULL;
}

/* Aggregates skip NULLs, so a row is left out by making its value NULL. */
static const struct expr *only_if(const struct rewrite *rewrite, const struct expr *condition,
                                  const struct expr *value)
{
    if (!value)
        return NULL;
    const struct expr *null =
        expr_constant(rewrite->arena, value->type, (struct value){.is_null = true});
    return REWRITE_APPLY(rewrite, "case", condition, value, null);
}

const struct expr *rewrite_only_with(const struct rewrite *rewrite, const struct expr *needed,
                                     const struct expr *value)
{
    const struct expr *present = REWRITE_APPLY(rewrite, "is_not_null", needed);
    return only_if(rewrite, present, value);
}

const struct expr *rewrite_keep_quantile(const struct rewrite *rewrite, enum aggregate_kind kind,
                                         const struct expr *argument, double fraction)
{
    if (rewrite->call->filter)
        argument = only_if(rewrite, rewrite->call->filter, argument);
    if (!argument)
        return NULL;
    struct aggregate aggregate = aggregate_of(rewrite->arena, kind, argument->type);
    aggregate.fraction = fraction;
    return grouping_add(rewrite->arena, rewrite->grouping, aggregate, argument);
}

const struct expr *rewrite_keep(const struct rewrite *rewrite, enum aggregate_kind kind,
                                const struct expr *argument)
{
    return rewrite_keep_quantile(rewrite, kind, argument, 0);
}

const struct expr *rewrite_count(const struct rewrite *rewrite, const struct expr *argument)
{
    return rewrite_keep(
        rewrite, rewrite->call->distinct ? AGGREGATE_COUNT_DISTINCT : AGGREGATE_COUNT, argument);
}

const struct expr *rewrite_histogram(const struct rewrite *rewrite, const struct expr *argument,
                                     bool distinct)
{
    const struct expr *histogram = rewrite_keep(rewrite, AGGREGATE_HISTOGRAM, argument);
    return distinct ? REWRITE_APPLY(rewrite, "$each_once", histogram) : histogram;
}

const struct expr *rewrite_summary(const struct rewrite *rewrite, enum aggregate_kind kind,
                                   const struct expr *argument)
{
    if (!rewrite->call->distinct)
        return rewrite_keep(rewrite, kind, argument);
    const struct expr *histogram = rewrite_keep(rewrite, AGGREGATE_HISTOGRAM, argument);
    return REWRITE_APPLY(rewrite, "$of_distinct", histogram,
                         rewrite_integer(rewrite, TYPE_BIGINT, kind));
}

const struct expr *rewrite_number_argument(const struct rewrite *rewrite, size_t index)
{
    const struct expr *argument = rewrite->call->args[index];
    if (argument->type.id == TYPE_NULL)
        return rewrite_cast(rewrite, argument, TYPE_INTEGER);
    return type_is_number(argument->type)
               ? argument
               : rewrite_refuse_type(rewrite, "a number", argument->type);
}

const struct expr *rewrite_boolean_argument(const struct rewrite *rewrite)
{
    const struct expr *argument = rewrite->call->args[0];
    if (argument->type.id != TYPE_NULL && argument->type.id != TYPE_BOOLEAN)
        return rewrite_refuse_type(rewrite, "a BOOLEAN", argument->type);
    return rewrite_cast(rewrite, argument, TYPE_BOOLEAN);
}

double rewrite_constant_number(const struct rewrite *rewrite, const struct expr *expr)
{
    expr = type_is_number(expr->type) ? rewrite_cast(rewrite, expr, TYPE_DOUBLE) : NULL;
    return expr && expr->kind == EXPR_CONSTANT && !expr->constant.is_null ? expr->constant.real
                                                                          : NAN;
}
