/* The functions whose names start with $ are in aggregators/functions/summaries.c and decayed.c. */
#include "sql/binder/aggregate_functions.h"

#include <math.h>

#include "aggregators/expressions/coercion.h"
#include "core/calendar.h"
#include "core/decay.h"
#include "core/memory.h"

static const struct expr *bind_count(const struct rewrite *rewrite)
{
    const struct aggregate_call *call = rewrite->call;
    if (call->arg_count > 1) {
        if (!call->distinct)
            return rewrite_refuse(rewrite, "takes several arguments only with DISTINCT");
        const struct expr *row = expr_pack(rewrite->arena, call->args, NULL, call->arg_count);
        for (size_t i = 0; i < call->arg_count; i++)
            row = rewrite_only_with(rewrite, call->args[i], row);
        return rewrite_count(rewrite, row);
    }

    const struct expr *argument =
        call->arg_count ? call->args[0] : rewrite_integer(rewrite, TYPE_BOOLEAN, 1);
    bool is_every_row = argument->kind == EXPR_CONSTANT && !argument->constant.is_null;
    if (!is_every_row || call->distinct || call->filter)
        return rewrite_count(rewrite, argument);
    struct aggregate rows = aggregate_of(rewrite->arena, AGGREGATE_ROWS, type_of(TYPE_NULL));
    return grouping_add(rewrite->arena, rewrite->grouping, rows, NULL);
}

static const struct expr *bind_sum(const struct rewrite *rewrite)
{
    const struct expr *argument = rewrite->call->args[0];
    if (argument->type.id == TYPE_DECAYED && !rewrite->call->distinct)
        return rewrite_keep(rewrite, AGGREGATE_SUM, argument);
    if (argument->type.id != TYPE_BOOLEAN)
        argument = rewrite_number_argument(rewrite, 0);
    return rewrite_summary(rewrite, AGGREGATE_SUM, argument);
}

static const struct expr *bind_count_if(const struct rewrite *rewrite)
{
    return rewrite_summary(rewrite, AGGREGATE_SUM, rewrite_boolean_argument(rewrite));
}

static const struct expr *bind_average(const struct rewrite *rewrite)
{
    const struct expr *argument = rewrite_number_argument(rewrite, 0);
    const struct expr *sum = rewrite_summary(rewrite, AGGREGATE_SUM, argument);
    const struct expr *count = rewrite_count(rewrite, argument);
    return REWRITE_APPLY(rewrite, "$average", sum, count);
}

enum { OF_SAMPLE = 1, ROOT = 2 };

static const struct expr *bind_variance(const struct rewrite *rewrite)
{
    const struct expr *argument =
        rewrite_cast(rewrite, rewrite_number_argument(rewrite, 0), TYPE_DOUBLE);
    const struct expr *deviation = rewrite_summary(rewrite, AGGREGATE_DEVIATION, argument);
    const struct expr *count = rewrite_count(rewrite, argument);
    return REWRITE_APPLY(
        rewrite, "$variance", deviation, count,
        rewrite_integer(rewrite, TYPE_BOOLEAN, (rewrite->variant & OF_SAMPLE) != 0),
        rewrite_integer(rewrite, TYPE_BOOLEAN, (rewrite->variant & ROOT) != 0));
}

/* For the engine's aggregates that DISTINCT does not change. */
static const struct expr *bind_plain(const struct rewrite *rewrite)
{
    return rewrite_keep(rewrite, (enum aggregate_kind)rewrite->variant, rewrite->call->args[0]);
}

static const struct expr *bind_logic(const struct rewrite *rewrite)
{
    return rewrite_keep(rewrite, (enum aggregate_kind)rewrite->variant,
                        rewrite_boolean_argument(rewrite));
}

/* The first argument in the first row by `order`, of the rows in which none of the first
 * `required` arguments is NULL. */
static const struct expr *pick_first(const struct rewrite *rewrite, const struct expr *const *order,
                                     const struct direction *directions, size_t count,
                                     bool reversed, size_t required)
{
    const struct expr **fields =
        arena_array(rewrite->arena, count + 1, sizeof(const struct expr *));
    struct direction *field_directions = arena_array(rewrite->arena, count + 1, sizeof *directions);
    for (size_t i = 0; i < count; i++) {
        fields[i] = order[i];
        field_directions[i] = (struct direction){directions[i].descending != reversed,
                                                 directions[i].nulls_first != reversed};
    }
    fields[count] = rewrite->call->args[0];

    const struct expr *pack = expr_pack(rewrite->arena, fields, field_directions, count + 1);
    const struct expr *candidate = pack;
    for (size_t i = 0; i < required; i++)
        candidate = rewrite_only_with(rewrite, rewrite->call->args[i], candidate);
    const struct expr *least = rewrite_keep(rewrite, AGGREGATE_MIN, candidate);
    return least ? expr_unpack(rewrite->arena, least, pack, count) : NULL;
}

