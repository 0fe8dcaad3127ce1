/* The functions whose names start with $ are in aggregators/functions/summaries.c and decayed.c. */
#include "sql/binder/aggregate_sql.h"

#include <math.h>

#include "aggregators/expressions/coercion.h"
#include "core/calendar.h"
#include "core/decay.h"
#include "core/memory.h"

const struct expr *grouping_add(struct arena *arena, struct grouping *grouping,
                                struct aggregate aggregate, const struct expr *argument)
{
    size_t count = grouping->aggregate_count;
    size_t i = 0;
    while (i < count && !(grouping->aggregates[i].kind == aggregate.kind &&
                          grouping->aggregates[i].fraction == aggregate.fraction &&
                          expr_equal(grouping->arguments[i], argument)))
        i++;

    if (i == count) {
        grouping->aggregates = arena_extend(arena, grouping->aggregates, count, sizeof aggregate);
        grouping->arguments =
            arena_extend(arena, grouping->arguments, count, sizeof(const struct expr *));
        grouping->aggregates[count] = aggregate;
        grouping->arguments[count] = argument;
        grouping->aggregate_count++;
    }
    return expr_column(arena, grouping->key_count + i, aggregate.type);
}

/* One call on its way to an expression. Every helper passes on a NULL expression, which means
 * that `error` is set. */
struct job {
    const struct expr_context *context;
    struct arena *arena;
    struct grouping *grouping;
    const struct aggregate_call *call;
    int variant; /* from the function's entry */
    struct error *error;
};

static const struct expr *apply(const struct job *job, const char *name,
                                const struct expr *const *args, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!args[i])
            return NULL;
    }
    return expr_call(job->context, name, args, count, job->error);
}

#define APPLY(job, name, ...)                                                                      \
    apply(job, name, (const struct expr *[]){__VA_ARGS__},                                         \
          COUNT_OF(((const struct expr *[]){__VA_ARGS__})))

static const struct expr *cast(const struct job *job, const struct expr *expr, enum type_id type)
{
    return expr ? expr_cast(job->context, expr, type_of(type), false, job->error) : NULL;
}

static const struct expr *integer(const struct job *job, enum type_id type, int64_t value)
{
    return expr_constant(job->arena, type_of(type), (struct value){.integer = value});
}

static const struct expr *real(const struct job *job, double value)
{
    return expr_constant(job->arena, type_of(TYPE_DOUBLE), (struct value){.real = value});
}

static const struct expr *refuse(const struct job *job, const char *why)
{
    error_set(job->error, "%s %s", job->call->name, why);
    return NULL;
}

static const struct expr *refuse_type(const struct job *job, const char *wanted, struct type given)
{
    error_set(job->error, "%s needs %s, not %s", job->call->name, wanted, type_name(given).text);
    return NULL;
}

/* Aggregates skip NULLs, so a row is left out by making its value NULL. */
static const struct expr *only_if(const struct job *job, const struct expr *condition,
                                  const struct expr *value)
{
    if (!value)
        return NULL;
    const struct expr *null =
        expr_constant(job->arena, value->type, (struct value){.is_null = true});
    return APPLY(job, "case", condition, value, null);
}

static const struct expr *only_with(const struct job *job, const struct expr *needed,
                                    const struct expr *value)
{
    const struct expr *present = APPLY(job, "is_not_null", needed);
    return only_if(job, present, value);
}

/* The engine's aggregate of the rows that pass the call's FILTER. */
static const struct expr *keep_quantile(const struct job *job, enum aggregate_kind kind,
                                        const struct expr *argument, double fraction)
{
    if (job->call->filter)
        argument = only_if(job, job->call->filter, argument);
    if (!argument)
        return NULL;
    struct aggregate aggregate = aggregate_of(job->arena, kind, argument->type);
    aggregate.fraction = fraction;
    return grouping_add(job->arena, job->grouping, aggregate, argument);
}

static const struct expr *keep(const struct job *job, enum aggregate_kind kind,
                               const struct expr *argument)
{
    return keep_quantile(job, kind, argument, 0);
}

/* These three honour DISTINCT too. */

static const struct expr *count_of(const struct job *job, const struct expr *argument)
{
    return keep(job, job->call->distinct ? AGGREGATE_COUNT_DISTINCT : AGGREGATE_COUNT, argument);
}

static const struct expr *histogram_of(const struct job *job, const struct expr *argument,
                                       bool distinct)
{
    const struct expr *histogram = keep(job, AGGREGATE_HISTOGRAM, argument);
    return distinct ? APPLY(job, "$each_once", histogram) : histogram;
}

