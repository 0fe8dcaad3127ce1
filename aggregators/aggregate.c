#include "aggregators/aggregate.h"

#include <math.h>

#include "aggregators/accumulators/accumulators.h"

static struct type sum_type(struct type argument)
{
    if (argument.id == TYPE_DECAYED)
        return argument;
    if (argument.id == TYPE_DECIMAL)
        return type_decimal(DECIMAL_DIGITS_MAX, argument.scale);
    return type_of(type_storage(argument) == STORAGE_REAL ? TYPE_DOUBLE : TYPE_HUGEINT);
}

struct aggregate aggregate_of(struct arena *arena, enum aggregate_kind kind, struct type argument)
{
    struct type type = type_of(TYPE_BIGINT);
    if (kind == AGGREGATE_SUM)
        type = sum_type(argument);
    else if (kind == AGGREGATE_HISTOGRAM)
        type = type_map(arena, argument, type);
    else if (kind == AGGREGATE_MIN || kind == AGGREGATE_MAX || kind == AGGREGATE_QUANTILE ||
             kind == AGGREGATE_DEVIATION)
        type = argument;
    return (struct aggregate){.kind = kind, .argument_type = argument, .type = type};
}

static const struct accumulator *choose_sum(struct type type, bool retracting)
{
    if (type.id == TYPE_DECAYED)
        return retracting ? &accumulator_exact_decayed_sum : &accumulator_decayed_sum;
    if (type_storage(type) == STORAGE_REAL)
        return retracting ? &accumulator_exact_real_sum : &accumulator_real_sum;
    return type_storage(type) == STORAGE_WIDE ? &accumulator_wide_sum : &accumulator_integer_sum;
}

static const struct accumulator *choose_extreme(struct type type, bool retracting)
{
    if (retracting)
        return &accumulator_counted_extreme;
    if (type_storage(type) == STORAGE_TEXT)
        return &accumulator_text_extreme;
    return type_storage(type) == STORAGE_WIDE ? &accumulator_wide_extreme
                                              : &accumulator_narrow_extreme;
}

const struct accumulator *aggregate_accumulator(const struct aggregate *aggregate, bool retracting)
{
    switch (aggregate->kind) {
    case AGGREGATE_ROWS:
        break;
    case AGGREGATE_COUNT:
        return &accumulator_count;
    case AGGREGATE_TOTAL:
        return &accumulator_total;
    case AGGREGATE_SUM:
        return choose_sum(aggregate->argument_type, retracting);
    case AGGREGATE_MIN:
    case AGGREGATE_MAX:
        return choose_extreme(aggregate->argument_type, retracting);
    case AGGREGATE_COUNT_DISTINCT:
        return &accumulator_counted_distinct;
    case AGGREGATE_APPROX_DISTINCT:
        return retracting ? &accumulator_counted_distinct : &accumulator_hyperloglog;
    case AGGREGATE_DEVIATION:
        return retracting ? &accumulator_exact_deviation : &accumulator_deviation;
    case AGGREGATE_QUANTILE:
        return retracting ? &accumulator_counted_quantile : &accumulator_quantile_sketch;
    case AGGREGATE_HISTOGRAM:
        return &accumulator_histogram;
    }
    return NULL;
}

const char *aggregate_name(enum aggregate_kind kind)
{
    static const char *const NAMES[] = {
        [AGGREGATE_ROWS] = "count",
        [AGGREGATE_COUNT] = "count",
        [AGGREGATE_TOTAL] = "total",
        [AGGREGATE_SUM] = "sum",
        [AGGREGATE_MIN] = "min",
        [AGGREGATE_MAX] = "max",
        [AGGREGATE_COUNT_DISTINCT] = "count_distinct",
        [AGGREGATE_APPROX_DISTINCT] = "approx_count_distinct",
        [AGGREGATE_DEVIATION] = "deviation",
        [AGGREGATE_QUANTILE] = "approx_quantile",
        [AGGREGATE_HISTOGRAM] = "histogram",
    };
    return NAMES[kind];
}

int64_t aggregate_quantile_index(double fraction, int64_t count)
{
    /* In decimal, lest 0.07 * 100 come out a little above 7. */
    const int64_t unit = INT64_C(1000000000000000);
    int128 scaled = (int128)llround(fraction * (double)unit) * count;
    int64_t needed = (int64_t)((scaled + unit - 1) / unit);
    return needed > 0 ? needed - 1 : 0;
}