static const struct expr *bind_arg_extreme(const struct rewrite *rewrite)
{
    return pick_first(rewrite, &rewrite->call->args[1], &ASCENDING, 1,
                      rewrite->variant == AGGREGATE_MAX, 2);
}

static const struct expr *bind_first(const struct rewrite *rewrite)
{
    const struct aggregate_call *call = rewrite->call;
    if (call->order_count == 0)
        return rewrite_refuse(rewrite,
                              "depends on the order in which rows arrive: add ORDER BY inside the "
                              "parentheses, or use any_value");
    return pick_first(rewrite, call->order, call->directions, call->order_count,
                      rewrite->variant == AGGREGATE_MAX, 0);
}

static const struct expr *bind_any_value(const struct rewrite *rewrite)
{
    const struct aggregate_call *call = rewrite->call;
    if (call->order_count == 0)
        return rewrite_keep(rewrite, AGGREGATE_MIN, call->args[0]);
    return pick_first(rewrite, call->order, call->directions, call->order_count, false, 1);
}

static const struct expr *bind_histogram(const struct rewrite *rewrite)
{
    return rewrite_histogram(rewrite, rewrite->call->args[0], rewrite->call->distinct);
}

static const struct expr *bind_mode(const struct rewrite *rewrite)
{
    const struct expr *histogram = bind_histogram(rewrite);
    return REWRITE_APPLY(rewrite, "$mode", histogram);
}

enum quantile_kind { DISCRETE, CONTINUOUS, MEDIAN, APPROXIMATE };

static const struct expr *bind_quantile(const struct rewrite *rewrite)
{
    const struct aggregate_call *call = rewrite->call;
    double fraction =
        rewrite->variant == MEDIAN ? 0.5 : rewrite_constant_number(rewrite, call->args[1]);
    if (!(fraction >= 0 && fraction <= 1))
        return rewrite_refuse(rewrite, "needs a constant from 0 to 1 as its second argument");

    const struct expr *argument = call->args[0];
    struct type type = argument->type;
    bool is_measure = type_is_number(type) || type_is_dated(type) || type.id == TYPE_TIME;
    bool is_discrete = rewrite->variant == DISCRETE ||
                       (rewrite->variant == MEDIAN && !is_measure && type.id != TYPE_INTERVAL);
    if (!is_measure && !is_discrete)
        return rewrite_refuse_type(rewrite, "a number, a date or a time", type);

    if (rewrite->variant == APPROXIMATE) {
        if (type.id == TYPE_FLOAT)
            argument = rewrite_cast(rewrite, argument, TYPE_DOUBLE);
        if (!call->distinct)
            return rewrite_keep_quantile(rewrite, AGGREGATE_QUANTILE, argument, fraction);
        is_discrete = true;
    } else if (!is_discrete && (type_is_integer(type) || type.id == TYPE_DATE)) {
        argument =
            rewrite_cast(rewrite, argument, type.id == TYPE_DATE ? TYPE_TIMESTAMP : TYPE_DOUBLE);
    }
    const struct expr *histogram = rewrite_histogram(rewrite, argument, call->distinct);
    return REWRITE_APPLY(rewrite, is_discrete ? "$quantile_disc" : "$quantile_cont", histogram,
                         rewrite_real(rewrite, fraction));
}

enum { SKIP_NULLS = 1, NEVER_NULL = 2, AS_SET = 4 };

/* A list of `element`, which stands for the first argument, in the call's order and then in that
 * argument's. */