static const struct expr *summary_of(const struct job *job, enum aggregate_kind kind,
                                     const struct expr *argument)
{
    if (!job->call->distinct)
        return keep(job, kind, argument);
    const struct expr *histogram = keep(job, AGGREGATE_HISTOGRAM, argument);
    return APPLY(job, "$of_distinct", histogram, integer(job, TYPE_BIGINT, kind));
}

static const struct expr *number_argument(const struct job *job, size_t index)
{
    const struct expr *argument = job->call->args[index];
    if (argument->type.id == TYPE_NULL)
        return cast(job, argument, TYPE_INTEGER);
    return type_is_number(argument->type) ? argument : refuse_type(job, "a number", argument->type);
}

static const struct expr *boolean_argument(const struct job *job)
{
    const struct expr *argument = job->call->args[0];
    if (argument->type.id != TYPE_NULL && argument->type.id != TYPE_BOOLEAN)
        return refuse_type(job, "a BOOLEAN", argument->type);
    return cast(job, argument, TYPE_BOOLEAN);
}

/* NaN unless the expression is a constant number. */
static double constant_number(const struct job *job, const struct expr *expr)
{
    expr = type_is_number(expr->type) ? cast(job, expr, TYPE_DOUBLE) : NULL;
    return expr && expr->kind == EXPR_CONSTANT && !expr->constant.is_null ? expr->constant.real
                                                                          : NAN;
}

static const struct expr *bind_count(const struct job *job)
{
    const struct aggregate_call *call = job->call;
    if (call->arg_count > 1) {
        if (!call->distinct)
            return refuse(job, "takes several arguments only with DISTINCT");
        const struct expr *row = expr_pack(job->arena, call->args, NULL, call->arg_count);
        for (size_t i = 0; i < call->arg_count; i++)
            row = only_with(job, call->args[i], row);
        return count_of(job, row);
    }

    const struct expr *argument = call->arg_count ? call->args[0] : integer(job, TYPE_BOOLEAN, 1);
    bool is_every_row = argument->kind == EXPR_CONSTANT && !argument->constant.is_null;
    if (!is_every_row || call->distinct || call->filter)
        return count_of(job, argument);
    struct aggregate rows = aggregate_of(job->arena, AGGREGATE_ROWS, type_of(TYPE_NULL));
    return grouping_add(job->arena, job->grouping, rows, NULL);
}

static const struct expr *bind_sum(const struct job *job)
{
    const struct expr *argument = job->call->args[0];
    if (argument->type.id == TYPE_DECAYED && !job->call->distinct)
        return keep(job, AGGREGATE_SUM, argument);
    if (argument->type.id != TYPE_BOOLEAN)
        argument = number_argument(job, 0);
    return summary_of(job, AGGREGATE_SUM, argument);
}

static const struct expr *bind_count_if(const struct job *job)
{
    return summary_of(job, AGGREGATE_SUM, boolean_argument(job));
}

static const struct expr *bind_average(const struct job *job)
{
    const struct expr *argument = number_argument(job, 0);
    const struct expr *sum = summary_of(job, AGGREGATE_SUM, argument);
    const struct expr *count = count_of(job, argument);
    return APPLY(job, "$average", sum, count);
}

enum { OF_SAMPLE = 1, ROOT = 2 };

static const struct expr *bind_variance(const struct job *job)
{
    const struct expr *argument = cast(job, number_argument(job, 0), TYPE_DOUBLE);
    const struct expr *deviation = summary_of(job, AGGREGATE_DEVIATION, argument);
    const struct expr *count = count_of(job, argument);
    return APPLY(job, "$variance", deviation, count,
                 integer(job, TYPE_BOOLEAN, (job->variant & OF_SAMPLE) != 0),
                 integer(job, TYPE_BOOLEAN, (job->variant & ROOT) != 0));
}

/* For the engine's aggregates that DISTINCT does not change. */
static const struct expr *bind_plain(const struct job *job)
{
    return keep(job, (enum aggregate_kind)job->variant, job->call->args[0]);
}

static const struct expr *bind_logic(const struct job *job)
{
    return keep(job, (enum aggregate_kind)job->variant, boolean_argument(job));
}

/* The first argument in the first row by `order`, of the rows in which none of the first
 * `required` arguments is NULL. */