static const struct expr *list_of(const struct rewrite *rewrite, const struct expr *element,
                                  int options)
{
    const struct aggregate_call *call = rewrite->call;
    bool distinct = call->distinct || (options & AS_SET);
    for (size_t i = 0; distinct && i < call->order_count; i++) {
        if (!expr_equal(call->order[i], call->args[0]))
            return rewrite_refuse(rewrite,
                                  "keeps each value once, so it can only be ordered by that value");
    }

    const struct expr *fields[3];
    size_t count = 0;
    if (call->order_count > 0)
        fields[count++] =
            expr_pack(rewrite->arena, call->order, call->directions, call->order_count);
    if (element != call->args[0]) {
        fields[count] = call->args[0];
        fields[0] = expr_pack(rewrite->arena, fields, NULL, count + 1);
        count = 1;
    }
    fields[count++] = element;

    const struct expr *entry = expr_pack(rewrite->arena, fields, NULL, count);
    if (options & SKIP_NULLS)
        entry = rewrite_only_with(rewrite, element, entry);
    const struct expr *histogram = rewrite_histogram(rewrite, entry, distinct);
    const struct expr *empty =
        expr_constant(rewrite->arena, type_list(rewrite->arena, element->type), (struct value){0});
    const struct expr *list = REWRITE_APPLY(
        rewrite, "$list", histogram, rewrite_integer(rewrite, TYPE_BOOLEAN, count > 1), empty);
    return options & NEVER_NULL ? REWRITE_APPLY(rewrite, "coalesce", list, empty) : list;
}

static const struct expr *bind_list(const struct rewrite *rewrite)
{
    return list_of(rewrite, rewrite->call->args[0], rewrite->variant);
}

static const struct expr *bind_string_agg(const struct rewrite *rewrite)
{
    const struct aggregate_call *call = rewrite->call;
    const struct expr *separator = call->arg_count > 1
                                       ? call->args[1]
                                       : expr_constant(rewrite->arena, type_of(TYPE_TEXT),
                                                       (struct value){.text = text_of(",")});
    if (separator->kind != EXPR_CONSTANT)
        return rewrite_refuse(rewrite, "needs a constant as its separator");
    const struct expr *text = rewrite_cast(rewrite, call->args[0], TYPE_TEXT);
    const struct expr *list = text ? list_of(rewrite, text, SKIP_NULLS) : NULL;
    return REWRITE_APPLY(rewrite, "array_to_string", list, separator);
}

/* NaN unless it is a constant rate, or a half-life of fixed length. */
static double decay_rate(const struct rewrite *rewrite, const struct expr *expr)
{
    if (expr->type.id != TYPE_INTERVAL)
        return rewrite_constant_number(rewrite, expr);
    if (expr->kind != EXPR_CONSTANT || expr->constant.is_null)
        return NAN;
    struct interval half_life = interval_unpack(expr->constant.wide);
    double days = half_life.days + (double)half_life.micros / (double)MICROS_PER_DAY;
    return half_life.months == 0 ? M_LN2 / days : NAN;
}

static const struct expr *bind_decayed_sum(const struct rewrite *rewrite)
{
    const struct aggregate_call *call = rewrite->call;
    if (call->distinct)
        return rewrite_refuse(rewrite, "cannot take DISTINCT");
    struct type time_type = call->args[1]->type;
    if (!type_is_dated(time_type))
        return rewrite_refuse_type(rewrite, "a DATE or a TIMESTAMP as its second argument",
                                   time_type);
    double rate = decay_rate(rewrite, call->args[2]);
    if (!(rate >= 0 && rate <= DECAY_RATE_MAX))
        return rewrite_refuse(
            rewrite, "needs a constant as its third argument: a rate per day, such as 1.68, "
                     "or a half-life of at least a millisecond and with no months or years, "
                     "such as INTERVAL '30 days'");

    const struct expr *value =
        rewrite_cast(rewrite, rewrite_number_argument(rewrite, 0), TYPE_DOUBLE);
    const struct expr *time = rewrite_cast(rewrite, call->args[1], TYPE_TIMESTAMP);
    const struct expr *table = rewrite_integer(rewrite, TYPE_BIGINT, (int64_t)call->clock_table);
    return rewrite_keep(
        rewrite, AGGREGATE_SUM,
        REWRITE_APPLY(rewrite, "$decay", value, time, rewrite_real(rewrite, rate), table));
}

static const struct sql_aggregate {
    const char *name;
    const char *parameters; /* for messages */
    size_t min_args, max_args;
    const struct expr *(*bind)(const struct rewrite *rewrite);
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

bool aggregate_function_exists(const char *name)
{
    return find(name) != NULL;
}

const char *aggregate_function_name(size_t index)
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

const struct expr *aggregate_function_bind(const struct expr_context *context,
                                           struct grouping *grouping,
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

    struct rewrite rewrite = {context, context->arena, grouping, call, function->variant, error};
    if (call->arg_count > 0 && call->args[0]->type.id == TYPE_DECAYED && !takes_decayed(function))
        return rewrite_refuse(
            &rewrite, "cannot take a decayed value, which can be scaled, summed and ranked");
    return function->bind(&rewrite);
}