static const struct expr *pick_first(const struct job *job, const struct expr *const *order,
                                     const struct direction *directions, size_t count,
                                     bool reversed, size_t required)
{
    const struct expr **fields = arena_array(job->arena, count + 1, sizeof(const struct expr *));
    struct direction *field_directions = arena_array(job->arena, count + 1, sizeof *directions);
    for (size_t i = 0; i < count; i++) {
        fields[i] = order[i];
        field_directions[i] = (struct direction){directions[i].descending != reversed,
                                                 directions[i].nulls_first != reversed};
    }
    fields[count] = job->call->args[0];

    const struct expr *pack = expr_pack(job->arena, fields, field_directions, count + 1);
    const struct expr *candidate = pack;
    for (size_t i = 0; i < required; i++)
        candidate = only_with(job, job->call->args[i], candidate);
    const struct expr *least = keep(job, AGGREGATE_MIN, candidate);
    return least ? expr_unpack(job->arena, least, pack, count) : NULL;
}

static const struct expr *bind_arg_extreme(const struct job *job)
{
    return pick_first(job, &job->call->args[1], &ASCENDING, 1, job->variant == AGGREGATE_MAX, 2);
}

static const struct expr *bind_first(const struct job *job)
{
    const struct aggregate_call *call = job->call;
    if (call->order_count == 0)
        return refuse(job, "depends on the order in which rows arrive: add ORDER BY inside the "
                           "parentheses, or use any_value");
    return pick_first(job, call->order, call->directions, call->order_count,
                      job->variant == AGGREGATE_MAX, 0);
}

static const struct expr *bind_any_value(const struct job *job)
{
    const struct aggregate_call *call = job->call;
    if (call->order_count == 0)
        return keep(job, AGGREGATE_MIN, call->args[0]);
    return pick_first(job, call->order, call->directions, call->order_count, false, 1);
}

static const struct expr *bind_histogram(const struct job *job)
{
    return histogram_of(job, job->call->args[0], job->call->distinct);
}

static const struct expr *bind_mode(const struct job *job)
{
    const struct expr *histogram = bind_histogram(job);
    return APPLY(job, "$mode", histogram);
}

enum quantile_kind { DISCRETE, CONTINUOUS, MEDIAN, APPROXIMATE };

static const struct expr *bind_quantile(const struct job *job)
{
    const struct aggregate_call *call = job->call;
    double fraction = job->variant == MEDIAN ? 0.5 : constant_number(job, call->args[1]);
    if (!(fraction >= 0 && fraction <= 1))
        return refuse(job, "needs a constant from 0 to 1 as its second argument");

    const struct expr *argument = call->args[0];
    struct type type = argument->type;
    bool is_measure = type_is_number(type) || type_is_dated(type) || type.id == TYPE_TIME;
    bool is_discrete = job->variant == DISCRETE ||
                       (job->variant == MEDIAN && !is_measure && type.id != TYPE_INTERVAL);
    if (!is_measure && !is_discrete)
        return refuse_type(job, "a number, a date or a time", type);

    if (job->variant == APPROXIMATE) {
        if (type.id == TYPE_FLOAT)
            argument = cast(job, argument, TYPE_DOUBLE);
        if (!call->distinct)
            return keep_quantile(job, AGGREGATE_QUANTILE, argument, fraction);
        is_discrete = true;
    } else if (!is_discrete && (type_is_integer(type) || type.id == TYPE_DATE)) {
        argument = cast(job, argument, type.id == TYPE_DATE ? TYPE_TIMESTAMP : TYPE_DOUBLE);
    }
    const struct expr *histogram = histogram_of(job, argument, call->distinct);
    return APPLY(job, is_discrete ? "$quantile_disc" : "$quantile_cont", histogram,
                 real(job, fraction));
}

enum { SKIP_NULLS = 1, NEVER_NULL = 2, AS_SET = 4 };

/* A list of `element`, which stands for the first argument, in the call's order and then in that
 * argument's. */
static const struct expr *list_of(const struct job *job, const struct expr *element, int options)
{
    const struct aggregate_call *call = job->call;
    bool distinct = call->distinct || (options & AS_SET);
    for (size_t i = 0; distinct && i < call->order_count; i++) {
        if (!expr_equal(call->order[i], call->args[0]))
            return refuse(job, "keeps each value once, so it can only be ordered by that value");
    }

    const struct expr *fields[3];
    size_t count = 0;
    if (call->order_count > 0)
        fields[count++] = expr_pack(job->arena, call->order, call->directions, call->order_count);
    if (element != call->args[0]) {
        fields[count] = call->args[0];
        fields[0] = expr_pack(job->arena, fields, NULL, count + 1);
        count = 1;
    }
    fields[count++] = element;

    const struct expr *entry = expr_pack(job->arena, fields, NULL, count);
    if (options & SKIP_NULLS)
        entry = only_with(job, element, entry);
    const struct expr *histogram = histogram_of(job, entry, distinct);
    const struct expr *empty =
        expr_constant(job->arena, type_list(job->arena, element->type), (struct value){0});
    const struct expr *list =
        APPLY(job, "$list", histogram, integer(job, TYPE_BOOLEAN, count > 1), empty);
    return options & NEVER_NULL ? APPLY(job, "coalesce", list, empty) : list;
}

static const struct expr *bind_list(const struct job *job)
{
    return list_of(job, job->call->args[0], job->variant);
}

static const struct expr *bind_string_agg(const struct job *job)
{
    const struct aggregate_call *call = job->call;
    const struct expr *separator =
        call->arg_count > 1
            ? call->args[1]
            : expr_constant(job->arena, type_of(TYPE_TEXT), (struct value){.text = text_of(",")});
    if (separator->kind != EXPR_CONSTANT)
        return refuse(job, "needs a constant as its separator");
    const struct expr *text = cast(job, call->args[0], TYPE_TEXT);
    const struct expr *list = text ? list_of(job, text, SKIP_NULLS) : NULL;
    return APPLY(job, "array_to_string", list, separator);
}

/* NaN unless it is a constant rate, or a half-life of fixed length. */
static double decay_rate(const struct job *job, const struct expr *expr)
{
    if (expr->type.id != TYPE_INTERVAL)
        return constant_number(job, expr);
    if (expr->kind != EXPR_CONSTANT || expr->constant.is_null)
        return NAN;
    struct interval half_life = interval_unpack(expr->constant.wide);
    double days = half_life.days + (double)half_life.micros / (double)MICROS_PER_DAY;
    return half_life.months == 0 ? M_LN2 / days : NAN;
}

static const struct expr *bind_decayed_sum(const struct job *job)
{
    const struct aggregate_call *call = job->call;
    if (call->distinct)
        return refuse(job, "cannot take DISTINCT");
    struct type time_type = call->args[1]->type;
    if (!type_is_dated(time_type))
        return refuse_type(job, "a DATE or a TIMESTAMP as its second argument", time_type);
    double rate = decay_rate(job, call->args[2]);
    if (!(rate >= 0 && rate <= DECAY_RATE_MAX))
        return refuse(job, "needs a constant as its third argument: a rate per day, such as 1.68, "
                           "or a half-life of at least a millisecond and with no months or years, "
                           "such as INTERVAL '30 days'");

    const struct expr *value = cast(job, number_argument(job, 0), TYPE_DOUBLE);
    const struct expr *time = cast(job, call->args[1], TYPE_TIMESTAMP);
    const struct expr *table = integer(job, TYPE_BIGINT, (int64_t)call->clock_table);
    return keep(job, AGGREGATE_SUM, APPLY(job, "$decay", value, time, real(job, rate), table));
}

static const struct sql_aggregate {
    const char *name;
    const char *parameters; /* for messages */
    size_t min_args, max_args;
    const struct expr *(*bind)(const struct job *job);
    int variant;
} FUNCTIONS[] = {
    {"count", "*", 0, SIZE_MAX, bind_count, 0},
    {"count_if", "condition", 1, 1, bind_count_if, 0},
    {"countif", "condition", 1, 1, bind_count_if, 0},
    {"approx_count_distinct", "value", 1, 1, bind_plain, AGGREGATE_APPROX_DISTINCT},
    {"sum", "number", 1, 1, bind_sum, 0},
    {"avg", "number", 1, 1, bind_average, 0},
    {"mean", "number", 1, 1, bind_average, 0},
    {"decayed_sum", "value, time, rate or half-life", 3, 3, bind_decayed_sum, 0},
    {"stddev", "number", 1, 1, bind_variance, OF_SAMPLE | ROOT},
    {"stddev_samp", "number", 1, 1, bind_variance, OF_SAMPLE | ROOT},
    {"stddev_pop", "number", 1, 1, bind_variance, ROOT},
    {"variance", "number", 1, 1, bind_variance, OF_SAMPLE},
    {"var_samp", "number", 1, 1, bind_variance, OF_SAMPLE},
    {"var_pop", "number", 1, 1, bind_variance, 0},
    {"min", "value", 1, 1, bind_plain, AGGREGATE_MIN},
    {"max", "value", 1, 1, bind_plain, AGGREGATE_MAX},
    {"bool_and", "condition", 1, 1, bind_logic, AGGREGATE_MIN},
    {"bool_or", "condition", 1, 1, bind_logic, AGGREGATE_MAX},
    {"arg_min", "value, by", 2, 2, bind_arg_extreme, AGGREGATE_MIN},
    {"arg_max", "value, by", 2, 2, bind_arg_extreme, AGGREGATE_MAX},
    {"min_by", "value, by", 2, 2, bind_arg_extreme, AGGREGATE_MIN},
    {"max_by", "value, by", 2, 2, bind_arg_extreme, AGGREGATE_MAX},
    {"first", "value ORDER BY key", 1, 1, bind_first, AGGREGATE_MIN},
    {"last", "value ORDER BY key", 1, 1, bind_first, AGGREGATE_MAX},
    {"any_value", "value", 1, 1, bind_any_value, 0},
    {"histogram", "value", 1, 1, bind_histogram, 0},
    {"mode", "value", 1, 1, bind_mode, 0},
    {"median", "value", 1, 1, bind_quantile, MEDIAN},
    {"quantile", "value, fraction", 2, 2, bind_quantile, DISCRETE},
    {"quantile_disc", "value, fraction", 2, 2, bind_quantile, DISCRETE},
    {"quantile_cont", "value, fraction", 2, 2, bind_quantile, CONTINUOUS},
    {"percentile", "value, fraction", 2, 2, bind_quantile, CONTINUOUS},
    {"approx_quantile", "value, fraction", 2, 2, bind_quantile, APPROXIMATE},
    {"percentile_approx", "value, fraction", 2, 3, bind_quantile, APPROXIMATE},
    {"list", "value", 1, 1, bind_list, 0},
    {"array_agg", "value", 1, 1, bind_list, 0},
    {"collect_list", "value", 1, 1, bind_list, SKIP_NULLS | NEVER_NULL},
    {"collect_set", "value", 1, 1, bind_list, SKIP_NULLS | NEVER_NULL | AS_SET},
    {"string_agg", "text, separator", 1, 2, bind_string_agg, 0},
    {"group_concat", "text, separator", 1, 2, bind_string_agg, 0},
    {"listagg", "text, separator", 1, 2, bind_string_agg, 0},
};

static const struct sql_aggregate *find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        if (strcmp(FUNCTIONS[i].name, name) == 0)
            return &FUNCTIONS[i];
    }
    return NULL;
}

bool aggregate_sql_exists(const char *name)
{
    return find(name) != NULL;
}

const char *aggregate_sql_name(size_t index)
{
    return index < COUNT_OF(FUNCTIONS) ? FUNCTIONS[index].name : NULL;
}

/* A DECAYED value is only shown as a column of its own, and only means something at one moment. */
static bool takes_decayed(const struct sql_aggregate *function)
{
    return function->bind == bind_count || function->bind == bind_sum ||
           function->bind == bind_plain || function->bind == bind_arg_extreme ||
           function->bind == bind_first || function->bind == bind_any_value;
}

static bool finds_equal_values(const struct sql_aggregate *function,
                               const struct aggregate_call *call)
{
    return call->distinct || function->bind == bind_histogram || function->bind == bind_mode ||
           (function->bind == bind_list && (function->variant & AS_SET)) ||
           (function->bind == bind_plain && function->variant == AGGREGATE_APPROX_DISTINCT);
}

const struct expr *aggregate_sql_bind(const struct expr_context *context, struct grouping *grouping,
                                      const struct aggregate_call *call, struct error *error)
{
    const struct sql_aggregate *function = find(call->name);
    if (!function) {
        error_set(error, "there is no aggregate function named %s", call->name);
        return NULL;
    }
    if (call->arg_count < function->min_args || call->arg_count > function->max_args) {
        error_set(error, "wrong number of arguments: write %s(%s)", call->name,
                  function->parameters);
        return NULL;
    }

    for (size_t i = 0; finds_equal_values(function, call) && i < call->arg_count; i++) {
        if (!coercion_require_hashable(call->args[i], error))
            return NULL;
    }

    struct job job = {context, context->arena, grouping, call, function->variant, error};
    if (call->arg_count > 0 && call->args[0]->type.id == TYPE_DECAYED && !takes_decayed(function))
        return refuse(&job, "cannot take a decayed value, which can be scaled, summed and ranked");
    return function->bind(&job);
}
